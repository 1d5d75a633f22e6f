/** The pipe to the friend. Each meeting carries at most one connection, so a gap is a disconnect. */

import { QUEUE_LIMIT, type Clock } from "../io";
import { ANNOUNCE, Decoder, handshakeFrame, LEAVE, messageFrame, REPLY } from "../pipe/frames";
import type { Call, Dial } from "./call";
import { SealedChannel, type Loss } from "./channel";
import type { Keys } from "./keys";
import { Meeting } from "./meeting";
import type { Seat } from "./seat";

const HANDSHAKE_TIMEOUT = 5;
/** After a meeting with no handshake, so as not to spin on a relay that cuts every connection. */
const REJECTED_PAUSE = 0.25;

/** Why the last meeting ended. "dropped" is by this side. */
export type Parting = Loss | "left" | "dropped" | "garbled" | "overflow";

export interface FriendEvents {
  /** Our game would link, so the friend may be told of it. */
  gameIsReady(): boolean;
  connected(): void;
  message(message: Uint8Array): void;
  disconnected(): void;
}

interface Visit {
  channel: SealedChannel;
  decoder: Decoder;
  since: number;
  /** The friend has sent a handshake. */
  heard: boolean;
  weAnnounced: boolean;
  theyAnnounced: boolean;
  connected: boolean;
}

export class Friend {
  readonly meeting: Meeting;
  parting: Parting | null = null;
  private visit: Visit | null = null;

  constructor(
    seat: Seat,
    save: () => void,
    dial: Dial,
    private readonly clock: Clock,
    private readonly events: FriendEvents,
  ) {
    this.meeting = new Meeting(seat, save, dial, clock, (call, keys) => this.onMet(call, keys));
  }

  get presence(): "absent" | "no-game" | "has-game" | "connected" {
    const { visit } = this;
    if (!visit?.heard) return "absent";
    if (visit.connected) return "connected";
    return visit.theyAnnounced ? "has-game" : "no-game";
  }

  get roundTrip(): number | null {
    return this.visit?.channel.roundTrip ?? null;
  }

  tick(): void {
    this.meeting.tick();
    this.visit?.channel.tick();
    const { visit } = this;
    if (!visit) return;
    if (!visit.heard && this.clock() >= visit.since + HANDSHAKE_TIMEOUT) this.leave("silent");
    else this.announce(visit);
  }

  send(message: Uint8Array): void {
    const { visit } = this;
    if (!visit?.connected) return;
    visit.channel.write(messageFrame(message));
    if (visit.channel.backlog > QUEUE_LIMIT) this.leave("overflow");
  }

  /** Our game has gone. If the friend was told of it, say goodbye, and meet them afresh. */
  withdraw(): void {
    if (this.visit?.weAnnounced) this.leave("dropped");
  }

  /** Say goodbye for good. */
  close(): void {
    this.leave("dropped");
    this.meeting.close();
  }

  private onMet(call: Call, keys: Keys): void {
    const visit: Visit = {
      channel: new SealedChannel(call, keys, this.clock, {
        receive: (data) => this.receive(visit, data),
        lost: (how) => this.leave(how),
      }),
      decoder: new Decoder(),
      since: this.clock(),
      heard: false,
      weAnnounced: false,
      theyAnnounced: false,
      connected: false,
    };
    this.visit = visit;
    this.announce(visit);
    // An opening 0 says that we are a bridge whose game has yet to come.
    if (!visit.weAnnounced) visit.channel.write(handshakeFrame(LEAVE));
    visit.channel.read();
  }

  private announce(visit: Visit): void {
    if (visit.weAnnounced || !this.events.gameIsReady()) return;
    visit.weAnnounced = true;
    visit.channel.write(handshakeFrame(ANNOUNCE));
    if (visit.theyAnnounced) this.connect(visit);
  }

  private receive(visit: Visit, data: Uint8Array): void {
    for (const item of visit.decoder.decode(data)) {
      if (visit !== this.visit) return;
      if (item.kind === "handshake") this.onHandshake(visit, item.value);
      else if (item.kind === "message" && visit.connected) this.events.message(item.message);
      // Before our 1, a message belongs to no connection. After it, skipping one would be a gap.
      else if (item.kind === "stray" || visit.weAnnounced) this.leave("garbled");
    }
  }

  private onHandshake(visit: Visit, value: number): void {
    const isFirst = !visit.heard;
    visit.heard = true;
    if (isFirst) this.meeting.proven();
    if (value === LEAVE) {
      if (!isFirst) this.leave("left");
      return;
    }
    visit.theyAnnounced = true;
    if (!visit.weAnnounced) return;
    // Answering anything but a 1 would make the two ends chatter for ever.
    if (value === ANNOUNCE && visit.channel.backlog < QUEUE_LIMIT) {
      visit.channel.write(handshakeFrame(REPLY));
    }
    this.connect(visit);
  }

  private connect(visit: Visit): void {
    if (visit.connected) return;
    visit.connected = true;
    this.events.connected();
  }

  private leave(why: Parting): void {
    const { visit } = this;
    if (!visit) return;
    this.visit = null;
    visit.channel.write(handshakeFrame(LEAVE));
    visit.channel.close();
    if (visit.heard) this.parting = why;
    this.meeting.resume(visit.heard ? 0 : REJECTED_PAUSE);
    if (visit.connected) this.events.disconnected();
  }
}
