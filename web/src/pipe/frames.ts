/** The two frames that exist on the wire, and finding them in a byte stream however it was cut. */

import { concatBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { ByteQueue, readUint16, uint16 } from "../io";

/** The values of a handshake. Comments call them a 0, a 1 and a 2, as the protocol does. */
export const [LEAVE, ANNOUNCE, REPLY] = [0, 1, 2];

const HANDSHAKE_TAG = utf8ToBytes("32BLMLTI");
const MESSAGE_TAG = utf8ToBytes("32BLUSER");
const PREFIX_SIZE = "32BL".length;
const HANDSHAKE_SIZE = 9;
const HEADER_SIZE = 10;

export function handshakeFrame(value: number): Uint8Array {
  return concatBytes(HANDSHAKE_TAG, Uint8Array.of(value));
}

export function messageFrame(message: Uint8Array): Uint8Array {
  return concatBytes(MESSAGE_TAG, uint16(message.length), message);
}

export type Item =
  | { kind: "handshake"; value: number }
  | { kind: "message"; message: Uint8Array }
  /** Bytes that are no frame. From a console they are debug text, and from others an error. */
  | { kind: "stray"; bytes: Uint8Array };

export class Decoder {
  private readonly queue = new ByteQueue();
  private trusting = true;

  /** A frame has begun. Text that happens to end in "32BL" is no frame. */
  get midFrame(): boolean {
    return this.queue.length > PREFIX_SIZE;
  }

  /** C4: forget any unfinished frame, and trust no message header until the next handshake. */
  resync(): void {
    if (this.midFrame) this.queue.take(this.queue.length);
    this.trusting = false;
  }

  *decode(data: Uint8Array): Generator<Item> {
    this.queue.push(data);
    for (let item; (item = this.next());) yield item;
  }

  private next(): Item | null {
    const { queue } = this;
    const { bytes } = queue;
    let stray = 0;
    while (stray < bytes.length && !this.couldBeginFrame(bytes, stray)) stray++;
    if (stray) return { kind: "stray", bytes: queue.take(stray) };
    if (bytes.length < HANDSHAKE_SIZE) return null;
    if (couldBe(HANDSHAKE_TAG, bytes, 0)) {
      this.trusting = true;
      return { kind: "handshake", value: queue.take(HANDSHAKE_SIZE).at(-1) ?? LEAVE };
    }
    if (bytes.length < HEADER_SIZE) return null;
    const size = HEADER_SIZE + readUint16(bytes, MESSAGE_TAG.length);
    if (bytes.length < size) return null;
    return { kind: "message", message: queue.take(size).subarray(HEADER_SIZE) };
  }

  private couldBeginFrame(bytes: Uint8Array, at: number): boolean {
    return couldBe(HANDSHAKE_TAG, bytes, at) || (this.trusting && couldBe(MESSAGE_TAG, bytes, at));
  }
}

/** True if the tag is at that place, as far as the bytes go. */
function couldBe(tag: Uint8Array, bytes: Uint8Array, at: number): boolean {
  return tag.every((byte, index) => (bytes[at + index] ?? byte) === byte);
}
