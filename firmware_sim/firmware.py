"""The console's side of the protocol, quirks and all, with no I/O and no clock.

It shares no code with the library: a test between two copies of one parser would prove nothing.
C1 and the like are rows of the protocol's page in the manual.
"""

import re
from collections.abc import Callable
from enum import Enum, auto

from .findings import Finding

SANDBOX_LIMIT = 512
BOARD_HEAP = 3688
"""The largest first message that the real board's firmware took, under the console's OS."""

_LARGE = 1024
_MAGIC = b"32BL"
_PANIC = b"\n*** PANIC ***\n\nOut of memory\n\n"
_BARE_LF = re.compile(rb"(?<!\r)\n")
_LOADER_COMMANDS = {b"ERSE", b"PROG", b"SAVE", b"LNCH", b"__LS"}


class _Awaiting(Enum):
    HEADER = auto()
    LENGTH = auto()
    PAYLOAD = auto()


class _Heap:
    """Holds any one message of up to ``size`` bytes or, for None, acts like the real board's.

    There, 2,048 bytes followed by 2,100 halted the console, although either fits alone. As an
    approximation, a large message's block stays reserved, and only one as small can reuse it.
    """

    def __init__(self, size: int | None = None) -> None:
        self._fragments = size is None
        self._free = BOARD_HEAP if size is None else size
        self.reserved = 0
        """The size of the largest block that an earlier message left behind."""

    def allocate(self, size: int) -> bool:
        """Return whether a message of this size fits."""
        if size <= self.reserved:
            return True
        if size > self._free:
            return False
        if self._fragments and size > _LARGE:
            self._free -= size
            self.reserved = size
        return True


