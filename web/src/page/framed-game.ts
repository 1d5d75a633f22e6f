/** The site's web build, running in a frame. `game-socket.ts` is the other end of its sockets. */

import type { Clock } from "../io";
import { WebBuild } from "../pipe/web-build";

const PAGE = "game/index.html";

export class FramedGame {
  /** The game's latest socket. */
  game: WebBuild | null = null;
  private readonly frame = document.createElement("iframe");
  private readonly closing = new AbortController();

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

  /** Press or release a key in the game, wherever the focus is. */
  key(down: boolean, key: KeyboardEventInit): void {
    const event = new KeyboardEvent(down ? "keydown" : "keyup", { ...key, bubbles: true });
    this.frame.contentDocument?.dispatchEvent(event);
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
