/** What this tab remembers across a reload. It goes with the tab, so no secret outlives a visit. */

import type { Seat } from "../online/seat";

interface Remembered {
  seat: Seat;
  usesConsole: boolean;
}

/** Sites on one host share their storage. */
const PREFIX = `vgc 1 ${new URL(".", location.href).pathname} `;
/** The page that a reload replaces needs a moment to let go of its lock. */
const LOCK_TRIES = 8;
const LOCK_PAUSE_MILLISECONDS = 250;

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
export async function reserve(seat: Seat, release: AbortSignal): Promise<boolean> {
  if (!("locks" in navigator)) return true; // The page came by plain http.
  const { role, token, code } = seat;
  const name = PREFIX + (role === "share" ? token : `${code.mailbox}-${code.secret}`);
  for (let tries = 0; tries < LOCK_TRIES; tries++) {
    if (await tryLock(name, release)) return true;
    await new Promise((resolve) => setTimeout(resolve, LOCK_PAUSE_MILLISECONDS));
  }
  return false;
}

function tryLock(name: string, release: AbortSignal): Promise<boolean> {
  return new Promise((resolve) => {
    const hold = async (lock: Lock | null) => {
      resolve(lock !== null);
      if (lock && !release.aborted)
        await new Promise((end) => release.addEventListener("abort", end));
    };
    // Where locks are refused, storage is too, so there is no seat to duplicate.
    navigator.locks.request(name, { ifAvailable: true }, hold).catch(() => resolve(true));
  });
}
