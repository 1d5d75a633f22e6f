"""One player's inputs, waiting on the authority for their ticks."""

import functools
import struct
from collections import deque
from collections.abc import Callable
from typing import Any, Generic

from ...messages import DecodeError, sizeof
from ...messages.layout import Layout, layout_of
from ..protocol import MAX_BATCH, MAX_INPUTS, MOMENTS_A_TICK, RUN
from ..rules import I, Rules, S
from ..states import decode_strictly

MAX_JUMP = 1024
"""How far an input's number may be ahead of the last one received."""

_MAX_WAITING = 32  # From protocol 1, which sends no batches.
_MAX_CREDIT = 16
_MAX_BACKLOG = 0.15  # Seconds.


@functools.cache
def _decoder(layout: Layout) -> Callable[[bytes], Any]:
    """Players send the same few inputs over and over. Rules only read them, so they are shared."""
    return functools.lru_cache(4096)(functools.partial(decode_strictly, layout.cls))


@functools.cache
def _runs_of(size: int) -> tuple[Callable[[bytes, int], Any], int, frozenset[int]]:
    """For inputs of this size: what reads a run, its size, and what a message's runs may total."""
    run = struct.Struct(f"{RUN.format}{size}s")
    return run.unpack_from, run.size, frozenset(n * run.size for n in range(MAX_INPUTS + 1))


def neutral_input(cls: Any) -> Any:
    """The input of a player who touches nothing: its defaults, or else zeros."""
    try:
        return cls()
    except TypeError:
        return layout_of(cls).zero()


