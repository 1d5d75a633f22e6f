"""``Client``: one player's pipes, UDP lane and session, kept going through every failure."""

import contextlib
from functools import partial
from math import inf
from typing import Any, Generic, Self

from ..clock import monotonic
from ..netcode import Rules, Session
from ..netcode.guest.guest import Control, Guest
from ..netcode.guest.lane import can_seal
from ..netcode.participant import Contact, Participant
from ..netcode.protocol import Can
from ..netcode.protocol.goodbye import FINAL
from ..netcode.rules import I, S
from ..netcode.session import participant_of, session_for
from ..reasons import Code, Reason
from ..transports import finder_for
from ..transports.endpoint import Connect, Listen, Tls, parse_endpoint
from ..transports.waiting import READ
from .listening import ListeningPipes
from .pipes import Handlers, LinkPipes, Pipe, Pipes
from .udp import UdpSocket

MAX_REDIRECTS = 4
"""In a row. One more is taken for a loop."""

_RETRY_PAUSE = 1.0
_DIAL_PATIENCE = 2.0  # Seconds without a connection, before trying another address that we know.


class Client(Generic[S, I]):
    """One player in a networked game. Enter ``with``, and call ``update`` every frame.

    It redials after any failure that may pass, and takes its seat again within the rules'
    ``grace``. It belongs to one thread.

    Args:
        rules: The game.
        endpoint: Any that a ``Link`` takes. With ``listen`` it hosts, and seats as many guests as
            the rules allow.
        name: What the other players see us as.
        room: On a server, the private room to create or join.
        udp: Use a server's UDP lane while it works. With ``tls`` that needs ``cryptography``.

    Raises:
        ValueError: The endpoint is malformed, or ``name`` and ``room`` are far too long.
    """

    def __init__(
        self,
        rules: Rules[S, I],
        endpoint: str = "auto",
        *,
        name: str = "",
        room: str = "",
        udp: bool = True,
    ) -> None:
        self.session: Session[S, I] | None = None
        """None until linked. It stays the same object across a rejoin, and is replaced only once
        its seat has been lost: it then stays for one more frame, with its last events to take."""
        self.ended: Reason | None = None
        """None, or why it has given up for good, as after a kick or with the wrong game."""
        parsed = parse_endpoint(endpoint)
        self._endpoint = self._dialling = endpoint.strip()
        self._may_redial = isinstance(parsed, Connect | Tls)
        self._tls_name = parsed.host if isinstance(parsed, Tls) else None
        can = Can.REJOIN | Can.REDIAL * self._may_redial | Can.TLS * isinstance(parsed, Tls)
        can |= Can.SEAL if self._tls_name and udp and can_seal() else 0
        self._new_participant = partial(Participant, rules, name=name, room=room, capabilities=can)
        self._participant = self._new_participant(monotonic())
        self._end_shown = False
        self._pipes: Pipes
        if isinstance(parsed, Listen):
            self._pipes = ListeningPipes(finder_for(parsed), rules.players, self._on_open)
        else:
            self._pipes = LinkPipes(endpoint, self._on_open)
        self._closing: list[Pipes] = []
        self._start_at = 0.0
        self._dialling_since = inf
        self._fallbacks: list[str] = []
        self._redirects = 0
        self._trouble: Reason | None = None
        self._wants_udp = udp
        self._udp: UdpSocket | None = None
        self._lane_tried_for: Guest[S, I] | None = None

    def __enter__(self) -> Self:
        self._start_if_due()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def status(self) -> Reason:
        """What it is doing, in words fit for a player's screen."""
        looking, trouble = self._pipes.status, self._trouble
        if self.ended:
            return self.ended
        if lost := self._participant.lost:
            return Reason(Code.REJOINING, f"{lost}; rejoining")
        if trouble and trouble.code is Code.TRY_AGAIN:
            return Reason(Code.TRY_AGAIN, f"{trouble}; trying again")
        if connected := self._pipes.connected:
            return connected
        if trouble and trouble.code is Code.REDIRECTED:
            return Reason(Code.REDIRECTED, f"{trouble}; {looking}")
        return Reason(looking.code, f"{trouble}; {looking}") if trouble else looking

    @property
    def invitation(self) -> str | None:
        """With a ``share`` endpoint, what to tell a friend once it is known. Otherwise None."""
        return self._pipes.finder.invitation

    def update(self, control: Control[S, I]) -> None:
        """Do the networking and run the ticks that are due, without blocking.

        An exception from the rules or from ``control`` propagates.

        Args:
            control: ``control(state, player)`` returns our input, as for ``Session.update``.
        """
        if self._end_shown:
            self.session, self._end_shown = None, False
        self.poll()
        self._participant.update(monotonic(), control)
        self._follow_participant()
        if self.session and participant_of(self.session) is not self._participant:
            self._end_shown = True

    def poll(self, timeout: float = 0.0) -> None:
        """Do the networking alone. Call it in place of a sleep between frames, for less lag.

        Args:
            timeout: The most seconds to wait for something to arrive.
        """
        self._start_if_due()
        self._pipes.poll(timeout, {self._udp.fd: READ} if self._udp else {})
        for datagram in self._udp.receive() if self._udp else ():
            self._participant.receive_datagram(datagram, monotonic())
        for pipes in list(self._closing):
            pipes.poll(0.0, {})
            if pipes.stopped:
                pipes.close()
                self._closing.remove(pipes)
        self._follow_participant()

    def kick(self, player: int, reason: str = "") -> bool:
        """Remove a guest from the game that we host. Their client does not redial.

        Args:
            player: Their number. They may be away.
            reason: What they are told.

        Returns:
            False if nobody has that number.

        Raises:
            RuntimeError: We are not the host.
            ValueError: That player is ourselves.
        """
        if not self._participant.host:
            raise RuntimeError("only the host can kick a player")
        if player == self._participant.replica.player:
            raise ValueError("the host cannot kick itself")
        return self._participant.kick(player, reason)

    def close(self) -> None:
        """Say goodbye, which frees our seat at once, and release everything.

        Like ``Link.disable``, it waits a moment for the goodbye to leave.
        """
        self._participant.leave()
        self.ended, self._start_at = self.ended or self._participant.ended, inf
        self._close_lane()
        for pipes in (self._pipes, *self._closing):
            pipes.close()
        self._closing = []

    def _start_if_due(self) -> None:
        if (now := monotonic()) >= self._start_at:
            self._start_at, self._dialling_since = inf, now
            self._pipes.start()

    def _on_open(self, pipe: Pipe) -> Handlers:
        self._follow_participant()
        participant = self._participant

        def hang_up(reason: Reason) -> None:
            self._on_hang_up(contact, reason)
            pipe.drop()

        def on_close(reason: Reason) -> None:
            self._trouble = reason
            participant.disconnect(contact, reason, monotonic())

        contact = participant.connect(
            pipe.send, hang_up, monotonic(), prefer_host=pipe.is_host, console=pipe.is_console
        )
        if not self._pipes.takes_all_comers:  # Or else this may be a stray, who is no game of ours.
            self.session = self.session or session_for(participant)
        return Handlers(lambda data: participant.receive(contact, data, monotonic()), on_close)

    def _on_hang_up(self, contact: Contact, reason: Reason) -> None:
        self._trouble = reason
        fallbacks = self._fallbacks or self._participant.fallbacks  # Which came in this very read.
        was_sent_on = self._dialling != self._endpoint
        elsewhere = reason.code is Code.SHUTTING_DOWN and (fallbacks or was_sent_on)
        # A host goes on without a guest. We give up if we were the guest, or if there is only one
        # peer to be had and it will never do.
        was_guest = self._participant.ended is not None
        hopeless = not (contact.seated or self._pipes.takes_all_comers)
        if reason.code in FINAL and not elsewhere and (was_guest or hopeless):
            self.ended = self._participant.ended = reason

    def _follow_participant(self) -> None:
        """Act on whatever the last messages and ticks have changed."""
        participant = self._participant
        if participant.fallbacks:
            self._fallbacks = [e for a in participant.fallbacks if (e := self._endpoint_at(a))]
            participant.fallbacks = []
        if participant.ended or participant.guest is not self._lane_tried_for:
            self._close_lane()
        if participant.guest and participant.guest.offer and not participant.ended:
            self.session = self.session or session_for(participant)
            self._redirects, self._dialling_since = 0, monotonic()
            if not participant.host:
                self._trouble = None
                self._open_lane(participant.guest)
        elif self.ended:
            if not self._pipes.stopped:
                self._start_at = inf
                self._pipes.stop()
        elif participant.ended or participant.redirect:
            self._start_over()
        elif self._pipes.connected:
            self._dialling_since = monotonic()
        elif self._pipes.finder.given_up:
            self.ended = participant.ended = self._pipes.status
        elif monotonic() - self._dialling_since > _DIAL_PATIENCE:
            self._dial_next()

    def _start_over(self) -> None:
        old = self._participant
        redirect, old.redirect = old.redirect, None
        if old.ended:
            self._participant = self._new_participant(monotonic())
        if redirect:
            self._redirects += 1
            endpoint = self._endpoint_at(redirect.address)
            if endpoint and self._redirects <= MAX_REDIRECTS:
                self._participant.ticket = redirect.ticket
                self._dial(endpoint)
            else:
                problem = "again and again" if endpoint else "to an address that is not valid"
                reason = Reason(Code.REFUSED, f"the server redirected us {problem}")
                self.ended = self._participant.ended = reason
        elif old.ended and old.ended.code is Code.SHUTTING_DOWN:
            self._dial_next()
        elif old.ended and old.ended.code is Code.TRY_AGAIN and self._may_redial:
            self._redirects = 0
            self._dial(self._dialling, _RETRY_PAUSE)

    def _endpoint_at(self, address: str) -> str | None:
        """Another server, reached in the same way as the first, so that no protection is lost."""
        endpoint = f"{self._endpoint.partition(':')[0]}:{address}"
        try:
            parse_endpoint(endpoint)
        except ValueError:
            return None
        return endpoint

    def _dial_next(self) -> None:
        self._redirects = 0  # Being sent to a server that does not answer is no loop.
        known = list(dict.fromkeys([self._endpoint, *self._fallbacks]))
        place = known.index(self._dialling) + 1 if self._dialling in known else 0
        if (endpoint := known[place % len(known)]) != self._dialling:
            self._dial(endpoint)

    def _dial(self, endpoint: str, pause: float = 0.0) -> None:
        self._pipes.stop()
        self._closing.append(self._pipes)
        self._pipes, self._dialling = LinkPipes(endpoint, self._on_open), endpoint
        if self._tls_name:  # Whoever sent us here does not get to choose whom we believe.
            self._pipes.finder.expect_name(self._tls_name)
        self._start_at, self._dialling_since = monotonic() + pause, inf
        self._start_if_due()  # Or the status would say, for a frame, that multiplayer is off.

    def _open_lane(self, guest: Guest[S, I]) -> None:
        offer = guest.sealed_offer if self._tls_name else guest.offer
        if guest is self._lane_tried_for or not (self._wants_udp and offer):
            return
        self._lane_tried_for, pipe = guest, self._pipes.dialled_socket
        with contextlib.suppress(OSError):
            # On any other port we are talking through a bridge, which datagrams would go around.
            if pipe and pipe.getpeername()[1] == offer.port:
                self._udp = UdpSocket(pipe)
                guest.open_lane(self._udp.send)

    def _close_lane(self) -> None:
        if self._udp:
            self._udp.close()
        self._udp = self._lane_tried_for = None


def choose_room(client: Client[Any, Any], room_id: int) -> None:
    """For our own screens: make a client that has not started ask for this listed room."""
    new = client._new_participant = partial(client._new_participant, chosen=room_id)  # noqa: SLF001
    client._participant = new(monotonic())  # noqa: SLF001


def address_of(client: Client[Any, Any]) -> str:
    """For our own screens: the address that it listens on, or nothing."""
    status = client._pipes.status  # noqa: SLF001
    return status.subject if status.code is Code.LISTENING else ""
