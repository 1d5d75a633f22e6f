"""Who gets a seat, and for how long: the one policy of a player who hosts and of a server."""

import secrets
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable
from math import inf
from typing import Any

from ...reasons import Code, Reason
from ..protocol import TIMEOUT, Can, Hello, clean
from ..protocol.goodbye import RefusedError
from ..protocol.hello import check_game
from ..protocol.join import check_join
from ..rules import Rules
from .chat import MAX_CHAT
from .connection import TOO_MANY_EVENTS, GuestConnection
from .handshake import JoinRequest
from .room import Room, Seat
from .sender import Peer

MAX_NAME = 24
KICK_LASTS = 600.0
"""Seconds for which a kicked player's address and name are refused."""

_KICKS_REMEMBERED = 2048
_UNANSWERED_GRACE = 2.0  # Short, or a player who never got the token is shut out by their own seat.
_REPLACED = Reason(Code.REPLACED, "this player has rejoined on another connection")
_AWAY_TOO_LONG = Reason(Code.TIMED_OUT, "away for too long, so the seat was given up")
_RULES_RAISED = Reason(
    Code.RULES_FAILED, "the game's rules failed on this player's move or command"
)


class Authority(ABC):
    """Seats guests. A subclass says only which room a new player goes in.

    Every ``now`` should come from a clock that leaves out our own stalls, in which no player
    could have been heard.

    Args:
        token_prefix: What every token begins with, so that another node can tell whose it is.

    Raises:
        ValueError: Two games have one name.
    """

    def __init__(
        self,
        games: Iterable[Rules[Any, Any]],
        max_name: int = MAX_NAME,
        max_chat: int = MAX_CHAT,
        token_prefix: bytes = b"",
    ) -> None:
        self.games: dict[str, Rules[Any, Any]] = {}
        for rules in games:
            if self.games.setdefault(rules.name, rules) is not rules:
                raise ValueError(f"two games are called {rules.name}")
        self.max_name, self.max_chat, self.token_prefix = max_name, max_chat, token_prefix
        self.away: dict[Seat, float] = {}
        """The seats that are being kept, and until when."""
        self._by_token: dict[bytes, Seat] = {}
        self._kicks: dict[object, tuple[Reason, float]] = {}  # By token or identity, with expiries.

    @abstractmethod
    def room_for(self, rules: Rules[Any, Any], name: str, now: float) -> Room[Any, Any]:
        """Find or make a room, which need not be open. Raises ``RefusedError`` if it cannot."""

    def listed_room(self, rules: Rules[Any, Any], room_id: int) -> Room[Any, Any] | None:
        """Return the public room with this id, if it is this game's and has a seat."""
        return None

    def vacate(self, seat: Seat) -> None:
        """Take a seat out of its room."""
        seat.room.remove(seat)

    def admit(
        self, request: JoinRequest, peer: Peer, now: float, no_new_seat: Reason | None = None
    ) -> GuestConnection:
        """Give a guest the seat that its token is for, or else a new one.

        Args:
            no_new_seat: If given, the guest may only rejoin, and is otherwise refused with this.

        Raises:
            RefusedError: The guest cannot play, or there is no seat.
        """
        rules, join = self.check(request), request.join
        if seat := self.seat_for(join.token, rules):
            seat.dismiss(_REPLACED)
            connection = GuestConnection(self, seat, request, peer, now, resumed=True)
            self.away.pop(seat, None)
            seat.room.resume(seat)
            return connection
        if refusal := self.kick_for(request, peer.address, now) or no_new_seat:
            raise RefusedError(refusal.code, refusal)
        room = self._open_room(rules, request, now)
        seat = Seat(room, request.name[: self.max_name], _identity(request, peer.address))
        if join.capabilities & Can.REJOIN:
            seat.token = self.token_prefix + secrets.token_bytes(16 - len(self.token_prefix))
            self._by_token[seat.token] = seat
        connection = GuestConnection(self, seat, request, peer, now, resumed=False)
        room.add(seat)
        return connection

    def check(self, request: JoinRequest) -> Rules[Any, Any]:
        """Return the game that a guest asks for. Raises ``RefusedError`` if it cannot play it."""
        rules = self.check_hello(request.hello)
        self.check_names(request)
        check_join(request.join, rules)
        return rules

    def check_hello(self, hello: Hello) -> Rules[Any, Any]:
        """Like ``check``, with only what a hello says."""
        if not (rules := self.games.get(hello.game)):
            raise self.no_such_game(hello.game)
        check_game(hello, rules)
        return rules

    def check_names(self, request: JoinRequest) -> None:
        """Raise ``RefusedError`` if the player's name or the room's is too long."""
        room = unicodedata.normalize("NFC", request.typed_room)
        if max(len(request.name), len(room)) > self.max_name:
            text = f"a player's or a room's name holds {self.max_name} characters"
            raise RefusedError(Code.REFUSED, text)

    def no_such_game(self, game: str) -> RefusedError:
        games = ", ".join(self.games)
        return RefusedError(Code.MISMATCH, f"this server has no {clean(game)}; it has {games}")

    def seat_for(self, token: bytes, rules: Rules[Any, Any]) -> Seat | None:
        seat = self._by_token.get(token)
        return seat if seat and seat.rules is rules else None

    def kick(self, seat: Seat, words: str, now: float) -> None:
        """Remove a player, and refuse them if they rejoin or start their game again."""
        words = clean(words)
        reason = Reason(Code.KICKED, f"kicked: {words}" if words else "kicked from the room")
        self._kicks.pop(seat.identity, None)
        self._kicks[seat.identity] = reason, now + KICK_LASTS
        if seat.token:
            self._kicks[seat.token] = reason, inf
        while len(self._kicks) > _KICKS_REMEMBERED:
            del self._kicks[next(iter(self._kicks))]
        seat.dismiss(reason)
        self.free(seat)

    def drop_after_error(self, seat: Seat) -> None:
        """Remove a player on whose input or command the rules have raised."""
        seat.dismiss(_RULES_RAISED)
        self.free(seat)

    def kick_for(self, request: JoinRequest, address: str, now: float) -> Reason | None:
        """Return the kick that keeps this guest out, if there is one."""
        for key in request.join.token, _identity(request, address):
            if (kick := self._kicks.get(key)) and now < kick[1]:
                return kick[0]
        return None

    def mark_away(self, seat: Seat, since: float) -> None:
        """Keep the seat of a player who is still connected, but stopped playing at ``since``.

        They get as long as if their connection had gone silent then.
        """
        self.away[seat] = since + TIMEOUT + seat.rules.grace
        seat.room.set_away(seat, away=True)

    def mark_present(self, seat: Seat) -> None:
        """Undo ``mark_away``."""
        if self.away.pop(seat, None) is not None:
            seat.room.set_away(seat, away=False)

    def keep(self, seat: Seat, now: float) -> None:
        """Keep the seat of a player whose connection has gone, or free it if they cannot rejoin."""
        if seat.token in self._by_token and (grace := seat.rules.grace):
            until = now + (grace if seat.has_token else min(grace, _UNANSWERED_GRACE))
            self.away[seat] = min(until, self.away.get(seat, inf))
            seat.room.set_away(seat, away=True)
        else:
            self.free(seat)

    def free(self, seat: Seat) -> None:
        """Give up a seat, and end its connection if it still has one."""
        seat.dismiss(TOO_MANY_EVENTS if seat.events.overflowed else _AWAY_TOO_LONG)
        self.forget(seat)
        self.vacate(seat)

    def forget(self, seat: Seat) -> None:
        """Make a seat impossible to rejoin."""
        self._by_token.pop(seat.token, None)
        self.away.pop(seat, None)

    def expire(self, now: float) -> None:
        """Free the seats whose players have been away too long."""
        for seat, until in list(self.away.items()):
            if seat in self.away and (now >= until or seat.events.overflowed):
                self.free(seat)

    def _open_room(
        self, rules: Rules[Any, Any], request: JoinRequest, now: float
    ) -> Room[Any, Any]:
        listed = self.listed_room(rules, request.chosen) if request.chosen else None
        room = listed or self.room_for(rules, request.room, now)
        if room.is_open:
            return room
        text = f"that room is full, with {rules.players} players"
        text = text if room.full else "that room's match has begun"
        if any(seat.away for seat in room.seats.values()):
            raise RefusedError(Code.TRY_AGAIN, f"{text}, and is keeping a seat for one who is away")
        raise RefusedError(Code.FULL, text)


def _identity(request: JoinRequest, address: str) -> tuple[str, ...]:
    """Return what tells a kicked player from others, once they have no token.

    The address alone would shut out everyone in the same home or school.
    """
    return address, request.name.casefold(), request.hello.game, request.room
