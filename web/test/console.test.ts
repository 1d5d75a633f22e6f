/** The console's rules, against the firmware's recordings and a model that reproduces them. */

import { bytesToHex as hex, concatBytes, hexToBytes as unhex } from "@noble/hashes/utils.js";
import assert from "node:assert/strict";
import { test } from "node:test";
import transcripts from "../../tests/data/console-transcripts.json";
import { Console } from "../src/pipe/console";
import { Decoder, handshakeFrame, messageFrame } from "../src/pipe/frames";
import type { Notice } from "../src/pipe/game";
import { Firmware } from "./firmware";
import { seeded, STEP, World } from "./world";

const ascii = (text: string) => Uint8Array.from(Buffer.from(text, "latin1"));

test("the model reproduces the recordings", () => {
  for (const { name, steps } of transcripts.cases) {
    let written = "";
    const firmware: Firmware = new Firmware(
      (bytes) => (written += hex(bytes)),
      (message) => firmware.send(message),
    );
    for (const step of steps) {
      const action = "game" in step ? step.game : undefined;
      if (action?.startsWith("send ")) firmware.send(ascii(action.slice(5)));
      else if (action) firmware.setEnabled(action === "enable");
      firmware.unread.push(...unhex(step.pc_writes ?? ""));
      while (firmware.unread.length && !firmware.stalled) firmware.takePacket();
      assert.equal(written, step.console_writes, name);
      written = "";
    }
  }
});

test("the decoder accounts for every recorded byte, however the bytes are cut", () => {
  for (const { name, steps } of transcripts.cases) {
    const stream = unhex(steps.map((step) => step.console_writes).join(""));
    const decode = (pieces: Uint8Array[]) => {
      const decoder = new Decoder();
      return pieces.flatMap((piece) => [...decoder.decode(piece)]);
    };
    const [whole, bytewise] = [
      decode([stream]),
      decode(Array.from(stream, (b) => Uint8Array.of(b))),
    ];
    const frames = (items: typeof whole) => items.filter(({ kind }) => kind !== "stray");
    assert.deepEqual(frames(bytewise), frames(whole), name);
    const again = whole.map((item) => {
      if (item.kind === "stray") return item.bytes;
      return item.kind === "message" ? messageFrame(item.message) : handshakeFrame(item.value);
    });
    assert.deepEqual(concatBytes(...again), stream, name);
    const text = whole.flatMap((item) => (item.kind === "stray" ? [...item.bytes] : []));
    assert.match(String.fromCharCode(...text), /^(got: .{8}\r\n)?$/, name);
  }
});

/** A console whose loop takes one packet and then updates, every `loop` seconds. */
function plugIn({ loop = STEP, enabled = true } = {}) {
  const world = new World();
  const rig = {
    world,
    hung: false,
    echo: false,
    writes: [] as Uint8Array[],
    /** What the game received in each connection that it saw. */
    connections: [] as Uint8Array[][],
    heard: [] as Uint8Array[],
    notices: [] as Notice[],
    link() {
      world.until(() => ours.presence === "ready", 60);
      const message = (each: Uint8Array) => rig.heard.push(each);
      ours.link({ message, notice: (notice) => rig.notices.push(notice) });
    },
  };
  let [seen, next] = [false, 0];
  const update = () => {
    if (firmware.connected && !seen) rig.connections.push([]);
    seen = firmware.connected;
  };
  const firmware: Firmware = new Firmware(
    (bytes) => world.later(() => ours.receive(bytes)),
    (message) => {
      if (!seen) update();
      rig.connections.at(-1)?.push(message);
      if (rig.echo) firmware.send(message);
    },
  );
  firmware.enabled = enabled;
  const write = (data: Uint8Array) => {
    assert.equal(data.length % 2, 0, "C6");
    rig.writes.push(data);
    firmware.unread.push(...data);
  };
  const ours = new Console({ write, close() {}, backlog: 0 }, world.clock, 512);
  world.tickers.add(ours).add({
    tick() {
      if (rig.hung || world.now < next) return;
      next = world.now + loop - STEP / 2;
      firmware.takePacket();
      update();
    },
  });
  return Object.assign(rig, { firmware, ours });
}

test("C1, C15: it leaves first, and finds the game without linking it", () => {
  const { world, firmware, ours, writes, connections } = plugIn({ enabled: false });
  world.pass(10);
  assert.deepEqual(writes[0], ascii("32BLMLTI\0\0"));
  assert.equal(ours.status, "off");
  firmware.setEnabled(true);
  assert(world.until(() => ours.status === "ready") < 0.6);
  world.pass(10);
  assert.deepEqual(connections, []);
});

test("C4: what an earlier program left on the port is not trusted", () => {
  const rig = plugIn();
  rig.ours.receive(ascii("AT\r\n32BLUSER\xff\xffcut"));
  rig.link();
  assert(rig.world.now < 1);
  rig.world.until(() => rig.firmware.connected);
  rig.firmware.print("debug 32BL 32\r\n\0");
  rig.firmware.send(ascii("32BLMLTI\0"));
  rig.world.pass(1);
  assert.deepEqual([rig.heard, rig.ours.presence], [[ascii("32BLMLTI\0")], "linked"]);
});

