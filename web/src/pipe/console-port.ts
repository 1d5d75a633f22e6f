/** Writing to a console: its padding, and the count of what it has yet to read. */

import { concatBytes } from "@noble/hashes/utils.js";
import type { Clock, Output } from "../io";
import { ANNOUNCE, handshakeFrame, LEAVE, messageFrame } from "./frames";

/** Bytes of messages after which a probe goes in between. */
const SPACING = 256;
/**
 * Bytes of messages that may be written and not yet known to be read. A browser hides how much its
 * port still holds, and a page can be closed at any moment, so the backlog is kept in the page.
 */
const WINDOW = 1024;
/** Seconds for an answer: at least the first, and more for a console that has much to read. */
const SILENCE_LIMIT = 5;
const LONGEST_SILENCE = 14;
/** Bytes a second: one USB packet for each pass of a 500 ms loop. */
const SLOWEST_RATE = 128;
/** Unanswered probes that are counted. The OS does not hold more than this many. */
const MAX_PROBES = 4096;

/** A probe is a 1. The console answers each as it gets there, which shows how far it has read. */
export class ConsolePort {
  /** For each unanswered probe, the bytes of messages between it and the one before. */
  private probes: number[] = [];
  private sinceProbe = 0;
  private waitingSince = 0;

  constructor(
    private readonly output: Output,
    private readonly clock: Clock,
  ) {}

  get unanswered(): number {
    return this.probes.length;
  }

  get wantsProbe(): boolean {
    return this.sinceProbe >= SPACING;
  }

  get hasRoom(): boolean {
    return this.probes.reduce((sum, bytes) => sum + bytes, this.sinceProbe) < WINDOW;
  }

  /** C9: an answer is later than even a slow console's would be. */
  get overdue(): boolean {
    const [ahead] = this.probes;
    if (ahead === undefined) return false;
    const patience = Math.min(Math.max(SILENCE_LIMIT, ahead / SLOWEST_RATE), LONGEST_SILENCE);
    return this.clock() >= this.waitingSince + patience;
  }

  message(message: Uint8Array): void {
    this.sinceProbe += this.write(messageFrame(message));
  }

  probe(): void {
    this.ask(handshakeFrame(ANNOUNCE));
  }

  /** C15: a console answers a 1 and a 0 that share a packet, and its game sees neither. */
  peek(): void {
    if (this.output.backlog) return; // A console that takes nothing must not pile these up.
    this.ask(concatBytes(handshakeFrame(ANNOUNCE), handshakeFrame(LEAVE)));
  }

  /** Send a 0. If messages are ahead of it, a probe goes first to show when it has been reached. */
  leave(): void {
    if (this.sinceProbe) this.probe();
    this.write(handshakeFrame(LEAVE));
  }

  answered(): void {
    this.probes.shift();
    this.waitingSince = this.clock();
  }

  /** Take the unanswered probes for lost. */
  forget(): void {
    this.probes = [];
  }

  private ask(frames: Uint8Array): void {
    if (this.probes.length >= MAX_PROBES) this.probes.shift();
    if (!this.probes.length) this.waitingSince = this.clock();
    this.probes.push(this.sinceProbe);
    this.sinceProbe = 0;
    this.write(frames);
  }

  /**
   * C6: a console stalls if a USB packet ends inside a length. So each frame has its own write, and
   * an even size in case writes are merged. C5: a frame is only ever written whole.
   */
  private write(frames: Uint8Array): number {
    this.output.write(frames.length % 2 ? concatBytes(frames, Uint8Array.of(0)) : frames);
    return frames.length;
  }
}
