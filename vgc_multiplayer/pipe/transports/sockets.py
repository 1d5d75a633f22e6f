"""Sockets, set up the way the pipe needs them on each system."""

import contextlib
import errno
import os
import socket
import struct
import sys
from itertools import repeat
from typing import Any

from ...reasons import Code, Reason
from ..waiting.forking import closed_in_child
from ..wire.connection import LEFT, Medium
from ..wire.opening import PeerRole
from .base import READ_SIZE, Channel, describe
from .endpoint import join_address

Address = tuple[socket.AddressFamily, tuple[Any, ...]]

# The protocol has no heartbeat, so TCP itself must notice a peer that vanished: in about 15 s.
_TCP_OPTIONS = {
    "TCP_NODELAY": 1,  # D6
    "TCP_KEEPIDLE": 5,
    "TCP_KEEPALIVE": 5,  # macOS's name for TCP_KEEPIDLE.
    "TCP_KEEPINTVL": 2,
    "TCP_KEEPCNT": 5,
    "TCP_USER_TIMEOUT": 15_000,
}
# The options that do TCP_USER_TIMEOUT's job elsewhere, in seconds. Python names neither.
_USER_TIMEOUTS = {"darwin": 0x80, "win32": 5}  # TCP_RXT_CONNDROPTIME, TCP_MAXRT
_TIMEVAL = struct.Struct("ll")


class SocketChannel(Channel):
    direct = True

    def __init__(self, sock: socket.socket, name: str, medium: Medium = Medium.TCP) -> None:
        sock.setblocking(False)
        self.socket = closed_in_child(sock)
        self.fd, self.name, self.medium = sock.fileno(), name, medium
        self.linger = sock.family in (socket.AF_INET, socket.AF_INET6)
        self.read, self.write = sock.recv, sock.send
        self.reads = map(sock.recv, repeat(READ_SIZE))
        if sys.platform == "linux" and medium is Medium.TCP:
            with contextlib.suppress(OSError):
                self._allow_waiting_reads()

    def unsent(self) -> int | None:
        if not self.linger:
            return 0
        if sys.platform == "linux":
            return output_queue(self.fd)
        return None

    def shut_down(self) -> None:
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)

    def describe_loss(self, error: OSError | None) -> Reason:
        if self.medium is not Medium.TCP:
            return super().describe_loss(error)
        return Reason(Code.BROKEN, f"the connection broke: {describe(error)}") if error else LEFT

    def close(self) -> None:
        self.socket.close()

    if sys.platform == "linux":

        def _allow_waiting_reads(self) -> None:
            """Make the socket block for the shortest time, and tell the other calls not to."""
            sock, timeout = self.socket, (socket.SOL_SOCKET, socket.SO_RCVTIMEO)
            sock.setsockopt(*timeout, _TIMEVAL.pack(0, 1))
            # The kernel rounds that up to a tick of its timer, and may be one more tick late.
            _, tick = _TIMEVAL.unpack(sock.getsockopt(*timeout, _TIMEVAL.size))
            receive, send, at_once = sock.recv, sock.send, int(socket.MSG_DONTWAIT)
            self.read = lambda size: receive(size, at_once)
            self.write = lambda data: send(data, at_once)
            self.waiting_reads = self.reads
            self.reads = map(receive, repeat(READ_SIZE), repeat(at_once))
            sock.setblocking(True)
            self.read_wait = 2 * tick / 1e6


def tcp_channel(
    sock: socket.socket,
    peer: tuple[Any, ...],
    peer_role: PeerRole | None = None,
    medium: Medium = Medium.TCP,
) -> SocketChannel:
    with contextlib.suppress(OSError):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _TCP_OPTIONS.items():
        with contextlib.suppress(AttributeError, OSError):
            sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    if option := _USER_TIMEOUTS.get(sys.platform):
        with contextlib.suppress(OSError):
            sock.setsockopt(socket.IPPROTO_TCP, option, 15)
    channel = SocketChannel(sock, join_address(peer[0].removeprefix("::ffff:"), peer[1]), medium)
    channel.peer_role = peer_role
    return channel


def accept(listener: socket.socket) -> tuple[socket.socket, tuple[Any, ...]]:
    """``listener.accept()``, raising on every system if the caller has already hung up."""
    sock, address = listener.accept()
    if not address:  # As macOS reports it.
        sock.close()
        raise ConnectionAbortedError(errno.ECONNABORTED, "the caller hung up")
    return sock, address


def socket_error(code: int) -> OSError:
    """The exception for a socket's ``SO_ERROR``."""
    if sys.platform == "win32":
        import ctypes

        return OSError(code, ctypes.FormatError(code).rstrip("."))  # strerror lacks Winsock's.
    return OSError(code, os.strerror(code))


def resolve(host: str, port: int) -> list[Address]:
    """Look a name up, which may block. IPv4 comes first, as the SDK speaks nothing else."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except UnicodeError:
        raise socket.gaierror("not a valid name") from None
    found.sort(key=lambda entry: entry[0] != socket.AF_INET)
    return [(family, address) for family, _, _, _, address in found]


def bound_socket(address: Address | int, kind: socket.SocketKind) -> socket.socket:
    """Bind to an address or, given only a port, to every interface: IPv6 too where it exists."""
    if not isinstance(address, int):
        family, local = address
    elif socket.has_dualstack_ipv6():
        family, local = socket.AF_INET6, ("::", address)
    else:
        family, local = socket.AF_INET, ("0.0.0.0", address)
    sock = closed_in_child(socket.socket(family, kind))
    try:
        if family == socket.AF_INET6:
            sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        # On Windows SO_REUSEADDR would let two copies listen at once.
        if kind == socket.SOCK_STREAM and sys.platform != "win32":
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.bind(local)
        if kind == socket.SOCK_STREAM:
            sock.listen(socket.SOMAXCONN)
        sock.setblocking(False)
    except OSError:
        sock.close()
        raise
    return sock


if sys.platform != "win32":
    import fcntl
    import termios

    def output_queue(fd: int) -> int:
        """Bytes that the OS still holds for a socket or a serial port."""
        try:
            return int(struct.unpack("i", fcntl.ioctl(fd, termios.TIOCOUTQ, bytes(4)))[0])
        except OSError:
            return 0
