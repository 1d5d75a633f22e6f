// Added to a web build's page by the server of a web: endpoint. It leads the SDK's socket, which
// dials ws://localhost:12977/, back to that server. Any other WebSocket is left alone.
(() => {
  "use strict";
  const SDK_PORT = "12977";
  // Bytes that may wait in either direction. A browser takes any amount, so the limit is ours. It is
  // well above what loopback can bring between two frames of a game that is running.
  const QUEUE_MEBIBYTES = 64;
  const QUEUE_LIMIT = QUEUE_MEBIBYTES << 20;
  const MESSAGE_OVERHEAD = 100;
  const QUEUE_FULL = 4000; // The close code, as in finder.py.
  const run = new URL(document.currentScript.src).search;
  const Real = WebSocket;

  // Emscripten's connect() returns before the socket is open, and the SDK hangs up if a send fails
  // in that time. So this socket claims to be open at once, and holds what is sent until it is.
  class GameSocket extends Real {
    #early = [];
    #earlyBytes = 0;
    #unread = 0;

    constructor() {
      super(`ws://${location.host}/${run}`);
      this.addEventListener("open", () => {
        for (const data of this.#early.splice(0)) super.send(data);
        this.#earlyBytes = 0;
      });
      this.addEventListener("message", ({ data }) => {
        this.#unread += data.byteLength + MESSAGE_OVERHEAD;
        if (this.#unread > QUEUE_LIMIT) this.#giveUp("the game is hidden or has crashed");
      });
    }

    // Emscripten asks for this whenever the game polls its socket, and the SDK then reads all that
    // has come. A game that is hidden or has crashed does not poll.
    get readyState() {
      this.#unread = 0;
      return super.readyState === Real.CONNECTING ? Real.OPEN : super.readyState;
    }

    send(data) {
      this.#unread = 0;
      if (this.#earlyBytes + this.bufferedAmount > QUEUE_LIMIT) {
        this.#giveUp("the game sent faster than it was read");
      } else if (super.readyState !== Real.CONNECTING) {
        super.send(data);
      } else {
        this.#earlyBytes += data.byteLength;
        // A view may be of the game's own memory, which is about to change.
        const isView = ArrayBuffer.isView(data);
        const start = isView ? data.byteOffset : 0;
        this.#early.push((isView ? data.buffer : data).slice(start, start + data.byteLength));
      }
    }

    #giveUp(cause) {
      this.close(QUEUE_FULL, `${cause}, and ${QUEUE_MEBIBYTES} MiB were waiting in its page`);
    }
  }

  window.WebSocket = new Proxy(Real, {
    construct(target, args, newTarget) {
      const isGames = new URL(args[0], location.href).port === SDK_PORT;
      return isGames ? new GameSocket() : Reflect.construct(target, args, newTarget);
    },
  });
})();
