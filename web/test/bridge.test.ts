/** Two pages' worth of everything but the page: web builds, bridges, and a relay between. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { Bridge } from "../src/bridge";
import { QUEUE_LIMIT } from "../src/io";
import type { Role } from "../src/online/hello";
import { newSeat, type Seat } from "../src/online/seat";
import { ANNOUNCE, Decoder, handshakeFrame, messageFrame, REPLY } from "../src/pipe/frames";
import { WebBuild } from "../src/pipe/web-build";
import { ModelRelay, seeded, STEP, World } from "./world";

const CODE = { mailbox: "481516", secret: "234200" };
const WRONG = { ...CODE, secret: "000000" };

/** A player whose game acts as the SDK's does: it reads one handshake between two updates. */
class Side {
  bridge: Bridge;
  build: WebBuild | null = null;
  visible = true;
  crashed = false;
  connected = false;
  /** For each connection, what the game received and what it sent. */
  readonly connections: { got: Uint8Array[]; sent: Uint8Array[] }[] = [];
  private saved: string;
  inbox: Uint8Array[] = [];

  constructor(
    private readonly world: World,
    private readonly relay: ModelRelay,
    seat: Seat,
  ) {
    this.saved = JSON.stringify(seat);
    this.bridge = this.load();
    world.tickers.add(this);
  }

  get friend() {
    return this.bridge.friend;
  }

  get seat() {
    return this.friend.meeting.seat;
  }

  get search() {
    return this.friend.meeting.search;
  }

  enable(): this {
    const write = (data: Uint8Array) => this.inbox.push(data);
    this.build = new WebBuild(
      { write, close() {}, backlog: 0 },
      this.world.clock,
      () => this.visible,
    );
    return this;
  }

  disable(): void {
    this.build?.ended();
    [this.connected, this.inbox] = [false, []];
  }

  send(message: Uint8Array): void {
    this.connections.at(-1)?.sent.push(message);
    const frame = messageFrame(message);
    this.build?.receive(frame.slice(0, 10));
    this.build?.receive(frame.slice(10));
  }

  /** Lose everything but what was saved. */
  reload(): void {
    this.friend.close();
    this.disable();
    this.enable().bridge = this.load();
  }

  quit(): void {
    this.friend.close();
    this.world.tickers.delete(this);
  }

  tick(): void {
    this.build?.tick();
    this.bridge.tick();
    if (!this.visible || this.crashed) return;
    this.build?.polled();
    for (let data; (data = this.inbox.shift());) {
      const [item, ...more] = new Decoder().decode(data);
      assert(item && !more.length && item.kind !== "stray", "each write is one whole frame");
      if (item.kind === "message") {
        assert(this.connected && item.message.length);
        this.connections.at(-1)?.got.push(item.message);
        continue;
      }
      if (item.value && !this.connected) this.connections.push({ got: [], sent: [] });
      this.connected = item.value !== 0;
      if (item.value === ANNOUNCE) this.build?.receive(handshakeFrame(REPLY));
      break;
    }
  }

  private load(): Bridge {
    const seat = JSON.parse(this.saved) as Seat;
    const save = () => (this.saved = JSON.stringify(seat));
    return new Bridge(seat, save, this.relay.dial, this.world.clock, () => this.build);
  }
}

function setUp() {
  const world = new World();
  const relay = new ModelRelay(world);
  const side = (role: Role, code = CODE) => new Side(world, relay, newSeat(role, code));
  return { world, relay, side };
}

function playing() {
  const { world, relay, side } = setUp();
  const [host, guest] = [side("share").enable(), side("join").enable()];
  const linked = (times: number) =>
    world.until(
      () => [host, guest].every((s) => s.connected && s.connections.length === times),
      60,
    );
  linked(1);
  return { world, relay, side, host, guest, linked };
}

test("no game is told that it is connected until the other's is there", () => {
  for (const late of [0, 1]) {
    const { world, side } = setUp();
    const sides = [side("share"), side("join")];
    const [first, second] = (late ? sides : sides.reverse()) as [Side, Side];
    first.enable();
    world.pass(60);
    assert.deepEqual([first.friend.presence, second.friend.presence], ["no-game", "has-game"]);
    assert.equal(first.connections.length, 0);
    second.enable();
    assert(world.until(() => first.connected && second.connected) < 0.2);
  }
});

