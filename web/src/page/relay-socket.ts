/** A WebSocket to the relay. Its binary messages are the relay's byte stream, cut anywhere. */

import type { Dial } from "../online/call";

export function dialler(relay: string): Dial {
  // A page that came by https may use only wss. Any other needs no certificate on its relay.
  const address = `${location.protocol === "https:" ? "wss" : "ws"}://${relay}/`;
  return (reader) => {
    const socket = new WebSocket(address);
    const early: Uint8Array[] = [];
    const write = (data: Uint8Array) => {
      if (socket.readyState === socket.CONNECTING) early.push(data);
      else if (socket.readyState === socket.OPEN) socket.send(data as Uint8Array<ArrayBuffer>);
    };
    socket.binaryType = "arraybuffer";
    socket.onopen = () => early.splice(0).forEach(write);
    socket.onmessage = ({ data }) => {
      if (data instanceof ArrayBuffer) reader.receive(new Uint8Array(data));
    };
    socket.onclose = () => reader.ended();
    return {
      write,
      close: () => socket.close(),
      get backlog() {
        return socket.bufferedAmount;
      },
    };
  };
}
