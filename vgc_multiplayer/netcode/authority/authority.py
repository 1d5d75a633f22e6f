"""Who gets a seat, and for how long: the one policy of a peer host and a server."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

from ...reasons import Code, Reason
from ..protocol import Hello, Join, clean, hello
from ..protocol.fingerprint import fingerprint
from ..protocol.hello import RefusedError
from ..rules import Rules
from .chat import MAX_CHAT
from .room import Room
from .seat import Seat

MAX_NAME = 24
MIN_LARGEST, MIN_WINDOW = 512, 64

_KICKS_REMEMBERED = 1024
_UNANSWERED_GRACE = 2.0  # Short, or a player who never got the token is shut out by their own seat.
_REPLACED = Reason(Code.REPLACED, "this player has rejoined on another connection")
TOO_MANY_EVENTS = Reason(Code.TRY_AGAIN, "too slow: the client fell too many events behind")


class Authority(ABC):
    """A subclass says only which room a new player goes in.

    Raises:
        ValueError: Two games have one name.
    """

    def __init__(
        self, games: Iterable[Rules[Any, Any]], max_name: int = MAX_NAME, max_chat: int = MAX_CHAT
    ) -> None:
        self.games: dict[str, Rules[Any, Any]] = {}
        for rules in games:
            if self.games.setdefault(rules.name, rules) is not rules:
                raise ValueError(f"two games are called {rules.name}")
        self.max_name, self.max_chat = max_name, max_chat
        self.away: dict[Seat, float] = {}
        """The seats that are being kept, and until when."""
        self.token_prefix = b""
        """What every token begins with, so that another node can tell whose it is."""
        self.on_forget: Callable[[Seat], None] = lambda seat: None
        """Told of each seat that can no longer be rejoined."""
        self._by_token: dict[bytes, Seat] = {}
        self._kicked: dict[bytes, Reason] = {}  # For those who were away, or missed the goodbye.

    @abstractmethod
    def room_for(self, rules: Rules[Any, Any], name: str, now: float) -> Room[Any, Any]:
        """Find or make a room, which need not be open. Raises ``RefusedError`` if it cannot."""

    def listed_room(self, rules: Rules[Any, Any], room_id: int) -> Room[Any, Any] | None:
        """The public room with this id, if it is this game's and has a seat."""
        return None

    def list_rooms(self, game: str, now: float) -> bytes:
        """The answer to a ``ListRooms``. Raises ``RefusedError`` if there is none to give."""
        raise RefusedError(Code.REFUSED, "only a server has a list of rooms")

    def vacate(self, seat: Seat) -> None:
        """Take a seat out of its room."""
        seat.room.remove(seat)

    def names_in(self, theirs: Hello) -> tuple[str, str]:
        """The player's name and the room's. Raises ``RefusedError`` if either is too long."""
        name, room = hello.names_in(theirs)
        if max(len(name), len(room)) > self.max_name:
            text = f"a player's or a room's name holds {self.max_name} characters"
            raise RefusedError(Code.REFUSED, text)
        return name, room

    def check_hello(self, theirs: Hello) -> Rules[Any, Any]:
        """The game that a caller asks for. Raises ``RefusedError`` if they cannot play it."""
        if not (rules := self.games.get(theirs.game)):
            raise self.no_such_game(theirs.game)
        hello.check_game(theirs, rules)
        hello.check_protocol(theirs, rules)
        return rules

    def no_such_game(self, game: str) -> RefusedError:
        games = ", ".join(self.games)
        return RefusedError(Code.MISMATCH, f"this server has no {clean(game)}; it has {games}")

    def check_join(self, join: Join, rules: Rules[Any, Any]) -> None:
        """Raise ``RefusedError`` if a protocol 2 caller cannot play, or has been kicked."""
        if join.layouts not in (0, fingerprint(rules)):
            text = f"the two copies of {rules.name} have different fields or tick rates"
            raise RefusedError(Code.MISMATCH, text)
        if join.protocol < 2 or join.largest < MIN_LARGEST or join.window < MIN_WINDOW:
            text = (
                f"a guest must take messages of {MIN_LARGEST} bytes, and a window of {MIN_WINDOW}"
            )
            raise RefusedError(Code.REFUSED, text)
        if kick := self._kicked.get(join.token):
            raise RefusedError(kick.code, kick)

    def seat_for(self, token: bytes, rules: Rules[Any, Any]) -> Seat | None:
        seat = self._by_token.get(token)
        return seat if seat and seat.rules is rules else None

    def reclaim(self, token: bytes, rules: Rules[Any, Any]) -> Seat | None:
        """The seat that this token is for, taken from any connection that still holds it."""
        if not (seat := self.seat_for(token, rules)):
            return None
        seat.dismiss(_REPLACED)
        seat.answered = True
        self.away.pop(seat, None)
        return seat

    def open_room(
        self, rules: Rules[Any, Any], name: str, now: float, chosen: int = 0
    ) -> Room[Any, Any]:
        """The room for a new player. Raises ``RefusedError`` if it has no seat for them.

        Args:
            chosen: The id of a listed room, which they get if they named none and it has a seat.
        """
        listed = self.listed_room(rules, chosen) if chosen and not name else None
        room = listed or self.room_for(rules, name, now)
        if room.is_open:
            return room
        text = f"that room is full, with {rules.players} players"
        text = text if room.full else "that room's match has begun"
        if any(seat in self.away for seat in room.seats.values()):
            raise RefusedError(Code.TRY_AGAIN, f"{text}, and is keeping a seat for one who is away")
        raise RefusedError(Code.FULL, text)

    def issue_token(self, seat: Seat) -> None:
        seat.token = self.token_prefix + secrets.token_bytes(16 - len(self.token_prefix))
        self._by_token[seat.token] = seat

    def keep(self, seat: Seat, now: float) -> None:
        """A player's connection has gone. Keep their seat if they can come back, or free it."""
        if seat.token in self._by_token and seat.rules.grace:
            grace = seat.rules.grace
            self.away[seat] = now + (grace if seat.answered else min(grace, _UNANSWERED_GRACE))
            seat.room.announce(seat)
        else:
            self.free(seat)

    def free(self, seat: Seat) -> None:
        self.forget(seat)
        self.vacate(seat)

    def forget(self, seat: Seat) -> None:
        """Make a seat's token worthless."""
        self._by_token.pop(seat.token, None)
        self.on_forget(seat)
        self.away.pop(seat, None)

    def kick(self, seat: Seat, words: str) -> None:
        words = clean(words)
        reason = Reason(Code.KICKED, f"kicked: {words}" if words else "kicked from the room")
        if seat.token:
            self._kicked[seat.token] = reason
            if len(self._kicked) > _KICKS_REMEMBERED:
                del self._kicked[next(iter(self._kicked))]
        seat.dismiss(reason)
        self.free(seat)

    def excuse(self, seconds: float) -> None:
        """We have stalled for this long, in which nobody could have rejoined."""
        for seat in self.away:
            self.away[seat] += seconds

    def expire(self, now: float) -> None:
        """Free the seats whose players have been away too long."""
        for seat, until in list(self.away.items()):
            if seat in self.away and (now >= until or seat.events.overflowed):
                self.free(seat)
