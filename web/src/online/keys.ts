/** From a shared secret to a connection's keys: SPAKE2 as Python's `spake2` does it, then HKDF. */

import { ed25519 } from "@noble/curves/ed25519.js";
import { bytesToNumberBE, equalBytes } from "@noble/curves/utils.js";
import { hkdf } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { concatBytes, randomBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { MAILBOX_SIZE, VERSION, type Role } from "./hello";
import type { Code } from "./invitation";

export const OFFER_SIZE = 33;
export const CONFIRMATION_SIZE = 32;

const { Point } = ed25519;
const ORDER = Point.Fn.ORDER;

/** Each role's first byte, and the point that blinds its offer: `spake2`'s M and N. */
const SIDES = {
  share: {
    letter: 0x41,
    blind: "15cfd18e385952982b6a8f8c7854963b58e34388c8e6dae891db756481a02312",
  },
  join: { letter: 0x42, blind: "f04f2e7eb734b2a8f8b472eaf9c3c632576ac64aea650b496a8a20ff00e583c3" },
};

// By default the first use of the base point builds a table, which takes longer than an exchange.
Point.BASE.precompute(1);

/** Where two sides meet, and the secret by which they know each other. */
export interface Credential {
  mailbox: Uint8Array;
  secret: Uint8Array;
}

/** What one side derives. The two sides' agree only if their secrets did. */
export interface Keys {
  ourConfirmation: Uint8Array;
  theirConfirmation: Uint8Array;
  sending: Uint8Array;
  receiving: Uint8Array;
  /** For meeting again. Neither half can be guessed. */
  reunion: Credential;
}

export function credentialOf(code: Code): Credential {
  const mailbox = new Uint8Array(MAILBOX_SIZE);
  mailbox.set(utf8ToBytes(code.mailbox));
  return { mailbox, secret: utf8ToBytes(code.secret) };
}

/** One side of one exchange. Only a test gives `entropy`. */
export class KeyAgreement {
  readonly offer: Uint8Array;
  private readonly password: bigint;
  private readonly scalar: bigint;

  constructor(
    private readonly role: Role,
    private readonly credential: Credential,
    entropy: Uint8Array = randomBytes(64),
  ) {
    const expanded = hkdf(sha256, credential.secret, undefined, utf8ToBytes("SPAKE2 pw"), 48);
    this.password = bytesToNumberBE(expanded) % ORDER;
    this.scalar = bytesToNumberBE(entropy) % ORDER;
    const point = Point.BASE.multiply(this.scalar).add(this.blinding(role));
    this.offer = concatBytes(Uint8Array.of(SIDES[role].letter), point.toBytes());
  }

  /** Returns null if the offer is no valid one from the other role. */
  finish(theirOffer: Uint8Array): Keys | null {
    const other = this.role === "share" ? "join" : "share";
    const [ours, theirs] = [this.offer.subarray(1), theirOffer.subarray(1)];
    const point = parsePoint(theirs);
    if (!point || theirOffer[0] !== SIDES[other].letter || equalBytes(ours, theirs)) return null;

    const { mailbox, secret } = this.credential;
    const transcript = concatBytes(
      sha256(secret),
      sha256(concatBytes(label("share "), mailbox)),
      sha256(concatBytes(label("join "), mailbox)),
      ...(this.role === "share" ? [ours, theirs] : [theirs, ours]),
      point.subtract(this.blinding(other)).multiply(this.scalar).toBytes(),
    );
    const shared = sha256(transcript);
    const derive = (name: string, size = 32) => hkdf(sha256, shared, undefined, label(name), size);
    return {
      ourConfirmation: derive(`${this.role} confirmation`),
      theirConfirmation: derive(`${other} confirmation`),
      sending: derive(`${this.role} records`),
      receiving: derive(`${other} records`),
      reunion: { mailbox: derive("mailbox", MAILBOX_SIZE), secret: derive("secret") },
    };
  }

  private blinding(role: Role) {
    return Point.fromHex(SIDES[role].blind).multiply(this.password);
  }
}

/** A point outside the prime-order group would leak some bits of our scalar. */
function parsePoint(bytes: Uint8Array) {
  try {
    const point = Point.fromBytes(bytes);
    return point.isTorsionFree() && !point.is0() ? point : null;
  } catch {
    return null;
  }
}

function label(name: string): Uint8Array {
  return utf8ToBytes(`vgc-multiplayer ${VERSION} ${name}`);
}
