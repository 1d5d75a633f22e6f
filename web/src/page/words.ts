/** What the page says in each situation. It is for players, who need not know what a socket is. */

import type { Friend, Parting } from "../online/friend";
import { shortRelay, type InvitationProblem } from "../online/invitation";
import type { Search } from "../online/meeting";
import { GUESSES, type Seat } from "../online/seat";
import type { Notice } from "../pipe/game";
import type { PortStatus } from "./plugged-console";

/** Seconds at a mailbox after which the friend is not about to arrive. */
const PATIENCE = 3;

export const BROWSERS = "Chrome, Edge or Opera on a computer";

export type Refusal = InvitationProblem | "other-tab" | "file" | { relay: string };

/** Where the player's own game stands. */
export type Own = "no-serial" | "no-console" | "page-off" | "page-on" | PortStatus;

export interface Visit {
  seat: Seat;
  search: Search;
  /** Seconds since `search` or `presence` changed. */
  lasted: number;
  codeIsVoid: boolean;
  presence: Friend["presence"];
  parting: Parting | null;
}

export interface Words {
  /** A fixed name for the situation, for the style sheet and for tests. */
  state: string;
  tone: "idle" | "busy" | "good" | "bad";
  headline: string;
  detail: string;
  /** Show the link to send. */
  link?: boolean;
  /** Nothing more will happen here, so offer to invite and to join. This one is the next step. */
  next?: "invite" | "join";
}

const USE_THEIRS = "Copy the whole link from your friend's message, and paste it here.";

export function describeStart(own: Own, refusal: Refusal | null, relay: string): Words {
  if (refusal === "file") {
    return bad(
      "file",
      "This page needs a web server",
      "Publish its folder, and open it from there.",
    );
  }
  if (own === "no-serial") {
    const detail = `This page plays on a console that is plugged in. Open it in ${BROWSERS}.`;
    return bad("no-serial", "This browser cannot reach a console", detail);
  }
  if (refusal) return { ...describeRefusal(refusal, relay), next: "join" };
  const detail =
    own === "no-console"
      ? "Plug in your console and start the game. Then invite your friend with a link."
      : "Send them a link. They open it, and you play. Nobody installs anything.";
  return { state: "start", tone: "idle", headline: "Play with a friend", detail, next: "invite" };
}

function describeRefusal(refusal: Exclude<Refusal, "file">, relay: string): Words {
  if (typeof refusal === "object") {
    const relays = `${shortRelay(refusal.relay).slice(0, 80)}, and this site uses only ${shortRelay(relay)}`;
    const detail = `It meets at the relay ${relays}. Ask your friend to invite you from this page.`;
    return bad("other-relay", "That link belongs to another site", detail);
  }
  switch (refusal) {
    case "other-tab":
      return bad(
        refusal,
        "This link is open in another tab",
        "Play there, or close that tab first.",
      );
    case "several":
      return bad("bad-link", "That is more than one link", "Paste only the newest.");
    case "incomplete":
    case "no-code":
      return bad("bad-link", "That link is not complete", `Part of it is missing. ${USE_THEIRS}`);
  }
}

export function describeVisit(visit: Visit, own: Own, relay: string): Words {
  const { seat, search, presence } = visit;
  if (presence === "connected") {
    return { state: "connected", tone: "good", headline: "Connected", detail: "" };
  }
  if (presence !== "absent") return describeMeeting(own);
  if (search === "wrong-code") {
    const detail = `It may have been mistyped. ${USE_THEIRS}`;
    return { ...bad(search, "That link's code is wrong", detail), next: "join" };
  }
  if (search === "used-up") {
    const ours = seat.role === "share";
    const advice = ours
      ? "Invite your friend again, with a new one."
      : "Ask your friend for a new link.";
    const detail = `It was tried ${GUESSES} times without the right code getting through. ${advice}`;
    return { ...bad(search, "This link is used up", detail), next: ours ? "invite" : "join" };
  }
  const link = seat.role === "share" && seat.claimed && !visit.codeIsVoid;
  const obstacle = describeObstacle(search, shortRelay(relay));
  if (seat.reunion) return describeBreak(visit, obstacle, link);
  if (obstacle) return obstacle;
  if (seat.role === "share") {
    if (!seat.claimed) return busy("connecting", "Making your link…", "");
    const tries = `${seat.guesses} ${seat.guesses === 1 ? "try is" : "tries are"} left`;
    const detail = seat.wrongCode
      ? `Someone came with a wrong code, and ${tries}. Check that your friend has this link.`
      : "Send them this link. Keep this page open.";
    return { ...busy("waiting", "Waiting for your friend", detail), link: true };
  }
  if (search !== "waiting" || visit.lasted < PATIENCE) {
    return busy("joining", "Joining your friend…", "");
  }
  const detail =
    "You will join as soon as your friend's page is open. If it is open already, check that " +
    "this is exactly the link that they sent. If so, it is old or taken, so ask for a new one.";
  return busy("nobody", "Nobody is waiting at this link", detail);
}

