"""One player and their connections: each one's handshake, and whether we host or are a guest."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import Generic

from ..messages import DecodeError
from ..reasons import Code, Reason
from . import protocol
from .authority.caller import Caller
from .figures import PING_INTERVAL, Meters, Pinger
from .guest.delta_guest import DeltaGuest
from .guest.guest import Control, Guest, WholeGuest
from .guest.replica import Replica
from .host import Host
from .protocol import (
    PING,
    TIMEOUT,
    Can,
    Fallbacks,
    Hello,
    Kind,
    Phase,
    Redirect,
    Send,
    goodbye,
    hello,
)
from .protocol.hello import RefusedError
from .rules import I, Rules, S
from .timestep import Timestep

MAX_FALLBACKS = 8

_RESTING_PING_INTERVAL = 2.0
_STALL = 0.25  # Seconds between updates, beyond which a host was not there to be rejoined.
_SEAT_KEPT_AFTER = (Code.TIMED_OUT, Code.STALLED, Code.TRY_AGAIN)


class Contact:
    """One connection of the pipe. ``hang_up`` is called once if the netcode ends it."""

    def __init__(
        self, send: Send, hang_up: Callable[[Reason], None], ours: Hello, now: float, console: bool
    ) -> None:
        self.send, self.hang_up, self.ours, self.console = send, hang_up, ours, console
        self.last_heard = now
        self.caller: Caller | None = None
        """Set if the other side turns out to be our guest."""
        self.seated = False
        """That guest has had a seat."""
        self.pinger = Pinger()


class Participant(Generic[S, I]):
    """What is behind a ``Session``. A ``Client`` gives it one connection after another, or many.

    Args:
        capabilities: What its driver can do, as bits of ``Can``.
        chosen: The id of the room that we picked from a server's list, or 0.

    Raises:
        ValueError: ``name`` and ``room`` do not fit in a hello.
    """

    def __init__(
        self,
        rules: Rules[S, I],
        now: float,
        *,
        name: str = "",
        room: str = "",
        seed: int | None = None,
        capabilities: int = 0,
        chosen: int = 0,
    ) -> None:
        self.rules, self.now = rules, now
        self.ended: Reason | None = None
        self.on_console = False
        """We run on a console, so we ask for small messages at its pace."""
        self.ticket = b""
        """What to show the next server."""
        self.redirect: Redirect | None = None
        self.fallbacks: list[str] = []
        self.replica = Replica(rules)
        self.host: Host[S, I] | None = None
        self.guest: Guest[S, I] | None = None
        """Our end of the connection to the authority, even if that is our own ``host``."""
        self.contacts: list[Contact] = []
        self.bots: list[tuple[Guest[S, I], Control[S, I]]] = []
        self.meters = Meters(now)
        self.steps = Timestep(rules.tick_rate, now)
        self.lost: Reason | None = None
        """Why the connection went, while we hope to rejoin."""

        dice = random.Random(seed)
        self._nonce = dice.getrandbits(32)
        self._seed = None if seed is None else dice.getrandbits(32)
        self._name, self._room, self._capabilities = protocol.clean(name), room, capabilities
        self._chosen = chosen
        self._hello(host=False)
        self._upstream: Contact | None = None
        self._failure: Exception | None = None
        self._vote: tuple[int, Guest[S, I] | None] | None = None  # Its match, and who carried it.
        self._give_up_at = inf
        self._updated_at = now
        self._woke_at = -inf  # When we last came back from a stall that a peer would time out.

    @property
    def pinger(self) -> Pinger:
        """The round trips to report: on a host, the slowest guest's."""
        pingers = [contact.pinger for contact in self.contacts if contact.caller]
        return max(pingers, key=lambda each: each.latest, default=self.replica.pinger)

    def play_alone(self, opponents: Sequence[Control[S, I]]) -> None:
        host = self._start_hosting()
        for control in opponents[: self.rules.players - 1]:
            bot = host.seat_local(Replica(self.rules), "computer", self.now)
            self.bots.append((bot, control))
        host.raise_error()

    def connect(
        self,
        send: Send,
        hang_up: Callable[[Reason], None],
        now: float,
        *,
        prefer_host: bool,
        console: bool = False,
    ) -> Contact:
        """Send the hello on a new connection. ``console`` says that it leads to one."""
        prefer_host = not self.replica.token and (prefer_host or bool(self.host and self.host.away))
        ours = self._hello(host=prefer_host)
        contact = Contact(partial(self._send, send), hang_up, ours, now, console)
        self.contacts.append(contact)
        contact.send(ours.encode())
        return contact

    def disconnect(self, contact: Contact, reason: Reason, now: float) -> None:
        """A connection has gone without a goodbye."""
        self.now = now
        self._remove(contact, reason, keep_seat=True)

    def receive(self, contact: Contact, data: bytes, now: float) -> None:
        """Take a message from the pipe. It never raises."""
        if self.ended is not None or contact not in self.contacts:
            return
        self.now = contact.last_heard = now
        self.meters.received.count(data)
        try:
            self.meters.refused += not self._on_message(contact, data)
        except DecodeError:
            self.meters.refused += 1
        except RefusedError as refusal:
            self.meters.refused += 1
            self._dismiss(contact, refusal.reason)

    def receive_datagram(self, datagram: bytes, now: float) -> None:
        if self.guest and self._upstream and self.guest.receive_datagram(datagram, now):
            self.now = self._upstream.last_heard = now

    def update(self, now: float, control: Control[S, I]) -> None:
        """Run the ticks that are due, and act on the time. The rules may raise."""
        if now - self._updated_at > TIMEOUT - 1:
            self._woke_at = now
        if self.host and now - self._updated_at > _STALL:
            self.host.excuse(now - self._updated_at - _STALL)
        self.now = self._updated_at = now
        if failure := self._failure:
            self._failure = None
            raise failure
        if self.ended is None:
            self._run_ticks(control)
            self._watch_contacts()
        if self.ended is None and now >= self._give_up_at and not self._upstream:
            self.ended, self.lost = self.lost, None
        self.meters.received.roll(now)
        self.meters.sent.roll(now)

    def ask_rematch(self) -> None:
        if self.replica.heading.phase == Phase.OVER:
            self._vote = self.replica.heading.match, None if self.lost else self.guest
        for guest in [self.guest, *(bot for bot, _ in self.bots)]:
            if guest and self.ended is None:
                guest.send(protocol.REMATCH)

    def kick(self, player: int, words: str) -> bool:
        if not (self.host and (seat := self.host.room.seats.get(player))):
            return False
        self.host.kick(seat, words)
        return True

    def leave(self) -> None:
        """Say goodbye to everyone who speaks protocol 2. A released peer would take it badly."""
        for contact in self.contacts:
            upstream = contact is self._upstream and isinstance(self.guest, DeltaGuest)
            if upstream or (contact.caller and contact.caller.join):
                contact.send(goodbye.make_goodbye(goodbye.LEFT))
        self.replica.pinger = self.pinger
        self.contacts, self._upstream = [], None
        self.ended = self.ended or Reason(Code.DISABLED, "this side left")

    def _run_ticks(self, control: Control[S, I]) -> None:
        host, now = self.host, self.now
        ticks = self.steps.take(now)
        if host:
            host.raise_error()
            host.room.skip(self.steps.skipped)
        for _ in range(ticks):
            if self.guest:
                self.guest.tick(control, now)
            for bot, bot_control in self.bots:
                bot.tick(bot_control, now)
                bot.replica.wants_ready = host is not None and host.room.between_matches
                bot.replica.events.take(inf)
                bot.flush(now)
            if host:
                host.room.advance(now)
                host.raise_error()
        if self.guest:
            self.guest.flush(now)
            self._repeat_vote()

    def _repeat_vote(self) -> None:
        """Ask for a rematch again after a rejoin, since the old connection may have lost it."""
        heading = self.replica.heading
        if self._vote and self._vote[1] is not self.guest and self.guest and self.guest.offer:
            match, self._vote = self._vote[0], None
            if (heading.match, heading.phase) == (match, Phase.OVER):
                self.ask_rematch()

    def _watch_contacts(self) -> None:
        now = self.now
        for contact in list(self.contacts):
            if caller := contact.caller:
                caller.check(now)
                interval = _RESTING_PING_INTERVAL if caller.resting else PING_INTERVAL
                if caller.seat and (ping := contact.pinger.ping(now, interval)):
                    caller.send_now(ping)
            elif now - contact.last_heard > TIMEOUT:
                self._end(contact, goodbye.TIMED_OUT, keep_seat=True)
        if self.host:
            self.host.expire(now)

    def _on_message(self, contact: Contact, data: bytes) -> bool:
        caller = contact.caller
        if not (caller or contact is self._upstream):
            return self._greet(contact, data)
        if goodbye.is_goodbye(data):
            # A released server gives no code. If we have just been silent, that is its reason.
            silent = self.now - self._updated_at > TIMEOUT - 1 or self.now - self._woke_at < 1
            reason = goodbye.read_goodbye(data, Code.TIMED_OUT if silent else Code.REFUSED)
            self._end(contact, reason, keep_seat=reason.code in _SEAT_KEPT_AFTER)
            return True
        if caller and len(data) == PING.size and data[0] == Kind.PONG:
            if valid := contact.pinger.on_pong(data, self.now):
                caller.last_heard = self.now
            return valid
        if caller:
            valid = caller.receive(data, self.now)
            contact.seated |= caller.seat is not None
            return valid
        assert self.guest
        if data and data[0] in (Kind.REDIRECT, Kind.FALLBACKS):
            return self._on_directions(contact, data)
        valid = self.guest.receive(data, self.now)
        if self.guest.offer:
            self.lost, self._give_up_at, self.ticket = None, inf, b""
        return valid

    def _on_directions(self, contact: Contact, data: bytes) -> bool:
        if not isinstance(self.guest, DeltaGuest):
            return False
        self.guest.count(data)
        if not self._capabilities & Can.REDIAL:
            return False
        if data[0] == Kind.FALLBACKS:
            self.fallbacks = Fallbacks.decode(data).addresses.split()[:MAX_FALLBACKS]
        else:
            self.redirect = Redirect.decode(data)
            reason = Reason(
                Code.REDIRECTED, f"sent to {protocol.clean(self.redirect.address)[:260]}"
            )
            self._end(contact, reason, keep_seat=True)
        return True

    def _greet(self, contact: Contact, data: bytes) -> bool:
        if hello.is_leftover(data):
            return False
        theirs = hello.read_hello(data)
        hosting = False
        if theirs.game:  # A server's hello names no game: it will answer ours.
            hosting = hello.we_host(contact.ours, theirs)
            hello.check_game(theirs, self.rules)
        hello.check_protocol(theirs, self.rules)
        if self._upstream or (not hosting and any(other.caller for other in self.contacts)):
            raise RefusedError(Code.REFUSED, "the other side is already in a match")
        if not hosting and self.host and self.host.away:
            raise RefusedError(Code.TRY_AGAIN, "a match is being kept for a player who is away")
        if not hosting:
            self._become_guest(contact, theirs)
            return True
        try:
            host = self.host or self._start_hosting()
        except Exception as error:  # From the game's ``start``. It belongs to ``update``.
            self._failure = error
            raise RefusedError(Code.RULES_FAILED, "the game's rules failed to start") from error
        hang_up = partial(self._dismiss, contact)
        contact.caller = Caller(host, contact.send, hang_up, self.now, console=contact.console)
        return self._on_message(contact, data)

    def _become_guest(self, contact: Contact, theirs: Hello) -> None:
        if self.host:
            self.host, self.replica = None, Replica(self.rules)
        self._upstream = contact
        if hello.speaks_protocol_2(theirs) and hello.speaks_protocol_2(contact.ours):
            self.guest = guest = DeltaGuest(self.replica, contact.send, self.meters, self.now)
            guest.join(
                self._capabilities, self.ticket, console=self.on_console, chosen=self._chosen
            )
        else:
            self.replica.number = 0
            self.replica.unconfirmed.clear()
            self.guest = WholeGuest(self.replica, contact.send, self.meters, self.now)

    def _start_hosting(self) -> Host[S, I]:
        self.host = host = Host(self.rules, self._seed)
        if self.replica.player is not None:  # We were a guest, and that host has gone.
            self.replica, self.lost, self._give_up_at = Replica(self.rules), None, inf
        self.guest = host.seat_local(self.replica, self._name, self.now)
        return host

    def _dismiss(self, contact: Contact, reason: Reason) -> None:
        if reason.code is not Code.NOT_NETCODE:  # That game would misread a goodbye.
            contact.send(goodbye.make_goodbye(reason))
        self._end(contact, reason, keep_seat=False)

    def _end(self, contact: Contact, reason: Reason, *, keep_seat: bool) -> None:
        if contact in self.contacts:
            self._remove(contact, reason, keep_seat=keep_seat)
            contact.hang_up(reason)

    def _remove(self, contact: Contact, reason: Reason, *, keep_seat: bool) -> None:
        if contact not in self.contacts:
            return
        self.contacts.remove(contact)
        if contact.caller:
            if contact.seated:
                self.replica.pinger = contact.pinger  # Its figures stand until there are newer.
            contact.caller.close(self.now, keep_seat=keep_seat)
        elif contact is self._upstream:
            self._upstream = None
            if not (keep_seat and self.replica.token):
                self.ended, self.lost = reason, None
                return
            self.guest = None
            if not self.lost:
                # The authority may take as long as a timeout to notice, and counts from then.
                self.lost, self._give_up_at = reason, self.now + self.replica.grace + TIMEOUT

    def _hello(self, *, host: bool) -> Hello:
        return hello.make_hello(
            self.rules, self._nonce, host=host, name=self._name, room=self._room
        )

    def _send(self, send: Send, data: bytes) -> None:
        self.meters.sent.count(data)
        send(data)
