"""A whole match, played on a virtual clock."""

from functools import partial
from typing import Generic

from ...reasons import Code, Reason
from ..guest.connection import JoinOptions
from ..host import Host
from ..managed import ManagedSession
from ..protocol import Can
from ..protocol.goodbye import FINAL
from ..rules import Control, I, Rules, S
from ..session import Session
from .network import Cable, Network, Station

_CUT = Reason(Code.BROKEN, "the connection was cut")


class SimulatedMatch(Generic[S, I]):
    """A host and its guests on a virtual clock. The same arguments give the same match.

    Args:
        rules: The game.
        control: ``control(state, player)`` returns the input of any player.
        round_trip: In seconds. Each message takes half of it.
        jitter: The most by which a message is early or late, in seconds. Order is kept.
        frame_rate: How many times a second each side calls ``update`` and ``view``.
        seed: Fixes the jitter, the losses and the match.
        players: How many, the host included. By default 2, or as many as a match needs to start.
            A guest for whom the game has no seat is refused, and its ``ended`` says why.
        loss: The share of packets that are lost. As with TCP, each is sent again after about a
            round trip, and holds up those behind it.
        ready: In a game with ``min_players``, every player says that they are ready.

    Raises:
        ValueError: ``players`` is under 1, or ``loss`` is not from 0 to below 1.
    """

    def __init__(
        self,
        rules: Rules[S, I],
        control: Control[S, I],
        *,
        round_trip: float = 0.1,
        jitter: float = 0.0,
        frame_rate: float = 60,
        seed: int = 0,
        players: int | None = None,
        loss: float = 0.0,
        ready: bool = True,
    ) -> None:
        if players is None:
            players = max(2, rules.min_players or (1 if rules.join else rules.players))
        if players < 1 or not 0 <= loss < 1:
            raise ValueError("players must be at least 1, and loss from 0 to below 1")
        self.network = network = Network(round_trip, jitter, seed, loss)
        self._rules, self._control, self._seed, self._ready = rules, control, seed, ready
        self._stations = [Station(network) for _ in range(players)]
        self._cables: dict[int, Cable] = {}
        self._down_until = [0.0] * players
        host = ManagedSession.alone(rules, 0.0, seed=seed) if players == 1 else self._new_session(0)
        self._sessions = [host, *(self._new_session(player) for player in range(1, players))]
        self.host: Session[S, I] = host
        """The hosting side's session. It is player 0."""
        self.guests: list[Session[S, I]] = [*self._sessions[1:]]
        """The others' sessions, from player 1 up. One that loses its seat is replaced."""
        for player in range(players):
            self._dial(player)
            start = network.random.random() / frame_rate
            network.every(1 / frame_rate, partial(self._frame, player), start)

    @property
    def guest(self) -> Session[S, I]:
        """The first of ``guests``."""
        return self.guests[0]

    @property
    def now(self) -> float:
        """The virtual clock, in seconds from 0."""
        return self.network.now

    def run(self, seconds: float) -> None:
        """Play on, as fast as the computer can. An exception from the rules propagates.

        Args:
            seconds: How far to advance ``now``.
        """
        self.network.run(seconds)

    def pause(self, player: int, seconds: float) -> None:
        """Freeze a player's program from now on, as a long frame does. Its messages wait.

        Args:
            player: 0 for the host, or one more than a place in ``guests``.
            seconds: For how much of the time that ``run`` will cover.

        Raises:
            ValueError: There is no such player.
        """
        self._stations[self._checked(player)].pause(seconds)

    def cut(self, player: int, seconds: float) -> None:
        """Break a player's connection now, losing what is on its way. Afterwards they rejoin.

        Args:
            player: As for ``pause``. Cutting the host cuts every guest.
            seconds: For how much of the time that ``run`` will cover.

        Raises:
            ValueError: There is no such player.
        """
        for guest in [player] if self._checked(player) else range(1, len(self._stations)):
            self._down_until[guest] = max(self._down_until[guest], self.now + seconds)
            if cable := self._cables.pop(guest, None):
                cable.cut(_CUT)

    def _checked(self, player: int) -> int:
        if not 0 <= player < len(self._stations):
            raise ValueError(f"player must be from 0 to {len(self._stations) - 1}")
        return player

    def _new_session(self, player: int) -> ManagedSession[S, I]:
        options = JoinOptions().adding(Can.REJOIN)
        return ManagedSession(self._rules, self.now, seed=self._seed + player, options=options)

    def _dial(self, player: int) -> None:
        if not player or self.now < self._down_until[player]:
            return
        guest = self._sessions[player]
        if guest.ended and guest.ended.code not in FINAL:
            guest = self._sessions[player] = self.guests[player - 1] = self._new_session(player)
        if not (guest.has_pipes or guest.ended):
            cable = Cable(self.network, self._stations[0], self._stations[player])
            self._cables[player] = cable
            for side, session in enumerate((self._sessions[0], guest)):
                self._plug(cable, side, session, address=f"player {player}")

    def _plug(self, cable: Cable, side: int, session: ManagedSession[S, I], address: str) -> None:
        def hang_up(reason: Reason) -> None:
            if side and reason.code in FINAL:
                session.ended = reason
            cable.close(side)

        send = partial(cable.send, side)
        pipe = session.connect(send, hang_up, self.now, prefer_host=not side, address=address)
        cable.plug(
            side,
            lambda data: session.receive_from(pipe, data, self.now),
            lambda reason: session.disconnect(pipe, reason, self.now),
        )

    def _frame(self, player: int) -> None:
        if not self._stations[player].wake():
            return
        self._dial(player)
        session = self._sessions[player]
        session.update(self.now, self._control)
        # A real host drops the guest and plays on, but a test should fail on the bug.
        if isinstance(host := session.role, Host) and (error := host.guest_error):
            host.guest_error = None
            raise error
        if self._ready:
            session.ready()
        if session.state is not None and session.player is not None:
            session.view(self.now, self._control(session.state, session.player))
