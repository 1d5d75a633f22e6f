"""The SDK's fixed port, on which the programs that we start find us."""

import contextlib
import errno
import random
import socket
from collections.abc import Iterator, Sequence

from vgc_multiplayer.pipe.transports.base import describe
from vgc_multiplayer.pipe.transports.endpoint import DEFAULT_PORT
from vgc_multiplayer.pipe.transports.sockets import bound_socket
from vgc_multiplayer.pipe.transports.tcp import ACCEPTS_PER_POLL, LOOPBACK

from ...errors import ProgramError
from .process import DesktopProcess

PORT = DEFAULT_PORT


def listen(address: str = LOOPBACK) -> socket.socket:
    """Take the port, before a program starts: it waits 5 s to dial again (D5)."""
    try:
        return bound_socket((socket.AF_INET, (address, PORT)), socket.SOCK_STREAM)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ProgramError(
                f"port {PORT} is in use by another program, and a desktop build can use no "
                "other; close that game or vgc command first"
            ) from None
        raise ProgramError(f"cannot listen on port {PORT}: {describe(error)}") from None


def spare_address() -> str:
    """A loopback address that leaves the port free on 127.0.0.1, where the system has one.

    Linux and Windows answer on all of 127.0.0.0/8. macOS has only 127.0.0.1.
    """
    address = socket.inet_ntoa(bytes([127, *random.SystemRandom().sample(range(1, 255), 3)]))
    with socket.socket() as probe:
        try:
            probe.bind((address, 0))
        except OSError:
            return LOOPBACK
    return address


def accept(
    listener: socket.socket, programs: Sequence[DesktopProcess]
) -> Iterator[tuple[DesktopProcess, socket.socket]]:
    """Yield each waiting connection with the program that made it. Hang up on anyone else.

    Two copies dial the same address and say the same things, so only the system can tell them
    apart. If it will not, the connection goes to a program that has not dialled yet.
    """
    for _ in range(ACCEPTS_PER_POLL):
        try:
            sock, peer = listener.accept()
        except OSError:
            return
        if owner := peer and _owner(peer[1], programs):
            owner.has_enabled = True
            yield owner, sock
        else:
            sock.close()
            for program in programs:
                program.refused_a_caller = True


class SharedListener:
    """The port on 127.0.0.1, held for as long as any of the processes that dial it is expected."""

    def __init__(self) -> None:
        self._expected: list[DesktopProcess] = []
        self._waiting: dict[DesktopProcess, socket.socket] = {}

    @contextlib.contextmanager
    def expecting(self, process: DesktopProcess) -> Iterator[None]:
        """Enter this before the process starts. Raises ``ProgramError`` if the port is taken."""
        if not self._expected:
            self._socket = listen()
        self._expected.append(process)
        try:
            yield
        finally:
            self._expected.remove(process)
            self._discard(process)
            if not self._expected:
                self._socket.close()

    def take(self, process: DesktopProcess) -> socket.socket | None:
        """Return the process's new connection, if it has made one."""
        for caller, sock in accept(self._socket, self._expected):
            self._discard(caller)
            self._waiting[caller] = sock
        return self._waiting.pop(process, None)

    def _discard(self, process: DesktopProcess) -> None:
        if sock := self._waiting.pop(process, None):
            sock.close()


def _owner(port: int, programs: Sequence[DesktopProcess]) -> DesktopProcess | None:
    verdicts = {program: program.owns(port) for program in programs}
    if owners := [program for program, owns in verdicts.items() if owns]:
        return owners[0]
    listed = _system_lists_sockets()
    possible = [program for program, owns in verdicts.items() if owns is None or not listed]
    return min(possible, key=lambda program: program.has_enabled, default=None)


def _system_lists_sockets() -> bool:
    """Whether we can see even our own listener. Some sandboxes show no sockets at all."""
    import psutil

    try:
        return any(found.laddr.port == PORT for found in psutil.Process().net_connections("tcp"))
    except (psutil.Error, OSError):
        return False
