/** The page's time, which goes on in a hidden tab, and stands still while the page is suspended. */

const LONGEST_STEP = 0.5;

declare const trustedTypes: { createPolicy<Rules>(name: string, rules: Rules): Rules } | undefined;

let ticked = 0;
let tickedAt = performance.now();

/** Seconds. A long gap between ticks counts as a short one: our own pause is nobody's silence. */
export function clock(): number {
  return ticked + Math.min((performance.now() - tickedAt) / 1000, LONGEST_STEP);
}

export function startTicking(tick: () => void): void {
  // The content policy takes no script's address from a plain string, and allows this one policy.
  const rules = { createScriptURL: (address: string) => address };
  const policy =
    typeof trustedTypes === "object" ? trustedTypes.createPolicy("ticker", rules) : rules;
  new Worker(policy.createScriptURL("ticker.js")).onmessage = () => {
    ticked = clock();
    tickedAt = performance.now();
    tick();
  };
}
