/** The player's own game, as the bridge sees it: a web build or a console. */

/** After our 0, so that the game runs an update while it is disconnected. */
export const LEAVING_PAUSE = 0.25;
/** What a waiting message counts against the limit of its queue, beside its bytes. */
export const MESSAGE_OVERHEAD = 100;

/** What the player should be told of, because a message was not delivered. */
export type Notice =
  | { kind: "too-large"; size: number; limit: number }
  | { kind: "empty-skipped" }
  | { kind: "overflow" };

export interface GameEvents {
  message(message: Uint8Array): void;
  notice(notice: Notice): void;
}

export interface Game {
  /**
   * "ready" has been found, and has not been told that it is connected. "paused" is the same, but
   * is not running just now. A game goes from "linked" to "absent" when its connection ends.
   */
  readonly presence: "absent" | "paused" | "ready" | "linked";
  /** Tell a game that is ready or paused that it is connected. `send` may follow at once. */
  link(events: GameEvents): void;
  send(message: Uint8Array): void;
  /** Deliver what has been sent, and then tell the game that it is disconnected. */
  unlink(): void;
}
