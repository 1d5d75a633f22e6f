"""The ways to get a socket to whoever comes to the same mailbox: a relay, or the local network."""

import hashlib
from abc import ABC, abstractmethod
from math import inf

from ....reasons import Code, Status
from ...waiting.descriptors import READ, Watch
from ..base import RETRY_INTERVAL, Channel
from ..endpoint import Connect, join_address
from ..sockets import SocketChannel
from ..tcp import CONNECT_TIMEOUT, ConnectFinder, ListenFinder
from . import mdns
from .greeting import Greeting
from .protocol import (
    HELLO_SIZE,
    REFUSALS,
    REPLY_SIZE,
    RelayHello,
    Reply,
    is_short,
    parse_hello,
    parse_reply,
)

GREETING_TIMEOUT = 5.0
REFUSED_PAUSE = 2.0
PAIRED_PAUSE = 1.0
"""Before going back to a mailbox. By then an honest exchange is usually over."""
MAX_CALLERS = 16
"""Direct callers that have not said hello. One more pushes out the oldest."""

_PAIRING_INTERVAL = 0.1  # Each costs a thread and milliseconds of arithmetic.
_LOCAL_TIMEOUT = 1.0
_DISCOVERY_CHECK = 0.02
_FAILURE_CHECK = 0.25


class Route(ABC):
    """Like a ``Finder``, but for one mailbox, and its sockets still need a key exchange."""

    obstacle: Status | None = None
    """Why we are not waiting at the mailbox. None if we are."""
    deadline = 0.0
    taken = False
    """Someone else has our place at the mailbox."""

    @abstractmethod
    def search(self, now: float) -> list[SocketChannel]: ...

    @abstractmethod
    def watch(self) -> Watch: ...

    @abstractmethod
    def close(self) -> None:
        """Release everything, for good."""


class RelayRoute(Route):
    """Dials, says hello and waits to be paired; and then does so again."""

    def __init__(self, relay: Connect, hello: RelayHello, timeout: float = CONNECT_TIMEOUT) -> None:
        self.failed = False
        """A try has ended without a pairing."""
        self._dialler, self._hello = ConnectFinder(*relay, timeout), hello
        self._name = f"the relay at {join_address(*relay)}"
        self._call: Greeting[SocketChannel] | None = None
        self._paused_until = 0.0
        self.obstacle = self._connecting = Status(Code.CONNECTING, f"connecting to {self._name}")

    def watch(self) -> Watch:
        return {self._call.channel.fd: READ} if self._call else self._dialler.watch()

    def search(self, now: float) -> list[SocketChannel]:
        if not self._call and now >= self._paused_until:
            self._dial(now)
        if not (call := self._call):
            return []
        if call.read_up_to(REPLY_SIZE):
            return self._on_reply(call, now)
        if call.ended and self.obstacle is None:
            self._hang_up(self._connecting, now + RETRY_INTERVAL)
        elif call.ended or now >= call.deadline:
            silence = Status(Code.NO_ANSWER, f"{self._name} took the call, but did not answer")
            self._hang_up(silence, now + RETRY_INTERVAL)
        return []

    def close(self) -> None:
        self._dialler.close()
        if self._call:
            self._call.channel.close()

    def _dial(self, now: float) -> None:
        channels = self._dialler.search(now, [])
        self.deadline, status = self._dialler.deadline, self._dialler.status
        if channels:
            self._call = Greeting(_as_socket(channels[0]), now + GREETING_TIMEOUT)
            self._call.write(self._hello.encode())
            self._dialler.found(channels[0])
            self.deadline = self._call.deadline
        elif status.code is not Code.CONNECTING:
            self.failed = True
            self.obstacle = Status(status.code, f"no relay: {status.problem}", status.advice)

    def _on_reply(self, call: Greeting[SocketChannel], now: float) -> list[SocketChannel]:
        reply, call.received = parse_reply(call.received), b""
        self.taken = reply is Reply.TAKEN
        if reply is Reply.WAITING:
            self.obstacle = None
            self.deadline = call.deadline = inf
        elif reply is Reply.PAIRED:
            self.obstacle = self._call = None
            self.deadline = self._paused_until = now + PAIRED_PAUSE
            return [call.channel]
        elif reply is None:
            problem = f"what answers as {self._name} is not a relay"
            self._hang_up(Status(Code.NOT_A_RELAY, problem, "check the port"), now + REFUSED_PAUSE)
        else:
            refusal = Status(Code.RELAY_REFUSED, f"{self._name} refused: {REFUSALS[reply]}")
            routine = reply in (Reply.EXPIRED, Reply.CLOSING)
            self._hang_up(refusal, now + (RETRY_INTERVAL if routine else REFUSED_PAUSE))
        return []

    def _hang_up(self, obstacle: Status, retry: float) -> None:
        self.close()
        self.obstacle, self.failed, self._call = obstacle, True, None
        self.deadline = self._paused_until = retry


