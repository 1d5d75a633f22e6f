/** The script that a `web:` endpoint adds to a page, over a model of the browser's WebSocket. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { runInNewContext } from "node:vm";

const SCRIPT = readFileSync("../vgc_multiplayer/pipe/transports/web/link.js", "utf8");
const MEBIBYTE = new Uint8Array(1 << 20);

class ModelSocket extends EventTarget {
  static readonly CONNECTING = 0;
  static readonly OPEN = 1;
  state = ModelSocket.OPEN;
  bufferedAmount = 0;
  closedBecause = "";

  get readyState(): number {
    return this.state;
  }

  send(data: Uint8Array): void {
    this.bufferedAmount += data.length;
  }

  close(_code: number, reason: string): void {
    this.closedBecause = reason;
  }

  receive(mebibytes: number): void {
    for (let count = 0; count < mebibytes; count++) {
      this.dispatchEvent(new MessageEvent("message", { data: MEBIBYTE.buffer }));
    }
  }
}

function dial(): ModelSocket {
  const location = new URL("http://127.0.0.1:30000/game.html");
  const window = { WebSocket: ModelSocket as new (address: string) => ModelSocket };
  const document = { currentScript: { src: location.href } };
  runInNewContext(SCRIPT, { ...window, window, location, document, URL });
  return new window.WebSocket("ws://localhost:12977/");
}

test("a game that polls takes any amount without sending, and one that does not is cut off", () => {
  const socket = dial();
  for (let polls = 0; polls < 3; polls++) {
    socket.receive(63);
    assert.deepEqual([socket.readyState, socket.closedBecause], [ModelSocket.OPEN, ""]);
  }
  socket.receive(64);
  assert.match(socket.closedBecause, /hidden or has crashed, and 64 MiB/);
});

test("what a game sends is limited too, before its socket is open and after", () => {
  for (const state of [ModelSocket.CONNECTING, ModelSocket.OPEN]) {
    const socket = Object.assign(dial(), { state });
    for (let count = 0; count < 65; count++) socket.send(MEBIBYTE);
    assert.equal(socket.closedBecause, "");
    socket.send(MEBIBYTE);
    assert.match(socket.closedBecause, /sent faster than it was read/);
  }
});