/** The two have met, and at least one has no game that is ready. */
function describeMeeting(own: Own): Words {
  if (own === "page-on" || own === "ready" || own === "linked") {
    const detail = "Their game has not started two-player mode, or their tab is in the background.";
    return busy("their-game", "Waiting for your friend's game", detail);
  }
  const detail =
    own === "page-off"
      ? "Start two-player mode in your game, and you will be connected."
      : own === "no-console"
        ? "Plug in your console, start the game, and press “Use my console”."
        : "You will be connected once your console is ready.";
  return busy("our-game", "Your friend is here", detail);
}

/** The two have met before. */
function describeBreak(visit: Visit, obstacle: Words | null, link: boolean): Words {
  const { parting, search, lasted } = visit;
  // A friend whose game only disconnected says goodbye too, and is back within a moment.
  if (search === "waiting" && lasted >= (parting === "left" ? 1 : PATIENCE)) {
    const detail =
      visit.seat.role === "join"
        ? "If they pressed Leave or closed their page, ask them for a new link. If they only lost their connection, wait here."
        : `You will be connected if they come back.${link ? " The same link still works." : ""}`;
    return { ...busy("gone", "Your friend has gone", detail), link };
  }
  const cause = parting === "tampered" ? "Something damaged the connection." : "";
  const detail = obstacle ? `${obstacle.headline}. This page keeps trying.` : cause;
  return busy("reconnecting", "Reconnecting…", detail);
}

function describeObstacle(search: Search, relay: string): Words | null {
  const trying = "This page keeps trying.";
  switch (search) {
    case "no-relay":
    case "not-a-relay":
    case "bad-hello": {
      const detail = `Players meet at ${relay}, which does not answer. Check your connection, or tell the game's maker. ${trying}`;
      return bad("no-relay", "The relay cannot be reached", detail);
    }
    case "bad-version":
      return bad("refused", "The relay is of another version", "Reload, or tell the game's maker.");
    case "taken":
      return bad("refused", "Someone else is using this link", `${trying} Or get a new link.`);
    case "full":
      return bad("refused", "The relay is full", trying);
    case "address-full":
    case "too-many-mailboxes":
    case "too-many-attempts":
      return bad("refused", "The relay has had too many calls from your network", trying);
    case "connecting":
    case "waiting":
    case "exchanging":
    case "wrong-code":
    case "used-up":
      return null;
  }
}

/** What stands in place of the screen, as a headline and advice. */
export function describeConsole(own: Own, panicCause: string): [string, string] {
  switch (own) {
    case "page-off":
    case "page-on":
      return ["", ""];
    case "no-serial":
    case "no-console":
      return ["No console yet", "It connects by its USB cable."];
    case "unplugged":
      return ["Plug in your console", "If it is plugged in, press “Find my console”."];
    case "several":
      return ["Which console?", "Press “Find my console”, and choose one."];
    case "in-use":
      return [
        "Your console cannot be opened",
        "Close any other program or tab that is using it. On Linux, your user needs access to its port.",
      ];
    case "looking":
      return ["Looking for your game…", ""];
    case "off":
      return ["Console found", "Start two-player mode in the game."];
    case "silent":
      return [
        "Your console does not answer",
        "Is a game running? If so, unplug the console and plug it in again.",
      ];
    case "halted":
      return [
        "Your console has halted",
        `${panicCause ? `It said “${panicCause}”. ` : ""}Press RESET on its board.`,
      ];
    case "ready":
      return ["Your console is ready", "The game will be on its screen."];
    case "linked":
      return ["Play on your console", "Keep this page open. It may be in the background."];
  }
}

export function describeNotice(notice: Notice): string {
  switch (notice.kind) {
    case "too-large":
      return `Your friend's game sent a message of ${notice.size} bytes, and a console takes ${notice.limit}. The games were disconnected to protect yours.`;
    case "overflow":
      return "Your game fell too far behind your friend's, so the two were disconnected.";
    case "empty-skipped":
      return "Your friend's game sends empty messages, which a game in a page cannot take. They are left out.";
  }
}

function busy(state: string, headline: string, detail: string): Words {
  return { state, tone: "busy", headline, detail };
}

function bad(state: string, headline: string, detail: string): Words {
  return { state, tone: "bad", headline, detail };
}
