/** All that one side must remember about an invitation. It is plain JSON, so a reload keeps it. */

import { bytesToHex, hexToBytes, randomBytes } from "@noble/hashes/utils.js";
import { TOKEN_SIZE, type Role } from "./hello";
import type { Code } from "./invitation";
import type { Credential } from "./keys";

export const GUESSES = 3;

export interface Seat {
  role: Role;
  code: Code;
  /** Shown in every call, so that a new call takes the place of our own dead one. Hex. */
  token: string;
  /** How many more exchanges may test the code. */
  guesses: number;
  /** The last exchange that used the code ended with a wrong confirmation. */
  wrongCode: boolean;
  /** The relay has let the sharer wait at the code's mailbox, so the code will not change. */
  claimed: boolean;
  /** Where to meet the latest friend again, as `packCredential` gives it. */
  reunion: string | null;
  /** The sharer's reunion with the last friend who stayed, whom a brief visit must not displace. */
  settled: string | null;
}

export function newSeat(role: Role, code: Code): Seat {
  return {
    role,
    code: { mailbox: code.mailbox, secret: code.secret },
    token: bytesToHex(randomBytes(TOKEN_SIZE)),
    guesses: GUESSES,
    wrongCode: false,
    claimed: false,
    reunion: null,
    settled: null,
  };
}

export function packCredential({ mailbox, secret }: Credential): string {
  return `${bytesToHex(mailbox)}:${bytesToHex(secret)}`;
}

export function unpackCredential(packed: string): Credential {
  const [mailbox = "", secret = ""] = packed.split(":");
  return { mailbox: hexToBytes(mailbox), secret: hexToBytes(secret) };
}
