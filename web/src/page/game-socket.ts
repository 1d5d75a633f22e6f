/**
 * Runs in the game's own frame, before the game. A web build dials by opening a WebSocket, and this
 * one leads to the page round the frame. It is open from the start, because a web build that sends
 * while its socket is opening aborts it.
 */

class PageSocket {
  readonly CONNECTING = 0;
  readonly OPEN = 1;
  readonly CLOSING = 2;
  readonly CLOSED = 3;
  onopen?: () => void;
  onclose?: () => void;
  onmessage?: (event: { data: ArrayBuffer }) => void;
  private readonly port: MessagePort;
  private closed = false;
  private hasUnread = false;

  constructor(readonly url: string) {
    const { port1, port2 } = new MessageChannel();
    this.port = port1;
    // Either side sends null as it closes.
    port1.onmessage = ({ data }: MessageEvent<Uint8Array | null>) => {
      this.hasUnread = true;
      if (data) this.onmessage?.({ data: data.slice().buffer });
      else this.close();
    };
    parent.postMessage("socket", location.origin, [port2]);
    queueMicrotask(() => this.onopen?.());
  }

  /** Emscripten asks for this whenever the game polls, and the SDK then reads all that has come. */
  get readyState(): number {
    this.reportPoll();
    return this.closed ? this.CLOSED : this.OPEN;
  }

  send(data: ArrayBuffer | ArrayBufferView): void {
    const view = ArrayBuffer.isView(data) ? data : new Uint8Array(data);
    // A copy, since a view would carry the whole of the game's memory with it.
    this.port.postMessage(new Uint8Array(view.buffer, view.byteOffset, view.byteLength).slice());
    this.reportPoll();
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.port.postMessage(null);
    this.port.close();
    queueMicrotask(() => this.onclose?.());
  }

  /** Emscripten queues whatever comes, so the page limits what it sends between two polls. */
  private reportPoll(): void {
    if (this.hasUnread) this.port.postMessage("polled");
    this.hasUnread = false;
  }
}

if (parent !== window) {
  Object.assign(window, { WebSocket: PageSocket });
  // SDL takes every key, and would keep a player with no mouse from ever leaving the frame.
  addEventListener(
    "keydown",
    (event) => event.key === "Tab" && event.stopImmediatePropagation(),
    true,
  );
}
