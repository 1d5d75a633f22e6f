"""One player's side of one connection, whether they turn out to be host or guest."""

import statistics
from collections.abc import Sequence
from typing import Generic, Self

from ..messages import Message
from ..reasons import Reason
from . import protocol
from .figures import Figures
from .guest.guest import Control
from .guest.replica import Replica
from .participant import Contact, Participant
from .protocol import NOBODY, Chat, Phase, Send
from .rules import DRAW, I, Rules, S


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
        room: On a server, the private room to create or join.
        seed: Fixes the choice of host and the matches' seeds. The peer's must differ.

    Raises:
        ValueError: ``name`` and ``room`` together do not fit in a hello of 512 bytes.
    """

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
        participant = Participant(rules, now, name=name, room=room, seed=seed)
        self._participant = participant
        self._contact: Contact | None = participant.connect(
            send, self._on_hang_up, now, prefer_host=prefer_host
        )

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
        participant = Participant(rules, now, name=name, seed=seed)
        participant.play_alone(opponents)
        return cls._around(participant)

    @classmethod
    def _around(cls, participant: Participant[S, I]) -> Self:
        session = cls.__new__(cls)
        session._participant, session._contact = participant, None  # noqa: SLF001
        return session

    @property
    def rules(self) -> Rules[S, I]:
        """The game that is being played."""
        return self._participant.rules

    @property
    def ended(self) -> Reason | None:
        """None, or why the session is over. ``docs/netcode.md`` lists the codes."""
        return self._participant.ended

    @ended.setter
    def ended(self, reason: Reason | None) -> None:
        self._participant.ended = reason

    @property
    def is_host(self) -> bool:
        """Whether the rules run on this side. False until the peer's hello has arrived."""
        return self._participant.host is not None

    @property
    def player(self) -> int | None:
        """Our number, from 0, or None until the host has welcomed us."""
        return self._replica.player

    @property
    def phase(self) -> Phase:
        """Where the match stands, as of the latest snapshot."""
        return Phase(self._replica.heading.phase)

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
        return self._replica.heading.detail / 10 if self.phase is Phase.COUNTDOWN else 0.0

    @property
    def winner(self) -> int | None:
        """The winning player or ``DRAW`` during ``Phase.OVER``, and otherwise None."""
        if self.phase is not Phase.OVER:
            return None
        return DRAW if self._replica.heading.detail == NOBODY else self._replica.heading.detail

    @property
    def rematch(self) -> tuple[bool, bool]:
        """Whether we have asked for a rematch, and whether anyone else has."""
        votes = self._replica.heading.flags
        return bool(votes & protocol.VOTED), bool(votes & protocol.OTHERS_VOTED)

    @property
    def names(self) -> dict[int, str]:
        """The name of each player in the room, by number."""
        return dict(self._replica.names)

    @property
    def away(self) -> set[int]:
        """The players whose seats are being kept for them. It includes us while we redial."""
        ourselves = self._participant.lost and self.ended is None
        return self._replica.away | (
            {self.player} if ourselves and self.player is not None else set()
        )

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
        participant, replica = self._participant, self._replica
        pinger = participant.pinger
        trips, meters = tuple(pinger.round_trips), participant.meters
        measured = replica.latencies and not self.is_host
        return Figures(
            round_trip=trips[-1] if trips else None,
            jitter=pinger.jitter,
            round_trips=trips,
            latency=statistics.median(replica.latencies) if measured else None,
            interpolation_delay=replica.interpolator.delay,
            snapshots=replica.snapshots,
            corrections=replica.predictor.corrections,
            frames=replica.interpolator.frames,
            starved_frames=replica.interpolator.starved,
            refused=meters.refused,
            bytes_in=meters.received.bytes,
            bytes_out=meters.sent.bytes,
            packets_in=meters.received.packets,
            packets_out=meters.sent.packets,
            udp=participant.guest is not None and participant.guest.uses_udp,
        )

    def receive(self, data: bytes, now: float) -> None:
        """Take a message from the pipe.

        A bad one is counted in ``figures.refused`` and never raises. A bad hello or a goodbye sets
        ``ended``, after which messages are ignored.

        Args:
            data: One whole message.
            now: The time in seconds.
        """
        if self._contact:
            self._participant.receive(self._contact, data, now)

    def update(self, now: float, control: Control[S, I]) -> None:
        """Run the ticks that are due, send pings, and end the session if the peer is silent.

        After a stall it makes up at most 0.25 s. An exception from the rules propagates.

        Args:
            now: The time in seconds.
            control: ``control(state, player)`` returns our input. It is called once a tick, with
                the predicted state, which it must not change.

        Raises:
            ValueError: An input, or on the host the state, holds a NaN, an infinity, an unknown
                enum value or a value that does not fit its field.
        """
        self._participant.update(now, control)

    def view(self, now: float, intent: I) -> S | None:
        """Build the state to draw: our avatar predicted, and everything else interpolated.

        Args:
            now: The time in seconds.
            intent: The input that is held now, so that the avatar moves between ticks too.

        Returns:
            A new copy of the state, or None before the first snapshot.
        """
        participant = self._participant
        participant.now = max(participant.now, now)
        fraction, linked = participant.steps.fraction(now), participant.guest is not None
        return self._replica.view(intent, fraction, now, linked=linked)

    def command(self, message: Message) -> None:
        """Have the authority run a command, once and in order, even across a rejoin.

        It waits while the match has yet to start or is paused, and is void if the match ends first.

        Args:
            message: An instance of one of the rules' ``commands``, of at most 500 bytes.

        Raises:
            TypeError: It is of another type.
            ValueError: It is too large, or a value is not valid for its field.
            OverflowError: 4,096 commands are waiting already.
        """
        self._replica.commands.add(message)
        self._flush()

    def take_events(self) -> list[Message]:
        """Return the events whose ticks the view has reached, each once and in order.

        Call it every frame: only the newest 8,192 are kept.
        """
        return self._replica.take_events(self._participant.now, ended=self.ended is not None)

    def ready(self) -> None:
        """Say that the next match may start, in a game with ``min_players``."""
        between_matches = self.phase in (Phase.WAITING, Phase.OPPONENT_LEFT)
        if self.rules.min_players and between_matches:
            self._replica.wants_ready = True
            self._flush()

    def ask_rematch(self) -> None:
        """Vote for a new match. It counts only during ``Phase.OVER``, and bots always agree."""
        self._participant.ask_rematch()

    def say(self, text: str) -> None:
        """Send a line of chat, which appears in everyone's ``chat``, ours included.

        Args:
            text: The line. If it is too long (80 characters, unless a server differs) or comes too
                soon after others, the host answers with a notice instead.
        """
        if self.ended is None and (guest := self._participant.guest):
            guest.send(Chat(0, protocol.clean(text)[:1000]).encode())

    @property
    def udp_port(self) -> int | None:
        """The port of the UDP lane if a server has offered one, and otherwise None."""
        guest = self._participant.guest
        return (guest.offer.port or None) if guest and guest.offer else None

    def open_lane(self, send: Send) -> None:
        """Use UDP for inputs and snapshots while it gets through, and the pipe otherwise.

        It does nothing until the server has welcomed us, so wait for ``udp_port``.

        Args:
            send: Sends one datagram to the server's ``udp_port``. It may lose them.
        """
        if guest := self._participant.guest:
            guest.open_lane(send)

    def receive_datagram(self, datagram: bytes, now: float) -> None:
        """Take a datagram from the UDP lane. A bad or foreign one is ignored, and never raises.

        Args:
            datagram: The bytes as they arrived.
            now: The time in seconds.
        """
        if self.ended is None:
            self._participant.receive_datagram(datagram, now)

    @property
    def _replica(self) -> Replica[S, I]:
        return self._participant.replica

    def _flush(self) -> None:
        if self._participant.guest and self.ended is None:
            self._participant.guest.flush(self._participant.now)

    def _on_hang_up(self, reason: Reason) -> None:
        self.ended = reason


def session_for(participant: Participant[S, I]) -> Session[S, I]:
    """The public face of a participant whose connections are driven by our own code."""
    return Session._around(participant)  # noqa: SLF001


def participant_of(session: Session[S, I]) -> Participant[S, I]:
    """For the project's own tools, which need more of a session than its public names."""
    return session._participant  # noqa: SLF001