test("C6, C7: messages of any size and content arrive, with little in flight", () => {
  const rig = plugIn();
  const random = seeded(2);
  const sent = Array.from({ length: 600 }, () => new Uint8Array(random(8) ? random(60) : 512));
  sent.push(ascii("32BLERSE"), ascii("32BLMLTI\0"));
  rig.echo = true;
  rig.link();
  for (const message of sent) rig.ours.send(message);
  rig.world.until(() => {
    assert(rig.firmware.unread.length < 2048);
    return rig.heard.length === sent.length;
  }, 60);
  assert.deepEqual([rig.connections, rig.heard], [[sent], sent]);
  assert(!rig.writes.some((data) => hex(data).startsWith(hex(handshakeFrame(2)))), "C2");
});

test("C10: a message over the limit ends the connection, after those before it", () => {
  const rig = plugIn();
  rig.link();
  for (const size of [512, 513, 1]) rig.ours.send(new Uint8Array(size));
  assert.equal(rig.ours.presence, "absent");
  rig.world.until(() => rig.ours.presence === "ready");
  assert.deepEqual(rig.connections, [[new Uint8Array(512)]]);
  assert.deepEqual(rig.notices, [{ kind: "too-large", size: 513, limit: 512 }]);
});

test("C9: a slow console is kept, and a dead one is left within 15 s", () => {
  const rig = plugIn({ loop: 0.45 });
  rig.link();
  for (let count = 0; count < 20; count++) rig.ours.send(new Uint8Array(512));
  rig.world.until(() => rig.connections[0]?.length === 20, 100);
  rig.world.pass(30);
  assert.equal(rig.ours.presence, "linked");
  rig.hung = true;
  rig.world.until(() => rig.ours.status === "silent", 15);
});

test("C13: a console that talks and takes nothing is left", () => {
  const rig = plugIn();
  rig.link();
  rig.world.pass(1);
  rig.firmware.stalled = true;
  rig.world.tickers.add({ tick: () => rig.firmware.send(Uint8Array.of(1)) });
  rig.ours.send(new Uint8Array(300));
  rig.world.until(() => rig.ours.status === "silent", 15);
});

test("C9: nothing is announced in mid-frame, and a frame that stops is a disconnect", () => {
  const rig = plugIn();
  rig.link();
  rig.world.pass(0.5);
  rig.firmware.print("32BLUSER\x20\0half");
  const before = rig.writes.length;
  rig.world.pass(1.9);
  assert.equal(rig.writes.length, before);
  rig.world.until(() => rig.ours.presence === "absent", 0.3);
  rig.link();
  rig.world.until(() => rig.connections.length === 2);
  assert.deepEqual(rig.heard, []);
});

test("C10: a panic is reported within a second, unless the game only printed the words", () => {
  for (const hung of [false, true]) {
    const rig = plugIn();
    rig.link();
    rig.world.pass(0.5);
    rig.hung = hung;
    rig.firmware.print("\r\n*** PANIC ***\r\n\r\nOut of \x1bmemory\r\n");
    rig.world.pass(1.1);
    const expected = hung ? ["halted", "Out of memory"] : ["linked", ""];
    assert.deepEqual([rig.ours.status, rig.ours.panicCause], expected);
  }
});

test("C9: closing tells the game", () => {
  const { world, firmware, ours, ...rig } = plugIn();
  rig.link();
  world.until(() => firmware.connected);
  ours.close();
  world.until(() => !firmware.connected);
});

test("no message crosses into the next connection, whatever ended the last", () => {
  for (let seed = 1; seed <= 40; seed++) {
    const random = seeded(seed * 7919);
    const rig = plugIn({ loop: [STEP, 0.05, 0.1][random(3)] });
    const { world, ours, firmware } = rig;
    rig.echo = true;
    for (let round = 1; round <= 8; round++) {
      rig.link();
      rig.heard.length = 0;
      const sent = Array.from({ length: 1 + random(40) }, (_, n) =>
        Uint8Array.of(round, n, ...new Uint8Array(random(200))),
      );
      for (const message of sent) ours.send(message);
      world.pass(0.2 + STEP * random(40));
      const ending = random(3);
      if (ending === 0) {
        ours.unlink();
      } else if (ending === 1) {
        rig.hung = true;
        world.pass(16);
        rig.hung = false;
      } else {
        firmware.setEnabled(false);
        world.until(() => !firmware.peerConnected);
        firmware.setEnabled(true);
      }
      world.until(() => ours.presence === "ready", 60);
      assert(!firmware.connected && !firmware.stalled && !firmware.unread.length, `seed ${seed}`);
      const got = rig.connections.splice(0).flat();
      assert.deepEqual(got, ending ? sent.slice(0, got.length) : sent, `seed ${seed}`);
      assert.deepEqual(rig.heard, sent.slice(0, rig.heard.length), `seed ${seed}`);
    }
  }
});