test("messages of every size arrive whole, and the round trip is known", () => {
  const { world, host, guest } = playing();
  for (const size of [1, 512, 32758, 32759, 65535]) host.send(new Uint8Array(size).fill(size));
  world.pass(0.1);
  assert.deepEqual(guest.connections[0]?.got, host.connections[0]?.sent);
  assert.notEqual(host.friend.roundTrip, null);
});

test("an empty message is kept from a web build, and the player is told", () => {
  const { world, host, guest } = playing();
  host.send(Uint8Array.of());
  host.send(Uint8Array.of(7));
  world.pass(0.1);
  assert.deepEqual(guest.connections[0]?.got, [Uint8Array.of(7)]);
  assert.deepEqual(guest.bridge.notice, { kind: "empty-skipped" });
  world.until(() => !guest.bridge.notice, 31);
});

test("a game's last messages arrive before its leaving does", () => {
  const { world, host, guest, linked } = playing();
  host.send(Uint8Array.of(1));
  host.disable();
  world.until(() => !guest.connected);
  assert.deepEqual(guest.connections[0]?.got, [Uint8Array.of(1)]);
  world.pass(10);
  assert.equal(guest.connections.length, 1);
  host.enable();
  linked(2);
});

test("a hidden game is paused: it stays linked, and is not linked anew", () => {
  const { world, relay, host, guest, linked } = playing();
  host.visible = false;
  guest.send(Uint8Array.of(1));
  world.pass(120);
  assert(guest.connected);
  relay.cut();
  world.pass(10);
  assert.deepEqual([guest.connected, guest.friend.presence], [false, "no-game"]);
  host.visible = true;
  linked(2);
  assert.deepEqual(host.connections[0]?.got, [Uint8Array.of(1)]);
});

test("what waits for a hidden game, or for a friend who does not read, is limited", () => {
  const { world, relay, host, guest, linked } = playing();
  host.visible = false;
  for (let sent = 0; sent < QUEUE_LIMIT + 131072; sent += 65535) guest.send(new Uint8Array(65535));
  world.until(() => !guest.connected);
  assert.deepEqual(host.bridge.notice, { kind: "overflow" });
  host.visible = true;
  linked(2);
  relay.backlog = QUEUE_LIMIT + 1;
  host.send(Uint8Array.of(1));
  assert.equal(host.friend.parting, "overflow");
});

test("what waits for a game that has crashed is limited, and one that runs takes any amount", () => {
  const { world, host, guest } = playing();
  const sendMoreThanTheLimit = () => {
    for (let sent = 0; sent < QUEUE_LIMIT + 131072 && guest.connected; sent += 65535) {
      guest.send(new Uint8Array(65535));
      world.pass(STEP);
    }
  };
  sendMoreThanTheLimit();
  assert.deepEqual([guest.connected, guest.connections.length], [true, 1]);
  host.crashed = true;
  sendMoreThanTheLimit();
  world.until(() => !guest.connected);
  assert.deepEqual(host.bridge.notice, { kind: "overflow" });
  const waiting = host.inbox.length;
  world.pass(10);
  assert.deepEqual([guest.connected, host.inbox.length], [false, waiting]);
});

test("a thousand messages through fifty cuts keep the promise", () => {
  const { world, relay, host, guest, linked } = playing();
  const random = seeded(1);
  let number = 0;
  for (let cuts = 1; cuts <= 50; cuts++) {
    const cutAt = random(20);
    for (let step = 0; step < 20; step++) {
      for (const side of [host, guest].filter((each) => each.connected)) {
        side.send(Uint8Array.of(number >> 8, number++));
      }
      if (step === cutAt) relay.cut();
      if (!random(8)) world.pass(STEP);
    }
    linked(cuts + 1);
  }
  assert(number > 1000);
  for (const [from, to] of [
    [host, guest],
    [guest, host],
  ] as const) {
    assert(to.connections.flatMap(({ got }) => got).length > 100);
    to.connections.forEach(({ got }, index) => {
      assert.deepEqual(got, from.connections[index]?.sent.slice(0, got.length));
    });
  }
  assert.deepEqual([host.seat.guesses, guest.seat.guesses], [3, 3]);
});

