/** Waiting at one mailbox: dial, say hello and wait to be paired; and then do so again. */

import type { Clock } from "../io";
import { Call, type Dial } from "./call";
import { parseReply, REPLY_SIZE, type Reply } from "./hello";

const ANSWER_TIMEOUT = 10;
const RETRY_PAUSE = 0.25;
const REFUSED_PAUSE = 2;
/** Before going back to a mailbox. By then an honest exchange is usually over. */
const PAIRED_PAUSE = 1;
/** A page cannot see TCP's keep-alives, so the relay sends it an empty message every 5 s. */
const SILENCE_LIMIT = 15;

/** Why we are not waiting at the mailbox. */
export type Obstacle =
  "connecting" | "no-relay" | Exclude<Reply, "waiting" | "paired" | "expired" | "closing">;

export class Route {
  obstacle: Obstacle | null = "connecting";
  private call: Call | null = null;
  private due = -Infinity;
  private failures = 0;

  constructor(
    private readonly dial: Dial,
    private readonly clock: Clock,
    private readonly hello: Uint8Array,
    private readonly paired: (call: Call) => void,
  ) {}

  tick(): void {
    if (this.clock() < this.due) return;
    if (this.call && this.obstacle) {
      this.fail();
      return;
    }
    this.close();
    const call = (this.call = new Call(this.dial, () => this.read(call)));
    call.output.write(this.hello);
    this.obstacle ??= "connecting";
    this.due = this.clock() + ANSWER_TIMEOUT;
  }

  close(): void {
    this.call?.hangUp();
    this.call = null;
  }

  private read(call: Call): void {
    while (call === this.call && call.input.length >= REPLY_SIZE) {
      this.onReply(call, parseReply(call.input.take(REPLY_SIZE)));
    }
    if (call !== this.call) return;
    if (call.over && this.obstacle) this.fail();
    else if (call.over) this.retry("connecting", RETRY_PAUSE);
    else if (!this.obstacle) this.due = this.clock() + SILENCE_LIMIT;
  }

  private onReply(call: Call, reply: Reply): void {
    this.failures = 0;
    if (reply === "waiting") {
      this.obstacle = null;
    } else if (reply === "paired") {
      this.call = null;
      this.retry(null, PAIRED_PAUSE);
      this.paired(call);
    } else if (reply === "expired" || reply === "closing") {
      this.retry("connecting", RETRY_PAUSE);
    } else {
      this.retry(reply, REFUSED_PAUSE);
    }
  }

  /** Browsers delay a page's sockets once many have failed, so the tries slow down. */
  private fail(): void {
    this.retry("no-relay", Math.min(RETRY_PAUSE * 2 ** this.failures++, REFUSED_PAUSE));
  }

  private retry(obstacle: Obstacle | null, pause: number): void {
    this.close();
    this.obstacle = obstacle;
    this.due = this.clock() + pause;
  }
}
