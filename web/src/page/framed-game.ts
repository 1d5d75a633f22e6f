/** The site's web build, running in a frame. `game-socket.ts` is the other end of its sockets. */

import type { Clock } from "../io";
import { WebBuild } from "../pipe/web-build";

const PAGE = "game/index.html";
/** The SDK reads its buttons every 10 ms, and only in a frame. */
const HOLD_MILLISECONDS = 30;

/** Resolves when the game has had time to read its buttons, however fast or slow its frames are. */
function buttonsRead(): Promise<unknown> {
  return Promise.all([
    new Promise((done) => setTimeout(done, HOLD_MILLISECONDS)),
    new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
  ]);
}

export class FramedGame {
  /** The game's latest socket. */
  game: WebBuild | null = null;
  private readonly frame = document.createElement("iframe");
  private readonly closing = new AbortController();
  /** For each key, when the game will have seen its latest change. */
  private readonly seen = new Map<string | undefined, Promise<unknown>>();

  constructor(
    screen: HTMLElement,
    private readonly clock: Clock,
  ) {
    this.frame.title = "The game";
    this.frame.src = PAGE;
    addEventListener("message", (event) => this.onSocket(event), { signal: this.closing.signal });
    screen.append(this.frame);
  }

  /** A running game calls its window by the title in its metadata. */
  get title(): string {
    return this.frame.contentDocument?.title ?? "";
  }

  tick(): void {
    this.game?.tick();
  }

  /** Press or release a key in the game, wherever the focus is. Even an instant tap is seen. */
  key(down: boolean, key: KeyboardEventInit): void {
    const event = new KeyboardEvent(down ? "keydown" : "keyup", { ...key, bubbles: true });
    const change = () => {
      this.frame.contentDocument?.dispatchEvent(event);
      return buttonsRead();
    };
    this.seen.set(key.code, this.seen.get(key.code)?.then(change) ?? change());
  }

  close(): void {
    this.closing.abort();
    this.game?.close();
    this.frame.remove();
  }

  private onSocket({ source, origin, ports: [port] }: MessageEvent): void {
    if (!port || source !== this.frame.contentWindow || origin !== location.origin) return;
    const output = {
      write: (data: Uint8Array) => port.postMessage(data),
      close: () => port.postMessage(null),
      backlog: 0,
    };
    this.game?.close();
    const game = (this.game = new WebBuild(output, this.clock, () => !document.hidden));
    port.onmessage = ({ data }: MessageEvent<Uint8Array | "polled" | null>) => {
      if (data === "polled") game.polled();
      else if (data) game.receive(data);
      else game.ended();
    };
  }
}
