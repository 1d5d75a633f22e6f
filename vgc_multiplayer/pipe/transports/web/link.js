// Added to a web build's page by the server of a web: endpoint. It leads the SDK's socket, which
// dials ws://localhost:12977/, back to that server. Any other WebSocket is left alone.
(() => {
  "use strict";
  const SDK_PORT = "12977";
  const MAX_EARLY_BYTES = 1 << 20;
  const run = new URL(document.currentScript.src).search;
  const Real = WebSocket;

  // Emscripten's connect() returns before the socket is open, and the SDK hangs up if a send fails
  // in that time. So this socket claims to be open at once, and holds what is sent until it is.
  class GameSocket extends Real {
    #early = [];
    #earlyBytes = 0;

    constructor() {
      super(`ws://${location.host}/${run}`);
      this.addEventListener("open", () => {
        for (const data of this.#early.splice(0)) super.send(data);
      });
    }

    get readyState() {
      return super.readyState === Real.CONNECTING ? Real.OPEN : super.readyState;
    }

    send(data) {
      if (super.readyState !== Real.CONNECTING) {
        super.send(data);
      } else if ((this.#earlyBytes += data.byteLength) > MAX_EARLY_BYTES) {
        this.close();
      } else {
        // A view may be of the game's own memory, which is about to change.
        const isView = ArrayBuffer.isView(data);
        const start = isView ? data.byteOffset : 0;
        this.#early.push((isView ? data.buffer : data).slice(start, start + data.byteLength));
      }
    }
  }

  window.WebSocket = new Proxy(Real, {
    construct(target, args, newTarget) {
      const isGames = new URL(args[0], location.href).port === SDK_PORT;
      return isGames ? new GameSocket() : Reflect.construct(target, args, newTarget);
    },
  });
})();
