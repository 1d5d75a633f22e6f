/** Showing a player's state in `index.html`. Text only ever goes in as text. */

import { encode } from "uqr";
import { FramedGame } from "./framed-game";
import type { Player } from "./player";
import { hasWebSerial, PluggedConsole } from "./plugged-console";
import { BROWSERS, describeConsole, describeNotice, type Words } from "./words";

const STOCK_TITLES = ["", "32Blit Game", "Emscripten-Generated Code", "Unknown"];
/** A tab in the background says what has happened, to call its player back. */
const NEWS: Partial<Record<string, string>> = {
  "our-game": "Your friend is here",
  "their-game": "Your friend is here",
  gone: "Your friend has gone",
};

export function element(id: string): HTMLElement {
  const found = document.getElementById(id);
  if (!found) throw new Error(`index.html has no #${id}`);
  return found;
}

export const linkField = element("link") as HTMLInputElement;

/** It runs on every tick, so it touches only what has changed. */
export function render(player: Player): void {
  const { words, bridge } = player;
  const focused = document.activeElement;
  setData("state", words.state);
  setData("tone", words.tone);
  setData("own", player.own);
  renderName(player, words);
  setText("headline", words.headline);
  setText("detail", words.detail);
  setText("notice", bridge?.notice ? describeNotice(bridge.notice) : "");
  const seconds = words.state === "connected" ? (bridge?.friend.roundTrip ?? null) : null;
  setText("round-trip", seconds === null ? "" : `Delay: ${Math.ceil(seconds * 1000)} ms`);

  show("invitation", words.link);
  if (words.link && linkField.value !== player.link) {
    drawLink(player.link);
    if (focused?.id === "headline") element("copy").focus({ preventScroll: true });
  }
  const fresh = words.next !== undefined;
  show("invite", fresh);
  show("join", fresh);
  element("invite").classList.toggle("primary", words.next === "invite");
  element("join-button").classList.toggle("primary", words.next === "join");
  setData("next", words.next ?? "");
  setText("join-label", words.next === "join" ? "Your friend's link" : "Were you invited?");
  show("leave", player.seated && !fresh);
  setText(
    "leave",
    words.state === "connected" || words.state.endsWith("-game") ? "Leave" : "Cancel",
  );
  renderSource(player);

  // A player with no mouse must not be left on a button that has gone.
  if (focused?.closest("[hidden]"))
    element(words.link ? "copy" : "headline").focus({ preventScroll: true });
}

function renderName({ source }: Player, words: Words): void {
  const title = source instanceof FramedGame ? source.title : "";
  if (!document.body.dataset.named && !STOCK_TITLES.includes(title)) setText("name", title);
  const news = document.hidden ? NEWS[words.state] : undefined;
  const name = element("name").textContent;
  const tab = news ? `● ${news} · ${name}` : name;
  if (document.title !== tab) document.title = tab;
}

function renderSource({ source, own, site }: Player): void {
  const plugged = source instanceof PluggedConsole;
  const [headline, advice] = describeConsole(own, (plugged && source.game?.panicCause) || "");
  setText("console-headline", headline);
  setText("console-advice", advice);
  show("console", !(source instanceof FramedGame));
  show("first-console", own === "no-console");
  show("use-console", hasWebSerial && source instanceof FramedGame);
  show("find-console", ["unplugged", "several", "in-use", "silent"].includes(own));
  show("use-page", plugged);
  setText("use-page", site.hasGame ? "Play in this page instead" : "Stop using my console");
  setText("no-serial", hasWebSerial || !source ? "" : `To play on a console, use ${BROWSERS}.`);
}

function drawLink(link: string): void {
  linkField.value = link;
  const { size, data } = encode(link, { ecc: "M", border: 3 });
  const squares = data.flatMap((row, y) =>
    row.map((dark, x) => (dark ? `M${x} ${y}h1v1h-1z` : "")),
  );
  element("qr").setAttribute("viewBox", `0 0 ${size} ${size}`);
  element("qr-squares").setAttribute("d", squares.join(""));
}

export function setText(id: string, text: string): void {
  const target = element(id);
  if (target.textContent !== text) target.textContent = text;
}

export function show(id: string, shown = false): void {
  element(id).toggleAttribute("hidden", !shown);
}

function setData(name: string, value: string): void {
  if (document.body.dataset[name] !== value) document.body.dataset[name] = value;
}
