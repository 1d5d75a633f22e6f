"""A check that a game's rules give the same result every time."""

import copy
from typing import Any

from ...messages import Message
from ..rules import Control, I, Rules, S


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
