"""The handshake: who is linked when, and which messages belong to which connection."""

from math import inf

from .decoder import Decoder
from .events import Close, Event, Garbage, Handshake, Linked, Messages, Send, Text, Unlinked
from .frames import ANNOUNCE, HEADER_SIZE, LEAVE, REPLY

HOLD_LIMIT = 1 << 20
"""Bytes of frames that may wait for the handshake that makes them deliverable."""

HANDSHAKE_TIMEOUT = 5.0

PEER_LEFT = "the other side left"
NO_HANDSHAKE = f"no handshake within {HANDSHAKE_TIMEOUT:g} s"
HOLD_OVERFLOWED = "the other side sent over 1 MiB before shaking hands"


class Session:
    """The rules that every transport shares.

    Carry out the events of ``start``, then of ``receive`` for all input, and of ``tick`` whenever
    ``deadline`` has passed. Time is any monotonic count of seconds.
    """

    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder
        self.linked = False
        self.deadline = inf
        self._held: Messages = []
        self._held_size = 0

    def start(self, now: float) -> list[Event]:
        raise NotImplementedError

    def tick(self, now: float, *, writing: bool = False) -> list[Event]:
        """Act on the passing of time. ``writing`` says that earlier output is still queued."""
        raise NotImplementedError

    def leave(self, reason: str, now: float) -> list[Event]:
        """End the connection from this side."""
        raise NotImplementedError

    def backlog_shrank(self, now: float) -> None:
        """Note that the peer took output which it had refused before."""

    def heard_frame(self, now: float) -> None:
        """Note a message that arrived while linked, and did not pass through ``receive``."""

    def finish(self, reason: str) -> list[Event]:
        """Note that the stream is gone."""
        return [*self._unlink(reason), Close(reason)]

    def receive(self, data: bytes, now: float) -> list[Event]:
        events: list[Event] = []
        for item in self.decoder.decode(data):
            if isinstance(item, list):
                if self.linked:
                    events.append(item)
                else:
                    events += self._on_early_messages(item, now)
            elif isinstance(item, Handshake):
                events += self._on_handshake(item.value, now)
            elif isinstance(item, Text):
                events.append(item)
            else:
                events += self._on_garbage(item)
            if events and isinstance(events[-1], Close):
                break
        return events

    def _on_handshake(self, value: int, now: float) -> list[Event]:
        if value == LEAVE:
            return self._unlink(PEER_LEFT)
        # D1, C2: answering anything but a 1 would make the two ends chatter for ever.
        return [Send(REPLY), *self._link()] if value == ANNOUNCE else self._link()

    def _on_early_messages(self, messages: Messages, now: float) -> list[Event]:
        """C3: a peer can be connected, and sending, before we have heard so."""
        self._held += messages
        self._held_size += sum(map(len, messages)) + HEADER_SIZE * len(messages)
        return self.leave(HOLD_OVERFLOWED, now) if self._held_size > HOLD_LIMIT else []

    def _on_garbage(self, garbage: Garbage) -> list[Event]:
        return self.finish(f"the other side sent bytes that are not frames: {garbage.sample!r}")

    def _link(self) -> list[Event]:
        if self.linked:
            return []
        self.linked = True
        held = self._take_held()
        return [Linked("shook hands"), held] if held else [Linked("shook hands")]

    def _unlink(self, reason: str) -> list[Event]:
        self._take_held()
        was_linked, self.linked = self.linked, False
        return [Unlinked(reason)] if was_linked else []

    def _take_held(self) -> Messages:
        held, self._held, self._held_size = self._held, [], 0
        return held


class TcpSession(Session):
    """One socket. It outlives a 0 from the peer, which may shake hands on it again (D3)."""

    def __init__(self) -> None:
        super().__init__(Decoder())

    def start(self, now: float) -> list[Event]:
        self.deadline = now + HANDSHAKE_TIMEOUT
        return [Send(ANNOUNCE)]  # D1: in both roles, as the SDK's connector never speaks first.

    def tick(self, now: float, *, writing: bool = False) -> list[Event]:
        return self.finish(NO_HANDSHAKE) if now >= self.deadline else []

    def leave(self, reason: str, now: float) -> list[Event]:
        return [*self._unlink(reason), Send(LEAVE), Close(reason)]

    def _link(self) -> list[Event]:
        self.deadline = inf
        return super()._link()
