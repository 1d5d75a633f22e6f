"""Two desktop builds that play each other under a test."""

import os
import threading
import time
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from vgc_multiplayer import poll_all
from vgc_multiplayer.pipe.waiting.descriptors import countdown

from ..errors import ProgramQuitError
from ..pair import Pair
from ..programs.desktop.layouts import TypesSource, load_types
from ..programs.desktop.process import Arguments
from ..programs.saves import Folder
from .programs import ProgramUnderTest
from .traffic import Traffic

_STEP = 0.01
_FLUSH_TIMEOUT = 2.0
_OTHER = {"A": "B", "B": "A"}


class DesktopPair(NamedTuple):
    """What ``vgc_desktop_pair`` returns.

    Attributes:
        a, b: the games, each with ``press``, ``screenshot``, ``process`` and ``output``.
        traffic: the messages between them.
    """

    a: ProgramUnderTest
    b: ProgramUnderTest
    traffic: Traffic


class PairRunner:
    """Runs a pair for its ``with`` block. A thread bridges it, whatever the test is doing."""

    def __init__(
        self,
        program: str | os.PathLike[str],
        other: str | os.PathLike[str] | None = None,
        *,
        args: Arguments = (),
        types: "TypesSource | None" = None,
        timeout: float | None = 15.0,
        saves: Folder | None = None,
    ) -> None:
        self._pair = Pair(program, other or program, args, screen="virtual", saves=saves)
        self._traffic = Traffic(load_types(types) if types else None, self.check, self.report)
        self._timeout = timeout
        self._waiting: dict[str, list[bytes]] = {"A": [], "B": []}  # By receiver.
        self._to_drop: set[str] = set()
        self._failure: Exception | None = None
        self._stopping = threading.Event()
        self._began = time.perf_counter()
        self._cleanup = ExitStack()
        for side, link in self._pair.links.items():
            link.message_received = partial(self._on_message, side)
            link.connection_changed = partial(self._on_change, side)

    def __enter__(self) -> DesktopPair:
        __tracebackhide__ = True
        with ExitStack() as cleanup:
            cleanup.enter_context(self._pair.listening())
            cleanup.enter_context(self._pair)
            thread = threading.Thread(target=self._run, name="vgc-pair", daemon=True)
            thread.start()
            cleanup.callback(thread.join)
            cleanup.callback(self._stopping.set)
            if self._timeout is not None:
                self._wait_linked(self._timeout)
            self._cleanup = cleanup.pop_all()
        a, b = map(ProgramUnderTest, self._pair.programs.values())
        return DesktopPair(a, b, self._traffic)

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def check(self) -> None:
        """Raise ``AssertionError`` if a game has crashed, or the bridge has stopped."""
        __tracebackhide__ = True
        if self._stopping.is_set():
            return
        if self._failure:
            raise AssertionError(f"the bridge stopped: {self._failure}") from self._failure
        for side, program in self._pair.programs.items():
            ending = program.ending()
            if ending and not (isinstance(ending, ProgramQuitError) or program.was_killed):
                raise AssertionError(f"{side}: {ending}\n{self._traffic!r}")

    def report(self) -> str:
        """Describe both games and their traffic, for a failed test."""
        games = [f"{side}: {program.report()}" for side, program in self._pair.programs.items()]
        return "\n".join([*games, repr(self._traffic)])

    def _wait_linked(self, timeout: float) -> None:
        __tracebackhide__ = True
        for left in countdown(timeout):
            if all(link.stats.connections for link in self._pair.links.values()):
                return
            self.check()
            time.sleep(min(left, _STEP))
        silent = [each.not_enabled for each in self._pair.programs.values() if not each.has_enabled]
        cause = f"{silent[0]} (then pass timeout=None)" if silent else "no handshake was answered"
        raise AssertionError(f"the games did not link in {timeout:g} s: {cause}\n{self.report()}")

    def _run(self) -> None:
        links = self._pair.links
        try:
            while not self._stopping.is_set():
                poll_all(links.values(), _STEP)
                for side, link in links.items():
                    if link.connected and self._waiting[side]:
                        with link.batch():
                            for message in self._waiting[side]:
                                link.send(message)
                        self._waiting[side].clear()
                    if side in self._to_drop:
                        link.flush(_FLUSH_TIMEOUT)
                        link.drop()
        except Exception as error:
            self._failure = error

    def _on_message(self, side: str, message: bytes) -> None:
        direction = "in" if side == "A" else "out"
        self._traffic.add(time.perf_counter() - self._began, direction, message)
        self._waiting[_OTHER[side]].append(message)

    def _on_change(self, side: str, connected: bool, reason: str) -> None:
        if connected:
            return
        self._waiting[side].clear()
        other = _OTHER[side]
        if side not in self._to_drop and self._pair.links[other].connected:
            self._to_drop.add(other)  # After it has been given this side's last messages.
        else:
            self._waiting[other].clear()
        self._to_drop.discard(side)
