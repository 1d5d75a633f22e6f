"""Finding the matches in a capture."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from vgc_multiplayer.match.desync import DesyncWatch
from vgc_multiplayer.match.protocol import (
    CHECKSUM_PERIOD,
    WINDOW,
    Buttons,
    Flag,
    Goodbye,
    Hello,
    is_of_match,
    key_of,
    parse,
)

from ..capture import Record


@dataclass
class Player:
    """What one player has sent, from tick 0."""

    held: list[int] = field(default_factory=list)
    checksums: dict[int, int] = field(default_factory=dict)
    """By the number of ticks that each covers."""

    def add(self, data: bytes, key: int) -> bool:
        """Take a message of buttons. False if it is damaged, or ticks before it are missing."""
        message = parse(data, key, due=len(self.held))
        if not isinstance(message, Buttons):
            return False
        # Each period's first tick carries the checksum of the ticks up to a window before it.
        next_period = len(self.held) + -len(self.held) % CHECKSUM_PERIOD
        self.held += message.held[len(self.held) - message.first_tick :]
        if message.checksum is not None and WINDOW < next_period < len(self.held):
            self.checksums[next_period - WINDOW] = message.checksum
        return True

    def add_goodbye(self, goodbye: Goodbye, key: int) -> None:
        if goodbye.key == key and goodbye.ticks:
            self.checksums[goodbye.ticks] = goodbye.checksum


@dataclass
class RecordedMatch:
    hellos: dict[str, Hello] = field(default_factory=dict)
    """By direction, as are the players."""
    players: dict[str, Player] = field(default_factory=lambda: {"in": Player(), "out": Player()})
    has_hole: bool = False
    """The players got ticks that the capture lacks, so it is of no use past them."""
    desync: DesyncWatch = field(default_factory=DesyncWatch)

    @property
    def key(self) -> int:
        hello = next(iter(self.hellos.values()))
        return key_of(hello.nonce, hello.echo)

    @property
    def ticks(self) -> int:
        return min(len(player.held) for player in self.players.values())


def other(direction: str) -> str:
    return "in" if direction == "out" else "out"


def find_matches(records: Iterable[Record]) -> list[RecordedMatch] | None:
    """The matches that were recorded from their start. None if nobody played one at all."""
    matches: dict[tuple[int, int], RecordedMatch] = {}
    following: dict[str, RecordedMatch] = {}  # By direction, from a Hello until a gap.
    played = False
    for record in records:
        if not is_of_match(record.data):
            continue
        direction, message = record.direction, parse(record.data)
        if isinstance(message, Hello):
            nonces = message.nonce, message.echo
            match = matches.setdefault(
                nonces if direction == "in" else nonces[::-1], RecordedMatch()
            )
            match.hellos[direction] = message
            match.has_hole |= message.received > len(match.players[other(direction)].held)
            match.has_hole |= bool(message.flags & Flag.IS_REPLAY)
            following[direction] = match
        elif isinstance(message, Buttons):
            played = True
            if direction not in following or (match := following[direction]).has_hole:
                continue
            if not match.players[direction].add(record.data, match.key):
                del following[direction]
        elif direction in following:
            match = following[direction]
            match.desync.add(record.data)
            if isinstance(message, Goodbye):
                match.players[direction].add_goodbye(message, match.key)
    return [match for match in matches.values() if match.ticks] if played else None
