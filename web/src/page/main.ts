/** Starts the page, and connects its buttons. */

import { startTicking } from "./clock";
import { watchControls } from "./controls";
import { FramedGame } from "./framed-game";
import { Player } from "./player";
import { element, linkField, render, setText, show } from "./view";

const COPIED_MILLISECONDS = 2500;

const { relay = "", game, maxMessage } = document.body.dataset;
const site = { relay, hasGame: Boolean(game), maxMessage: Number(maxMessage) };
const player = new Player(site, element("screen"));
const pasteField = element("pasted") as HTMLInputElement;

function onClick(id: string, action: () => unknown): void {
  element(id).addEventListener("click", () => void action());
}

async function copyLink(): Promise<void> {
  linkField.select();
  try {
    await navigator.clipboard.writeText(player.link);
    setText("copy", "Copied");
  } catch {
    setText("copy", "Selected: now copy it"); // A page that came by plain http has no clipboard.
  }
  setTimeout(() => setText("copy", "Copy link"), COPIED_MILLISECONDS);
}

onClick("invite", () => player.invite());
onClick("leave", () => player.leave());
onClick("copy", copyLink);
onClick("link", () => linkField.select());
// Sharing rejects when the player closes the phone's sheet, which is no error.
onClick("share", () => navigator.share({ url: player.link }).catch(() => undefined));
onClick("use-page", () => player.usePage());
for (const id of ["first-console", "use-console", "find-console"]) {
  onClick(id, () => player.chooseConsole());
}
element("join").addEventListener("submit", (event) => {
  event.preventDefault();
  player.join(pasteField.value);
  if (player.seated) pasteField.value = "";
});
addEventListener("hashchange", () => (location.hash ? player.join(location.hash) : player.leave()));
addEventListener("pagehide", () => player.stop());
addEventListener("pageshow", (event) => event.persisted && location.reload());
watchControls(
  element("pad"),
  () => player.source instanceof FramedGame,
  (down, key) => player.source instanceof FramedGame && player.source.key(down, key),
);

show("share", "share" in navigator);
player.start();
render(player);
if (location.protocol !== "file:") {
  startTicking(() => {
    player.tick();
    render(player);
  });
}
