/** A model of the console's USB parser. `console.test.ts` holds it to the firmware's recordings. */

const PACKET_SIZE = 64;

export class Firmware {
  enabled = false;
  peerConnected = false;
  /** C6: it will never receive again. */
  stalled = false;
  /** What the PC has written and the console has not taken. Writes are merged, as an OS may. */
  readonly unread: number[] = [];
  private header = "";
  private payload: number[] | null = null;
  private length = 0;

  constructor(
    private readonly write: (bytes: Uint8Array) => void,
    private readonly received: (message: Uint8Array) => void,
  ) {}

  get connected(): boolean {
    return this.enabled && this.peerConnected;
  }

  setEnabled(enabled: boolean): void {
    this.enabled = enabled;
    if (!enabled) this.print("32BLMLTI\0");
  }

  send(message: Uint8Array): void {
    if (!this.peerConnected) return;
    this.print("32BLUSER" + String.fromCharCode(message.length & 0xff, message.length >> 8));
    this.write(message);
  }

  print(text: string): void {
    this.write(Buffer.from(text, "latin1"));
  }

  /** One pass of the main loop. */
  takePacket(): void {
    if (this.stalled) return;
    const packet = this.unread.splice(0, PACKET_SIZE);
    for (let byte; (byte = packet.shift()) !== undefined;) {
      if (this.payload) {
        this.payload.push(byte);
      } else if (this.header === "32BLUSER") {
        const high = packet.shift();
        this.stalled = high === undefined;
        [this.payload, this.length] = [[], byte + 256 * (high ?? 1)];
      } else if (this.header === "32BLMLTI") {
        [this.header, this.peerConnected] = ["", byte !== 0];
        if (byte) this.print(this.enabled ? "32BLMLTI\x02" : "32BLMLTI\0");
      } else {
        if (this.header.length === 8) this.print(`got: ${this.header}\r\n`);
        this.header = (this.header.length === 8 ? "" : this.header) + String.fromCharCode(byte);
        if (!"32BL".startsWith(this.header.slice(0, 4))) this.header = "";
      }
      if (this.payload?.length === this.length) {
        const message = Uint8Array.from(this.payload);
        [this.payload, this.header] = [null, ""];
        this.received(message);
      }
    }
  }
}
