"""The listening sockets of a server or a relay: TCP, and for a server UDP too."""

import contextlib
import errno
import os
import socket
import sys
from collections.abc import Iterator
from math import inf
from typing import TYPE_CHECKING, Any

from ..clock import Clock, monotonic
from ..pipe.transports.addresses import lan_address
from ..pipe.transports.base import describe
from ..pipe.transports.endpoint import DEFAULT_PORT, Listen, join_address, parse_endpoint
from ..pipe.transports.sockets import accept, bound_socket, resolve
from ..pipe.transports.tcp import listen_failure

if TYPE_CHECKING:  # Only a server with a certificate pays for importing ssl.
    from .certificate import Certificate
    from .handshakes import Handshakes

_ACCEPTS_PER_TURN = 16
_RESERVED_DESCRIPTORS = 8  # For --metrics, Redis and files, however many clients there are.
_UDP_BUFFER = 4 << 20

FilePath = str | os.PathLike[str]


def parse_listen(endpoint: str, default_port: int = DEFAULT_PORT) -> Listen:
    parsed = parse_endpoint(endpoint, default_port)
    if not isinstance(parsed, Listen):
        raise ValueError(f"a server's endpoint is listen[:[HOST:]PORT], not {endpoint!r}")
    return parsed


def load_certificate(cert: FilePath | None, key: FilePath | None) -> "Certificate | None":
    """None if there is to be no TLS. Raises ``ValueError`` unless both files will do."""
    if cert is None and key is None:
        return None
    if cert is None or key is None:
        raise ValueError("TLS needs both a certificate and its key, even if one file holds both")

    from .certificate import Certificate

    return Certificate(cert, key)


def descriptor_limit() -> float:
    """Return how many descriptors the process may have open."""
    if sys.platform == "win32":
        return inf
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return inf if limit == resource.RLIM_INFINITY else limit


class Listener:
    """Binds the ports. If only the UDP one cannot be had, ``udp_failure`` says why.

    Raises:
        OSError: The TCP port cannot be had. Its text is fit to show to the operator.
    """

    def __init__(
        self,
        endpoint: Listen,
        *,
        udp: bool = True,
        certificate: "Certificate | None" = None,
        clock: Clock = monotonic,
    ) -> None:
        self.handshakes: Handshakes | None = None
        """Set if clients must speak TLS."""
        if certificate:
            from . import handshakes

            self.handshakes = handshakes.Handshakes(certificate, clock)
        host, self.port = endpoint
        try:
            address = resolve(host, self.port)[0] if host else self.port
            self.tcp = bound_socket(address, socket.SOCK_STREAM)
        except OSError as error:
            raise OSError(error.errno, str(listen_failure(error, self.port))) from None
        self.address = join_address(host or lan_address(), self.port)
        self.udp: socket.socket | None = None
        self.udp_failure = ""
        try:
            if udp:
                self.udp = bound_socket(address, socket.SOCK_DGRAM)
                with contextlib.suppress(OSError):
                    self.udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _UDP_BUFFER)
        except OSError as error:
            self.udp_failure = describe(error)
        self._spare: int | None = None
        self._keep_spare()

    def accept(self) -> Iterator[tuple[socket.socket, tuple[Any, ...], bool]]:
        """Yield new sockets, each with its address and whether there is a descriptor to keep it.

        A listener that cannot accept stays ready for ever. So one descriptor is held in reserve,
        to accept a caller and tell it that the server is full.
        """
        for _ in range(_ACCEPTS_PER_TURN):
            self._keep_spare()
            try:
                sock, address = accept(self.tcp)
                # The OS hands out the lowest free number, so a high one means that few are left.
                is_reserved = sock.fileno() >= descriptor_limit() - _RESERVED_DESCRIPTORS
                yield sock, address, self._spare is not None and not is_reserved
            except OSError as error:
                if error.errno not in (errno.EMFILE, errno.ENFILE) or self._spare is None:
                    return
                os.close(self._spare)
                self._spare = None
                with contextlib.suppress(OSError):
                    yield *accept(self.tcp), False
        self._keep_spare()

    def close(self) -> None:
        self.tcp.close()
        if self.udp:
            self.udp.close()
        if self._spare is not None:
            os.close(self._spare)

    def _keep_spare(self) -> None:
        if self._spare is None:
            with contextlib.suppress(OSError):
                self._spare = os.open(os.devnull, os.O_RDONLY)
