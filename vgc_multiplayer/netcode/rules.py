"""``Rules``: everything that the netcode needs to know about a game."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from ..messages import Message
from ..messages.layout import layout_of

S = TypeVar("S", bound=Message)
I = TypeVar("I", bound=Message)  # noqa: E741

DRAW = -1
"""What ``winner`` returns for a match that nobody won."""

MAX_PLAYERS = 250
MAX_GAME_NAME = 16
MAX_STATE = 65_524
MAX_ONE_OFF = 500
"""The most bytes in a command or an event, so that any console can take it."""


class To(NamedTuple):
    """An event for one player alone. Return it in place of the event."""

    player: int
    """Who gets it. If nobody has that number, nobody does."""
    event: Message
    """An instance of one of the rules' ``events``."""


Events = Sequence[Message | To] | None
Control = Callable[[S, int], I]
"""``control(state, player)`` returns a player's input for one tick."""


@dataclass(frozen=True, kw_only=True)
class Rules(Generic[S, I]):
    """A game's state and input types, and the functions that change the state in place.

    The functions must depend on their arguments alone: keep the clock and any random numbers in
    the state. Players are numbered from 0. Every field is a keyword argument.

    Raises:
        ValueError: ``name``, ``version``, ``players``, ``min_players``, ``tick_rate``, ``rewind``
            or ``grace`` is out of range.
        TypeError: A type is not a ``Message`` subclass, the input's size varies or is over 64
            bytes, a command or an event is over 500, or only one of ``commands`` and ``command``
            is given.
    """

    name: str
    """1 to 16 bytes of printable text. Both sides must have the same."""
    version: int = 1
    """From 1 to 65,535. Both sides must have the same, so raise it when the rules change."""
    state: type[S]
    """The type of the whole game's state."""
    input: type[I]
    """The type of one player's input for one tick. The functions must not change an input."""

    start: Callable[[int], S]
    """``start(seed)`` returns the state of a new match. The seed has 32 bits, or 128 with
    ``visible``."""
    move: Callable[[S, int, I], None]
    """``move(state, player, input)`` applies one tick's input. Guests run it too, to predict."""
    step: Callable[[S], Events]
    """``step(state)`` advances everything else by one tick, and may return a list of events."""
    avatar: Callable[[S, int], Message | None] = lambda state, player: None
    """``avatar(state, player)`` returns the part of the state to predict for them, or None."""
    winner: Callable[[S], int | None] = lambda state: None
    """``winner(state)`` returns a player or ``DRAW`` once the match is over, or else None."""

    players: int = 2
    """How many a match needs or, with ``join``, how many it has room for. Up to 250."""
    join: Callable[[S, int], None] | None = None
    """``join(state, player)`` adds a player mid-game. With it, play starts with the first."""
    leave: Callable[[S, int], None] = lambda state, player: None
    """``leave(state, player)`` removes one. It is called only if ``join`` is given."""

    min_players: int | None = None
    """With it, a match starts when this many have come and all have called ``Session.ready``."""
    grace: float = 10.0
    """Seconds, up to 3,600, for which a dropped ``Client``'s seat is kept."""

    visible: Callable[[S, int], S] | None = None
    """``visible(state, player)`` returns a copy without what this player may not know."""
    commands: Sequence[type[Message]] = ()
    """The types that ``Session.command`` takes."""
    command: Callable[[S, int, Any], Events] | None = None
    """``command(state, player, command)`` runs one on the authority, and may return events."""
    events: Sequence[type[Message]] = ()
    """The types that ``step``, ``act`` and ``command`` may return, bare or in a ``To``."""
    act: Callable[[S, int, I, S], Events] | None = None
    """``act(state, player, input, seen)`` follows each ``move`` on the authority, and may return
    events. ``seen`` is the world as that player was drawing it."""
    rewind: float = 0.4
    """The most seconds, up to 5, by which ``seen`` may be out of date."""
    predict_world: bool = False
    """Guests run ``step`` too, and so see the present instead of the past."""

    tick_rate: int = 60
    """Ticks a second, from 1 to 120."""
    leap: float = 24.0
    """A float that changes by more than this at once has jumped, and is not blended."""

    def __post_init__(self) -> None:
        if not (self.name.isprintable() and 0 < len(self.name.encode()) <= MAX_GAME_NAME):
            raise ValueError(f"a game's name is 1 to {MAX_GAME_NAME} bytes of printable text")
        for name, top in (("version", 0xFFFF), ("players", MAX_PLAYERS), ("tick_rate", 120)):
            if not 1 <= getattr(self, name) <= top:
                raise ValueError(f"{name} must be from 1 to {top}")
        for name in ("state", "input"):
            if not hasattr(getattr(self, name), "__layout__"):
                raise TypeError(f"{name} must be a subclass of Message")
        if (layout := layout_of(self.input)).tail or layout.size > 64:
            raise TypeError("an input must have a fixed size, of at most 64 bytes")
        if self.min_players is not None and not 1 <= self.min_players <= self.players:
            raise ValueError(f"min_players must be from 1 to players, which is {self.players}")
        for name, top in (("grace", 3600), ("rewind", 5)):
            if not (math.isfinite(seconds := getattr(self, name)) and 0 <= seconds <= top):
                raise ValueError(f"{name} must be from 0 to {top} seconds")
        for name in ("commands", "events"):
            object.__setattr__(self, name, _checked_types(name, getattr(self, name)))
        if bool(self.commands) != bool(self.command):
            raise TypeError("commands and command go together: the types, and what runs them")


def _checked_types(name: str, types: Any) -> tuple[type[Message], ...]:
    listed = tuple(types) if isinstance(types, Sequence) else (None,)
    if not all(isinstance(cls, type) and issubclass(cls, Message) for cls in listed):
        raise TypeError(f"{name} must be a list of subclasses of Message")
    if len(listed) > 256:
        raise TypeError(f"{name} may list at most 256 types")
    for cls in listed:
        if layout_of(cls).size > MAX_ONE_OFF:
            raise TypeError(
                f"{name} hold at most {MAX_ONE_OFF} bytes, and {cls.__name__} is larger"
            )
    return listed


def hooks_of(rules: Rules[Any, Any]) -> dict[str, Callable[..., Any]]:
    """Return the functions that the game supplies, by field. Defaults are left out."""
    given = {name: f for name, f in vars(rules).items() if f is not getattr(Rules, name, None)}
    return {name: f for name, f in given.items() if callable(f) and name not in ("state", "input")}
