"""Frames that the OS has not taken yet."""

from collections import deque
from collections.abc import Callable

from ..wire.frames import MESSAGE_TAG, frame_size

SEND_LIMIT = 16 << 20
_CHUNK_SIZE = 64 * 1024
_CONSOLE_WRITES = 256  # Per drain, which bounds its time however long the backlog is.


class _Chunk:
    """Whole frames, back to back."""

    __slots__ = ("frames", "messages")

    def __init__(self, frames: bytes | bytearray, messages: int) -> None:
        self.frames = bytearray(frames)
        self.messages = messages


class Outbox:
    def __init__(self, write: Callable[[bytes | bytearray], int], *, console: bool) -> None:
        self.size = 0
        self._write = write
        self._console = console
        self._chunks: deque[_Chunk] = deque()
        self._sent = 0  # Bytes of the first chunk that have gone.
        self._frame_end = 0  # A frame boundary in the first chunk, at most one frame past _sent.

    def add(self, frames: bytes, messages: int, sent: int = 0) -> None:
        """Queue whole frames, one at a time for a console. ``sent`` bytes have already gone."""
        if self._console:
            frames = _padded(frames)
        unsent = len(frames) - sent
        if self._chunks and len(self._chunks[-1].frames) < _CHUNK_SIZE:
            self._chunks[-1].frames += frames
            self._chunks[-1].messages += messages
        else:
            self._chunks += (_Chunk(frames, messages),)
        self._sent += sent
        self.size += unsent

    def write_one(self, frame: bytes) -> bool:
        """Write one message past an empty queue to a console. False if some had to be queued."""
        frame = _padded(frame)
        taken: list[int] = []
        try:
            taken.extend(map(self._write, (frame,)))  # For Ctrl-C, as in drain().
        finally:
            if taken and taken[0] < len(frame):
                self.add(frame, 1, taken[0])
                self._frame_end = len(frame)
        return not self.size

    def drain(self) -> None:
        """Write what the OS will take. Raises ``OSError`` if the channel is broken."""
        for _ in range(_CONSOLE_WRITES if self._console else 8):
            if not self._chunks:
                return
            chunk = self._chunks[0]
            if self._console and self._frame_end == self._sent:  # C6: a new write for each frame.
                self._frame_end += self._measure(chunk.frames, self._frame_end)
            piece = chunk.frames
            if self._sent or self._console:
                piece = piece[self._sent : self._frame_end if self._console else None]

            # Ctrl-C raises as a call returns. With extend() the count is stored by then, so it
            # cannot be lost, which would repeat part of a frame and wedge a console.
            taken: list[int] = []
            try:
                taken.extend(map(self._write, (piece,)))
            except BlockingIOError:
                return
            finally:
                if taken:
                    self._sent += taken[0]
                    self.size -= taken[0]
                    if not chunk.frames[self._sent : self._sent + 1]:
                        del self._chunks[0]
                        self._sent = self._frame_end = 0
            if taken[0] < len(piece):
                return

    def cut(self) -> int:
        """Discard every frame that has not begun (C5), and return how many messages that was."""
        discarded = sum(chunk.messages for chunk in self._chunks)
        kept = _Chunk(b"", 0)
        if self._sent:
            frames = self._chunks[0].frames
            start = end = 0
            while end < self._sent:
                discarded -= frames.startswith(MESSAGE_TAG, end)
                start, end = end, end + self._measure(frames, end)
            if end > self._sent:
                kept = _Chunk(frames[start:end], int(frames.startswith(MESSAGE_TAG, start)))
            self._sent = self._sent - start if kept.frames else 0
        self._chunks = deque([kept] if kept.frames else [])
        self._frame_end = len(kept.frames)
        self.size = len(kept.frames) - self._sent
        return discarded

    def clear(self) -> int:
        """Discard everything, and return how many messages had not gone whole."""
        discarded = self.cut() + sum(chunk.messages for chunk in self._chunks)
        self._chunks.clear()
        self.size = self._sent = self._frame_end = 0
        return discarded

    def _measure(self, frames: bytearray, start: int) -> int:
        size = frame_size(frames, start)
        return size + size % 2 if self._console else size


def _padded(frame: bytes) -> bytes:
    """C6: while every frame starts at an even offset, no USB packet can end inside a length."""
    return frame + b"\0" if len(frame) % 2 else frame
