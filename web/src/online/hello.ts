/** What a caller and a relay say before they are paired: stage 1 of the relay's protocol. */

import { concatBytes, utf8ToBytes } from "@noble/hashes/utils.js";

export const VERSION = 1;
export const MAILBOX_SIZE = 16;
export const TOKEN_SIZE = 16;
export const REPLY_SIZE = 6;

const MAGIC = "VGCR";

export type Role = "share" | "join";

/** In the order of their numbers. After any but the first two, the relay hangs up. */
const REPLIES = [
  "waiting",
  "paired",
  "taken",
  "full",
  "address-full",
  "too-many-mailboxes",
  "too-many-attempts",
  "expired",
  "bad-hello",
  "bad-version",
  "closing",
] as const;

export type Reply = (typeof REPLIES)[number] | "not-a-relay";

export function encodeHello(role: Role, mailbox: Uint8Array, token: Uint8Array): Uint8Array {
  const versionAndRole = Uint8Array.of(VERSION, role === "share" ? 0 : 1);
  return concatBytes(utf8ToBytes(MAGIC), versionAndRole, mailbox, token);
}

export function parseReply(data: Uint8Array): Reply {
  if (String.fromCharCode(...data.subarray(0, MAGIC.length)) !== MAGIC) return "not-a-relay";
  const [version, number = -1] = data.subarray(MAGIC.length);
  return (version === VERSION ? REPLIES[number] : undefined) ?? "bad-version";
}
