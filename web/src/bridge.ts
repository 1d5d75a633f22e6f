/** Joining the player's game to the friend, so that each game sees the other as its peer. */

import type { Clock } from "./io";
import type { Dial } from "./online/call";
import { Friend } from "./online/friend";
import type { Seat } from "./online/seat";
import type { Game, Notice } from "./pipe/game";

const NOTICE_TIME = 30;

/**
 * Each connection on one side is matched by exactly one on the other. Neither game is linked until
 * both have been found, and when one leaves, the other gets its last messages and is unlinked.
 */
export class Bridge {
  readonly friend: Friend;
  /** Why one of the friend's messages was not delivered, for as long as that is news. */
  notice: Notice | null = null;
  private noticedAt = 0;
  /** The game that the friend has been told of. Another may have taken its place since. */
  private offered: Game | null = null;

  /** `game` gives the player's present game, if there is one. */
  constructor(
    seat: Seat,
    save: () => void,
    dial: Dial,
    private readonly clock: Clock,
    game: () => Game | null,
  ) {
    this.friend = new Friend(seat, save, dial, clock, {
      gameIsReady: () => {
        this.offered = game()?.presence === "ready" ? game() : null;
        return this.offered !== null;
      },
      connected: () => this.link(),
      message: (message) => {
        this.offered?.send(message);
        this.followGame();
      },
      disconnected: () => this.offered?.unlink(),
    });
  }

  tick(): void {
    this.followGame();
    this.friend.tick();
    if (this.clock() > this.noticedAt + NOTICE_TIME) this.notice = null;
  }

  private link(): void {
    this.followGame();
    this.offered?.link({
      message: (message) => this.friend.send(message),
      notice: (notice) => ([this.notice, this.noticedAt] = [notice, this.clock()]),
    });
  }

  /** End the friend's connection once the game has gone. */
  private followGame(): void {
    if (this.offered?.presence !== "absent") return;
    this.offered = null;
    this.friend.withdraw();
  }
}
