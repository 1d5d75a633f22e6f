"""The screens before a match."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from vgc_multiplayer.client.client import check_can_share
from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.extras import MissingExtraError, missing_extra
from vgc_multiplayer.netcode.authority import MAX_NAME
from vgc_multiplayer.pipe.transports.endpoint import (
    Invitation,
    endpoint_to_dial,
    parse_endpoint,
    parse_invitation,
)
from vgc_multiplayer.pipe.transports.invitation import means_an_invitation
from vgc_multiplayer.pipe.transports.online.nearby import Nearby, NearbyHost
from vgc_multiplayer.runtime import Key, Menu, Pointer, Scene, Screen, Typed, palette
from vgc_multiplayer.runtime.buttons import BUTTON_OF_KEY
from vgc_multiplayer.runtime.events import Event, Pasted
from vgc_multiplayer.runtime.geometry import Rect

from .match import MatchScene, PlayOptions
from .rooms import RoomsScene

_MAX_ADDRESS = 280
_NEARBY_ROWS = [Rect(4, 77 + 7 * row, 120, 7) for row in range(3)]
_LIST_BUTTON = Rect(85, 58, 39, 11)
_ADDRESS_PLACEHOLDER = "localhost, or paste: ctrl+v"
_ADDRESS_HINT = "write it as [tls:]HOST[:PORT]"


class _MenuScene(Scene):
    def __init__(self, options: PlayOptions) -> None:
        self._options = options

    def update(self, time_ms: int) -> None:
        if self._options.should_stop():
            self.go(None)


class GamesScene(Scene):
    """Offers games by name. ``start`` gives the first scene of the one that is chosen."""

    def __init__(
        self, names: Iterable[str], start: Callable[[str], Scene], should_stop: Callable[[], object]
    ) -> None:
        self._start, self._should_stop = start, should_stop
        games = {name: partial(self._choose, name) for name in names}
        self.menu = Menu({**games, "quit": lambda: self.go(None)}, top=36)

    def update(self, time_ms: int) -> None:
        if self._should_stop():
            self.go(None)

    def handle(self, event: Event) -> None:
        self.menu.handle(event)

    def render(self, screen: Screen) -> None:
        screen.clear(palette.NIGHT)
        screen.text(64, 14, "choose a game", palette.GOLD, size=2, align="centre")
        self.menu.render(screen)
        screen.text(64, 116, "your own: vgc play game.py", palette.DIM, align="centre")

    def _choose(self, name: str) -> None:
        self.go(self._start(name))


class TitleScene(_MenuScene):
    def __init__(self, options: PlayOptions) -> None:
        super().__init__(options)
        join = JoinScene(options, self)
        self.menu = Menu(
            {
                "single player": lambda: self.go(MatchScene(options, None, self)),
                "host": lambda: self.go(MatchScene(options, "listen", self, announce=True)),
                "join": lambda: self.go(join),
                "invite a friend": lambda: self.go(InviteScene(options, self)),
                "your name": lambda: self.go(NameScene(options, self)),
                "quit": lambda: self.go(None),
            },
            top=36,
        )

    def handle(self, event: Event) -> None:
        self.menu.handle(event)

    def render(self, screen: Screen) -> None:
        name = self._options.game.rules.name
        screen.clear(palette.NIGHT)
        size = max(1, min(4, 30 // (len(name) + 1)))
        for offset, colour in ((1, palette.PLAYERS[1]), (0, palette.PLAYERS[0])):
            screen.text(64 + offset, 9 + offset, name, colour, size=size, align="centre")
        self.menu.render(screen)
        screen.text(64, 120, "z: act  n: network  enter: chat", palette.DIM, align="centre")


@dataclass
class _Field:
    label: str
    text: str
    placeholder: str
    max_length: int
    width: int = 120


class _FormScene(_MenuScene):
    """Lines of text to type, and a button that acts on them. Tab, up and down change the line."""

    def __init__(
        self, options: PlayOptions, back: Scene, title: str, action: str, fields: list[_Field]
    ) -> None:
        super().__init__(options)
        self._back, self._title, self._fields = back, title, fields
        self._boxes = [Rect(4, 34 + 24 * row, field.width, 11) for row, field in enumerate(fields)]
        """Where the focus can be: each field, and then whatever a subclass adds."""
        self._focus = 0
        self._error = ""
        self.menu = Menu({action: self._submit, "back": lambda: self.go(back)}, top=98)

    def handle(self, event: Event) -> None:
        key = event.name if isinstance(event, Key) and event.down else None
        field = self._fields[self._focus] if self._focus < len(self._fields) else None
        if isinstance(event, Typed) or key == "backspace":
            self._error = ""
        if field and isinstance(event, Typed):
            typed = "".join(filter(str.isprintable, event.text))
            field.text = (field.text + typed).lstrip()[: field.max_length]
        elif field and key == "backspace":
            field.text = field.text[:-1]
        elif key == "escape":
            self.go(self._back)
        elif isinstance(event, Key) and key in ("tab", "up", "down"):
            step = -1 if key == "up" or event.shift else 1
            self._focus = (self._focus + step) % len(self._boxes)
        elif key not in ("z", "space"):  # In a form these two type text, and press no button.
            self.menu.handle(event)
        if isinstance(event, Pointer) and event.action == "press":
            under = (row for row, box in enumerate(self._boxes) if box.contains(event.x, event.y))
            self._focus = next(under, self._focus)

    def render(self, screen: Screen) -> None:
        screen.clear(palette.NIGHT)
        screen.text(64, 8, self._title, palette.GOLD, size=2, align="centre")
        for row, field in enumerate(self._fields):
            box, focused = self._boxes[row], row == self._focus
            screen.text(
                box.x + 1, box.y - 7, field.label, palette.WHITE if focused else palette.DIM
            )
            screen.rect(*box, palette.LINE if focused else palette.PANEL)
            cursor = "_" if focused and monotonic() % 1 < 0.6 else ""
            screen.text(7, box.y + 3, field.text[3 - field.width // 4 :] + cursor, palette.WHITE)
            if not field.text:
                screen.text(11, box.y + 3, field.placeholder, palette.DIM)
        screen.text(64, 76, self._error[:90], palette.RED, align="centre")
        self.menu.render(screen)

    def _submit(self) -> None:
        raise NotImplementedError

    def _check(self, endpoint: str, hint: str = "") -> bool:
        """Whether the endpoint is well formed. If not, show ``hint``, or else the cause."""
        try:
            parse_endpoint(endpoint)
            self._error = ""
        except ValueError as error:
            self._error = hint or str(error)
        return not self._error

    def _start(self, endpoint: str, hint: str = "") -> None:
        """Go to the match, or show ``hint`` if the endpoint is malformed."""
        try:
            if self._check(endpoint, hint):
                self.go(MatchScene(self._options, endpoint, self))
        except MissingExtraError:
            self._error = missing_extra("online", "this", "pip")  # A full path would not fit.


class NameScene(_FormScene):
    def __init__(self, options: PlayOptions, back: Scene) -> None:
        self._name = _Field("what the others see you as", options.name, "player", MAX_NAME)
        super().__init__(options, back, "name", "done", [self._name])

    def _submit(self) -> None:
        self._options.name = self._name.text.strip()
        self.go(self._back)


class InviteScene(_FormScene):
    def __init__(self, options: PlayOptions, back: Scene) -> None:
        self._relay = _Field("a relay, to play from afar", options.relay, "none", _MAX_ADDRESS)
        super().__init__(options, back, "invite", "get a code", [self._relay])

    def _submit(self) -> None:
        self._options.relay = relay = "".join(self._relay.text.split())
        try:
            check_can_share(self._options.game.rules)
        except ValueError:
            self._error = "this game needs over two players: host it"
            return
        self._start(f"share:{relay}" if relay else "share", "write it as HOST or HOST:PORT")


class JoinScene(_FormScene):
    """Left, right or a click fills in the address of a game on the local network.

    A server's rooms are listed only on request, so that no half-typed address is ever dialled.
    """

    def __init__(self, options: PlayOptions, back: Scene) -> None:
        self._address = _Field(
            "an address or an invitation", "", _ADDRESS_PLACEHOLDER, _MAX_ADDRESS
        )
        self._room = _Field("a private room", options.room, "anyone", MAX_NAME, width=77)
        self._nearby: Nearby | None = None
        super().__init__(options, back, "join", "connect", [self._address, self._room])
        self._boxes.append(_LIST_BUTTON)

    def init(self) -> None:
        with contextlib.suppress(MissingExtraError):
            self._nearby = Nearby()

    def close(self) -> None:
        if self._nearby:
            self._nearby.close()

    def handle(self, event: Event) -> None:
        if self._asks_for_rooms(event):
            self._list_rooms()
            return
        if isinstance(event, Pasted) and (invitation := _invitation_in(event.text)):
            # An invitation goes in the address: as a room's name, it would reach a server.
            self._address.text, self._focus, event = "", 0, Typed(str(invitation))
        super().handle(event)
        self.menu.focus = -1 if self._on_list_button else max(0, self.menu.focus)
        hosts, chosen = self._hosts()
        button = BUTTON_OF_KEY.get(event.name) if isinstance(event, Key) and event.down else None
        if hosts and button in ("left", "right"):
            step = 1 if button == "right" else -1
            self._choose(hosts[0 if chosen is None else (chosen + step) % len(hosts)])
        elif isinstance(event, Pointer) and event.action == "press":
            for row, host in self._nearby_rows():
                if row.contains(event.x, event.y):
                    self._choose(host)

    def render(self, screen: Screen) -> None:
        super().render(screen)
        box, on_button = _LIST_BUTTON, self._on_list_button
        screen.text(box.x + 1, box.y - 7, "or public", palette.WHITE if on_button else palette.DIM)
        screen.rect(*box, palette.GOLD if on_button else palette.LINE)
        colour = palette.NIGHT if on_button else palette.WHITE
        screen.text(box.x + box.w / 2, box.y + 3, "rooms...", colour, align="centre")
        if rows := self._nearby_rows():
            screen.text(5, 71, "nearby: left or right picks", palette.DIM)
        for row, host in rows:
            colour = palette.GOLD if host.address == self._address.text else palette.WHITE
            name = host.name[: 28 - len(host.address)]
            screen.text(row.x + 3, row.y + 1, f"{name} {host.address}", colour)

    def _hosts(self) -> tuple[list[NearbyHost], int | None]:
        """Return the nearby hosts that have our game, and the index of the one in the address."""
        game = self._options.game.rules.name
        hosts = [host for host in self._nearby.hosts if game in host.games] if self._nearby else []
        named = (row for row, host in enumerate(hosts) if host.address == self._address.text)
        return hosts, next(named, None)

    def _nearby_rows(self) -> list[tuple[Rect, NearbyHost]]:
        """Return the visible hosts, scrolled to the chosen one, or none while an error shows."""
        hosts, chosen = self._hosts()
        first = max(0, (chosen or 0) + 1 - len(_NEARBY_ROWS))
        return [] if self._error else list(zip(_NEARBY_ROWS, hosts[first:], strict=False))

    def _choose(self, host: NearbyHost) -> None:
        self._address.text, self._error = host.address, ""

    @property
    def _on_list_button(self) -> bool:
        return self._boxes[self._focus] is _LIST_BUTTON

    def _asks_for_rooms(self, event: Event) -> bool:
        if isinstance(event, Pointer):
            return event.action == "press" and _LIST_BUTTON.contains(event.x, event.y)
        key = event.name if isinstance(event, Key) and event.down and not event.repeat else None
        return key == "pad y" or (key in ("return", "pad a") and self._on_list_button)

    def _list_rooms(self) -> None:
        text = "".join(self._address.text.split())
        endpoint = endpoint_to_dial(text or "localhost")
        if means_an_invitation(self._address.text):
            self._error = "an invitation has no rooms: choose connect"
        elif self._check(endpoint, _ADDRESS_HINT):
            self.go(RoomsScene(self._options, endpoint, self))

    def _submit(self) -> None:
        text = "".join(self._address.text.split())
        self._options.room = self._room.text.strip()
        if means_an_invitation(self._address.text):
            self._start(f"join:{self._address.text}")
        else:
            self._start(endpoint_to_dial(text or "localhost"), _ADDRESS_HINT)


def _invitation_in(text: str) -> Invitation | None:
    try:
        return parse_invitation(text)
    except ValueError:
        return None
