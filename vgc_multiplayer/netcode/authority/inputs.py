"""One player's inputs, waiting on the authority for their ticks."""

import functools
import struct
from collections import deque
from collections.abc import Callable
from typing import Any, Generic

from ...messages import DecodeError, sizeof
from ...messages.layout import Layout, layout_of
from ..player_values import decode_from_player
from ..protocol import MAX_BATCH, MAX_RUNS, MOMENTS_A_TICK, RUN
from ..rules import I, Rules, S
from ..states import neutral_input

MAX_JUMP = 1024
"""How far an input's number may be ahead of the last one received."""

_MAX_CREDIT = 16  # Inputs that change something, which a player may catch up on.
_MAX_BACKLOG = 0.15  # Seconds for which surplus inputs may wait, before they are dropped.


@functools.cache
def _decoder(layout: Layout) -> Callable[[bytes], Any]:
    """Return a decoder that caches, since players repeat a few inputs and rules only read them."""
    return functools.lru_cache(4096)(functools.partial(decode_from_player, layout.cls))


@functools.cache
def _run_format(size: int) -> tuple[Callable[[bytes, int], Any], int, frozenset[int]]:
    """For inputs of this size, return a run's unpacker, its size, and the valid total sizes."""
    run = struct.Struct(f"{RUN.format}{size}s")
    return run.unpack_from, run.size, frozenset(n * run.size for n in range(MAX_RUNS + 1))


class InputQueue(Generic[I]):
    """Each tick allows one input, so a player who sends more moves no faster.

    A tick with no input waiting earns a credit, which allows another input in a later tick. Inputs
    that arrive in a burst are then all applied, so jitter does not spoil the client's prediction.

    Args:
        newest: The number of the input before the first that will come.
    """

    __slots__ = (
        "_backlog",
        "_backlog_ticks",
        "_credit",
        "_decode",
        "_last",
        "_last_is_neutral",
        "_lengths",
        "_max_backlog_ticks",
        "_moments",
        "_neutral",
        "_read_run",
        "_run_size",
        "_waiting",
        "applied",
        "input_changed",
        "newest",
    )  # fmt: skip

    def __init__(self, rules: Rules[Any, I], newest: int = 0) -> None:
        self.applied = newest
        """The number of the last input that was applied or skipped."""
        self.input_changed = False
        """Set whenever an input differs from the one before."""
        self._decode = _decoder(layout_of(rules.input))
        self._read_run, self._run_size, self._lengths = _run_format(sizeof(rules.input))
        self._neutral = neutral_input(rules.input)
        self.newest = newest
        self._waiting: deque[I] = deque(maxlen=MAX_BATCH)
        # The moments of the latest inputs, applied or not. Only ``act`` needs them.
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

    def accept(self, message: bytes, start: int, newest: int) -> bool:
        """Queue the new inputs in the runs from ``start`` on. False if bad, or out of date."""
        at, fresh = len(message), (newest - self.newest) & 0xFFFF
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
                found = [intent] * fresh + found
                break
            found = [intent] * count + found
            fresh -= count
        if found:
            self._waiting += found
            self.newest = newest
            if self._moments is not None:
                self._moments += self._moments_in(message[at:], len(found))
        return True

    def apply(
        self, move: Callable[[S, int, I], None], state: S, player: int, most: int, reserve: int
    ) -> None:
        """Call ``move`` with this tick's inputs: usually one, and up to ``most`` to catch up.

        A guest sends repeats that do nothing in late batches, so they do not count towards
        ``most``. They are the neutral inputs, and any that leave the state as it was.

        Args:
            reserve: How many ticks will be run straight after this one. An input is kept for each,
                so that it is applied to the state for which the player predicted it.
        """
        waiting = self._waiting
        if (spare := len(waiting) - reserve) <= 0:
            if self._credit < MAX_BATCH:
                self._credit += 1
            return
        if spare == 1 and waiting[0] is self._last and self._credit <= _MAX_CREDIT:
            move(state, player, waiting.popleft())  # The usual case, with nothing to count.
            self.applied, self._backlog_ticks = (self.newest - reserve) & 0xFFFF, 0
            return
        credit, before = self._credit + 1, b""
        while spare and credit and most:
            intent = waiting.popleft()
            spare, credit = spare - 1, credit - 1
            if intent is not self._last and intent != self._last:
                self._last, self._last_is_neutral = intent, intent == self._neutral
                self.input_changed = True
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
        self._credit, self.applied = credit, (self.newest - spare - reserve) & 0xFFFF
        if spare and not credit:
            self._watch_backlog()
        else:
            self._backlog_ticks = 0

    def _moments_in(self, runs: bytes, inputs: int) -> list[int]:
        """Return the moments of the last ``inputs`` inputs in these runs."""
        moments: list[int] = []
        for at in range(0, len(runs), self._run_size):
            count, last, _ = self._read_run(runs, at)
            moments += range(last, last - count * MOMENTS_A_TICK, -MOMENTS_A_TICK)[::-1]
        return moments[-inputs:]

    def _watch_backlog(self) -> None:
        """Drop a backlog that is not draining, or a stall or a fast clock would leave a lag."""
        waiting = self._waiting
        if not self._backlog_ticks:
            self._backlog = len(waiting)
        self._backlog_ticks = (self._backlog_ticks + 1) % self._max_backlog_ticks
        if not self._backlog_ticks and len(waiting) > self._backlog - self._max_backlog_ticks // 2:
            self.applied = self.newest
            waiting.clear()
