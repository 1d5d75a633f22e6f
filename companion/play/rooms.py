"""The screen that lists a server's public rooms."""

import time
from math import inf

from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.netcode.protocol import ListedRoom, Rooms
from vgc_multiplayer.netcode.protocol.listing import phase_name
from vgc_multiplayer.reasons import Code
from vgc_multiplayer.runtime import Key, Pointer, Scene, Screen, palette
from vgc_multiplayer.runtime.buttons import BUTTON_OF_KEY
from vgc_multiplayer.runtime.events import Event, Wheel
from vgc_multiplayer.runtime.geometry import Rect

from ..traffic.room_query import RoomQuery
from .match import MatchScene, PlayOptions

REFRESH = 5.0
"""Seconds between one answer and the next question."""

_ANY, _BACK = 0, -1  # The two rows that are not rooms. No room has either id.
_ROOM_ROWS = [Rect(4, 43 + 10 * row, 120, 9) for row in range(6)]
_ANY_ROW, _BACK_ROW = Rect(4, 31, 120, 9), Rect(4, 115, 120, 9)
_FOCUS_COLOUR = (118, 160, 255)
# These mean that the address is a player's game and no server, so it is not asked again.
_FINAL_CODES = (Code.MISMATCH, Code.NOT_NETCODE)


class RoomsScene(Scene):
    """Choosing a room joins it, or another if it has filled up since."""

    def __init__(self, options: PlayOptions, endpoint: str, back: Scene) -> None:
        self._options, self._endpoint, self._back = options, endpoint, back
        self._query: RoomQuery | None = None
        self._next_query_at = 0.0
        self._rooms: list[ListedRoom] = []
        self._total = 0
        self._note, self._failed = "asking", False
        self._focus = _ANY  # By id, so that it stays on its room when the list changes.
        self._first_shown = 0

    def init(self) -> None:
        self._next_query_at = 0.0

    def close(self) -> None:
        if self._query:
            self._query.close()
            self._query = None

    def poll(self, timeout: float) -> None:
        if not self._query and monotonic() >= self._next_query_at:
            self._query = RoomQuery(self._endpoint, self._options.game.rules.name)
        if not self._query:
            time.sleep(timeout)
            return
        self._query.poll(timeout)
        if (outcome := self._query.outcome) is None:
            return
        self.close()
        self._next_query_at, self._failed = monotonic() + REFRESH, not isinstance(outcome, Rooms)
        if isinstance(outcome, Rooms):
            self._rooms, self._total = outcome.rooms, outcome.total
            self._note = "" if outcome.rooms else "there is no public room yet"
        else:
            self._rooms, self._note = [], outcome
            self._next_query_at = inf if outcome.code in _FINAL_CODES else self._next_query_at
        self._move_focus(0)

    def update(self, time_ms: int) -> None:
        if self._options.should_stop():
            self.go(None)

    def handle(self, event: Event) -> None:
        if isinstance(event, Pointer) and event.action == "press":
            for box, choice, _ in self._rows():
                if box.contains(event.x, event.y):
                    self._choose(choice)
        elif isinstance(event, Wheel):
            self._move_focus(-1 if event.notches > 0 else 1)
        elif isinstance(event, Key) and event.down:
            button = {"return": "a", "tab": "down"}.get(event.name) or BUTTON_OF_KEY.get(event.name)
            if button in ("up", "down"):
                self._move_focus(-1 if button == "up" or event.shift else 1)
            elif button in ("a", "menu") and not event.repeat:
                self._choose(self._focus if button == "a" else _BACK)

    def render(self, screen: Screen) -> None:
        screen.clear(palette.NIGHT)
        screen.text(64, 6, "rooms", palette.GOLD, size=2, align="centre")
        address = self._endpoint.removeprefix("connect:")
        screen.text(64, 22, address[-30:], palette.DIM, align="centre")
        closed = {room.id for room in self._rooms if not room.open}
        for box, choice, words in self._rows():
            focused = choice == self._focus
            screen.rect(*box, _FOCUS_COLOUR if focused else palette.PANEL)
            colour = (
                palette.NIGHT if focused else palette.DIM if choice in closed else palette.WHITE
            )
            screen.text(64, box.y + 2, words, colour, align="centre")
        if self._note:
            colour = palette.RED if self._failed else palette.DIM
            screen.text(64, 52, self._note[:210], colour, align="centre")
        elif self._total > len(_ROOM_ROWS):
            last = min(self._first_shown + len(_ROOM_ROWS), len(self._rooms))
            words = f"{self._first_shown + 1} to {last} of {self._total:,}"
            screen.text(64, 106, words, palette.DIM, align="centre")

    def _rows(self) -> list[tuple[Rect, int, str]]:
        """Return the box, the room's id and the text of each visible row."""
        shown = zip(_ROOM_ROWS, self._rooms[self._first_shown :], strict=False)
        rooms = [(box, room.id, _describe(room)) for box, room in shown]
        return [(_ANY_ROW, _ANY, "any room"), *rooms, (_BACK_ROW, _BACK, "back")]

    def _move_focus(self, step: int) -> None:
        """Move the focus, and scroll to it."""
        choices = [_ANY, *(room.id for room in self._rooms), _BACK]
        place = choices.index(self._focus) if self._focus in choices else 0
        place = (place + step) % len(choices)
        self._focus, rows = choices[place], len(_ROOM_ROWS)
        first = min(max(self._first_shown, place - rows), place - 1)
        self._first_shown = max(0, min(first, len(self._rooms) - rows))

    def _choose(self, choice: int) -> None:
        if choice == _BACK:
            self.go(self._back)
        else:
            self._options.room = ""
            self.go(MatchScene(self._options, self._endpoint, self, listed_room=choice))


def _describe(room: ListedRoom) -> str:
    full = room.players >= room.seats
    state = "full" if full else phase_name(room).replace("opponent_left", "waiting")
    return f"{room.id:08x} {f'{room.players}/{room.seats}':>7}  {state:<9}"