class InputQueue(Generic[I]):
    """Each tick allows one input, so a player who sends more moves no faster.

    A tick with no input waiting earns a credit, which allows another input in a later tick. Inputs
    that arrive in a burst are then all applied, so jitter does not spoil the client's prediction.

    Args:
        newest: The number of the input before the first that will come.
    """

    __slots__ = (
        "_backlog", "_backlog_ticks", "_credit", "_decode", "_last", "_last_is_neutral",
        "_lengths", "_max_backlog_ticks", "_moments", "_neutral", "_newest", "_read_run",
        "_run_size", "_size", "_waiting", "applied", "stirred",
    )  # fmt: skip

    def __init__(self, rules: Rules[Any, I], newest: int = 0) -> None:
        self.applied = newest
        """The number of the last input that was applied or skipped."""
        self.stirred = False
        """Set whenever an input differs from the one before."""
        self._decode, self._size = _decoder(layout_of(rules.input)), sizeof(rules.input)
        self._read_run, self._run_size, self._lengths = _runs_of(self._size)
        self._neutral = neutral_input(rules.input)
        self._newest = newest
        self._waiting: deque[I] = deque(maxlen=MAX_BATCH)
        # Those of the latest inputs, applied or not. Only ``act`` has a use for them.
        self._moments: deque[int] | None = deque(maxlen=MAX_BATCH) if rules.act else None
        self._last: I | None = None
        self._last_is_neutral = False
        self._credit = self._backlog = self._backlog_ticks = 0
        self._max_backlog_ticks = max(4, round(_MAX_BACKLOG * rules.tick_rate))

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def moment(self) -> int:
        """What was on the player's screen when they made the input that is being applied."""
        assert self._moments
        return self._moments[-1 - len(self._waiting)]

    def accept(self, message: bytes, start: int, newest: int, moment: int) -> bool:
        """Queue the new inputs from ``start`` on, in protocol 1. False if bad, or if none is."""
        size, waiting = self._size, self._waiting
        length, fresh = len(message) - start, (newest - self._newest) & 0xFFFF
        if length % size or not (0 < length <= MAX_INPUTS * size and 0 < fresh <= MAX_JUMP):
            return False
        try:
            if fresh == 1:  # The usual case.
                waiting.append(self._decode(message[-size:]))
            else:
                fresh = min(fresh, length // size)
                waiting += self._decode_all(message[-fresh * size :])
        except DecodeError:
            return False
        if self._moments is not None:
            self._moments += [moment] * fresh
        while len(waiting) > _MAX_WAITING:
            waiting.popleft()
        self._newest = newest
        return True

    def accept_runs(self, message: bytes, start: int, newest: int) -> bool:
        """Queue the new inputs in the runs from ``start`` on. False if bad, or out of date."""
        at, fresh = len(message), (newest - self._newest) & 0xFFFF
        if at - start not in self._lengths or fresh > MAX_JUMP:
            return False
        found: list[I] = []
        while fresh and at > start:  # From the newest run back.
            at -= self._run_size
            count, _, data = self._read_run(message, at)
            try:
                intent = self._decode(data)
            except DecodeError:
                return False
            if count >= fresh:
                found[:0] = [intent] * fresh
                break
            found[:0] = [intent] * count
            fresh -= count
        if found:
            self._waiting += found
            self._newest = newest
            if self._moments is not None:
                self._moments += self._moments_in(message[at:], len(found))
        return True

    def apply(
        self, move: Callable[[S, int, I], None], state: S, player: int, most: int, leave: int
    ) -> None:
        """Call ``move`` with this tick's inputs: usually one, and up to ``most`` to catch up.

        A guest holds back repeats that do nothing, so those are not counted: neutral ones, and any
        that leave the state as it was.

        Args:
            leave: How many ticks will be run straight after this one. Each is left an input, which
                then meets the world that the player predicted for it.
        """
        waiting = self._waiting
        if (spare := len(waiting) - leave) <= 0:
            if self._credit < MAX_BATCH:
                self._credit += 1
            return
        if spare == 1 and waiting[0] is self._last and self._credit <= _MAX_CREDIT:
            move(state, player, waiting.popleft())  # The usual case, with nothing to count.
            self.applied, self._backlog_ticks = (self._newest - leave) & 0xFFFF, 0
            return
        credit, before = self._credit + 1, b""
        while spare and credit and most:
            intent = waiting.popleft()
            spare, credit = spare - 1, credit - 1
            if intent is not self._last and intent != self._last:
                self._last, self._last_is_neutral = intent, intent == self._neutral
                self.stirred = True
                move(state, player, intent)
            elif self._last_is_neutral:
                move(state, player, intent)
                continue
            elif spare < most:  # Then it makes no difference whether this one counts.
                move(state, player, intent)
            else:
                before = before or state.encode()
                move(state, player, intent)
                if state.encode() == before:
                    continue
            most -= 1
            if credit > _MAX_CREDIT:
                credit = _MAX_CREDIT
        self._credit, self.applied = credit, (self._newest - spare - leave) & 0xFFFF
        if spare and not credit:
            self._watch_backlog()
        else:
            self._backlog_ticks = 0

    def _moments_in(self, runs: bytes, inputs: int) -> list[int]:
        """Those of the last so many inputs in these runs."""
        moments: list[int] = []
        for at in range(0, len(runs), self._run_size):
            count, last, _ = self._read_run(runs, at)
            moments += range(last, last - count * MOMENTS_A_TICK, -MOMENTS_A_TICK)[::-1]
        return moments[-inputs:]

    def _decode_all(self, inputs: bytes) -> list[I]:
        size = self._size
        return [self._decode(inputs[at : at + size]) for at in range(0, len(inputs), size)]

    def _watch_backlog(self) -> None:
        """Drop one that is not draining, or a stall or a fast clock would leave a lasting lag."""
        waiting = self._waiting
        if not self._backlog_ticks:
            self._backlog = len(waiting)
        self._backlog_ticks = (self._backlog_ticks + 1) % self._max_backlog_ticks
        if not self._backlog_ticks and len(waiting) > self._backlog - self._max_backlog_ticks // 2:
            self.applied = self._newest
            waiting.clear()
