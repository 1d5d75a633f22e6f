"""Two desktop builds on one computer, each with a link of its own to us."""

import contextlib
import os
import socket
from collections.abc import Iterator
from typing import Self

from vgc_multiplayer.pipe.link.gated import GatedLink
from vgc_multiplayer.pipe.transports.base import Channel, Finder
from vgc_multiplayer.pipe.transports.sockets import tcp_channel
from vgc_multiplayer.pipe.transports.tcp import LOOPBACK
from vgc_multiplayer.pipe.wire.opening import PeerRole
from vgc_multiplayer.reasons import Code, Status

from .programs.desktop import listener
from .programs.desktop.process import Arguments, Program, ScreenKind
from .programs.saves import Folder

_SEARCH_INTERVAL = 0.02
_POSITIONS = {"A": "40,80", "B": "700,80"}  # Or one window would hide the other.


class Pair:
    """Runs programs A and B for as long as its ``with`` block. The caller polls ``links``.

    Both dial our one listener. Neither is answered until both have, so that a game is connected
    only once it has someone to play.

    They keep their save files in ``A`` and ``B`` under ``saves``.

    Raises:
        ProgramError: a program cannot be started, or the SDK's port is taken.
    """

    def __init__(
        self,
        a: str | os.PathLike[str],
        b: str | os.PathLike[str],
        args: Arguments = (),
        *,
        screen: ScreenKind,
        saves: Folder | None = None,
        forwarded: bool = False,
    ) -> None:
        self.programs: dict[str, Program] = {}
        self.links: dict[str, GatedLink] = {}
        for side, path in (("A", a), ("B", b)):
            placed = ["--position", _POSITIONS[side], *args] if screen == "real" else args
            folder = None if saves is None else os.path.join(saves, side)
            self.programs[side] = Program(
                path, placed, address=LOOPBACK, screen=screen, saves=folder, forwarded=forwarded
            )
            self.links[side] = GatedLink(_SideFinder(self, self.programs[side]))
        self._waiting: dict[Program, socket.socket] = {}
        self._answered: dict[Program, socket.socket] = {}
        self._cleanup = contextlib.ExitStack()

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Hold the SDK's port. Enter this before the pair itself."""
        with listener.listen() as self._listener:
            try:
                yield
            finally:
                for sock in self._waiting.values():
                    sock.close()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            for program in self.programs.values():
                cleanup.enter_context(program)
            for link in self.links.values():
                cleanup.enter_context(link)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def answer(self, program: Program) -> socket.socket | None:
        """Return this program's new connection, if it has one and the other program is there."""
        for caller, sock in listener.accept(self._listener, list(self.programs.values())):
            if caller in self._waiting:
                self._waiting[caller].close()
            self._waiting[caller] = sock
        linked = {each for each, sock in self._answered.items() if sock.fileno() >= 0}
        if program not in self._waiting or len(linked | set(self._waiting)) < 2:
            return None
        self._answered[program] = self._waiting.pop(program)
        return self._answered[program]


class _SideFinder(Finder):
    is_host = True
    status = Status(Code.LISTENING, "waiting for both games to enable multiplayer")

    def __init__(self, pair: Pair, program: Program) -> None:
        self._pair, self._program = pair, program

    def search(self, now: float, opened: list[Channel]) -> list[Channel]:
        self.deadline = now + _SEARCH_INTERVAL
        sock = self._pair.answer(self._program)
        return [tcp_channel(sock, sock.getsockname(), PeerRole.DIALLER)] if sock else []

    def close(self) -> None:
        """The listener is the pair's, and stays open for a game that enables multiplayer again."""
