"""Two programs that play each other under a test."""

import contextlib
import math
import os
import queue
import threading
import time
from typing import NamedTuple

from vgc_multiplayer import Link, poll_all
from vgc_multiplayer.match.desync import DesyncWatch
from vgc_multiplayer.pipe.link.base import CONSOLE_MAX_MESSAGE
from vgc_multiplayer.pipe.link.bridge import Bridge
from vgc_multiplayer.pipe.waiting.descriptors import countdown
from vgc_multiplayer.targets import Target

from ..pair import Pair
from ..programs.desktop.layouts import TypesSource, load_types
from ..programs.desktop.process import Arguments
from ..programs.saves import Folder
from .programs import ProgramUnderTest, port_lock, problem_of
from .traffic import Traffic

_STEP = 0.01
_KEPT_NOTES = 20


class DesktopPair(NamedTuple):
    """What ``vgc_desktop_pair`` returns.

    Attributes:
        a, b: the games, each with ``press``, ``screenshot``, ``output``, and ``process`` for a
            desktop build or ``console`` for a ``.blit``.
        traffic: the messages between them.
    """

    a: ProgramUnderTest
    b: ProgramUnderTest
    traffic: Traffic


class PairRunner:
    """Runs a pair for its ``with`` block. A thread bridges it, whatever the test is doing.

    It is also its bridge's observer and converter.
    """

    def __init__(
        self,
        program: str | os.PathLike[str],
        other: str | os.PathLike[str] | None = None,
        *,
        args: Arguments = (),
        types: "TypesSource | None" = None,
        convert: bool | None = None,
        delay: float = 0,
        jitter: float = 0,
        max_message: int = CONSOLE_MAX_MESSAGE,
        timeout: float | None = 15.0,
        saves: Folder | None = None,
        seed: int | None = None,
        expect_desync: bool = False,
    ) -> None:
        if not (0 <= delay < math.inf and 0 <= jitter < math.inf):
            raise ValueError("delay and jitter are milliseconds, and cannot be negative")
        self._paths = program, other or program
        self._pair = Pair(
            *self._paths, args, screen="virtual", saves=saves, seed=seed, max_message=max_message
        )
        self._types = load_types(types) if types else None
        self._converts = self._choose_conversion(convert)
        self._delay, self._jitter, self._timeout = delay / 1000, jitter / 1000, timeout
        self._traffic = Traffic(self._types, self._check_so_far, self.report, self._cut)
        self._desync, self._expects_desync = DesyncWatch(), expect_desync
        self._cuts: queue.Queue[float] = queue.Queue()  # For the thread, which owns the links.
        self._notes: list[str] = []
        self._failure: Exception | None = None
        self._stopping = threading.Event()
        self._began = time.perf_counter()
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> DesktopPair:
        __tracebackhide__ = True
        with contextlib.ExitStack() as cleanup:
            cleanup.enter_context(port_lock(*self._paths))
            cleanup.enter_context(self._pair)
            self._thread = threading.Thread(target=self._run, name="vgc-pair", daemon=True)
            self._thread.start()
            cleanup.callback(self._thread.join)
            cleanup.callback(self._stopping.set)
            if self._timeout is not None:
                self._wait_linked(self._timeout)
            self._cleanup = cleanup.pop_all()
        a, b = map(ProgramUnderTest, self._pair.players.values())
        return DesktopPair(a, b, self._traffic)

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def check(self) -> None:
        """Raise ``AssertionError`` if a test that has returned should fail."""
        __tracebackhide__ = True
        self._check_so_far()
        if self._expects_desync and not self._desync.first:
            raise AssertionError("the test expected a desync, and there was none")

    def _check_so_far(self) -> None:
        """Raise ``AssertionError`` for a desync, a crash, a finding or a bridge that failed."""
        __tracebackhide__ = True
        if self._desync.problem and not self._expects_desync:
            raise AssertionError(self._desync.problem)
        if self._stopping.is_set():
            return
        if self._failure:
            raise AssertionError(f"the bridge failed: {self._failure}") from self._failure
        for side, player in self._pair.players.items():
            if problem := problem_of(player):
                raise AssertionError(f"{side}: {problem}\n{self._traffic!r}")

    def report(self) -> str:
        """Describe both games and their traffic, for a failed test."""
        games = [f"{side}: {player.report()}" for side, player in self._pair.players.items()]
        return "\n".join([*games, *self._notes, repr(self._traffic)])

    def message(self, direction: str, data: bytes) -> None:
        sender = self._pair.players["A" if direction == "in" else "B"]
        layout = self._target(sender.layout) if self._types else None
        self._traffic.add(time.perf_counter() - self._began, direction, data, layout)

    def text(self, line: str, *, side: str) -> None:
        """Each game's ``output`` has its text."""

    def change(self, link: Link, connected: bool, reason: str, *, side: str) -> None:
        self._note(f"{side}: {reason}")

    def convert(
        self, message: bytes, sender: str, source: Target | None, target: Target | None
    ) -> bytes:
        from vgc_multiplayer.messages.convert import ConvertError, UnknownTypeError

        assert self._types
        try:
            return self._types.convert(message, self._target(source), self._target(target))
        except UnknownTypeError as error:
            self._note(f"a message from {sender} was passed on unchanged: {error}")
            return message
        except ConvertError as error:
            self._failure = self._failure or error
            raise

    @staticmethod
    def _target(layout: Target | None) -> Target:
        from vgc_multiplayer.messages.catalogue import NATIVE

        return layout or NATIVE

    def _choose_conversion(self, convert: bool | None) -> bool:
        if convert and not self._types:
            raise ValueError("convert=True needs types, to know the messages' layouts")
        if not self._types:
            return False
        a, b = (self._target(player.layout) for player in self._pair.players.values())
        if convert is None and (names := self._types.differing(a, b)):
            raise ValueError(
                f"the {a} and {b} builds lay out {', '.join(names)} differently; pass "
                "convert=True to translate, or convert=False to test them as they are"
            )
        return bool(convert) and a != b

    def _wait_linked(self, timeout: float) -> None:
        __tracebackhide__ = True
        for left in countdown(timeout):
            if all(link.stats.connections for link in self._pair.links.values()):
                return
            self._check_so_far()
            time.sleep(min(left, _STEP))
        silent = self._pair.why_not_linked()
        cause = f"{silent[0]} (then pass timeout=None)" if silent else self._pair.describe_links()
        raise AssertionError(f"the games did not link in {timeout:g} s: {cause}\n{self.report()}")

    def _cut(self, seconds: float) -> None:
        self._cuts.put(seconds)
        while self._cuts.unfinished_tasks and self._thread.is_alive():
            time.sleep(_STEP / 2)

    def _run(self) -> None:
        a, b = self._pair.links.values()
        bridge = Bridge(
            a, b, self, self._note, delay=self._delay, jitter=self._jitter, limit_name="max_message"
        )
        bridge.converter = self if self._converts else None
        bridge.inspect = self._desync.add
        try:
            with a, b:
                while not self._stopping.is_set():
                    poll_all([a, b], min(_STEP, bridge.forward()))
                    if not self._cuts.empty():
                        bridge.cut(self._cuts.get())
                        self._cuts.task_done()
        except Exception as error:
            self._failure = error

    def _note(self, text: str) -> None:
        self._notes = [*self._notes, f"bridge: {text}"][-_KEPT_NOTES:]
