/** A console on a serial port. C1 and the like are rows of the protocol's table. */

import { QUEUE_LIMIT, type Clock, type Output, type Reader } from "../io";
import { ConsolePort } from "./console-port";
import { Decoder, LEAVE } from "./frames";
import { LEAVING_PAUSE, MESSAGE_OVERHEAD, type Game, type GameEvents } from "./game";
import { PanicWatch } from "./panic";

const ANNOUNCE_INTERVAL = 0.25;
const CONFIRM_TIME = 0.2;
/** For a console whose answers do not add up: it may be slow, or some may have been lost. */
const LONG_CONFIRM_TIME = 1;
const PROBE_AFTER = 1;
const CUT_FRAME_LIMIT = 2;
/** A console that prints a panic has this long to show that its game only printed the words. */
const PANIC_LIMIT = 1;

type State =
  | "resting" // We have sent a 0, and wait for the console to get there and its game to see it.
  | "asking" // We peek, until the game has multiplayer on.
  | "confirming" // It has, unless that answer was an old one, in which case more will follow.
  | "ready"
  | "linking" // We have sent a 1. Messages wait for its answer.
  | "linked";

export type ConsoleStatus = "looking" | "off" | "silent" | "halted" | "ready" | "linked";

/** One opening of one port. Only frames that are made here are ever written to it (C7). */
export class Console implements Game, Reader {
  private readonly port: ConsolePort;
  private readonly decoder = new Decoder();
  private readonly panic = new PanicWatch();
  private state: State = "resting";
  private due: number;
  private lastInput = 0;
  /** Null once the friend has gone, while their last messages are still being delivered. */
  private events: GameEvents | null = null;
  private queue: Uint8Array[] = [];
  private queued = 0;
  /** Answers still owed for probes of the last connection. */
  private stale = 0;
  private switchedOff = false;
  private closed = false;

  constructor(
    private readonly output: Output,
    private readonly clock: Clock,
    private readonly maxMessage: number,
  ) {
    this.port = new ConsolePort(output, clock);
    this.decoder.resync();
    this.port.leave(); // C1: the game may still believe in the last program to use the port.
    this.due = clock() + LEAVING_PAUSE;
  }

  get presence(): Game["presence"] {
    if (this.events) return "linked";
    return this.state === "ready" && !this.closed ? "ready" : "absent";
  }

  get status(): ConsoleStatus {
    if (this.presence === "ready" || this.presence === "linked") return this.presence;
    if (this.panic.since !== null) return "halted";
    if (this.port.overdue) return "silent";
    return this.switchedOff ? "off" : "looking";
  }

  /** What a halted console printed as the cause. */
  get panicCause(): string {
    return this.panic.cause;
  }

  link(events: GameEvents): void {
    this.events = events;
    this.enter("linking", 0);
    this.tick();
  }

  send(message: Uint8Array): void {
    const { events, maxMessage } = this;
    if (!events) return;
    if (message.length > maxMessage) {
      // C10: it could halt the console. Skipping it would be a gap, so the connection ends.
      events.notice({ kind: "too-large", size: message.length, limit: maxMessage });
      this.unlink();
    } else if (this.queued > QUEUE_LIMIT) {
      events.notice({ kind: "overflow" });
      this.leave();
    } else {
      this.queue.push(message);
      this.queued += message.length + MESSAGE_OVERHEAD;
      this.deliver();
    }
  }

  unlink(): void {
    this.events = null;
    this.deliver();
  }

  /** C9: say that we are leaving, or the console would stay connected. */
  close(): void {
    if (!this.closed) this.leave();
    this.ended();
    this.output.close();
  }

  ended(): void {
    this.closed = true;
    this.events = null;
  }

  receive(data: Uint8Array): void {
    if (this.closed) return;
    // A stale frame may be a lookalike inside a cut one. Text must not keep that alive.
    if (this.state === "linked" || !this.decoder.midFrame) this.lastInput = this.clock();
    for (const item of this.decoder.decode(data)) {
      if (item.kind === "stray") {
        if (this.panic.read(item.bytes, this.clock())) this.onPanic();
        continue;
      }
      this.panic.clear();
      if (item.kind === "handshake") this.onHandshake(item.value !== LEAVE);
      else if (this.state === "linked") this.events?.message(item.message);
      if (this.state === "linked") this.due = this.clock() + PROBE_AFTER;
    }
    this.deliver();
  }

  tick(): void {
    const { port, state } = this;
    const now = this.clock();
    const connected = state === "linking" || state === "linked";
    const halted = now >= (this.panic.since ?? Infinity) + PANIC_LIMIT;
    if (this.closed) return;
    if (this.decoder.midFrame) {
      // C9: announce nothing in mid-frame, or the answer could be taken for the rest of it.
      if (now >= this.lastInput + CUT_FRAME_LIMIT) {
        this.decoder.resync();
        this.leave();
      }
    } else if (connected && (port.overdue || halted)) {
      this.leave();
    } else if (now < this.due) {
      return;
    } else if (connected) {
      this.due = now + ANNOUNCE_INTERVAL;
      port.probe();
    } else if (state === "confirming") {
      port.forget();
      this.enter("ready", Infinity);
    } else if (state === "asking") {
      this.due = now + ANNOUNCE_INTERVAL;
      port.peek();
    } else if (!port.unanswered || port.overdue) {
      this.decoder.resync();
      this.stale = port.unanswered;
      this.enter("asking", 0);
    }
  }

  /** C2: every handshake is an answer, but for the 0 of a game that disables. None is answered. */
  private onHandshake(on: boolean): void {
    const { port, state } = this;
    this.switchedOff = !on;
    if (state === "linking" || state === "linked") {
      if (on || state === "linking") port.answered();
      if (on) this.enter("linked", PROBE_AFTER);
      else this.leave();
      return;
    }
    port.answered();
    if (state === "resting") this.enter(state, LEAVING_PAUSE);
    else if (this.stale > 0) this.stale--;
    else if (on) this.enter("confirming", port.unanswered ? LONG_CONFIRM_TIME : CONFIRM_TIME);
    else this.enter("asking", ANNOUNCE_INTERVAL);
  }

  /** C10: ask at once whether it has really halted. */
  private onPanic(): void {
    if (this.state === "linked") this.enter("linked", 0);
    else if (this.state === "ready" || this.state === "confirming") this.enter("asking", 0);
  }

  /** Write as many messages as the console has room for, with probes among them. */
  private deliver(): void {
    const { port, queue } = this;
    if (this.state !== "linked" || this.closed) return;
    let count = 0;
    for (;;) {
      if (port.wantsProbe && !this.decoder.midFrame) port.probe();
      const message = queue[count];
      if (!message || !port.hasRoom) break;
      port.message(message);
      this.queued -= message.length + MESSAGE_OVERHEAD;
      count++;
    }
    queue.splice(0, count);
    if (!this.events && !queue.length) this.leave();
  }

  /** End the connection, if there is one, and discard the messages that have not been written. */
  private leave(): void {
    this.events = null;
    this.queue = [];
    this.queued = 0;
    this.port.leave();
    this.enter("resting", LEAVING_PAUSE);
  }

  private enter(state: State, wait: number): void {
    this.state = state;
    this.due = this.clock() + wait;
  }
}
