/** A model of time and of the relay, in which nothing happens until a test lets time pass. */

import { bytesToHex } from "@noble/hashes/utils.js";
import assert from "node:assert/strict";
import type { Output, Reader } from "../src/io";
import type { Dial } from "../src/online/call";

export const STEP = 0.025;

export class World {
  now = 0;
  readonly clock = () => this.now;
  readonly tickers = new Set<{ tick(): void }>();
  private readonly tasks: (() => void)[] = [];

  later(task: () => void): void {
    this.tasks.push(task);
  }

  pass(seconds: number): void {
    for (let step = 0; step < Math.round(seconds / STEP); step++) {
      this.now += STEP;
      for (const ticker of this.tickers) ticker.tick();
      for (let task; (task = this.tasks.shift());) task();
    }
  }

  /** Returns how long it took. */
  until(condition: () => unknown, limit = 20): number {
    const start = this.now;
    while (!condition()) {
      assert(this.now < start + limit, `timed out: ${condition.toString()}`);
      this.pass(STEP);
    }
    return this.now - start;
  }
}

/** A seeded source of whole numbers below a limit. */
export function seeded(seed: number): (below: number) => number {
  return (below) => (seed = (seed * 48271) % 0x7fffffff) % below;
}

interface Caller {
  reader: Reader;
  place?: string;
  token?: string;
  partner?: Caller;
}

export class ModelRelay {
  up = true;
  /** Changes what is forwarded, or with null swallows it. */
  spoil: (data: Uint8Array) => Uint8Array | null = (data) => data;
  /** A reply to give every hello. */
  refusal: number | null = null;
  backlog = 0;
  hellos = 0;
  readonly callers = new Set<Caller>();

  constructor(private readonly world: World) {}

  readonly dial: Dial = (reader): Output => {
    const caller: Caller = { reader };
    const backlog = () => this.backlog;
    this.callers.add(caller);
    return {
      write: (data) => this.world.later(() => this.take(caller, data)),
      close: () => this.world.later(() => this.drop(caller)),
      get backlog() {
        return backlog();
      },
    };
  };

  cut(): void {
    for (const caller of this.callers) this.drop(caller);
  }

  private take(caller: Caller, data: Uint8Array): void {
    if (!this.callers.has(caller)) return;
    if (!this.up) {
      this.drop(caller);
    } else if (caller.partner) {
      const spoiled = this.spoil(data);
      if (spoiled) caller.partner.reader.receive(spoiled);
    } else {
      this.greet(caller, data[5] ?? 0, bytesToHex(data.slice(6, 22)), bytesToHex(data.slice(22)));
    }
  }

  private greet(caller: Caller, role: number, mailbox: string, token: string): void {
    const at = (place: string) => [...this.callers].find((c) => !c.partner && c.place === place);
    const [rival, partner] = [at(`${role} ${mailbox}`), at(`${1 - role} ${mailbox}`)];
    this.hellos++;
    if (this.refusal !== null || (rival && rival.token !== token)) {
      this.reply(caller, this.refusal ?? 2);
      return;
    }
    if (rival) this.reply(rival, 7);
    Object.assign(caller, { place: `${role} ${mailbox}`, token });
    if (partner) {
      [caller.partner, partner.partner] = [partner, caller];
      this.reply(partner, 1);
    }
    this.reply(caller, partner ? 1 : 0);
  }

  private reply(caller: Caller, reply: number): void {
    caller.reader.receive(Uint8Array.of(0x56, 0x47, 0x43, 0x52, 1, reply));
    if (reply > 1) this.drop(caller);
  }

  private drop(caller: Caller): void {
    if (!this.callers.delete(caller)) return;
    caller.reader.ended();
    if (caller.partner) this.drop(caller.partner);
  }
}
