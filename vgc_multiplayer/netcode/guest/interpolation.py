"""Interpolation: drawing just far enough in the past that the next snapshot has arrived."""

from collections import deque
from typing import Generic

from ..rules import S
from ..states import blend, clone

_SAMPLES = 120  # Recent snapshots, whose delays decide how far in the past the view is drawn.
_MAX_STATES = 64
_GROW, _SHRINK = 0.5, 0.1  # How much slower, or faster, time may run while the delay adapts.
_MAX_DRIFT = 0.1  # Seconds from the target delay, past which we jump to it instead of adapting.
_OUTLIER = 0.06  # A lag this far from the typical one, and well outside the jitter, is set aside.
_SETTLE = 0.12  # Outliers that go on for this long replace the earlier samples.
_BURST_GAP = 0.002  # Snapshots that arrive this close together were held up by one stall.


class Lags:
    """How late snapshots run: our clock minus the host's, which includes the transit time.

    A stall delivers a burst of very late ones. They say nothing about the next, so they are left
    out, or one hitch would hold the view in the past for seconds.
    """

    def __init__(self) -> None:
        self.typical = self.slow = 0.0
        """The median, and the 98th percentile."""
        self._samples: deque[float] = deque(maxlen=_SAMPLES)
        self._outliers: list[tuple[float, float]] = []  # Arrival times, and lags.

    def add(self, lag: float, now: float) -> None:
        outliers, tolerance = self._outliers, max(_OUTLIER, 2.5 * (self.slow - self.typical))
        in_burst = bool(outliers) and now - outliers[-1][0] < _BURST_GAP
        if self._samples and (in_burst or abs(lag - self.typical) > tolerance):
            if in_burst:
                outliers.pop()
            elif outliers and abs(lag - outliers[-1][1]) > 2 * tolerance:
                outliers.clear()
            outliers.append((now, lag))
            if len(outliers) < 3 or now - outliers[0][0] < _SETTLE:
                return
            self._samples = deque((lag for _, lag in outliers), _SAMPLES)
        else:
            self._samples.append(lag)
        outliers.clear()
        lags = sorted(self._samples)
        self.typical, self.slow = lags[(len(lags) - 1) // 2], lags[int(0.98 * len(lags))]


class Interpolator(Generic[S]):
    """Keeps the recent snapshots, and blends the two on either side of the moment in view.

    Args:
        interval: Seconds between snapshots.
    """

    def __init__(self, interval: float, leap: float) -> None:
        self.frames = self.starved = 0
        """How many views have been made, and how many had no newer snapshot to blend towards."""
        self.lags = Lags()
        self._interval, self._leap = interval, leap
        self._states: deque[tuple[float, S]] = deque(maxlen=_MAX_STATES)
        self._resting = False
        self._wanted_lag = 0.0
        self._lag: float | None = None
        self._adapted_at = 0.0

    @property
    def delay(self) -> float:
        """How long a typical snapshot waits before it is shown."""
        return max(0.0, (self._wanted_lag if self._lag is None else self._lag) - self.lags.typical)

    def add(self, host_time: float, state: S, now: float, *, resting: bool) -> None:
        """Keep a snapshot. ``resting`` means that no more will come until something changes."""
        states, lags = self._states, self.lags
        if self._resting and states and host_time - self._interval > states[-1][0]:
            states.append((host_time - self._interval, states[-1][1]))
        states.append((host_time, state))
        self._resting = resting
        lags.add(now - host_time, now)
        self._wanted_lag = lags.slow + self._interval + 0.25 * (lags.slow - lags.typical) + 0.002

    def forget(self) -> None:
        """Discard the snapshots, so that a new match is not blended with the last."""
        self._states.clear()

    def time_at(self, now: float) -> float:
        """The host's time that is in view. There must have been a snapshot."""
        elapsed, self._adapted_at = max(0.0, now - self._adapted_at), max(now, self._adapted_at)
        if self._lag is None or abs(self._wanted_lag - self._lag) > _MAX_DRIFT:
            self._lag = self._wanted_lag
        self._lag += max(-_SHRINK * elapsed, min(self._wanted_lag - self._lag, _GROW * elapsed))
        return max(now - self._lag, self._states[0][0])

    def reached(self, now: float) -> float:
        """The host's time of the newest snapshot that the view has reached."""
        time = self.time_at(now)
        return max(start for start, _ in self._states if start <= time)

    def sample(self, now: float) -> tuple[S, float]:
        """A fresh copy of the state to show, and the host's time that it shows."""
        time, states = self.time_at(now), self._states
        while len(states) > 1 and states[1][0] <= time:
            states.popleft()
        self.frames += 1
        start, old = states[0]
        if len(states) == 1:
            self.starved += time > start and not self._resting
            return clone(old), time if self._resting else start
        end, new = states[1]
        return blend(old, new, (time - start) / (end - start), self._leap), time
