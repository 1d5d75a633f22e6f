/** The encrypted records between two friends: stage 3 of the relay's protocol. */

import { chacha20poly1305 } from "@noble/ciphers/chacha.js";
import { numberToBytesLE } from "@noble/curves/utils.js";
import { concatBytes } from "@noble/hashes/utils.js";
import { ByteQueue, readUint16, uint16 } from "../io";

export const [DATA, PING, PONG] = [0, 1, 2];
export const MAX_PAYLOAD = 32 * 1024;

const HEADER_SIZE = 5;
const TAG_SIZE = 16;

export interface OpenedRecord {
  kind: number;
  payload: Uint8Array;
}

/**
 * Each direction has its own key, and a record's nonce is its number. So a record opens only in its
 * own place in its own direction.
 */
export class Records {
  private sealed = 0;
  private opened = 0;
  private readonly unopened = new ByteQueue();

  constructor(
    private readonly sending: Uint8Array,
    private readonly receiving: Uint8Array,
  ) {}

  seal(kind: number, payload: Uint8Array): Uint8Array {
    const size = payload.length + TAG_SIZE;
    const header = concatBytes(Uint8Array.of(kind), uint16(size), uint16(~size));
    const cipher = chacha20poly1305(this.sending, nonce(this.sealed++), header);
    return concatBytes(header, cipher.encrypt(payload));
  }

  /** Yields every whole record, and stops after the first that is not genuine. */
  *open(data: Uint8Array): Generator<OpenedRecord | "tampered"> {
    const queue = this.unopened;
    queue.push(data);
    while (queue.length >= HEADER_SIZE) {
      const [size, inverted] = [readUint16(queue.bytes, 1), readUint16(queue.bytes, 3)];
      const plausible = (size ^ inverted) === 0xffff && size <= MAX_PAYLOAD + TAG_SIZE;
      if (plausible && queue.length < HEADER_SIZE + size) return;
      const record = plausible ? this.decrypt(queue.take(HEADER_SIZE), queue.take(size)) : null;
      yield record ?? "tampered";
      if (!record) return;
    }
  }

  private decrypt(header: Uint8Array, body: Uint8Array): OpenedRecord | null {
    const cipher = chacha20poly1305(this.receiving, nonce(this.opened++), header);
    try {
      return { kind: header[0] ?? DATA, payload: cipher.decrypt(body) };
    } catch {
      return null;
    }
  }
}

function nonce(number: number): Uint8Array {
  return numberToBytesLE(number, 12);
}
