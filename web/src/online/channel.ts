/** The encrypted byte stream between two friends, with its keep-alives. */

import { equalBytes, numberToBytesLE } from "@noble/curves/utils.js";
import type { Clock } from "../io";
import type { Call } from "./call";
import type { Keys } from "./keys";
import { DATA, MAX_PAYLOAD, PING, PONG, Records } from "./records";

const PING_INTERVAL = 2;
const PING_SIZE = 8;
const SILENCE_LIMIT = 30;
/** With this much unsent, no ping or pong is added: a friend who never reads piles nothing up. */
const FULL = 64 * 1024;

export type Loss = "cut" | "tampered" | "silent";

export interface ChannelReader {
  receive(data: Uint8Array): void;
  lost(how: Loss): void;
}

export class SealedChannel {
  /** Seconds, once a pong has come. */
  roundTrip: number | null = null;
  private readonly records: Records;
  private ping: Uint8Array | null = null;
  private pings = 0;
  private pingedAt = -Infinity;
  private heardAt: number;
  private closed = false;

  constructor(
    private readonly call: Call,
    keys: Keys,
    private readonly clock: Clock,
    private readonly reader: ChannelReader,
  ) {
    this.records = new Records(keys.sending, keys.receiving);
    this.heardAt = clock();
    call.changed = () => this.read();
  }

  get backlog(): number {
    return this.call.output.backlog;
  }

  write(data: Uint8Array): void {
    for (let at = 0; at < data.length; at += MAX_PAYLOAD) {
      this.send(DATA, data.subarray(at, at + MAX_PAYLOAD));
    }
  }

  close(): void {
    this.closed = true;
    this.call.hangUp();
  }

  tick(): void {
    const now = this.clock();
    if (now >= this.heardAt + SILENCE_LIMIT) {
      this.lose("silent");
    } else if (now >= this.pingedAt + PING_INTERVAL && this.backlog < FULL) {
      this.ping = numberToBytesLE(this.pings++, PING_SIZE);
      this.pingedAt = now;
      this.send(PING, this.ping);
    }
  }

  /** Deliver what has arrived. The owner calls this once, for what came with the confirmation. */
  read(): void {
    const { input } = this.call;
    let ping: Uint8Array | null = null;
    for (const record of this.records.open(input.take(input.length))) {
      if (this.closed) return;
      if (record === "tampered") {
        this.lose(record);
        return;
      }
      const { kind, payload } = record;
      this.heardAt = this.clock();
      if (kind === DATA) {
        this.reader.receive(payload);
      } else if (kind === PING) {
        ping = payload.subarray(0, PING_SIZE);
      } else if (kind === PONG && this.ping && equalBytes(payload, this.ping)) {
        this.ping = null;
        this.roundTrip = this.heardAt - this.pingedAt;
      }
    }
    if (ping && this.backlog < FULL) this.send(PONG, ping);
    // A friend who leaves says so inside a record. Anyone on the way can end the stream.
    if (this.call.over) this.lose("cut");
  }

  private send(kind: number, payload: Uint8Array): void {
    if (!this.closed) this.call.output.write(this.records.seal(kind, payload));
  }

  private lose(how: Loss): void {
    if (this.closed) return;
    this.close();
    this.reader.lost(how);
  }
}
