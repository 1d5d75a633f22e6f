/** What the protocols need from the world. The page supplies the real thing, and tests a model. */

/** Seconds, on any monotonic count. Whoever owns a protocol object also calls its `tick` often. */
export type Clock = () => number;

/** The writing end of a byte stream. */
export interface Output {
  write(data: Uint8Array): void;
  /** Send what has been written, and then end the stream. */
  close(): void;
  /** Bytes that have been written, and that the other end has not taken. */
  readonly backlog: number;
}

/** Whoever reads a byte stream. Neither method is called from within a `write` or a `close`. */
export interface Reader {
  receive(data: Uint8Array): void;
  /** The other end closed the stream, or it broke. */
  ended(): void;
}

/** Bytes that may wait in one direction. Past this, the connection ends. */
export const QUEUE_LIMIT = 8 << 20;

/** Bytes that have arrived and are not yet a whole item. Its work is linear however they are cut. */
export class ByteQueue {
  private buffer = new Uint8Array(0);
  private start = 0;
  private end = 0;

  get length(): number {
    return this.end - this.start;
  }

  /** A view of everything, which is valid until the next `push`. */
  get bytes(): Uint8Array {
    return this.buffer.subarray(this.start, this.end);
  }

  push(data: Uint8Array): void {
    if (this.end + data.length > this.buffer.length) {
      const held = this.bytes;
      this.buffer = new Uint8Array(Math.max(4096, 2 * held.length + data.length));
      this.buffer.set(held);
      [this.start, this.end] = [0, held.length];
    }
    this.buffer.set(data, this.end);
    this.end += data.length;
  }

  /** Remove up to `count` bytes from the front, and return a copy of them. */
  take(count: number): Uint8Array {
    const taken = this.bytes.slice(0, count);
    this.start += taken.length;
    return taken;
  }
}

export function readUint16(bytes: Uint8Array, at: number): number {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length).getUint16(at, true);
}

export function uint16(value: number): Uint8Array {
  return Uint8Array.of(value & 0xff, (value >> 8) & 0xff);
}
