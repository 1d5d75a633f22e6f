/** One socket to the relay, which passes from the route to the exchange to the friend. */

import { ByteQueue, type Output, type Reader } from "../io";

/** Opens a socket to the relay. What is written before it is open is sent once it is. */
export type Dial = (reader: Reader) => Output;

export class Call implements Reader {
  /** What has arrived. Each stage takes only its own bytes, so the next one misses nothing. */
  readonly input = new ByteQueue();
  readonly output: Output;
  /** Nothing more will arrive. */
  over = false;

  /** `changed` is called when bytes arrive or the stream ends. The next stage replaces it. */
  constructor(
    dial: Dial,
    public changed: () => void,
  ) {
    this.output = dial(this);
  }

  receive(data: Uint8Array): void {
    if (this.over) return;
    this.input.push(data);
    this.changed();
  }

  ended(): void {
    if (this.over) return;
    this.over = true;
    this.changed();
  }

  hangUp(): void {
    this.over = true;
    this.output.close();
  }
}