class AnnouncedRoute(Route):
    """The sharer's side with no relay: it announces a port, and answers hellos as a relay would."""

    def __init__(self, hello: RelayHello) -> None:
        self._hello, self._listener = hello, ListenFinder("0.0.0.0", 0)
        self._announcement: mdns.Announcement | None = None
        self._callers: list[Greeting[SocketChannel]] = []
        self._next_pairing = 0.0

    def watch(self) -> Watch:
        return self._listener.watch() | {caller.channel.fd: READ for caller in self._callers}

    def search(self, now: float) -> list[SocketChannel]:
        for channel in self._listener.search(now, []):
            self._callers.append(Greeting(_as_socket(channel), now + GREETING_TIMEOUT))
        if self._listener.listening and not self._announcement:
            name = _public_name(self._hello.mailbox)
            self._announcement = mdns.Announcement(mdns.INVITATIONS, name, self._listener.port)
        self.obstacle = self._announcement.obstacle if self._announcement else self._listener.status
        paired = [caller.channel for caller in list(self._callers) if self._answer(caller, now)]
        while len(self._callers) > MAX_CALLERS:
            self._callers.pop(0).channel.close()
        check = _DISCOVERY_CHECK if self.obstacle is mdns.STARTING else _FAILURE_CHECK
        self.deadline = min(self._listener.deadline, now + check)
        return paired

    def close(self) -> None:
        self._listener.close()
        for caller in self._callers:
            caller.channel.close()
        if self._announcement:
            self._announcement.close()

    def _answer(self, caller: Greeting[SocketChannel], now: float) -> bool:
        """Return whether the caller has come to our mailbox."""
        caller.read_up_to(HELLO_SIZE)
        hello = parse_hello(caller.received)
        if hello is None and not caller.ended and now < caller.deadline:
            return False
        self._callers.remove(caller)
        reply = hello if isinstance(hello, Reply) else Reply.BAD_HELLO
        if isinstance(hello, RelayHello) and hello[:2] == (
            self._hello.role.other,
            self._hello.mailbox,
        ):
            reply = Reply.PAIRED if now >= self._next_pairing else Reply.FULL
        caller.write(reply.encode())
        if reply is Reply.PAIRED:
            self._next_pairing = now + _PAIRING_INTERVAL
        else:
            caller.channel.close()
        return reply is Reply.PAIRED


class DiscoveredRoute(Route):
    """The joiner's side with no relay: it dials each address that announces the mailbox in turn."""

    def __init__(self, hello: RelayHello) -> None:
        self._hello = hello
        self._browser = mdns.Browser(mdns.INVITATIONS, _public_name(hello.mailbox))
        self._attempt: RelayRoute | None = None
        self._untried: list[Connect] = []
        self._next_round = 0.0
        self._unreachable: Status | None = None

    def watch(self) -> Watch:
        return self._attempt.watch() if self._attempt else {}

    def search(self, now: float) -> list[SocketChannel]:
        found = [Connect(host, s.port) for s in self._browser.services for host in s.hosts]
        if found and not (self._attempt or self._untried) and now >= self._next_round:
            self._untried, self._next_round = found, now + PAIRED_PAUSE
        if self._untried and not self._attempt:
            self._attempt = RelayRoute(self._untried[0], self._hello, _LOCAL_TIMEOUT)
        channels = self._attempt.search(now) if self._attempt else []
        # Only a relay says "wait", so whatever says it here is not the friend.
        if self._attempt and (channels or self._attempt.failed or not self._attempt.obstacle):
            self._attempt.close()
            problem = f"the friend is at {join_address(*self._untried.pop(0))}, but out of reach"
            advice = "a firewall there may be in the way; a relay gets round it"
            self._unreachable = None if channels else Status(Code.UNREACHABLE, problem, advice)
            self._attempt, self._untried = None, [] if channels else self._untried
        self.obstacle = self._browser.obstacle or (self._unreachable if found else None)
        self.deadline = now + _DISCOVERY_CHECK
        return channels

    def close(self) -> None:
        self._browser.close()
        if self._attempt:
            self._attempt.close()


def _public_name(mailbox: bytes) -> str:
    """A long mailbox is announced by its hash, so that the whole network cannot call at it."""
    if is_short(mailbox):
        return mailbox.rstrip(b"\0").decode()
    return hashlib.sha256(mailbox).hexdigest()[:32]


def _as_socket(channel: Channel) -> SocketChannel:
    assert isinstance(channel, SocketChannel)
    return channel
