/** A web build of the SDK, which acts as a desktop build that dials (D1 to D4 in the protocol). */

import { QUEUE_LIMIT, type Clock, type Output, type Reader } from "../io";
import { ANNOUNCE, Decoder, handshakeFrame, LEAVE, messageFrame } from "./frames";
import { LEAVING_PAUSE, MESSAGE_OVERHEAD, type Game, type GameEvents } from "./game";

/**
 * One socket of one web build. It opens that socket only while multiplayer is on, and answers each 1
 * with a 2, in order. So its messages belong to this connection once no answer is owed.
 *
 * Every write is one whole frame: a web build disconnects if a header is cut.
 */
export class WebBuild implements Game, Reader {
  private readonly decoder = new Decoder();
  private events: GameEvents | null = null;
  /** Our 1s that the game has yet to answer. */
  private owed = 0;
  /** Seconds for which the game must still run before it has seen our last 0. */
  private pause = 0;
  private tickedAt: number;
  /** Bytes that have gone to the game since it last polled its socket. */
  private unread = 0;
  private closed = false;

  /** A game in a hidden tab is not `running`. It is paused, and not gone. */
  constructor(
    private readonly output: Output,
    private readonly clock: Clock,
    private readonly running: () => boolean,
  ) {
    this.tickedAt = clock();
  }

  get presence(): Game["presence"] {
    if (this.events) return "linked";
    if (this.closed || this.pause > 0) return "absent";
    return this.running() && this.unread <= QUEUE_LIMIT ? "ready" : "paused";
  }

  /** The game has multiplayer on. */
  get open(): boolean {
    return !this.closed;
  }

  tick(): void {
    const now = this.clock();
    if (this.running()) this.pause -= now - this.tickedAt;
    this.tickedAt = now;
  }

  /** The game has read all that had come. One that is hidden or has crashed never does. */
  polled(): void {
    this.unread = 0;
  }

  link(events: GameEvents): void {
    this.events = events;
    this.owed++;
    this.write(handshakeFrame(ANNOUNCE));
  }

  send(message: Uint8Array): void {
    if (!message.length) {
      this.events?.notice({ kind: "empty-skipped" }); // D4: it would drop the connection.
    } else if (this.unread > QUEUE_LIMIT) {
      this.events?.notice({ kind: "overflow" });
      this.unlink();
    } else if (this.events) {
      this.write(messageFrame(message));
    }
  }

  /** D3, D5: the socket stays, since the game would take 5 s to open another. */
  unlink(): void {
    if (!this.events) return;
    this.events = null;
    this.pause = LEAVING_PAUSE;
    this.tickedAt = this.clock();
    this.write(handshakeFrame(LEAVE));
  }

  receive(data: Uint8Array): void {
    for (const item of this.decoder.decode(data)) {
      if (item.kind === "message") {
        if (!this.owed) this.events?.message(item.message);
      } else if (item.kind === "handshake" && item.value !== LEAVE) {
        this.owed = Math.max(0, this.owed - 1);
      } else {
        this.close();
      }
    }
  }

  ended(): void {
    this.closed = true;
    this.events = null;
  }

  close(): void {
    this.ended();
    this.output.close();
  }

  private write(frame: Uint8Array): void {
    this.unread += frame.length + MESSAGE_OVERHEAD;
    this.output.write(frame);
  }
}
