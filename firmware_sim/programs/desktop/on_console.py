"""A desktop build as the simulated console's game.

We are its TCP peer, and stand where the console's engine would: its connection is
``enable_multiplayer()``, our handshakes set ``is_multiplayer_connected()``, and messages pass
between its socket and the firmware.
"""

import contextlib
import logging
import os
import socket
import time
from typing import TYPE_CHECKING

from vgc_multiplayer.pipe.wire.frames import HEADER_SIZE, MESSAGE_TAG, pack_header

from ...errors import ProgramError
from ..python import Game
from . import listener
from .executable import find_executable
from .layouts import Layouts
from .process import ENABLE_PATIENCE, Arguments, Program, ScreenKind, check_options

if TYPE_CHECKING:
    from ...machine import Machine

log = logging.getLogger("firmware_sim")

_HANDSHAKE = b"32BLMLTI"
_READ_SIZE = 1 << 18
_BACKLOG_LIMIT = 1 << 16  # Of bytes that the program has not taken, before USB waits for it.


class ProgramFile:
    """What ``GameFile`` is for a Python game."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        args: Arguments,
        screen: ScreenKind,
        layouts: Layouts | None,
    ) -> None:
        find_executable(path)
        check_options(args, screen)
        self.path, self.args, self.screen, self.layouts = path, args, screen, layouts
        self.saves: str | None = None
        """Set by the console, since the folder must outlast a reboot."""

    def boot(self, machine: "Machine") -> "ProgramGame":
        """Start the program afresh."""
        return ProgramGame(self, machine)


class ProgramGame(Game):
    program: Program

    def __init__(self, file: ProgramFile, machine: "Machine") -> None:
        self._machine, self._layouts = machine, file.layouts
        self._address = listener.spare_address()
        self._listener: socket.socket | None = None
        self._socket: socket.socket | None = None
        self._incoming, self._outgoing = bytearray(), bytearray()
        self._told_connected = False
        self._unanswered = 0
        self._stale = False  # What it sends was meant for a PC that has left.
        self._warned: set[str] = set()
        self.program = Program(
            file.path,
            file.args,
            address=self._address,
            screen=file.screen,
            saves=file.saves,
            forwarded=True,
        )
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(self._close_sockets)
            self._listener = listener.listen(self._address)
            cleanup.enter_context(self.program)
            self._cleanup = cleanup.pop_all()
        self._started = time.perf_counter()

    @property
    def busy(self) -> bool:
        return len(self._outgoing) > _BACKLOG_LIMIT

    @property
    def lags(self) -> bool:
        return self._machine.connected and (not self._told_connected or self._unanswered > 0)

    def update(self, time_ms: int) -> None:
        ending = self.program.ending()  # First, so that its last words are passed on below.
        if text := self.program.stdout.take():
            self._machine.firmware.print(text)
        if not self._socket:
            self._await_program()
        if self._socket:
            self._tell_connection()
            self._write(self._socket)
            self._read(self._socket)
        if ending:
            self._close_sockets()
            self._machine.set_multiplayer(False)
            raise ending

    def receive(self, message: bytes) -> None:
        if not self._socket:
            return
        if not message:  # D4
            self._warn("an empty message was kept from the game: a desktop build disconnects on it")
            return
        if self._layouts:
            message = self._layouts.for_program(message)
        self._tell_connection()
        self._outgoing += pack_header(MESSAGE_TAG, len(message)) + message
        self._write(self._socket)

    def close(self) -> None:
        self._close_sockets()  # First, or a game that is blocked in a send would never quit.
        self._cleanup.close()

    def _await_program(self) -> None:
        try:
            self._listener = self._listener or listener.listen(self._address)
        except ProgramError as error:
            self._warn(f"the game cannot enable multiplayer again: {error}")
            return
        # Each enable_multiplayer() dials anew, and the program uses only its last connection.
        for _, sock in list(listener.accept(self._listener, [self.program])):
            self._close_sockets()  # The port is free again, for a bridge or another game.
            sock.setblocking(False)
            with contextlib.suppress(OSError):
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._socket = sock
            self._machine.set_multiplayer(True)
        if not self.program.has_enabled and time.perf_counter() - self._started > ENABLE_PATIENCE:
            self._warn(self.program.not_enabled)

    def _tell_connection(self) -> None:
        """D3: a 0 unlinks the program but keeps its socket, so a later 1 links it at once."""
        if (connected := self._machine.connected) != self._told_connected:
            self._told_connected = connected
            self._outgoing += _HANDSHAKE + bytes([connected])
            self._unanswered += connected
            self._stale |= not connected

    def _write(self, sock: socket.socket) -> None:
        if self._outgoing:
            with contextlib.suppress(OSError):  # Full, or closed, which reading will find.
                del self._outgoing[: sock.send(self._outgoing)]

    def _read(self, sock: socket.socket) -> None:
        try:
            data = sock.recv(_READ_SIZE)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self._incoming += data
        if not (data and self._parse()):
            self._close_sockets()
            self._machine.set_multiplayer(False)

    def _parse(self) -> bool:
        """Act on every whole frame. False at bytes that are no frame."""
        buffer = self._incoming
        while len(buffer) > len(_HANDSHAKE):
            if buffer.startswith(_HANDSHAKE):
                del buffer[: len(_HANDSHAKE) + 1]
                self._unanswered = max(0, self._unanswered - 1)
                self._stale &= bool(self._unanswered) or not self._told_connected
            elif not buffer.startswith(MESSAGE_TAG):
                self._warn(f"{self.program.name} sent bytes that are not the SDK's frames")
                return False
            elif len(buffer) < (end := HEADER_SIZE + int.from_bytes(buffer[8:10], "little")):
                break
            else:
                self._send(bytes(buffer[HEADER_SIZE:end]))
                del buffer[:end]
        return True

    def _send(self, message: bytes) -> None:
        if not self._stale:
            if self._layouts:
                message = self._layouts.for_pc(message)
            self._machine.send(message)

    def _close_sockets(self) -> None:
        for sock in (self._listener, self._socket):
            if sock:
                sock.close()
        self._listener = self._socket = None
        self._incoming, self._outgoing = bytearray(), bytearray()
        self._told_connected, self._unanswered, self._stale = False, 0, False

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            log.warning("%s", text)
