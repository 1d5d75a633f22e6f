/** What this tab remembers across a reload. It goes with the tab, so no secret outlives a visit. */

import type { Seat } from "../online/seat";

interface Remembered {
  seat: Seat;
  usesConsole: boolean;
}

/** Sites on one host share their storage. */
const PREFIX = `vgc 1 ${new URL(".", location.href).pathname} `;
/** The page that a reload replaces needs a moment to let go of its lock. */
const LOCK_MILLISECONDS = 1500;

// A browser that blocks cookies throws at any use of storage. There, a reload starts afresh.

export function recall<Key extends keyof Remembered>(key: Key): Remembered[Key] | null {
  try {
    return JSON.parse(sessionStorage.getItem(PREFIX + key) ?? "null") as Remembered[Key] | null;
  } catch {
    return null;
  }
}

export function remember<Key extends keyof Remembered>(key: Key, value: Remembered[Key] | null) {
  try {
    sessionStorage.setItem(PREFIX + key, JSON.stringify(value));
  } catch {
    return;
  }
}

/**
 * Keep other tabs out of a seat until `release` aborts. Resolves to false if another tab has it.
 *
 * A duplicated tab gets a copy of the storage, and with it a second set of guesses. A page that
 * holds a lock is also not frozen when it is hidden.
 */
export function reserve(seat: Seat, release: AbortSignal): Promise<boolean> {
  if (!("locks" in navigator)) return Promise.resolve(true); // The page came by plain http.
  const name = PREFIX + (seat.role === "share" ? seat.token : seat.code.mailbox);
  return new Promise((resolve) => {
    const hold = () => {
      resolve(true);
      return release.aborted || new Promise((end) => release.addEventListener("abort", end));
    };
    navigator.locks
      .request(name, { signal: AbortSignal.timeout(LOCK_MILLISECONDS) }, hold)
      .catch((error: unknown) => resolve((error as Error).name !== "TimeoutError"));
  });
}
