/** One key exchange with whoever came to a mailbox: stage 2 of the relay's protocol. */

import { equalBytes } from "@noble/curves/utils.js";
import type { Call } from "./call";
import type { Role } from "./hello";
import { CONFIRMATION_SIZE, KeyAgreement, OFFER_SIZE, type Credential, type Keys } from "./keys";

const TIMEOUT = 10;

/** "abandoned" means that the other side hung up, said nothing, or sent no valid offer. */
export type Outcome = Keys | "wrong" | "abandoned";

export class Exchange {
  /** Set once we have confirmed the other side's offer, which has cost a guess if they count. */
  keys: Keys | null = null;
  private readonly agreement: KeyAgreement;
  private readonly deadline: number;

  /**
   * Our confirmation lets the other side test one guess, whether or not it then says anything. So
   * `spendGuess` is asked first, and nothing is sent if it returns false.
   */
  constructor(
    readonly call: Call,
    role: Role,
    credential: Credential,
    private readonly spendGuess: () => boolean,
    now: number,
  ) {
    this.agreement = new KeyAgreement(role, credential);
    this.deadline = now + TIMEOUT;
    call.output.write(this.agreement.offer);
  }

  /** Returns null while it goes on. */
  advance(now: number): Outcome | null {
    const { input, output, over } = this.call;
    if (!this.keys && !over && input.length >= OFFER_SIZE) {
      const keys = this.agreement.finish(input.take(OFFER_SIZE));
      if (!keys || !this.spendGuess()) return "abandoned";
      this.keys = keys;
      output.write(keys.ourConfirmation);
    }
    if (this.keys && input.length >= CONFIRMATION_SIZE) {
      const right = equalBytes(input.take(CONFIRMATION_SIZE), this.keys.theirConfirmation);
      return right ? this.keys : "wrong";
    }
    return over || now >= this.deadline ? "abandoned" : null;
  }
}
