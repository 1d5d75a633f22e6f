"""``Client``: one player's pipes, UDP lane and session, kept going through every failure."""

import contextlib
from enum import Enum, auto
from functools import partial
from typing import Generic, Self

from ..clock import Clock, monotonic
from ..netcode import Rules
from ..netcode.guest.connection import AuthorityConnection, JoinOptions
from ..netcode.guest.guest import Guest
from ..netcode.guest.lane import can_seal
from ..netcode.host import Host
from ..netcode.managed import ManagedSession
from ..netcode.pipe import SessionPipe
from ..netcode.protocol import Can, Redirect
from ..netcode.protocol.goodbye import FINAL
from ..netcode.rules import Control, I, S
from ..pipe.transports import finder_for
from ..pipe.transports.endpoint import Connect, Listen, Share, Tls, parse_endpoint
from ..pipe.waiting.descriptors import READ
from ..reasons import Code, Reason
from .addresses import MAX_REDIRECTS, Addresses
from .listening import ListeningPipes
from .pipes import Handlers, LinkPipes, Pipe, Pipes
from .udp import UdpSocket

_RETRY_PAUSE = 1.0
_DIAL_PATIENCE = 2.0  # Seconds without a connection, before trying another address that we know.


class _State(Enum):
    WAITING = auto()
    """The pipes have not been started. They will be at the deadline."""
    LOOKING = auto()
    """There is no connection. At the deadline we try the next address, if we know another."""
    JOINING = auto()
    """There is a connection, and no seat yet."""
    SEATED = auto()
    """We have a seat, as a host or as a guest."""
    STOPPED = auto()
    """We have given up, or been closed."""


def check_can_share(rules: Rules[S, I]) -> None:
    """Raise ``ValueError`` if the game needs more than the two players of an invitation."""
    needed = rules.min_players or (1 if rules.join else rules.players)
    if needed > 2:
        raise ValueError(
            f"{rules.name} needs {needed} players, and an invitation is for one friend: "
            "host it on the local network, or use a server"
        )


