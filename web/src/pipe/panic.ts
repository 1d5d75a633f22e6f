/** C10: a console that runs out of memory says so in its debug text, and halts. */

const PANIC_LINE = "*** PANIC ***";
const MAX_LINE = 80;

export class PanicWatch {
  /** When the console printed a panic, if it has sent no frame since. */
  since: number | null = null;
  /** The line after it. */
  cause = "";
  private line = "";

  /** Take debug text. Returns true if a panic began in it. */
  read(text: Uint8Array, now: number): boolean {
    const before = this.since;
    for (const byte of text) {
      if (byte === 0x0a || byte === 0x0d) this.endLine(now);
      else if (byte >= 0x20 && byte < 0x7f && this.line.length < MAX_LINE) {
        this.line += String.fromCharCode(byte);
      }
    }
    return this.since !== before;
  }

  clear(): void {
    this.since = null;
    this.cause = "";
  }

  private endLine(now: number): void {
    const line = this.line.trim();
    this.line = "";
    if (this.since !== null) this.cause ||= line;
    else if (line === PANIC_LINE) this.since = now;
  }
}
