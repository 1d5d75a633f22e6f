"""A desktop build as the simulated console's game.

We are its TCP peer, and stand where the console's engine would: its connection is
``enable_multiplayer()``, our handshakes set ``is_multiplayer_connected()``, and messages pass
between its socket and the firmware.
"""

import contextlib
import os
import socket
import time
from collections.abc import Callable

from vgc_multiplayer.pipe.waiting.descriptors import countdown
from vgc_multiplayer.pipe.wire.decoder import Decoder
from vgc_multiplayer.pipe.wire.events import Handshake
from vgc_multiplayer.pipe.wire.frames import ANNOUNCE, LEAVE, handshake_frame, message_frame

from ...errors import GameError, ProgramError
from ..base import Game, Host, Program, log
from ..saves import Folder
from . import listener
from .layouts import Layouts
from .process import (
    ENABLE_PATIENCE,
    Arguments,
    DesktopProcess,
    ScreenKind,
    check_options,
    desktop_saves,
    find_executable,
)

_READ_SIZE = 1 << 18
_BACKLOG_LIMIT = 1 << 16  # Of bytes that the program has not taken, before USB waits for it.
_QUIT_TIME = 2.0  # As long as the console's OS waits for a game.
_QUIT_CHECK = 0.005


class DesktopProgram(Program):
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

    def launch(self, host: Host, saves: str | None) -> Game:
        return DesktopGame(self, host, saves)

    def open_saves(self, chosen: Folder | None) -> contextlib.AbstractContextManager[str | None]:
        return desktop_saves(chosen)


class DesktopGame(Game):
    def __init__(self, program: DesktopProgram, host: Host, saves: str | None) -> None:
        self._firmware, self._layouts = host.firmware, program.layouts
        self._address = listener.spare_address()
        self._listener: socket.socket | None = None
        self._socket: socket.socket | None = None
        self._decoder, self._outgoing = Decoder(), bytearray()
        self._told_connected = False
        self._unanswered = 0  # Our announcements to which it has not replied yet.
        self._stale = False  # What it sends was meant for a PC that has left.
        self._warned: set[str] = set()
        self._process = DesktopProcess(
            program.path,
            program.args,
            address=self._address,
            screen=program.screen,
            saves=saves,
            forwarded=True,
        )
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(self._close_sockets)
            self._listener = listener.listen(self._address)
            cleanup.enter_context(self._process)
            self._cleanup = cleanup.pop_all()
        self._started = time.perf_counter()

    @property
    def starting(self) -> bool:
        return not self._process.has_enabled

    @property
    def busy(self) -> bool:
        return len(self._outgoing) > _BACKLOG_LIMIT

    @property
    def lags(self) -> bool:
        return self._firmware.connected and (not self._told_connected or self._unanswered > 0)

    def update(self, *, late: bool) -> None:
        ending = self._process.ending()  # First, so that its last words are passed on below.
        if text := self._process.stdout.take():
            self._firmware.print(text)
        if not self._socket:
            self._await_program()
        if self._socket:
            self._tell_connection()
            self._write(self._socket)
            if not self._read(self._socket):
                self._close_sockets()
                self._firmware.set_enabled(False)
        if ending:
            self._close_sockets()
            self._firmware.set_enabled(False)
            raise ending

    def receive(self, message: bytes) -> None:
        if not self._socket:
            return
        if not message:  # D4
            self._warn("an empty message was kept from the game: a desktop build disconnects on it")
            return
        if self._layouts:
            message = self._convert(self._layouts.for_program, message)
        self._tell_connection()
        self._outgoing += message_frame(message)
        self._write(self._socket)

    def quit(self) -> None:
        """Pass on its last words. Its socket closes in any case, so that is no disabling."""
        self._process.ask_to_quit()
        for left in countdown(_QUIT_TIME):
            ended = self._process.ending()
            self._firmware.print(self._process.stdout.take())
            if self._socket and not self._read(self._socket):
                self._close_sockets()
            if ended:
                return
            time.sleep(min(left, _QUIT_CHECK))

    def freeze(self, frozen: bool) -> None:
        self._process.freeze(frozen)

    def hold(self, buttons: frozenset[str]) -> None:
        self._process.hold(buttons)

    @property
    def output(self) -> str:
        return self._process.stdout.tail

    def screenshot(self, path: str | os.PathLike[str]) -> None:
        self._process.screenshot(path)

    def report(self) -> str:
        process = self._process
        return process.report() if process.has_enabled else process.not_enabled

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
        for _, sock in list(listener.accept(self._listener, [self._process])):
            self._close_sockets()  # The port is free again, for a bridge or another game.
            sock.setblocking(False)
            with contextlib.suppress(OSError):
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._socket = sock
            self._firmware.set_enabled(True)
        if not self._process.has_enabled and time.perf_counter() - self._started > ENABLE_PATIENCE:
            self._warn(self._process.not_enabled)

    def _tell_connection(self) -> None:
        """D3: a 0 unlinks the program but keeps its socket, so a later 1 links it at once."""
        if (connected := self._firmware.connected) != self._told_connected:
            self._told_connected = connected
            self._outgoing += handshake_frame(ANNOUNCE if connected else LEAVE)
            self._unanswered += connected
            if not connected:
                self._stale = True

    def _write(self, sock: socket.socket) -> None:
        if self._outgoing:
            with contextlib.suppress(OSError):  # Full, or closed, which reading will find.
                del self._outgoing[: sock.send(self._outgoing)]

    def _read(self, sock: socket.socket) -> bool:
        """Act on the frames that have come. False if the connection is over."""
        try:
            data = sock.recv(_READ_SIZE)
        except BlockingIOError:
            return True
        except OSError:
            return False
        found = self._decoder.decode(data)
        while self._decoder.more:
            found += self._decoder.decode(b"")
        for item in found:
            if isinstance(item, list):
                for message in item:
                    self._send(message)
            elif isinstance(item, Handshake):
                self._unanswered = max(0, self._unanswered - 1)
                if self._told_connected and not self._unanswered:
                    self._stale = False
            else:
                self._warn(f"{self._process.name} sent bytes that are not the SDK's frames")
                return False
        return bool(data)

    def _send(self, message: bytes) -> None:
        if not self._stale:
            if self._layouts:
                message = self._convert(self._layouts.for_pc, message)
            self._firmware.send(message)

    def _convert(self, convert: Callable[[bytes], bytes], message: bytes) -> bytes:
        try:
            return convert(message)
        except GameError:  # The game halts, and the PC must see the gap as a disconnect.
            self._close_sockets()
            self._firmware.set_enabled(False)
            raise

    def _close_sockets(self) -> None:
        for sock in (self._listener, self._socket):
            if sock:
                sock.close()
        self._listener = self._socket = None
        self._decoder, self._outgoing = Decoder(), bytearray()
        self._told_connected, self._unanswered, self._stale = False, 0, False

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            log.warning("%s", text)
