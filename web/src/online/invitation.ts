/** Invitations, and the links that carry them. No error here quotes the code: it is secret. */

import { bytesToNumberBE, randomBytes } from "@noble/curves/utils.js";

export const RELAY_PORT = 12978;
const MAX_TEXT = 10_000;

/** The two halves of an invitation, six digits each. */
export interface Code {
  mailbox: string;
  secret: string;
}

export interface Invitation extends Code {
  /** `HOST:PORT` in lower case, if it names one. */
  relay: string | null;
}

export type InvitationProblem = "no-code" | "incomplete" | "several";

const RELAY = String.raw`(?: ?@ ?(\[[0-9a-f:.]+\]|[a-z0-9]+(?:[-_.]+[a-z0-9]+)*)\.?(?::(\d+))?)?`;
// The printed form is sought first, so that a time or a telephone number beside it does no harm.
const PATTERNS = [String.raw`(?<!\d-?)\d{6} ?- ?\d{6}(?!-?\d)`, String.raw`\d(?:[ -]*\d)*`].map(
  (code) => new RegExp(`(${code})${RELAY}`, "g"),
);

/** Find the one invitation in a link, or in whatever somebody pasted. */
export function findInvitation(pasted: string): Invitation | InvitationProblem {
  if (pasted.length > MAX_TEXT) return "no-code";
  const text = plain(pasted);
  for (const pattern of PATTERNS) {
    const found = [...text.matchAll(pattern)]
      .map(([, code = "", host, port]) => ({
        digits: code.replace(/\D/g, ""),
        relay: host ? `${host}:${Number(port ?? RELAY_PORT)}` : null,
      }))
      .filter(({ digits }) => digits.length === 12);
    const [digits, ...otherCodes] = new Set(found.map((each) => each.digits));
    const [relay = null, ...otherRelays] = new Set(found.flatMap((each) => each.relay ?? []));
    if (otherCodes.length || otherRelays.length) return "several";
    if (digits) return { mailbox: digits.slice(0, 6), secret: digits.slice(6), relay };
  }
  return /\d/.test(text) ? "incomplete" : "no-code";
}

/** Undo what chat programs do to text, and drop the part of each link that is before its `#`. */
function plain(text: string): string {
  return text
    .normalize("NFKC")
    .replace(/[\p{Cf}\\]/gu, "")
    .replace(/%([2-7][0-9a-f])/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)))
    .replace(/[\p{Pd}\u2212]/gu, "-")
    .toLowerCase()
    .replace(/https?:\/\/[^\s#]*/g, " ")
    .replace(/\s+/g, " ");
}

/** The invitation as `vgc share` prints it. */
export function formatInvitation(code: Code, relay: string): string {
  return `${code.mailbox}-${code.secret}@${shortRelay(relay)}`;
}

export function shortRelay(relay: string): string {
  return relay.replace(new RegExp(`:${RELAY_PORT}$`), "");
}

export function drawCode(): Code {
  // Of 128 random bits, the remainder has no bias that could be measured.
  const digits = () => String(bytesToNumberBE(randomBytes(16)) % 1_000_000n).padStart(6, "0");
  return { mailbox: digits(), secret: digits() };
}
