"""Finding a console or another serial peer, and finding it again after a replug."""

import os
import socket
import sys
from functools import partial
from math import inf
from typing import Any, NamedTuple

from ...reasons import Code, Reason, Status
from ..waiting.job import CHECK_INTERVAL, Job
from ..wire.connection import Medium
from . import ports
from .base import RETRY_INTERVAL, Channel, Finder, describe
from .endpoint import Serial, is_port_name, socket_url_address
from .ports import PortInfo
from .serial_port import PortError, open_port
from .sockets import tcp_channel
from .tcp import ConnectFinder

SCAN_INTERVAL = 0.5

REPLUG_TIME = 10.0
"""For this long after losing its console, ``usb`` passes over the others that were plugged in."""

_REFUSAL_TIME = 0.1  # Within which a ``socket://`` port that is in use hangs up.


def serial_finder(endpoint: Serial) -> Finder:
    if endpoint.which and endpoint.which.startswith("socket://"):
        return SocketPortFinder(endpoint.which, console=endpoint.console)
    return PortFinder(endpoint)


class _Scan(NamedTuple):
    ports: list[PortInfo]
    """Every port that the endpoint could mean."""
    channels: list[Channel]
    problem: Status | None


class PortFinder(Finder):
    is_host = True

    def __init__(self, endpoint: Serial) -> None:
        self._which, self._console, self._baud = endpoint
        self.finds_only_consoles = endpoint.console
        self._named = bool(self._which and is_port_name(self._which))
        self._job: Job[_Scan] | None = None
        self._seen: list[PortInfo] = []
        self._followed: str | None = None  # The USB serial number of the last peer (C11).
        self._bystanders: set[str] = set()  # The other consoles that were plugged in beside it.
        self._bystanders_until: float | None = 0.0
        self._connected: Channel | None = None
        self._next_scan = 0.0
        self.status = self._absent = Status(Code.UNPLUGGED, self._describe_absence())

    def search(self, now: float, opened: list[Channel]) -> list[Channel]:
        if opened and (self._which or self._connected in opened):
            self.deadline = inf
            return []
        if self._bystanders_until is None:
            self._bystanders_until = now + REPLUG_TIME
        if self._job is None:
            if now < self._next_scan:
                self.deadline = self._next_scan
                return []
            skipped = {channel.name for channel in opened}
            if now < self._bystanders_until:
                skipped |= self._bystanders
            if self._needs_no_scan():
                return self._accept(self._open([PortInfo(str(self._which))], skipped), now)
            self._job = Job(partial(self._scan, skipped), discard=_close_channels)
        if not self._job.done:
            self.deadline = now + CHECK_INTERVAL
            return []
        job, self._job = self._job, None
        try:
            scan = job.result()
        except Exception as error:  # pyserial's listing trips over ports that vanish under it.
            problem = Status(Code.PORT_FAILED, f"cannot list the serial ports: {describe(error)}")
            scan = _Scan(self._seen, [], problem)
        return self._accept(scan, now)

    def found(self, channel: Channel) -> None:
        self._abandon_scan()
        self._connected = channel
        self._followed = next(
            (port.serial_number for port in self._seen if port.device == channel.name), None
        )
        self._bystanders = {_identity(port) for port in self._seen if port.device != channel.name}
        self._bystanders.discard(self._followed or "")
        self._bystanders_until = None
        self.status = self._absent

    def close(self) -> None:
        if job := self._abandon_scan():
            job.join(RETRY_INTERVAL)

    def _abandon_scan(self) -> Job[_Scan] | None:
        job, self._job = self._job, None
        if job:
            job.abandon()
        return job

    def _needs_no_scan(self) -> bool:
        """A pty, or a path with nothing at it, can be tried at once and with no thread."""
        path = self._which or ""
        if sys.platform == "win32" or not self._named or "://" in path or self._followed:
            return False
        return not os.path.exists(path) or (self._console and ports.is_pty(path))

    def _accept(self, scan: _Scan, now: float) -> list[Channel]:
        self._seen = scan.ports
        self.status = scan.problem or self._absent
        self.deadline = self._next_scan = now + (RETRY_INTERVAL if self._named else SCAN_INTERVAL)
        return scan.channels

    def _scan(self, skipped: set[str]) -> _Scan:
        which = self._which or ""
        listed = [] if "://" in which else ports.list_ports()
        if not which:
            # C11: a port with any other id is never opened, let alone written to.
            return self._open([port for port in listed if port.console], skipped)
        wanted = self._followed or which
        matches = [port for port in listed if port.serial_number == wanted]
        named = [port for port in listed if ports.same_device(port.device, which)]
        if not matches and (self._named or not self._console):
            matches = [(named[0] if named else PortInfo(which))._replace(device=which)]
        return self._open(matches[:1], skipped)

    def _open(self, candidates: list[PortInfo], skipped: set[str]) -> _Scan:
        channels, problem = [], None
        for port in candidates:
            if port.device not in skipped and _identity(port) not in skipped:
                try:
                    console = self._console or port.console is not None
                    channels.append(open_port(port.device, console=console, baud=self._baud))
                except PortError as error:
                    problem = error.status
        return _Scan(candidates, channels, problem)

    def _describe_absence(self) -> str:
        if not self._which:
            return "waiting for a console to be plugged in"
        if self._named or not self._console:
            return f"waiting for {self._which} to be plugged in"
        return f"waiting for the console with serial number {self._which} to be plugged in"


def _identity(port: PortInfo) -> str:
    return port.serial_number or port.device


def _close_channels(scan: _Scan) -> None:
    for channel in scan.channels:
        channel.close()


class SocketPortFinder(ConnectFinder):
    """``socket://HOST:PORT``, a serial port served over TCP.

    pyserial's own handler blocks while it connects and closes, and leaves Nagle's delay on.
    Such a port serves one program, and hangs up on any other.
    """

    is_host = True

    def __init__(self, url: str, *, console: bool) -> None:
        super().__init__(*socket_url_address(url))
        self._url, self.finds_only_consoles = url, console
        problem = f"{url} hangs up at once, as when it is in use by another program"
        self._in_use = Status(Code.PORT_IN_USE, problem, "close that program")
        self._on_trial: Channel | None = None

    def search(self, now: float, opened: list[Channel]) -> list[Channel]:
        """A port that was in use must keep a new connection for a moment to count as open."""
        if channel := self._on_trial:
            if now < self.deadline:
                return []
            self._on_trial, self.deadline = None, inf
            if not _has_hung_up(channel):
                self.status = self._connecting
                return [channel]
            channel.close()
        was_in_use = self.status is self._in_use
        channels = super().search(now, opened)
        if not (channels and was_in_use):
            return channels
        self._on_trial, self.status, self.deadline = channels[0], self._in_use, now + _REFUSAL_TIME
        return []

    def rejected(self, channel: Channel, reason: Reason) -> None:
        if reason.code is Code.UNPLUGGED:
            self.status = self._in_use
        else:
            super().rejected(channel, reason)

    def close(self) -> None:
        if self._on_trial:
            self._on_trial.close()
            self._on_trial = None
        super().close()

    def _channel(self, sock: socket.socket, peer: tuple[Any, ...]) -> Channel:
        # Like a real port, hide only a short backlog: our probes have to wait behind it.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        medium = Medium.CONSOLE if self.finds_only_consoles else Medium.SERIAL
        channel = tcp_channel(sock, peer, medium=medium)
        channel.name = self._url
        return channel


def _has_hung_up(channel: Channel) -> bool:
    """Test by reading. Losing a byte does no harm: all that a new port holds is ignored (C4)."""
    try:
        return not channel.read(1)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