test("a changed record is a disconnect, and heals", () => {
  const { world, relay, host, guest, linked } = playing();
  relay.spoil = (data) => {
    relay.spoil = (next) => next;
    return data.map((byte, at) => (at === 9 ? ~byte : byte));
  };
  host.send(Uint8Array.of(1));
  host.send(Uint8Array.of(2));
  world.until(() => guest.friend.parting === "tampered");
  linked(2);
  assert.deepEqual(guest.connections[0]?.got, []);
});

test("keep-alives hold a quiet pair, and 30 s without one ends it", () => {
  const { world, relay, host } = playing();
  world.pass(100);
  assert.equal(host.connections.length, 1);
  relay.spoil = () => null;
  const silence = world.until(() => !host.connected, 40);
  assert(silence > 27 && silence < 31);
});

test("a wrong code stops the joiner for good, and three void the invitation", () => {
  const { world, side } = setUp();
  const host = side("share").enable();
  for (const left of [2, 1, 0]) {
    const stranger = side("join", WRONG).enable();
    world.until(() => stranger.search === "wrong-code");
    stranger.reload();
    host.reload();
    world.pass(5);
    assert.deepEqual([stranger.search, host.seat.guesses], ["wrong-code", left]);
    stranger.quit();
  }
  const guest = side("join").enable();
  world.pass(5);
  assert.deepEqual([host.search, guest.search, guest.connected], ["used-up", "waiting", false]);
});

test("an exchange that is never confirmed costs each side a guess, across reloads", () => {
  const { world, relay, side } = setUp();
  let confirmations = 0;
  relay.spoil = (data) => (data.length === 32 && ++confirmations ? null : data);
  const [host, guest] = [side("share"), side("join")];
  for (let reloads = 0; reloads < 8; reloads++) {
    world.pass(0.5);
    host.reload();
    guest.reload();
  }
  assert.deepEqual([host.search, guest.search, confirmations], ["used-up", "used-up", 6]);
});

test("a reload takes the same seat again, even once the code is void", () => {
  const { world, side, host, guest, linked } = playing();
  guest.friend.close();
  world.tickers.delete(guest);
  for (let tries = 0; tries < 3; tries++) {
    const stranger = side("join", WRONG);
    world.until(() => stranger.search === "wrong-code");
  }
  assert(host.friend.meeting.codeIsVoid);
  world.tickers.add(guest);
  guest.reload();
  linked(2);
  host.reload();
  linked(3);
});

test("a visitor displaces the friend only by staying", () => {
  for (const [stay, returns] of [
    [1, true],
    [6, false],
  ] as const) {
    const { world, side, host, guest } = playing();
    guest.quit();
    const visitor = side("join");
    world.until(() => visitor.friend.presence === "has-game");
    world.pass(stay);
    visitor.quit();
    guest.reload();
    world.tickers.add(guest);
    world.pass(5);
    assert.equal(host.connected, returns);
  }
});

test("a sharer whose mailbox is taken draws another code", () => {
  const { world, side } = setUp();
  const [first, second] = [side("share"), side("share")];
  world.until(() => first.seat.claimed && second.seat.claimed);
  assert.deepEqual(first.seat.code, CODE);
  assert.notEqual(second.seat.code.mailbox, CODE.mailbox);
});

test("a relay that is away, refuses or falls silent is called again, and not in a spin", () => {
  const { world, relay, side } = setUp();
  relay.up = false;
  const host = side("share");
  world.until(() => host.search === "no-relay");
  [relay.up, relay.refusal] = [true, 3];
  world.pass(10);
  assert.equal(host.search, "full");
  assert(relay.hellos <= 6);
  relay.refusal = null;
  world.until(() => host.search === "waiting");
  const { hellos } = relay;
  for (let beats = 0; beats < 10; beats++) {
    for (const { reader } of relay.callers) reader.receive(Uint8Array.of());
    world.pass(5);
  }
  assert.equal(relay.hellos, hellos);
  world.until(() => relay.hellos > hellos, 11);
});
