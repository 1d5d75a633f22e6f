"""Frames that the OS has not taken yet."""

from collections import deque

from .frames import ANNOUNCE, MESSAGE_TAG, frame_size, handshake_frame
from .probes import Probes

_CHUNK_SIZE = 64 * 1024

_Piece = tuple[bytes | bytearray, int, list[int]]
"""Whole frames that go in one write, how many are messages, and each attempt's byte count."""

_NOTHING: _Piece = (b"", 0, [])


class Outbox:
    """A queue that always knows how much of which frame has gone, whatever interrupts it.

    That knowledge is all in ``_current``, which is only ever replaced whole. An exception can
    leave the rest inconsistent, and ``cut`` rebuilds the rest.
    """

    def __init__(self, probes: Probes | None) -> None:
        """``probes`` is given for a console, whose frames are padded and have probes between."""
        self.pending = False
        """``next_write`` may have something."""
        self.dropped = 0
        """Messages discarded since the owner last reset this."""
        self._probes = probes
        self._current = _NOTHING
        self._waiting: deque[tuple[bytearray, int]] = deque()  # Frames, and their message count.
        self._waiting_size = 0
        self._finished = 0

    @property
    def size(self) -> int:
        frames, _, counts = self._current
        return len(frames) - sum(counts) + self._waiting_size

    @property
    def written(self) -> int:
        """Bytes that have left the queue for the OS, in all."""
        return self._finished + sum(self._current[2])

    def add(self, frames: bytes, messages: int, sent: int = 0) -> None:
        """Queue whole frames. If the queue is empty, ``sent`` of their bytes may have gone."""
        self.pending = True
        if sent:
            self._current = frames, messages, [sent]
            return
        self._waiting_size += len(frames)
        if self._waiting and len((last := self._waiting[-1])[0]) < _CHUNK_SIZE:
            last[0].extend(frames)
            self._waiting[-1] = last[0], last[1] + messages
        else:
            self._waiting.append((bytearray(frames), messages))

    def add_packet(self, handshakes: bytes) -> None:
        """Queue handshakes that a console must get in one write. The queue must be empty."""
        self.pending, self._current = True, (handshakes, 0, [])

    def start(self, frame: bytes) -> tuple[bytes, list[int]] | None:
        """Short-cut ``add`` and ``next_write`` for one message to an idle console.

        Returns None, with nothing done, if it must queue. Otherwise write it, and call ``finish``.
        """
        probes = self._probes
        if self.pending or not probes or probes.wanted:
            return None
        probes.message_sent(len(frame))
        counts: list[int] = []
        self.pending, self._current = True, (frame := _padded(frame), 1, counts)
        return frame, counts

    def finish(self) -> None:
        """The frame from ``start`` has all gone."""
        self._finished += len(self._current[0])
        self.pending, self._current = False, _NOTHING

    def next_write(self) -> tuple[memoryview, list[int]] | None:
        """Return the bytes to write next, and a list to which to append how many the OS took."""
        frames, _, counts = self._current
        sent = sum(counts)
        if sent < len(frames):
            counts[:] = [sent]
            return memoryview(frames)[sent:], counts
        self._current = _NOTHING
        self._finished += sent
        if not self._waiting:
            self.pending = False
            return None
        frames, _, counts = self._current = self._take()
        return memoryview(frames), counts

    def cut(self) -> None:
        """Discard every frame that has not begun. C5: one that has must be finished."""
        frames, messages, counts = self._current
        sent = sum(counts)
        if self._probes and not sent and frames.startswith(handshake_frame(ANNOUNCE)):
            self._probes.withdraw()
        start = end = 0
        while end < sent:
            messages -= frames.startswith(MESSAGE_TAG, end)
            start, end = end, len(frames) if self._probes else end + frame_size(frames, end)
        begun = frames[start:end], int(frames.startswith(MESSAGE_TAG, start)), [sent - start]
        self._current = begun if end > sent else _NOTHING
        self._finished += start if end > sent else sent
        self.dropped += messages + sum(count for _, count in self._waiting)
        self._waiting.clear()
        self._waiting_size = 0
        self.pending = end > sent

    def clear(self) -> None:
        """Discard everything, for a stream that takes no more."""
        self.cut()
        self.dropped += self._current[1]
        self._current, self.pending = _NOTHING, False

    def _take(self) -> _Piece:
        frames, messages = self._waiting.popleft()
        if not (probes := self._probes):
            self._waiting_size -= len(frames)
            return frames, messages, []

        is_message = frames.startswith(MESSAGE_TAG)
        if is_message and probes.wanted:
            probes.sent()
            frame, is_message = handshake_frame(ANNOUNCE), False
        else:
            frame = bytes(frames[: frame_size(frames, 0)])
            del frames[: len(frame)]
            self._waiting_size -= len(frame)
        if is_message:
            probes.message_sent(len(frame))
        if frames:
            self._waiting.appendleft((frames, messages - is_message))
        return _padded(frame), int(is_message), []


def _padded(frame: bytes) -> bytes:
    # C6: a console stalls if a USB packet ends inside a length. Each write starts a packet, so
    # each frame gets its own; and as the OS may merge writes, each has an even size.
    return frame + b"\0" if len(frame) % 2 else frame
