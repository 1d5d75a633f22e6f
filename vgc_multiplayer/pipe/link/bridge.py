"""Joining two links, so that each game sees the other as its peer."""

import random
import time
from collections import deque
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from math import inf
from typing import Protocol

from ...reasons import Code, Reason
from ...targets import Target
from ..wire.gate import Gate, PeerPresence
from .base import TooLargeError, peer_layout
from .gated import GatedLink

QUEUE_LIMIT = 8 << 20
"""Bytes that may wait in one direction, each message counting 100 more than its length."""
LINK_TIME = 5.0
"""Once one game is linked, the other has this long to answer. A console may be busy for as long."""

_MESSAGE_OVERHEAD = 100  # What Python spends to keep a message, so that empty ones count too.
_MESSAGES_PER_CALL = 2048
_DRAIN_CHECK = 0.005


class Observer(Protocol):
    """Is told what passes over a bridge. A direction is "in" from A to B, and "out" from B to A."""

    def message(self, direction: str, data: bytes) -> None: ...
    def text(self, line: str, *, side: str) -> None: ...
    def change(self, link: GatedLink, connected: bool, reason: str, *, side: str) -> None: ...


class Converter(Protocol):
    """Rewrites a message from its sender's struct layout to its receiver's."""

    def convert(
        self, message: bytes, sender: str, source: Target | None, target: Target | None
    ) -> bytes:
        """Raises ``ValueError`` if the receiver would misread it, which disconnects the sender."""


class _Queue:
    """Messages on their way to one side, each with the time at which it is due."""

    def __init__(self) -> None:
        self.messages: deque[tuple[float, bytes]] = deque()
        self.size = 0

    @property
    def due(self) -> float:
        return self.messages[0][0] if self.messages else inf

    def add(self, due: float, message: bytes) -> None:
        self.messages.append((due, message))
        self.size += len(message) + _MESSAGE_OVERHEAD

    def clear(self) -> None:
        self.messages.clear()
        self.size = 0

    def deliver(self, link: GatedLink, send: Callable[[bytes], None], now: float) -> None:
        """Send what is due. A delayed message holds back those behind it, to keep the order."""
        with link.batch():
            for _ in range(_MESSAGES_PER_CALL):
                if self.due > now:
                    break
                message = self.messages.popleft()[1]
                self.size -= len(message) + _MESSAGE_OVERHEAD
                send(message)


class _Stage(Enum):
    """How far one side has come with its connection to the other."""

    UNLINKED = auto()
    LINKED = auto()
    GONE = auto()  # It is not linked again until the other side has gone too.


class _Side:
    other: "_Side"

    def __init__(self, letter: str, name: str, direction: str, link: GatedLink) -> None:
        self.letter, self.name, self.direction, self.link = letter, name, direction, link
        self.queue = _Queue()
        self.stage, self.stage_since = _Stage.UNLINKED, 0.0
        self.skipped_empty = False

    def enter(self, stage: _Stage) -> None:
        self.stage, self.stage_since = stage, time.perf_counter()

    def may_link(self) -> bool:
        """True if a game is on the other side. If neither side is sure to be one, ask both."""
        ours, theirs = self.link.presence, self.other.link.presence
        unsure = (
            ours in (PeerPresence.WAITING, PeerPresence.POSSIBLE)
            and theirs is PeerPresence.POSSIBLE
        )
        return theirs is PeerPresence.READY or unsure


