"""A player's place in a room, which outlasts any one connection."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...reasons import Reason
from ..protocol import NOBODY
from ..protocol.commands import CommandQueue
from ..protocol.events import EventOutbox
from ..rules import Rules
from .inputs import InputQueue
from .pauses import PauseAllowance

if TYPE_CHECKING:
    from .feed import Feed
    from .room import Room


class Seat:
    __slots__ = (
        "answered", "chat_due", "commands", "dismiss", "events", "feed", "inputs", "name", "pauses",
        "player", "ready", "room", "rules", "token", "voted",
    )  # fmt: skip

    room: "Room[Any, Any]"

    def __init__(self, rules: Rules[Any, Any], name: str) -> None:
        self.rules, self.name = rules, name
        self.player = NOBODY
        self.token = b""
        """What proves a rejoining player's right to it. Empty if they cannot rejoin."""
        self.answered = False
        """They have spoken since being seated. Until then the token may not have reached them."""
        self.feed: Feed | None = None
        """None while the player is away."""
        self.dismiss: Callable[[Reason], None] = lambda reason: None
        """Ends the player's connection, and leaves the seat as it is."""
        self.inputs = InputQueue(rules)
        self.commands = CommandQueue(rules.commands)
        self.events = EventOutbox()
        self.pauses = PauseAllowance(rules)
        self.voted = self.ready = False
        self.chat_due = 0

    def send(self, message: bytes) -> None:
        if self.feed:
            self.feed.send(message)
