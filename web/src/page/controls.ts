/** The keyboard and the on-screen buttons, which both become key presses in the game. */

export type Press = (down: boolean, key: KeyboardEventInit) => void;

/** The keys that the SDK reads, by place on the keyboard. SDL goes by the old key codes. */
const KEY_CODES: Partial<Record<string, number>> = {
  ArrowLeft: 37,
  ArrowUp: 38,
  ArrowRight: 39,
  ArrowDown: 40,
  Escape: 27,
  ...Object.fromEntries(Array.from("WASDZXCVUIOP", (key) => [`Key${key}`, key.charCodeAt(0)])),
  ...Object.fromEntries(Array.from("123", (key) => [`Digit${key}`, key.charCodeAt(0)])),
};

/** `press` is told of each change. Buttons in `pad` name their key in `data-key`. */
export function watchControls(pad: HTMLElement, active: () => boolean, press: Press): void {
  /** What each key or finger is holding down. */
  const held = new Map<string | number, string>();
  const hold = (holder: string | number, code: string | undefined) => {
    const before = new Set(held.values());
    if (code) held.set(holder, code);
    else held.delete(holder);
    const after = new Set(held.values());
    for (const code of new Set([...before, ...after])) {
      if (before.has(code) === after.has(code)) continue;
      // eslint-disable-next-line @typescript-eslint/no-deprecated -- SDL reads nothing else.
      press(after.has(code), { code, keyCode: KEY_CODES[code] ?? 0 });
      pad.querySelector(`[data-key="${code}"]`)?.classList.toggle("held", after.has(code));
    }
  };

  addEventListener("keydown", (event) => {
    const typing = event.target instanceof HTMLInputElement && !event.target.readOnly;
    const shortcut = event.ctrlKey || event.metaKey || event.altKey;
    if (typing || shortcut || !active() || !KEY_CODES[event.code]) return;
    event.preventDefault();
    hold(event.code, event.code);
  });
  addEventListener("keyup", (event) => hold(event.code, undefined));
  addEventListener("blur", () => held.forEach((_, holder) => hold(holder, undefined)));

  // A thumb slides from one button to the next without lifting.
  const follow = (event: PointerEvent) => {
    const under = event.buttons ? document.elementFromPoint(event.clientX, event.clientY) : null;
    hold(event.pointerId, under instanceof HTMLElement ? under.dataset.key : undefined);
  };
  for (const type of ["pointerdown", "pointermove", "pointerup"] as const) {
    pad.addEventListener(type, follow);
  }
  for (const type of ["pointercancel", "pointerleave"] as const) {
    pad.addEventListener(type, (event) => hold(event.pointerId, undefined));
  }
  pad.addEventListener("contextmenu", (event) => event.preventDefault());
}
