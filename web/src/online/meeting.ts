/** Finding the friend: which mailboxes to wait at, and when to stop trusting the short code. */

import { hexToBytes } from "@noble/hashes/utils.js";
import type { Clock } from "../io";
import type { Call, Dial } from "./call";
import { Exchange } from "./exchange";
import { encodeHello } from "./hello";
import { drawCode } from "./invitation";
import { credentialOf, type Keys } from "./keys";
import { Route, type Obstacle } from "./route";
import { packCredential, unpackCredential, type Seat } from "./seat";

/** At once, for each mailbox. One more pushes out the oldest that has cost no guess. */
const MAX_EXCHANGES = 4;
/** Whoever leaves the seat sooner, as `vgc doctor` does, has not displaced the friend before. */
const SETTLING_TIME = 5;
const REDRAW_PAUSE = 0.25;

export type Search = Obstacle | "waiting" | "exchanging" | "wrong-code" | "used-up";

/** A mailbox's `name`, here, is its credential as `packCredential` gives it. */
export class Meeting {
  private readonly routes = new Map<string, Route>();
  private readonly exchanges = new Map<Exchange, string>();
  /** The friend who has been confirmed and has not gone: when, and where to meet them again. */
  private visit: { since: number; reunion: string } | null = null;
  private pausedUntil = -Infinity;

  /** `save` is called after every change to `seat`, before anything that relies on it is sent. */
  constructor(
    readonly seat: Seat,
    private readonly save: () => void,
    private readonly dial: Dial,
    private readonly clock: Clock,
    private readonly met: (call: Call, keys: Keys) => void,
  ) {}

  get search(): Search {
    const { role, wrongCode } = this.seat;
    if (this.exchanges.size && role === "join") return "exchanging";
    if (!this.exchanges.size && !this.wanted().length) {
      return wrongCode && role === "join" ? "wrong-code" : "used-up";
    }
    const obstacles = [...this.routes.values()].map((route) => route.obstacle);
    return obstacles.includes(null) ? "waiting" : (obstacles[0] ?? "connecting");
  }

  /** The code can let nobody else in. A guess that an exchange may yet pay back is not spent. */
  get codeIsVoid(): boolean {
    return this.seat.guesses <= 0 && ![...this.exchanges.values()].includes(this.code);
  }

  tick(): void {
    const { seat, visit } = this;
    if (visit) {
      const stayed = this.clock() >= visit.since + SETTLING_TIME;
      if (seat.role === "share" && stayed && seat.settled !== visit.reunion) {
        this.change({ settled: visit.reunion });
      }
    } else if (this.clock() >= this.pausedUntil) {
      this.followRoutes();
      for (const exchange of this.exchanges.keys()) this.advance(exchange);
    }
  }

  /** The friend has sent a record, which shows that our confirmation reached them. */
  proven(): void {
    const reunion = this.visit?.reunion ?? null;
    if (this.seat.role === "join") this.change({ reunion });
    else this.change({ settled: this.seat.settled ?? reunion });
  }

  /** The friend has gone. Look again after `pause` seconds. */
  resume(pause: number): void {
    this.visit = null;
    this.pausedUntil = this.clock() + pause;
  }

  close(): void {
    for (const route of this.routes.values()) route.close();
    for (const exchange of this.exchanges.keys()) exchange.call.hangUp();
    this.routes.clear();
    this.exchanges.clear();
  }

  private get code(): string {
    return packCredential(credentialOf(this.seat.code));
  }

  /** The mailboxes at which to wait now. */
  private wanted(): string[] {
    const { role, guesses, wrongCode, reunion, settled } = this.seat;
    const code = guesses > 0 ? this.code : null;
    const all =
      role === "share" ? [reunion, settled, code] : [reunion ?? (wrongCode ? null : code)];
    return all.filter((each) => each !== null);
  }

  private followRoutes(): void {
    const { role, token, claimed } = this.seat;
    // One call at a time for a joiner: a second would only meet the same sharer.
    if (role === "join" && this.exchanges.size) return;
    const wanted = this.wanted();
    for (const [name, route] of this.routes) {
      if (!wanted.includes(name)) {
        route.close();
        this.routes.delete(name);
      }
    }
    for (const name of wanted) {
      const route =
        this.routes.get(name) ??
        new Route(
          this.dial,
          this.clock,
          encodeHello(role, unpackCredential(name).mailbox, hexToBytes(token)),
          (call) => this.begin(name, call),
        );
      this.routes.set(name, route);
      route.tick();
    }
    if (role === "share" && !claimed) this.claim();
  }

  /** Keep the code once the relay has let us wait with it. Draw another if someone else had it. */
  private claim(): void {
    const obstacle = this.routes.get(this.code)?.obstacle;
    if (obstacle === null) this.change({ claimed: true });
    if (obstacle === "taken") {
      this.close();
      this.change({ code: drawCode() });
      this.resume(REDRAW_PAUSE);
    }
  }

  private begin(name: string, call: Call): void {
    const rivals = [...this.exchanges].filter(([, at]) => at === name).map(([rival]) => rival);
    const oldest = rivals.find((rival) => !rival.keys) ?? rivals[0];
    if (oldest && rivals.length >= MAX_EXCHANGES) {
      oldest.call.hangUp();
      this.exchanges.delete(oldest);
    }
    const spendGuess = () => name !== this.code || this.spendGuess();
    const credential = unpackCredential(name);
    const exchange = new Exchange(call, this.seat.role, credential, spendGuess, this.clock());
    this.exchanges.set(exchange, name);
    call.changed = () => this.advance(exchange);
    call.changed();
  }

  private spendGuess(): boolean {
    if (this.seat.guesses <= 0) return false;
    this.change({ guesses: this.seat.guesses - 1 });
    return true;
  }

  private advance(exchange: Exchange): void {
    const name = this.exchanges.get(exchange);
    const outcome = exchange.advance(this.clock());
    if (!name || !outcome) return;
    this.exchanges.delete(exchange);
    const byCode = name === this.code;
    if (typeof outcome === "string") {
      exchange.call.hangUp();
      if (outcome === "wrong" && byCode) this.change({ wrongCode: true });
      return;
    }
    const reunion = byCode ? packCredential(outcome.reunion) : name;
    if (byCode) this.change({ guesses: this.seat.guesses + 1 });
    if (this.seat.role === "share") this.change({ reunion, claimed: true, wrongCode: false });
    this.close();
    this.visit = { since: this.clock(), reunion };
    this.met(exchange.call, outcome);
  }

  private change(changes: Partial<Seat>): void {
    Object.assign(this.seat, changes);
    this.save();
  }
}
