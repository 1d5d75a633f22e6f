"""Finding a peer over TCP: by listening, by connecting, or by whichever works."""

import contextlib
import errno
import os
import socket
from functools import partial
from math import inf
from typing import Any

from ...reasons import Code, Reason, Status
from ..waiting.descriptors import READ, WRITE, Watch, waiter
from ..waiting.forking import closed_in_child
from ..waiting.job import CHECK_INTERVAL, Job
from ..wire.opening import PeerRole
from .addresses import lan_address
from .base import RETRY_INTERVAL, Channel, Finder, describe
from .endpoint import is_numeric, join_address
from .sockets import Address, accept, bound_socket, resolve, socket_error, tcp_channel

LOOPBACK = "127.0.0.1"
ACCEPTS_PER_POLL = 8
CONNECT_TIMEOUT = 5.0
LOOKUP_RETRY_INTERVAL = 1.0

SDK_RETURN_TIME = 7.0
"""D5: a desktop build tries its one role again within 5 s, and cannot listen while we do."""
LISTENING_TURN = 30.0
"""After its first turn of ``SDK_RETURN_TIME``, ``auto`` listens for this long between pauses."""

_NOBODY_YET = (Code.CONNECTING, Code.NOT_LISTENING, Code.UNREACHABLE)


class _TcpFinder(Finder):
    """What listening and connecting share: a name to look up, one socket, and retries."""

    def __init__(self, host: str | None, port: int) -> None:
        self.deadline = 0.0
        self._host, self._port = host, port
        self._lookup: Job[list[Address]] | None = None
        self._socket: socket.socket | None = None

    def close(self) -> None:
        self._lookup = None
        self._close_socket()
        self.deadline = 0.0

    def _close_socket(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None

    def _resolve(self, host: str, now: float) -> list[Address]:
        """Return the host's addresses, or none yet with ``deadline`` set to ask again."""
        if is_numeric(host):
            return [(socket.AF_INET6 if ":" in host else socket.AF_INET, (host, self._port))]
        lookup = self._lookup = self._lookup or Job(partial(resolve, host, self._port))
        self.deadline = now + CHECK_INTERVAL
        if not lookup.done:
            return []
        self._lookup = None
        try:
            return lookup.result()
        except OSError as error:
            problem = f"unknown host {host} ({describe(error)})"
            self.status = Status(Code.UNKNOWN_HOST, problem, "check the name, or use its address")
            self.deadline = now + LOOKUP_RETRY_INTERVAL
            return []


class ListenFinder(_TcpFinder):
    is_host = True

    @property
    def listening(self) -> bool:
        return self._socket is not None

    @property
    def port(self) -> int:
        """The one that it listens on, which the system picks if 0 was asked for."""
        return self._socket.getsockname()[1] if self._socket else self._port

    def watch(self) -> Watch:
        return {self._socket.fileno(): READ} if self._socket and self.deadline == inf else {}

    def search(self, now: float, opened: list[Channel]) -> list[Channel]:
        if not self._socket and now >= self.deadline:
            self._listen(now)
        channels: list[Channel] = []
        for _ in range(ACCEPTS_PER_POLL):
            if not self._socket:
                break
            self.deadline = inf
            try:
                channels.append(tcp_channel(*accept(self._socket), PeerRole.DIALLER))
            except BlockingIOError:
                break
            except ConnectionError:  # That caller has already gone.
                continue
            except OSError:  # Such as no descriptors. Pause, or the ready listener would spin.
                self.deadline = now + RETRY_INTERVAL
                break
        return channels

    def _listen(self, now: float) -> None:
        addresses = self._resolve(self._host, now) if self._host else [self._port]
        if not addresses:
            return
        try:
            self._socket = bound_socket(addresses[0], socket.SOCK_STREAM)
        except OSError as error:
            self.status = listen_failure(error, self._port)
            self.deadline = now + RETRY_INTERVAL
            return
        everywhere = self._host in (None, "0.0.0.0", "::")
        host = lan_address() if everywhere else str(self._host)
        address = join_address(host, self._port)
        self.status = Status(Code.LISTENING, f"listening on {address}", subject=address)


def listen_failure(error: OSError, port: int) -> Status:
    if error.errno == errno.EADDRINUSE:
        problem = f"port {port} is in use by another program"
        return Status(Code.PORT_IN_USE, problem, "close it, or pick another port")
    if isinstance(error, PermissionError):
        problem = f"no permission to listen on port {port}"
        return Status(Code.NO_PERMISSION, problem, "pick a port above 1023")
    return Status(Code.PORT_FAILED, f"cannot listen on port {port}: {describe(error)}")


class ConnectFinder(_TcpFinder):
    def __init__(self, host: str, port: int, timeout: float = CONNECT_TIMEOUT) -> None:
        super().__init__(host, port)
        self.failed = False
        """The last ``search`` ran out of addresses to try."""
        self._target = join_address(host, port)
        self._timeout = timeout
        self._addresses: list[Address] = []
        self._earliest = 0.0
        self.status = self._connecting = Status(Code.CONNECTING, f"connecting to {self._target}")

    def watch(self) -> Watch:
        return {self._socket.fileno(): WRITE} if self._socket else {}

    def search(self, now: float, opened: list[Channel]) -> list[Channel]:
        self.failed = False
        if opened:
            self.deadline = inf
            return []
        if not self._socket:
            if self.deadline in (0.0, inf):
                self.deadline = self._earliest  # Do not spin on a peer that hangs up at once.
            if now < self.deadline:
                return []
            self._addresses = self._addresses or self._resolve(str(self._host), now)
            if not self._addresses:
                return []
        try:
            return self._connect(now)
        except OSError as error:
            self._close_socket()
            self.failed = not self._addresses
            self.deadline = now + RETRY_INTERVAL if self.failed else now
            if self.failed:
                self.status = self._failure(error)
            return []

    def found(self, channel: Channel) -> None:
        super().found(channel)
        self.status = self._connecting

    def rejected(self, channel: Channel, reason: Reason) -> None:
        text = f"{self._target} is open, but no game answers there ({reason})"
        self.status = Status(Code.NO_ANSWER, text)

    def _connect(self, now: float) -> list[Channel]:
        if not self._socket:
            family, address = self._addresses.pop(0)
            self._socket = closed_in_child(socket.socket(family))
            self._socket.setblocking(False)
            self.deadline = now + self._timeout
            with contextlib.suppress(BlockingIOError):
                self._socket.connect(address)
        sock = self._socket
        if not waiter(self.watch())(0):
            if now >= self.deadline:
                raise TimeoutError("no answer")
            return []
        if code := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            raise socket_error(code)
        peer = sock.getpeername()
        if peer == sock.getsockname():  # With nobody listening, TCP can connect a socket to itself.
            raise ConnectionRefusedError
        self._socket, self._addresses = None, []
        self._earliest, self.deadline = now + RETRY_INTERVAL, inf
        if self.status.code is not Code.NO_ANSWER:
            self.status = Status(Code.HANDSHAKING, f"waiting for an answer from {self._target}")
        return [self._channel(sock, peer)]

    def _channel(self, sock: socket.socket, peer: tuple[Any, ...]) -> Channel:
        return tcp_channel(sock, peer, PeerRole.LISTENER)

    def _failure(self, error: OSError) -> Status:
        if isinstance(error, ConnectionRefusedError):
            return Status(Code.NOT_LISTENING, f"nothing is listening on {self._target} yet")
        return Status(Code.UNREACHABLE, f"cannot reach {self._target}: {describe(error)}")


class AutoFinder(Finder):
    """Connects to a copy on this computer, or else listens for one.

    Now and then it stops listening and only connects, in case a desktop build is trying to listen.
    """

    def __init__(self, port: int) -> None:
        # Windows takes seconds to report that nobody listens, so do not wait for it to say so.
        self._connector = ConnectFinder(LOOPBACK, port, timeout=RETRY_INTERVAL)
        self._listener = ListenFinder(LOOPBACK, port)
        self._connect_only_until: float | None = 0.0
        self._listen_until = 0.0
        self._next_turn = SDK_RETURN_TIME
        self._retry = 0.0
        self._dialled: list[Channel] = []

    def watch(self) -> Watch:
        return self._connector.watch() | self._listener.watch()

    def search(self, now: float, opened: list[Channel]) -> list[Channel]:
        if self._listener.listening:
            channels = self._search_as(self._listener, now, opened)
            if channels or opened:
                return channels
            if now < self._listen_until:
                self.deadline = min(self.deadline, self._listen_until)
                return []
            self._listener.close()
            self._connect_only_until, self._next_turn = now + SDK_RETURN_TIME, LISTENING_TURN
        if now < self._retry:
            return []
        dialled = [channel for channel in self._dialled if channel in opened]
        if self._connect_only_until is None and not dialled:
            self._connect_only_until = now + SDK_RETURN_TIME
        channels = self._search_as(self._connector, now, dialled)
        self._dialled = channels or dialled
        if self._connector.failed and now >= (self._connect_only_until or 0.0):
            self.close()
            channels = self._search_as(self._listener, now, opened)
            self._listen_until = now + self._next_turn
            self.deadline = min(self.deadline, self._listen_until)
            if not self._listener.listening:
                # Another copy is binding too. A random delay keeps the two from colliding again.
                self.deadline = self._retry = now + RETRY_INTERVAL * os.urandom(1)[0] / 255
        return channels

    def found(self, channel: Channel) -> None:
        self.is_host = channel not in self._dialled
        self._connect_only_until = 0.0 if self.is_host else None
        self._next_turn = SDK_RETURN_TIME
        self._connector.found(channel)
        super().found(channel)

    def rejected(self, channel: Channel, reason: Reason) -> None:
        if channel in self._dialled:
            self._connector.rejected(channel, reason)

    def close(self) -> None:
        self._connector.close()
        self._listener.close()

    def _search_as(self, role: Finder, now: float, opened: list[Channel]) -> list[Channel]:
        channels = role.search(now, opened)
        self.deadline = role.deadline
        if self._listener.listening:
            self.is_host = True
            text = f"waiting for a second copy on this computer ({role.status})"
            self.status = Status(Code.LISTENING, text)
        elif not (self.status.code is Code.LISTENING and role.status.code in _NOBODY_YET):
            self.is_host = False
            self.status = role.status
        return channels
