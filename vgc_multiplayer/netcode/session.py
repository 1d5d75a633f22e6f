"""One player's side of one connection, whether they turn out to be host or guest."""

import logging
import random
import statistics
from collections.abc import Sequence
from typing import Generic, NamedTuple, Self

from ..messages import Message
from ..reasons import Code, Reason
from . import protocol
from .figures import Counters, Figures
from .guest.connection import JoinOptions
from .guest.guest import Guest
from .guest.replica import Replica
from .host import Host
from .pipe import SessionPipe
from .protocol import BETWEEN_MATCHES, NOBODY, TIMEOUT, Chat, Hello, Phase, Send, goodbye, hello
from .protocol.goodbye import RefusedError
from .rules import DRAW, Control, I, Rules, S
from .timestep import Timestep

log = logging.getLogger("vgc_multiplayer.netcode")


class _Opening(NamedTuple):
    """A connection on which we have sent our hello, and wait for the peer's."""

    hello: Hello
    began: float


class Session(Generic[S, I]):
    """One player's side of a networked match. It does no I/O and reads no clock.

    Make one when the pipe connects, which sends the hello, and discard it when the pipe
    disconnects. Pass it every message with ``receive``, call ``update`` every frame, and draw
    ``view``. When ``ended`` holds a reason, show it and drop the connection. A ``Client`` does all
    of that for you, and rejoins too.

    Args:
        rules: The game.
        send: Sends one message to the peer, reliably and in order, as ``Link.send`` does.
        now: The time in seconds, on any clock that never goes back. Use it for every call.
        prefer_host: Ask to host. If both sides ask, or neither does, chance decides.
        name: What the other players see us as.
        room: The private room to create or join. A host seats only guests who name the same.
        seed: Fixes the choice of host and the matches' seeds. The peer's must differ.

    Raises:
        ValueError: ``name`` and ``room`` together do not fit in a hello of 512 bytes.
    """

    _pipe: SessionPipe | None
    _start_error: Exception | None

    def __init__(
        self,
        rules: Rules[S, I],
        send: Send,
        now: float,
        *,
        prefer_host: bool = False,
        name: str = "",
        room: str = "",
        seed: int | None = None,
    ) -> None:
        self._prepare(rules, now, name, room, seed, JoinOptions())
        # We cannot tell whether the pipe leads to a console, so keep to what one can take.
        self._pipe = SessionPipe(send, self._end, self._counters, largest=protocol.CONSOLE_LARGEST)
        self._open(self._pipe, now, prefer_host=prefer_host)

    @classmethod
    def alone(
        cls,
        rules: Rules[S, I],
        now: float,
        opponents: Sequence[Control[S, I]] = (),
        *,
        name: str = "",
        seed: int | None = None,
    ) -> Self:
        """Start a game against bots, with no connection.

        Args:
            rules: The game.
            now: The time in seconds.
            opponents: A ``control(state, player)`` for each bot. Any beyond the game's number of
                players are ignored.
            name: Our name.
            seed: Fixes the matches' seeds.

        Returns:
            A session that hosts, in which we are player 0.
        """
        session = cls.__new__(cls)
        session._prepare(rules, now, name, "", seed, JoinOptions())  # noqa: SLF001
        session._start_hosting().add_bots(opponents, now)  # noqa: SLF001
        return session

    @property
    def rules(self) -> Rules[S, I]:
        """The game that is being played."""
        return self._rules

    @property
    def ended(self) -> Reason | None:
        """None, or why the session is over. ``docs/reference/netcode.md`` lists the codes."""
        return self._role.ended

    @ended.setter
    def ended(self, reason: Reason | None) -> None:
        self._role.ended = reason

    @property
    def is_host(self) -> bool:
        """Whether the rules run on this side. False until the peer's hello has arrived."""
        return isinstance(self._role, Host)

    @property
    def player(self) -> int | None:
        """Our number, from 0, or None until the host has welcomed us."""
        return self._replica.player

    @property
    def phase(self) -> Phase:
        """Where the match stands, as of the latest snapshot."""
        return Phase(self._replica.header.phase)

    @property
    def state(self) -> S | None:
        """The host's latest state, or None. It is not predicted or blended. Do not change it."""
        return self._replica.state

    @property
    def predicted(self) -> Message | None:
        """Our avatar after the inputs that the host has yet to confirm, or None if we have none."""
        return self._replica.predictor.avatar

    @property
    def countdown(self) -> float:
        """Seconds until play starts during ``Phase.COUNTDOWN``, and otherwise 0."""
        return self._replica.header.detail / 10 if self.phase is Phase.COUNTDOWN else 0.0

    @property
    def winner(self) -> int | None:
        """The winning player or ``DRAW`` during ``Phase.OVER``, and otherwise None."""
        if self.phase is not Phase.OVER:
            return None
        return DRAW if self._replica.header.detail == NOBODY else self._replica.header.detail

    @property
    def rematch(self) -> tuple[bool, bool]:
        """Whether we have asked for a rematch, and whether anyone else has."""
        votes = self._replica.header.flags
        return bool(votes & protocol.VOTED), bool(votes & protocol.OTHERS_VOTED)

    @property
    def names(self) -> dict[int, str]:
        """The name of each player in the room, by number."""
        return dict(self._replica.names)

    @property
    def away(self) -> set[int]:
        """The players whose seats are being kept for them. It includes us while we redial."""
        away, role = set(self._replica.away), self._role
        if isinstance(role, Guest) and role.lost and self.ended is None and self.player is not None:
            away.add(self.player)
        return away

    @property
    def ready_players(self) -> set[int]:
        """The players who have called ``ready`` for the next match."""
        return set(self._replica.ready)

    @property
    def chat(self) -> list[tuple[str, str]]:
        """The last 50 lines as ``(name, text)``. The name is empty for a host's notice."""
        return list(self._replica.chat)

    @property
    def figures(self) -> Figures:
        """The statistics as they stand now."""
        replica, counters, connection = self._replica, self._counters, self._role.connection
        round_trips = self._role.round_trips
        trips = tuple(round_trips.times)
        measured = replica.latencies and not self.is_host
        return Figures(
            round_trip=trips[-1] if trips else None,
            jitter=round_trips.jitter,
            round_trips=trips,
            latency=statistics.median(replica.latencies) if measured else None,
            interpolation_delay=replica.interpolator.delay,
            snapshots=replica.snapshots,
            corrections=replica.predictor.corrections,
            frames=replica.interpolator.frames,
            starved_frames=replica.interpolator.starved,
            refused=counters.refused,
            bytes_in=counters.received.bytes,
            bytes_out=counters.sent.bytes,
            packets_in=counters.received.packets,
            packets_out=counters.sent.packets,
            udp=connection is not None and connection.uses_udp,
        )

    def receive(self, data: bytes, now: float) -> None:
        """Take a message from the pipe.

        A bad one is counted in ``figures.refused`` and never raises. A bad hello or a goodbye sets
        ``ended``, after which messages are ignored.

        Args:
            data: One whole message.
            now: The time in seconds.
        """
        if self._pipe:
            self._receive(self._pipe, data, now)

    def update(self, now: float, control: Control[S, I]) -> None:
        """Run the ticks that are due, send pings, and end the session if the peer is silent.

        After a stall it makes up at most 0.25 s. An exception from ``control`` propagates, and on
        the host so does one from the rules, unless ``move``, ``act`` or ``command`` raised it
        for a guest. That is logged, and the guest is dropped.

        Args:
            now: The time in seconds.
            control: ``control(state, player)`` returns our input. It is called once a tick, with
                the predicted state, which it must not change.

        Raises:
            ValueError: An input, or on the host the state, holds a NaN, an infinity, an unknown
                enum value or another value that its field's type does not allow.
            OverflowError: On the host, the rules made over 8,192 events for it at once.
        """
        self._now = now
        if error := self._start_error:
            self._start_error = None
            raise error
        if self.ended is None:
            self._role.update(now, control, self._steps.take(now), self._steps.skipped)
            for pipe, opening in list(self._openings.items()):
                if now - opening.began > TIMEOUT:
                    del self._openings[pipe]
                    pipe.close(goodbye.TIMED_OUT)
        self._counters.received.roll(now)
        self._counters.sent.roll(now)

    def view(self, now: float, intent: I) -> S | None:
        """Build the state to draw: our avatar predicted, and everything else interpolated.

        Args:
            now: The time in seconds.
            intent: The input that is held now, so that the avatar moves between ticks too.

        Returns:
            A new copy of the state, or None before the first snapshot.
        """
        self._now = max(self._now, now)
        fraction, linked = self._steps.fraction(now), self._role.connection is not None
        return self._replica.view(intent, fraction, now, linked=linked)

    def command(self, message: Message) -> None:
        """Have the authority run a command, once and in order, even across a rejoin.

        It waits while the match has yet to start or is paused, and is void if the match that we are
        seeing has ended, or ends first.

        Args:
            message: An instance of one of the rules' ``commands``, of at most 500 bytes.

        Raises:
            TypeError: It is of another type.
            ValueError: It is too large, or a value is not valid for its field.
            OverflowError: 4,096 commands are waiting already.
        """
        self._replica.add_command(message)
        self._flush()

    def take_events(self) -> list[Message]:
        """Return the events whose ticks the view has reached, each once and in order.

        Call it every frame: only the newest 8,192 are kept.
        """
        return self._replica.take_events(self._now, ended=self.ended is not None)

    def ready(self) -> None:
        """Say that the next match may start, in a game with ``min_players``."""
        if self.rules.min_players and self.phase in BETWEEN_MATCHES:
            self._replica.wants_ready = True
            self._flush()

    def ask_rematch(self) -> None:
        """Vote for a new match. It counts only during ``Phase.OVER``, and bots always agree."""
        if self.ended is None:
            self._role.ask_rematch()

    def say(self, text: str) -> None:
        """Send a line of chat, which appears in everyone's ``chat``, ours included.

        Args:
            text: The line. If it is too long (80 characters, unless a server differs) or comes too
                soon after others, the host answers with a notice instead.
        """
        if self.ended is None and (connection := self._role.connection):
            connection.send(Chat(0, protocol.fitted(protocol.clean(text))).encode())

    @property
    def udp_port(self) -> int | None:
        """The port of the UDP lane if a server has offered one, and otherwise None."""
        connection = self._role.connection
        return (connection.offer.port or None) if connection and connection.offer else None

    def open_lane(self, send: Send) -> None:
        """Use UDP for inputs and snapshots while it gets through, and the pipe otherwise.

        It does nothing until the server has welcomed us, so wait for ``udp_port``.

        Args:
            send: Sends one datagram to the server's ``udp_port``. It may lose them.
        """
        if connection := self._role.connection:
            connection.open_lane(send)

    def receive_datagram(self, datagram: bytes, now: float) -> None:
        """Take a datagram from the UDP lane. A bad or foreign one is ignored, and never raises.

        Args:
            datagram: The bytes as they arrived.
            now: The time in seconds.
        """
        if self.ended is None and isinstance(self._role, Guest):
            self._now = now
            self._role.receive_datagram(datagram, now)

    @property
    def _replica(self) -> Replica[S, I]:
        return self._role.replica

    def _prepare(
        self,
        rules: Rules[S, I],
        now: float,
        name: str,
        room: str,
        seed: int | None,
        options: JoinOptions,
    ) -> None:
        """Set up a session that has no connection yet."""
        dice = random.Random(seed)
        self._nonce = dice.getrandbits(32)
        self._match_seed = None if seed is None else dice.getrandbits(32)
        self._rules, self._name, self._room, self._options = rules, name, room, options
        hello.make_hello(rules, 0, host=False, name=name, room=room)  # Refuse long names at once.
        self._now = now
        self._steps = Timestep(rules.tick_rate, now)
        self._counters = Counters(now)
        # A session is a guest with no seat until a peer's hello says that we host.
        self._role: Host[S, I] | Guest[S, I] = Guest(rules, options, self._counters)
        self._pipe = None
        self._openings: dict[SessionPipe, _Opening] = {}
        self._start_error = None

    def _end(self, reason: Reason) -> None:
        self.ended = reason

    def _flush(self) -> None:
        if self._role.connection and self.ended is None:
            self._role.connection.flush(self._now)

    def _open(self, pipe: SessionPipe, now: float, *, prefer_host: bool) -> None:
        """Send the hello on a new connection."""
        role = self._role
        if isinstance(role, Host):
            prefer_host = prefer_host or role.is_keeping_a_seat
        elif role.replica.token:  # We are rejoining.
            prefer_host = False
        # Anyone may connect to an open port, and must not be told the name that lets them in.
        room = "" if pipe.open_to_anyone else self._room
        ours = hello.make_hello(
            self._rules, self._nonce, host=prefer_host, name=self._name, room=room
        )
        self._openings[pipe] = _Opening(ours, now)
        pipe.send(ours.encode())

    def _receive(self, pipe: SessionPipe, data: bytes, now: float) -> None:
        """Take a message. This is the one boundary at which a peer's failures are contained."""
        if self.ended is not None or pipe.closed:
            return
        self._now = now
        self._counters.received.count(data)
        try:
            if pipe in self._openings:
                valid = self._on_hello(pipe, data)
            else:
                valid = self._role.receive(pipe, data, now)
        except RefusedError as refusal:
            valid = False
            self._refuse(pipe, refusal)
        except Exception:
            valid = False
            log.exception("dropping a peer, after an error on one of its messages")
            self._refuse(pipe, RefusedError(Code.REFUSED, "a message could not be handled"))
        if not valid:
            self._counters.refused += 1

    def _refuse(self, pipe: SessionPipe, refusal: RefusedError) -> None:
        if not pipe.closed:
            self._forget(pipe, refusal.own_reason, keep_seat=False)
            pipe.dismiss(refusal.reason, refusal.own_reason)

    def _forget(self, pipe: SessionPipe, reason: Reason, *, keep_seat: bool) -> None:
        if not self._openings.pop(pipe, None):
            self._role.disconnect(pipe, reason, self._now, keep_seat=keep_seat)

    def _on_hello(self, pipe: SessionPipe, data: bytes) -> bool:
        """Decide who hosts, and hand the connection to our role."""
        if hello.is_leftover(data):
            return False
        theirs, role = hello.read_hello(data), self._role
        hosting = False
        if theirs.game:  # A server's hello names no game: it will check ours.
            hosting = hello.we_host(self._openings[pipe].hello, theirs)
            hello.check_game(theirs, self._rules)
        if role.has_peers and not (hosting and isinstance(role, Host)):
            raise RefusedError(Code.REFUSED, "the other side is already in a match")
        if hosting:
            host = role if isinstance(role, Host) else self._host_for_peer()
            del self._openings[pipe]
            host.accept(pipe, theirs, self._now)
            return True
        if pipe.open_to_anyone and self._room:
            raise RefusedError(Code.REFUSED, "a player who hosts a private room cannot be a guest")
        if isinstance(role, Host):
            if role.is_keeping_a_seat:
                raise RefusedError(Code.TRY_AGAIN, "a match is being kept for a player who is away")
            self._role = role = Guest(self._rules, self._options, self._counters)
        del self._openings[pipe]
        role.connect(pipe, self._now)
        return True

    def _host_for_peer(self) -> Host[S, I]:
        try:
            return self._start_hosting()
        except Exception as error:  # From the game's ``start``. It is for ``update`` to raise.
            self._start_error = error
            raise RefusedError(Code.RULES_FAILED, "the game's rules failed to start") from error

    def _start_hosting(self) -> Host[S, I]:
        # Commands that were given before the roles were known are for this match.
        earlier = self._replica if self._replica.player is None else None
        host = Host(self._rules, self._match_seed, self._name, self._room, self._now)
        if earlier:
            host.replica.commands, host.replica.wants_ready = earlier.commands, earlier.wants_ready
        self._role = host
        return host
