"""Finding frames in a byte stream, however it was split."""

from .events import Decoded, Garbage, Handshake, Messages, Text
from .frames import (
    HANDSHAKE_SIZE,
    HANDSHAKE_TAG,
    HEADER_SIZE,
    MESSAGE_TAG,
    PREFIX,
    TAG_SIZE,
    unpack_header,
)
from .lines import MAX_LINE, Lines

WORK_LIMIT = 1024
"""Messages that one ``decode`` call may produce. This is what bounds ``poll`` under a flood."""

_RARE_WORK = 16  # A handshake or a line costs the layers above about this many messages' time.


class Decoder:
    """Decodes a stream that holds nothing but frames, as TCP does."""

    def __init__(self) -> None:
        self.more = False
        """The work limit cut the last call short: call ``decode(b"")`` for the rest."""
        self.between_frames = True
        """Everything that arrived has been decoded."""
        self.new_text = False
        """The last call found text, whose line may be unfinished."""
        self._trusting = True  # A message header is believed. C4: on a new port, not at first.
        self._buffer = b""
        self._at = 0
        # A message's pieces are only joined once they are all here, which keeps decoding linear.
        self._pieces: list[bytes] = []
        self._missing = 0

    @property
    def mid_frame(self) -> bool:
        """A frame has begun on a stream that could lose the rest of it."""
        return False

    def resync(self) -> None:
        """Forget any unfinished frame, and trust no message header until the next handshake."""

    def flush_text(self, *, final: bool) -> list[Text]:
        """Stop waiting for the end of a line of text."""
        return []

    def decode(self, data: bytes) -> list[Decoded]:
        """Return what these bytes complete, in order."""
        buffer, at = self._buffer, self._at
        found: list[Decoded] = []
        run: Messages = []
        if not buffer:
            buffer = data
        elif len(data) < self._missing:
            self._pieces += [data] if data else []
            self._missing -= len(data)
            return found
        elif self._missing:  # This completes a message, which is copied just this once.
            first, last = memoryview(buffer)[at + HEADER_SIZE :], memoryview(data)[: self._missing]
            run.append(b"".join([first, *self._pieces, last]))
            buffer, at = data, self._missing
            self._pieces.clear()
        elif data:
            buffer, at = buffer[at:] + data, 0

        end = len(buffer)
        work = WORK_LIMIT - len(run)
        missing, stuck = 0, False
        while run or (at < end and work > 0 and not stuck):
            if self._trusting:
                last_header = end - HEADER_SIZE
                while at <= last_header and work:
                    tag, length = unpack_header(buffer, at)
                    if tag != MESSAGE_TAG:
                        break
                    stop = at + HEADER_SIZE + length
                    if stop > end:
                        missing, stuck = stop - end, True
                        break
                    run.append(buffer[at + HEADER_SIZE : stop])
                    at = stop
                    work -= 1
            if run:
                found.append(run)
                run = []
            elif not stuck:
                after = self._decode_other(buffer, at, found)
                at, stuck = after, after == at
                work -= _RARE_WORK

        self._missing = missing
        self.between_frames = at >= end
        self.more = at < end and not stuck
        self._buffer, self._at = (buffer, at) if at < end else (b"", 0)
        return found

    def _decode_other(self, buffer: bytes, at: int, found: list[Decoded]) -> int:
        """Decode one thing that is not a message. Return its end, or ``at`` to wait for more."""
        head = buffer[at : at + HANDSHAKE_SIZE]
        if len(head) == HANDSHAKE_SIZE and head.startswith(HANDSHAKE_TAG):
            found.append(Handshake(head[TAG_SIZE]))
            return at + HANDSHAKE_SIZE
        if _could_begin_frame(head):
            return at
        return self._decode_stray(buffer, at, found)

    def _decode_stray(self, buffer: bytes, at: int, found: list[Decoded]) -> int:
        found.append(Garbage(buffer[at : at + 16]))
        return len(buffer)


class SerialDecoder(Decoder):
    """Decodes a serial stream, where debug text and zero bytes lie between the frames (C4)."""

    def __init__(self) -> None:
        super().__init__()
        self._lines = Lines()
        self._shown = 0  # Bytes at the buffer's start that flush_text has handed over already.
        self._stale = 0  # Bytes still to skip, of a message from before the first handshake.
        self.resync()

    @property
    def mid_frame(self) -> bool:
        # Text that happens to end in "32BL" is no frame.
        return not self.more and len(self._buffer) - self._at > len(PREFIX)

    def resync(self) -> None:
        self._trusting = False
        if self.mid_frame:
            self._shown = 0
            self._buffer, self._at, self._missing = b"", 0, 0
            self._pieces.clear()
            self.between_frames = True

    def decode(self, data: bytes) -> list[Decoded]:
        self.new_text = False
        if self._shown:
            head = (self._undecided + data[:TAG_SIZE])[:TAG_SIZE]
            if head in (MESSAGE_TAG, HANDSHAKE_TAG):
                self._shown = 0  # The bytes shown as text began a frame, so none is left to skip.
        found = super().decode(data)
        self.new_text |= len(self._undecided) > self._shown
        return found

    def flush_text(self, *, final: bool) -> list[Text]:
        # A print may end in "32". That is shown now, and kept in case it does begin a frame.
        found: list[Text] = []
        self._lines.add(self._undecided[self._shown :], found)
        self._shown = len(self._undecided)
        return found + self._lines.flush(final=final)

    @property
    def _undecided(self) -> bytes:
        """The last few bytes, if they could be either text or the start of a frame."""
        return b"" if self.more or self.mid_frame or self._stale else self._buffer[self._at :]

    def _decode_other(self, buffer: bytes, at: int, found: list[Decoded]) -> int:
        if self._trusting:
            return super()._decode_other(buffer, at, found)
        if buffer.startswith(MESSAGE_TAG, at) and at + HEADER_SIZE <= len(buffer):
            # The message may have been cut, so its payload is skipped only up to a handshake.
            self._stale = unpack_header(buffer, at)[1]
            return at + HEADER_SIZE
        if buffer.startswith(HANDSHAKE_TAG, at) and at + HANDSHAKE_SIZE <= len(buffer):
            self._trusting, self._stale = True, 0
            found += self._lines.flush(final=True)
        return super()._decode_other(buffer, at, found)

    def _decode_stray(self, buffer: bytes, at: int, found: list[Decoded]) -> int:
        stop = min(len(buffer), at + (self._stale or MAX_LINE))
        # Text ends where a frame may begin, even one of which only a few bytes are here yet.
        header = buffer.find(PREFIX, at + 1, stop + len(PREFIX) - 1)
        if header < 0:
            tail = range(max(at + 1, len(buffer) - len(PREFIX) + 1), stop)
            header = next((i for i in tail if PREFIX.startswith(buffer[i:])), stop)
        if self._stale:
            self._stale -= header - at
            return header

        start = min(at + self._shown, header)
        self._shown -= start - at
        lines: list[Text] = []
        stop = start + self._lines.add(buffer[start:header], lines)
        self.new_text |= any(buffer[start:stop])  # Zeros are not text.
        found += lines
        return stop


def _could_begin_frame(head: bytes) -> bool:
    tag = head[:TAG_SIZE]
    return MESSAGE_TAG.startswith(tag) or HANDSHAKE_TAG.startswith(tag)