class Client(Generic[S, I]):
    """One player in a networked game. Enter ``with``, and call ``update`` every frame.

    It redials after any failure that may pass, and takes its seat again within the rules'
    ``grace``. It belongs to one thread.

    Args:
        rules: The game.
        endpoint: Any that a ``Link`` takes. With ``listen`` it hosts, and seats as many guests as
            the rules allow.
        name: What the other players see us as.
        room: The private room to create or join. A host seats only guests who name the same.
        udp: Use a server's UDP lane while it works. With ``tls`` that needs ``cryptography``.
        listed_room: The id of the room to ask for, from a server's list.
        clock: Gives the time for the session and for redialling.

    Raises:
        ValueError: The endpoint is malformed, ``name`` and ``room`` are far too long, or the
            endpoint is ``share`` and the game needs over two players.
    """

    def __init__(
        self,
        rules: Rules[S, I],
        endpoint: str = "auto",
        *,
        name: str = "",
        room: str = "",
        udp: bool = True,
        listed_room: int = 0,
        clock: Clock = monotonic,
    ) -> None:
        self.session: ManagedSession[S, I] | None = None
        """None until linked. It stays the same object across a rejoin, and is replaced only once
        its seat has been lost: it then stays for one more frame, with its last events to take."""
        self.ended: Reason | None = None
        """None, or why it has given up for good, as after a kick or with the wrong game."""
        parsed = parse_endpoint(endpoint)
        if isinstance(parsed, Share):
            check_can_share(rules)
        self._clock, self._addresses = clock, Addresses(endpoint)
        self._listens, self._dials = isinstance(parsed, Listen), isinstance(parsed, Connect | Tls)
        self._tls_name = parsed.host if isinstance(parsed, Tls) else None

        capabilities = Can.REJOIN | (Can.REDIAL if self._dials else 0)
        if self._tls_name:
            capabilities |= Can.TLS | (Can.SEAL if udp and can_seal() else 0)
        options = JoinOptions(listed_room=listed_room).adding(capabilities)
        self._new_session = partial(ManagedSession, rules, name=name, room=room, options=options)
        # ``session`` becomes this one once it is linked and the last one's end has been shown.
        self._current = self._new_session(clock())
        self._end_shown = False

        self._state, self._deadline = _State.WAITING, clock()
        self._trouble: Reason | None = None  # Why the last connection ended.
        self._pipes: Pipes
        if isinstance(parsed, Listen):
            self._pipes = ListeningPipes(finder_for(parsed), rules.players, self._on_open, clock)
        else:
            self._pipes = LinkPipes(endpoint, self._on_open)
        self._closing: list[Pipes] = []  # Earlier pipes, whose last messages are still leaving.
        self._wants_udp = udp
        self._udp: UdpSocket | None = None
        self._lane_tried_for: AuthorityConnection[S, I] | None = None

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
        if isinstance(role := self._current.role, Guest) and role.lost:
            return Reason(Code.REJOINING, f"{role.lost}; rejoining")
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

    @property
    def listening_on(self) -> str:
        """The address that it listens on, or nothing."""
        status = self._pipes.status
        return status.subject if status.code is Code.LISTENING else ""

    def update(self, control: Control[S, I]) -> None:
        """Do the networking and run the ticks that are due, without blocking.

        Exceptions propagate as they do from ``Session.update``.

        Args:
            control: ``control(state, player)`` returns our input, as for ``Session.update``.
        """
        if self._end_shown:
            self.session, self._end_shown = None, False
        self.poll()
        self._current.update(self._clock(), control)
        self._advance()
        if self.session and self.session is not self._current:
            self._end_shown = True

    def poll(self, timeout: float = 0.0) -> None:
        """Do the networking alone. Call it in place of a sleep between frames, for less lag.

        Args:
            timeout: The most seconds to wait for something to arrive.
        """
        self._start_if_due()
        self._pipes.poll(timeout, {self._udp.fd: READ} if self._udp else {})
        for datagram in self._udp.receive() if self._udp else ():
            self._current.receive_datagram(datagram, self._clock())
        for pipes in list(self._closing):
            pipes.poll(0.0, {})
            if pipes.stopped:
                pipes.close()
                self._closing.remove(pipes)
        self._advance()

    def kick(self, player: int, reason: str = "") -> bool:
        """Remove a guest from the game that we host. Their client does not redial.

        For ten minutes we also refuse anyone with the same name at the same address.

        Args:
            player: Their number. They may be away.
            reason: What they are told.

        Returns:
            False if nobody has that number.

        Raises:
            RuntimeError: We are not the host.
            ValueError: That player is ourselves.
        """
        if not isinstance(host := self._current.role, Host):
            raise RuntimeError("only the host can kick a player")
        if player == self._current.player:
            raise ValueError("the host cannot kick itself")
        return host.kick(player, reason)

    def close(self) -> None:
        """Say goodbye, which frees our seat at once, and release everything.

        Like ``Link.disable``, it waits a moment for the goodbye to leave.
        """
        self._current.leave()
        self.ended, self._state = self.ended or self._current.ended, _State.STOPPED
        self._close_lane()
        for pipes in (self._pipes, *self._closing):
            pipes.close()
        self._closing = []

    def _enter(self, state: _State, seconds: float = 0.0) -> None:
        self._state, self._deadline = state, self._clock() + seconds

    def _start_if_due(self) -> None:
        if self._state is _State.WAITING and self._clock() >= self._deadline:
            self._enter(_State.LOOKING, _DIAL_PATIENCE)
            self._pipes.start()

    def _on_open(self, pipe: Pipe) -> Handlers:
        self._advance()
        session, clock = self._current, self._clock

        def hang_up(reason: Reason) -> None:
            self._on_hang_up(opened, reason)
            pipe.drop()

        def on_close(reason: Reason) -> None:
            self._trouble = reason
            session.disconnect(opened, reason, clock())

        opened = session.connect(
            pipe.send,
            hang_up,
            clock(),
            prefer_host=pipe.is_host,
            console=pipe.is_console,
            address=pipe.address,
            open_to_anyone=self._listens,
        )
        if not self._pipes.accepts_any_peer:  # Otherwise this peer may be no game at all.
            self.session = self.session or session
        return Handlers(lambda data: session.receive_from(opened, data, clock()), on_close)

    def _on_hang_up(self, pipe: SessionPipe, reason: Reason) -> None:
        """Decide whether a connection that the netcode has ended was our last."""
        self._trouble = reason
        self._take_fallbacks()  # They may have come in the same read as the goodbye.
        if reason.code is Code.SHUTTING_DOWN and self._addresses.has_alternative:
            return
        # A host goes on without a guest. We give up if we were the guest, or if there is only one
        # peer to be had and it will never do.
        was_guest = self._current.ended is not None
        hopeless = not (pipe.was_seated or self._pipes.accepts_any_peer)
        if reason.code in FINAL and (was_guest or hopeless):
            self._give_up(reason)

    def _give_up(self, reason: Reason) -> None:
        self.ended = self._current.ended = reason

    def _take_fallbacks(self) -> None:
        if isinstance(guest := self._current.role, Guest) and guest.fallbacks:
            self._addresses.set_fallbacks(guest.fallbacks)
            guest.fallbacks = []

    def _advance(self) -> None:
        """Change state according to whatever the last messages and ticks have done."""
        session, role = self._current, self._current.role
        self._take_fallbacks()
        if session.ended or role.connection is not self._lane_tried_for:
            self._close_lane()
        if self.ended:
            if self._state is not _State.STOPPED:
                self._enter(_State.STOPPED)
                self._pipes.stop()
        elif isinstance(role, Guest) and (redirect := role.redirect):
            role.redirect = None
            self._follow_redirect(redirect)
        elif session.ended:
            self._start_over(session.ended)
        elif role.connection and role.connection.seated:
            self._on_seated(role.connection)
        elif self._state is not _State.WAITING:
            self._keep_looking()

    def _on_seated(self, connection: AuthorityConnection[S, I]) -> None:
        self._state, self._addresses.redirects = _State.SEATED, 0
        self.session = self.session or self._current
        if not self._current.is_host:
            self._trouble = None
            self._open_lane(connection)

    def _keep_looking(self) -> None:
        if self._pipes.connected:
            self._state = _State.JOINING
        elif self._pipes.finder.given_up:
            self._give_up(self._pipes.status)
        elif self._state is not _State.LOOKING:
            self._enter(_State.LOOKING, _DIAL_PATIENCE)
        elif self._clock() > self._deadline:
            self._dial_next()

    def _start_over(self, reason: Reason) -> None:
        """Come back as a new player, since the seat is lost or was never given."""
        self._current = self._new_session(self._clock())
        if reason.code is Code.SHUTTING_DOWN:
            self._dial_next()
        elif reason.code is Code.TRY_AGAIN and self._dials:
            self._addresses.redirects = 0
            self._dial(self._addresses.current, _RETRY_PAUSE)

    def _follow_redirect(self, redirect: Redirect) -> None:
        if self._current.ended:
            self._current = self._new_session(self._clock())
        self._addresses.redirects += 1
        endpoint = self._addresses.endpoint_at(redirect.address)
        if endpoint and self._addresses.redirects <= MAX_REDIRECTS:
            guest = self._current.role
            assert isinstance(guest, Guest)
            guest.ticket = redirect.ticket
            self._dial(endpoint)
        else:
            problem = "again and again" if endpoint else "to an address that is not valid"
            self._give_up(Reason(Code.REFUSED, f"the server redirected us {problem}"))

    def _dial_next(self) -> None:
        self._addresses.redirects = 0  # Being sent to a server that does not answer is no loop.
        if (endpoint := self._addresses.next_endpoint()) != self._addresses.current:
            self._dial(endpoint)

    def _dial(self, endpoint: str, pause: float = 0.0) -> None:
        self._pipes.stop()
        self._closing.append(self._pipes)
        self._pipes, self._addresses.current = LinkPipes(endpoint, self._on_open), endpoint
        if self._tls_name:  # The certificate must bear the first name, wherever we are sent.
            self._pipes.finder.expect_name(self._tls_name)
        self._enter(_State.WAITING, pause)
        self._start_if_due()  # Or the status would say, for a frame, that multiplayer is off.

    def _open_lane(self, connection: AuthorityConnection[S, I]) -> None:
        offer = connection.sealed_offer if self._tls_name else connection.offer
        if connection is self._lane_tried_for or not (self._wants_udp and offer and offer.port):
            return
        self._lane_tried_for = connection
        # Use the port that we dialled and not the one offered, since a server may be published
        # under another number. Through a bridge, the lane simply never comes up.
        if pipe := self._pipes.dialled_socket:
            with contextlib.suppress(OSError):
                self._udp = UdpSocket(pipe)
                connection.open_lane(self._udp.send)

    def _close_lane(self) -> None:
        if self._udp:
            self._udp.close()
        self._udp = self._lane_tried_for = None