class Bridge:
    """Takes over both links' callbacks. The caller enables and polls them, and calls ``forward``.

    Each connection on one side is matched by exactly one on the other. Neither game is linked until
    both have been found, and when one leaves, the other gets its last messages and is unlinked.
    """

    def __init__(
        self,
        a: GatedLink,
        b: GatedLink,
        tap: Observer,
        say: Callable[[str], None],
        *,
        names: dict[str, str] | None = None,
        delay: float = 0.0,
        jitter: float = 0.0,
        limit_name: str = "--max-message",
    ) -> None:
        # A capture is written from A's point of view: what A's game sends comes in.
        names = names or {"A": "A", "B": "B"}
        first, second = _Side("A", names["A"], "in", a), _Side("B", names["B"], "out", b)
        self._sides = first, second
        first.other, second.other = second, first
        self._tap, self._say = tap, say
        self._delay, self._jitter = delay, jitter
        self._limit_name = limit_name
        self._cut_until = -inf
        self.log_messages = True
        self.converter: Converter | None = None
        self.inspect: Callable[[bytes], object] = lambda message: None
        """Is given every message, even one that is not logged or whose receiver has left."""
        for side in self._sides:
            side.link.message_received = partial(self._on_message, side)
            side.link.text_received = partial(tap.text, side=side.letter)
            side.link.connection_changed = partial(self._on_change, side)
            side.link.set_gate(Gate.SHUT)

    def forward(self) -> float:
        """Link, send and unlink what is due. Returns the seconds until the next call is needed."""
        first, second = self._sides
        if first.stage is second.stage is _Stage.GONE:
            for side in self._sides:
                side.stage, side.skipped_empty = _Stage.UNLINKED, False
                side.queue.clear()
        if first.stage is second.stage is _Stage.UNLINKED:
            if (cut_left := self._cut_until - time.perf_counter()) > 0:
                return cut_left
            for side, may_link in [(side, side.may_link()) for side in self._sides]:
                side.link.set_gate(Gate.OPEN if may_link else Gate.SHUT)
            return inf
        return min(self._advance(first), self._advance(second))

    def cut(self, seconds: float) -> None:
        """Unlink both games and lose what is on its way, as a failed network does, for a while."""
        self._cut_until = time.perf_counter() + seconds
        for side in self._sides:
            side.queue.clear()
            if side.stage is _Stage.LINKED or side.link.has_linked:
                side.link.drop()  # It is gone once its disconnect has been delivered.
            else:
                side.link.set_gate(Gate.SHUT)
                side.enter(_Stage.GONE)

    def _advance(self, side: _Side) -> float:
        if side.stage is _Stage.UNLINKED:
            return self._await_link(side)
        if side.stage is _Stage.GONE:
            return inf
        wait = inf
        if side.queue.messages and side.link.connected:
            now = time.perf_counter()
            side.queue.deliver(side.link, partial(self._send, side), now)
            wait = side.queue.due - now
        if side.other.stage is _Stage.GONE and not side.queue.messages:
            return self._unlink_when_sent(side)
        return wait

    def _await_link(self, side: _Side) -> float:
        """The other side has linked. Link this one, or give it up if it has gone after all."""
        left = side.other.stage_since + LINK_TIME - time.perf_counter()
        if side.link.has_linked or (side.link.presence >= PeerPresence.POSSIBLE and left > 0):
            side.link.set_gate(Gate.OPEN)
            return left
        side.link.set_gate(Gate.SHUT)
        side.enter(_Stage.GONE)
        count = len(side.queue.messages)
        self._say(f"{side.name} did not link, so {count} of {side.other.name}'s messages are lost")
        return 0.0

    def _unlink_when_sent(self, side: _Side) -> float:
        """Wait for the last messages to go. The link itself notices a peer that takes nothing."""
        lag_left = side.other.stage_since + self._delay - time.perf_counter()
        if lag_left > 0 or side.link.stats.queued_bytes:
            return max(lag_left, _DRAIN_CHECK)
        side.link.drop(Reason(Code.DROPPED, f"{side.other.name} has gone"))
        return 0.0

    def _send(self, target: _Side, message: bytes) -> None:
        source = target.other
        if self.converter:  # Only now is it known what kind of machine the receiver is.
            layouts = peer_layout(source.link), peer_layout(target.link)
            try:
                message = self.converter.convert(message, source.name, *layouts)
            except ValueError as error:
                problem = f"its message cannot be converted for {target.name}: {error}"
                self._drop(source, Reason(Code.DROPPED, problem))
                return
        try:
            target.link.send(message)
        except TooLargeError as error:
            cure = f"; if its game can take more, raise {self._limit_name}"
            self._drop(source, Reason(Code.TOO_LARGE, error.problem), cure)
        except ValueError as error:  # D4: it is empty.
            if not target.skipped_empty:
                target.skipped_empty = True
                self._say(f"skipping {source.name}'s empty messages, since {error}")

    def _drop(self, source: _Side, reason: Reason, cure: str = "") -> None:
        """End a sender's connection at a gap, and say so. None of its later messages arrives."""
        self._say(f"disconnecting {source.name}: {reason}{cure}")
        source.other.queue.clear()
        source.link.drop(reason)

    def _on_message(self, source: _Side, message: bytes) -> None:
        self.inspect(message)
        target = source.other
        if target.stage is _Stage.GONE:
            return  # It was meant for the game that has left.
        if target.link.connected and not (target.queue.messages or self._delay or self._jitter):
            self._send(target, message)
        else:
            lag = self._delay + random.uniform(-self._jitter, self._jitter)
            target.queue.add(time.perf_counter() + lag, message)
        if self.log_messages:
            self._tap.message(source.direction, message)
        if target.queue.size > QUEUE_LIMIT:
            self._drop(source, Reason(Code.OVERFLOW, f"over 8 MiB is queued for {target.name}"))

    def _on_change(self, side: _Side, connected: bool, reason: str) -> None:
        self._tap.change(side.link, connected, reason, side=side.letter)
        side.enter(_Stage.LINKED if connected else _Stage.GONE)