class Firmware:
    """Takes USB packets, and calls back with what the console would write and deliver."""

    def __init__(
        self,
        write: Callable[[bytes], None],
        deliver: Callable[[bytes], None],
        report: Callable[[Finding], None],
        *,
        heap: int | None = None,
        lenient: bool = False,
        sandbox: bool = False,
    ) -> None:
        self.enabled = False
        self.peer_connected = False
        self.stalled = False
        """C6: reception has stopped for good, though the game runs on."""
        self.panicked = False
        """C10: it ran out of memory, and nothing runs until a reboot."""
        self.printed: Callable[[bytes], object] = lambda text: None
        """Is given all debug text, whether or not a PC is there to read it."""
        self._write, self._deliver, self._report = write, deliver, report
        self._lenient, self._sandbox = lenient, sandbox
        self._heap = _Heap(0xFFFF if lenient and heap is None else heap)
        self._printed_cr = b""  # The last byte printed, if that was a CR.
        self.forget_frame()

    @property
    def connected(self) -> bool:
        """What ``is_multiplayer_connected()`` says."""
        return self.enabled and self.peer_connected

    @property
    def mid_frame(self) -> bool:
        return bool(self._header) or self._awaiting is not _Awaiting.HEADER

    @property
    def unfinished(self) -> str | None:
        """Describe the frame that has begun and not ended, if there is one."""
        if self.stalled or self.panicked:
            return None
        if self._awaiting is _Awaiting.PAYLOAD:
            return f"{len(self._body)} bytes into a {self._length}-byte message"
        if self._awaiting is _Awaiting.LENGTH or self._header in (b"32BLUSER", b"32BLMLTI"):
            return "after a frame's header"
        return "inside a frame's header" if 4 <= len(self._header) < 8 else None

    def forget_frame(self) -> None:
        self._awaiting = _Awaiting.HEADER
        self._header = b""
        self._body = bytearray()
        self._length = 0

    def set_enabled(self, enabled: bool) -> None:
        self.enabled = enabled  # C1: enabling says nothing.
        if not enabled:
            self._write(b"32BLMLTI\0")

    def send(self, message: bytes) -> None:
        if self.peer_connected:  # C3: whether or not multiplayer is enabled.
            self._write(_frame(message))

    def send_half_a_frame(self) -> None:
        self._write(_frame(bytes(32))[:-16])

    def print(self, text: bytes) -> None:
        """C14: write debug text, with a CR before each LF that lacks one."""
        self.printed(text)
        joined = self._printed_cr + text
        self._write(_BARE_LF.sub(b"\r\n", joined).removeprefix(self._printed_cr))
        self._printed_cr = b"\r" if joined.endswith(b"\r") else b""

    def receive(self, packet: bytes, *, whole: bool = True) -> None:
        """Parse one USB packet or, if not ``whole``, as much of one as is known so far."""
        at = 0
        while at < len(packet) and not (self.stalled or self.panicked):
            if self._awaiting is _Awaiting.PAYLOAD:
                at = self._read_payload(packet, at)
            elif self._awaiting is _Awaiting.LENGTH:
                at = self._read_length(packet, at, whole)
            elif len(self._header) == 8:  # A command starts only once another byte is there.
                at = self._start_command(packet, at)
            else:
                at = self._read_header(packet, at)

    def _read_header(self, packet: bytes, at: int) -> int:
        matched = len(self._header)
        if matched >= 4 or packet.startswith(_MAGIC[matched:], at):
            piece = packet[at : at + 8 - matched]
            self._header += piece
            return at + len(piece)
        # A mismatched byte is consumed, even the "3" that begins the next frame.
        self._header = _MAGIC[: matched + 1] if packet[at] == _MAGIC[matched] else b""
        return at + 1

    def _start_command(self, packet: bytes, at: int) -> int:
        header, self._header = self._header, b""
        command = header[4:]
        if command == b"USER":
            self._awaiting = _Awaiting.LENGTH
        elif command == b"MLTI":
            self._on_handshake(packet[at])
            return at + 1
        elif command in _LOADER_COMMANDS:
            cause = f"The PC sent {header.decode()}; loader commands erase and overwrite games."
            self._report(Finding("loader-command", cause))
        else:
            self._write(b"got: " + header + b"\r\n")
        return at

    def _on_handshake(self, value: int) -> None:
        if value == 2:
            cause = "The PC sent a 2. A console answers that too, so the exchange never ends."
            self._report(Finding("answered-reply", cause))
        self.peer_connected = value != 0  # C3: remembered even while multiplayer is off.
        if value:
            self._write(b"32BLMLTI\2" if self.enabled else b"32BLMLTI\0")  # C2

    def _read_length(self, packet: bytes, at: int, whole: bool) -> int:
        piece = packet[at : at + 2 - len(self._body)]
        self._body += piece
        if len(self._body) < 2:
            if whole and not self._lenient:
                self.stalled = True
                cause = "A USB packet ended between two length bytes: reception stops for good."
                self._report(Finding("split-length", cause))
            return at + 1
        self._length = int.from_bytes(self._body, "little")
        self._body.clear()
        self._awaiting = _Awaiting.PAYLOAD
        if not self._heap.allocate(self._length):
            self._panic()
            return len(packet)
        return self._read_payload(packet, at + len(piece))

    def _panic(self) -> None:
        self.print(_PANIC)
        self.panicked = True
        after = f" after one of {self._heap.reserved} bytes" if self._heap.reserved else ""
        cause = f"A {self._length}-byte message does not fit the heap{after}: the console halts."
        cause += " A real one then needs RESET on its RP2350-Plus, and Start held to wake it."
        self._report(Finding("message-too-large", cause))

    def _read_payload(self, packet: bytes, at: int) -> int:
        piece = packet[at : at + self._length - len(self._body)]
        self._body += piece
        if len(self._body) == self._length:
            message = bytes(self._body)
            self.forget_frame()
            if self._sandbox and len(message) > SANDBOX_LIMIT:
                cause = f"The sandbox dropped a {len(message)}-byte message silently."
                self._report(Finding("message-too-large", cause))
            else:
                self._deliver(message)
        return at + len(piece)


def _frame(message: bytes) -> bytes:
    return b"32BLUSER" + len(message).to_bytes(2, "little") + message
