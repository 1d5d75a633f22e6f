"""For makers' tests: a network on a virtual clock, and a check that rules are deterministic."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, Generic

from ...messages import Message
from ...reasons import Code, Reason
from ..guest.guest import Control
from ..participant import Participant
from ..protocol import Can
from ..protocol.goodbye import FINAL
from ..rules import I, Rules, S
from ..session import Session, participant_of, session_for
from .network import Cable, Network, Station

__all__ = ["SimulatedMatch", "check_determinism"]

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
        players: How many, the host included.
        loss: The share of packets that are lost. As with TCP, each is sent again after about a
            round trip, and holds up those behind it.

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
        players: int = 2,
        loss: float = 0.0,
    ) -> None:
        if players < 1 or not 0 <= loss < 1:
            raise ValueError("players must be at least 1, and loss from 0 to below 1")
        self._network = network = Network(round_trip, jitter, seed, loss)
        self._rules, self._control, self._seed = rules, control, seed
        self._stations = [Station(network) for _ in range(players)]
        self._cables: dict[int, Cable] = {}
        self._down_until = [0.0] * players
        self.host: Session[S, I] = self._new_session(0)
        """The hosting side's session. It is player 0."""
        self.guests: list[Session[S, I]] = [self._new_session(n) for n in range(1, players)]
        """The others' sessions, from player 1 up. One that loses its seat is replaced."""
        if players == 1:
            participant_of(self.host).play_alone(())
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
        return self._network.now

    def run(self, seconds: float) -> None:
        """Play on, as fast as the computer can. An exception from the rules propagates.

        Args:
            seconds: How far to advance ``now``.
        """
        self._network.run(seconds)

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

    def _new_session(self, player: int) -> Session[S, I]:
        seed = self._seed + player
        return session_for(Participant(self._rules, self.now, seed=seed, capabilities=Can.REJOIN))

    def _dial(self, player: int) -> None:
        if not player or self.now < self._down_until[player]:
            return
        if (ended := self.guests[player - 1].ended) and ended.code not in FINAL:
            self.guests[player - 1] = self._new_session(player)
        guest = participant_of(self.guests[player - 1])
        if not (guest.contacts or guest.ended):
            cable = Cable(self._network, self._stations[0], self._stations[player])
            self._cables[player] = cable
            for side, participant in enumerate((participant_of(self.host), guest)):
                self._plug(cable, side, participant)

    def _plug(self, cable: Cable, side: int, participant: Participant[S, I]) -> None:
        def hang_up(reason: Reason) -> None:
            if side and reason.code in FINAL:
                participant.ended = reason
            cable.close(side)

        send: Callable[[bytes], None] = partial(cable.send, side)
        contact = participant.connect(send, hang_up, self.now, prefer_host=not side)
        cable.plug(
            side,
            lambda data: participant.receive(contact, data, self.now),
            lambda reason: participant.disconnect(contact, reason, self.now),
        )

    def _frame(self, player: int) -> None:
        if not self._stations[player].wake():
            return
        self._dial(player)
        session = self.guests[player - 1] if player else self.host
        session.update(self.now, self._control)
        if session.state is not None and session.player is not None:
            session.view(self.now, self._control(session.state, session.player))


def check_determinism(
    rules: Rules[S, I], control: Control[S, I], *, ticks: int = 2000, seed: int = 0
) -> None:
    """Play a match, and check that every tick gives the same result when it is run again.

    Each tick is replayed at once, and then the whole match from its seed. Between them these catch
    ``random``, the clock, and anything kept outside the state.

    Args:
        rules: The game.
        control: ``control(state, player)`` returns the input of each player.
        ticks: The most to play. It stops sooner if the match ends.
        seed: Passed to ``rules.start``.

    Raises:
        AssertionError: Two runs differ. The text names the tick and the first such field.
    """

    def begin() -> S:
        state = rules.start(seed)
        for player in range(rules.players if rules.join else 0):
            rules.join(state, player)  # type: ignore[misc]
        return state

    def advance(state: S, intents: list[I]) -> S:
        state = copy.deepcopy(state)
        for player, intent in enumerate(intents):
            rules.move(state, player, intent)
            if rules.act:
                shown = rules.visible(state, player) if rules.visible else state
                rules.act(state, player, intent, copy.deepcopy(shown))
        rules.step(state)
        return state

    states = [begin()]
    script: list[list[I]] = []
    while len(script) < ticks and rules.winner(states[-1]) is None:
        state = states[-1]
        script.append([control(copy.deepcopy(state), player) for player in range(rules.players)])
        states.append(advance(state, script[-1]))
        _compare(states[-1], advance(state, script[-1]), f"tick {len(script)}")
    _compare(states[0], state := begin(), "start")
    for tick, intents in enumerate(script, 1):
        _compare(states[tick], state := advance(state, intents), f"tick {tick}")


def _compare(first: Any, second: Any, when: str, path: str = "state") -> None:
    if first == second:
        return
    if isinstance(first, Message):
        for name in vars(first):
            _compare(getattr(first, name), getattr(second, name), when, f"{path}.{name}")
    elif isinstance(first, list) and len(first) == len(second):
        for index, pair in enumerate(zip(first, second, strict=True)):
            _compare(*pair, when, f"{path}[{index}]")
    raise AssertionError(f"not deterministic: at {when}, {path} was {first!r} and then {second!r}")
