"""The screen that shows a host's invitation, and copies it."""

from collections.abc import Callable

from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.runtime import Key, Menu, Screen, palette
from vgc_multiplayer.runtime.display import copy_text
from vgc_multiplayer.runtime.events import Event

_COLUMNS = 31
_RELAY_ROWS = 3
_NOTE_TIME = 4.0


class InvitationScreen:
    def __init__(self, invitation: str, leave: dict[str, Callable[[], object]]) -> None:
        """``leave`` is the label and the action of the button under "copy"."""
        self.invitation = invitation
        self.menu = Menu({"copy (ctrl+c)": self.copy, **leave}, top=99)
        self._note, self._note_until = "", 0.0

    def copy(self) -> str:
        """Put the invitation on the clipboard, and return what to tell the player."""
        self._note = "invitation copied" if copy_text(self.invitation) else "could not copy it"
        self._note_until = monotonic() + _NOTE_TIME
        return self._note

    def render(self, screen: Screen, status: str) -> None:
        screen.clear(palette.NIGHT)
        screen.text(64, 5, "inviting", palette.GOLD, size=2, align="centre")
        code, at, relay = self.invitation.partition("@")
        screen.text(64, 22, code, palette.WHITE, size=2, align="centre")
        if len(relay) >= _COLUMNS * _RELAY_ROWS:  # Part of an address would pass for all of it.
            relay = " a long address: copy it"
        screen.text(64, 36, at + relay, palette.WHITE, align="centre")
        detail = status.replace(self.invitation, "above")[: 4 * _COLUMNS]
        screen.text(64, 59, detail, palette.DIM, align="centre")
        if monotonic() < self._note_until:
            screen.text(64, 92, self._note, palette.GREEN, align="centre")
        self.menu.render(screen)


def asks_to_copy(event: Event) -> bool:
    return isinstance(event, Key) and event.name == "c" and event.ctrl and event.down
