/** A console by Web Serial: choosing its port, and opening that again after a replug. */

import type { Clock } from "../io";
import { Console, type ConsoleStatus } from "../pipe/console";

/** C11: the VGC Zero, the 32blit and the Tufty 2350. No port with another id is ever opened. */
const CONSOLE_IDS = [
  { usbVendorId: 0xcafe, usbProductId: 0x4003 },
  { usbVendorId: 0x0483, usbProductId: 0x5740 },
  { usbVendorId: 0x2e8a, usbProductId: 0x1101 },
];
/** C8: 1200 baud would reboot it. C6: writes are cut at the buffer's end, so its size is even. */
const OPTIONS = { baudRate: 115200, bufferSize: 16384 };
const SCAN_INTERVAL = 0.5;
/** How long a console may take to read our last bytes, before its port is closed anyway. */
const DRAIN_MILLISECONDS = 14_000;

export const hasWebSerial = "serial" in navigator;

export type PortStatus = ConsoleStatus | "unplugged" | "in-use" | "several";

/** Returns null if the player chose none. Unless told to `ask`, it takes a lone known console. */
export async function choosePort(ask: boolean): Promise<SerialPort | null> {
  const [known, ...others] = ask ? [] : await knownPorts();
  if (known && !others.length) return known;
  return navigator.serial.requestPort({ filters: CONSOLE_IDS }).catch(() => null);
}

/** The consoles that are plugged in, and that the player has allowed this site to use. */
async function knownPorts(): Promise<SerialPort[]> {
  return (await navigator.serial.getPorts().catch(() => [])).filter((port) => {
    const { usbVendorId: vendor, usbProductId: product } = port.getInfo();
    return CONSOLE_IDS.some((id) => id.usbVendorId === vendor && id.usbProductId === product);
  });
}

export class PluggedConsole {
  /** The console on the port that is open. */
  game: Console | null = null;
  private problem: PortStatus = "looking";
  /** The other consoles that were plugged in beside ours, which a replug must not fall back to. */
  private bystanders: SerialPort[] = [];
  private busy = false;
  private closed = false;
  private nextScan = -Infinity;

  /** `port` is null after a reload, which takes the one console that is known. */
  constructor(
    private port: SerialPort | null,
    private readonly clock: Clock,
    private readonly maxMessage: number,
  ) {}

  get status(): PortStatus {
    return this.game?.status ?? this.problem;
  }

  tick(): void {
    this.game?.tick();
    if (this.busy || this.clock() < this.nextScan) return;
    this.busy = true;
    void this.findAndServe().finally(() => {
      this.busy = false;
      this.nextScan = this.clock() + SCAN_INTERVAL;
    });
  }

  close(): void {
    this.closed = true;
    this.game?.close();
  }

  private async findAndServe(): Promise<void> {
    const known = await knownPorts();
    const candidates = known.filter((port) => !this.bystanders.includes(port));
    // A console that has been replugged comes back as a new object.
    const [port, ...others] = this.port && known.includes(this.port) ? [this.port] : candidates;
    if (!port || others.length) {
      this.problem = port ? "several" : "unplugged";
      return;
    }
    this.port = port;
    this.bystanders = known.filter((other) => other !== port);
    try {
      await port.open(OPTIONS);
    } catch {
      this.problem = "in-use";
      return;
    }
    // C8: Chromium leaves DTR low. A port with no such line, as the simulator's, refuses this.
    await port.setSignals({ dataTerminalReady: true }).catch(ignore);
    if (!this.closed && port.readable && port.writable) {
      await this.serve(port.readable.getReader(), port.writable.getWriter());
    }
    this.problem = "unplugged";
    await port.close().catch(ignore);
  }

  /** Any error of the port, even a passing one, may have lost bytes. So each ends the connection. */
  private async serve(
    reader: ReadableStreamDefaultReader<Uint8Array>,
    writer: WritableStreamDefaultWriter<Uint8Array>,
  ): Promise<void> {
    const stopReading = () => void reader.cancel().catch(ignore);
    const output = {
      backlog: 0,
      write(data: Uint8Array) {
        output.backlog += data.length;
        writer.write(data).then(() => (output.backlog -= data.length), stopReading);
      },
      // C5, C12: closing the port would cut a frame, and the console takes none unless it is read.
      close() {
        writer.close().then(stopReading, stopReading);
        setTimeout(stopReading, DRAIN_MILLISECONDS);
      },
    };
    const game = (this.game = new Console(output, this.clock, this.maxMessage));
    for (;;) {
      const read = await reader.read().catch(ignore);
      if (!read?.value) break;
      game.receive(read.value);
    }
    game.ended();
    this.game = null;
    reader.releaseLock();
    await writer.abort().catch(ignore);
    writer.releaseLock();
  }
}

function ignore(): undefined {
  return undefined;
}
