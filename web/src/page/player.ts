/** One player's state: which game they play on, and which seat they are in. */

import { Bridge } from "../bridge";
import { drawCode, findInvitation, formatInvitation, shortRelay } from "../online/invitation";
import { newSeat, type Seat } from "../online/seat";
import { clock } from "./clock";
import { FramedGame } from "./framed-game";
import { recall, remember, reserve } from "./memory";
import { choosePort, hasWebSerial, PluggedConsole } from "./plugged-console";
import { dialler } from "./relay-socket";
import { describeStart, describeVisit, type Own, type Refusal, type Words } from "./words";

/** With its origin, since a path that begins with two slashes would be taken for a host. */
const ADDRESS = location.origin + location.pathname;

/** What `vgc site` wrote into the page. */
export interface Site {
  /** `HOST:PORT`, in lower case. */
  relay: string;
  hasGame: boolean;
  maxMessage: number;
}

export class Player {
  source: FramedGame | PluggedConsole | null = null;
  bridge: Bridge | null = null;
  private seat: Seat | null = null;
  private refusal: Refusal | null = null;
  private leaving = new AbortController();
  private phase = { name: "", since: 0 };

  constructor(
    readonly site: Site,
    private readonly screen: HTMLElement,
  ) {}

  /** Carry on from before a reload, or follow the link that was opened. */
  start(): void {
    if (location.protocol === "file:") {
      this.refusal = "file";
      return;
    }
    if (hasWebSerial && recall("usesConsole")) this.useConsole(null);
    else this.usePage();
    const seat = recall("seat");
    if (location.hash) this.join(location.hash);
    else if (seat?.role === "share") this.sit(seat);
  }

  get own(): Own {
    const { source } = this;
    if (source instanceof PluggedConsole) return source.status;
    if (source) return source.game?.open ? "page-on" : "page-off";
    return hasWebSerial ? "no-console" : "no-serial";
  }

  get seated(): boolean {
    return this.seat !== null;
  }

  get link(): string {
    return this.seat ? ADDRESS + this.fragment(this.seat) : "";
  }

  get words(): Words {
    const { seat, own, site } = this;
    if (!seat) return describeStart(own, this.refusal, site.relay);
    const friend = this.bridge?.friend;
    const visit = {
      seat,
      search: friend?.meeting.search ?? "connecting",
      lasted: clock() - this.phase.since,
      codeIsVoid: friend?.meeting.codeIsVoid ?? false,
      presence: friend?.presence ?? "absent",
      parting: friend?.parting ?? null,
    } as const;
    return describeVisit(visit, own, site.relay);
  }

  tick(): void {
    this.source?.tick();
    this.bridge?.tick();
    const friend = this.bridge?.friend;
    const name = friend ? `${friend.presence} ${friend.meeting.search}` : "";
    if (name !== this.phase.name) this.phase = { name, since: clock() };
  }

  invite(): void {
    this.sit(newSeat("share", drawCode()));
  }

  /** `text` is a link, its fragment, or whatever the player pasted. */
  join(text: string): void {
    // A phone must not take the seat that its owner is about to need on a computer.
    if (this.own === "no-serial") return;
    const found = findInvitation(text);
    if (typeof found === "string") {
      this.refuse(found);
    } else if (found.relay && found.relay !== this.site.relay) {
      const cutShort = this.site.relay.startsWith(shortRelay(found.relay));
      this.refuse(cutShort ? "incomplete" : { relay: found.relay });
    } else {
      const seat = this.seat ?? recall("seat");
      const same = seat?.code.mailbox === found.mailbox && seat.code.secret === found.secret;
      this.sit(same ? seat : newSeat("join", found));
    }
  }

  leave(): void {
    this.stand();
    remember("seat", null);
    history.replaceState(null, "", ADDRESS);
  }

  async chooseConsole(): Promise<void> {
    const port = await choosePort(this.source instanceof PluggedConsole);
    if (port) this.useConsole(port);
  }

  /** Also lets go of the console's port, on a site that has no game of its own. */
  usePage(): void {
    this.source?.close();
    this.source = this.site.hasGame ? new FramedGame(this.screen, clock) : null;
    remember("usesConsole", false);
  }

  /** The page is going away. Say goodbye to both sides, and forget nothing. */
  stop(): void {
    this.stand();
    this.source?.close();
  }

  private useConsole(port: SerialPort | null): void {
    this.source?.close();
    this.source = new PluggedConsole(port, clock, this.site.maxMessage);
    remember("usesConsole", true);
  }

  private sit(seat: Seat): void {
    this.stand();
    this.seat = seat;
    const save = () => remember("seat", seat);
    save();
    // A joiner's address stays the link, so that it can be reloaded or moved to another browser.
    const fragment = seat.role === "join" ? this.fragment(seat) : "";
    history.replaceState(null, "", ADDRESS + fragment);
    const { signal } = this.leaving;
    void reserve(seat, signal).then((ours) => {
      if (signal.aborted) return;
      if (ours) {
        const game = () => this.source?.game ?? null;
        this.bridge = new Bridge(seat, save, dialler(this.site.relay), clock, game);
        this.tick();
      } else {
        remember("seat", null);
        this.refuse("other-tab");
      }
    });
  }

  private stand(): void {
    this.bridge?.friend.close();
    this.leaving.abort();
    this.leaving = new AbortController();
    this.bridge = this.seat = this.refusal = null;
  }

  private refuse(refusal: Refusal): void {
    this.stand();
    this.refusal = refusal;
  }

  private fragment(seat: Seat): string {
    return `#${formatInvitation(seat.code, this.site.relay)}`;
  }
}
