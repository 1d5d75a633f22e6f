"""Waiting on descriptors from an asyncio loop, whichever kind it is."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from math import inf
from queue import SimpleQueue

from .descriptors import READ, WRITE, Ready, Watch, wait_once
from .waker import Waker


class LoopWatcher:
    """Has the loop call ``on_ready`` whenever a descriptor of the latest ``watch`` is ready."""

    def __init__(self, loop: asyncio.AbstractEventLoop, on_ready: Callable[[Ready], None]) -> None:
        self._loop, self._on_ready = loop, on_ready
        self._watch: Watch = {}
        self._thread: _WatchThread | None = None

    def watch(self, watch: Watch) -> None:
        """Wait for these instead. Any of the earlier ones may have been closed."""
        earlier, self._watch = self._watch, watch
        if not self._thread:
            self._unregister(earlier)
            try:
                self._register(watch)
                return
            except (NotImplementedError, OSError):
                # Windows' default loop waits on no descriptor, and macOS's not on every device.
                self._unregister(watch)
                self._thread = _WatchThread(self._loop, self._on_ready)
        self._thread.watch(watch)

    def close(self) -> None:
        self.watch({})
        if self._thread:
            self._thread.watch(None)
            self._thread = None

    def _register(self, watch: Watch) -> None:
        for fd, mask in watch.items():
            if mask & READ:
                self._loop.add_reader(fd, self._on_ready, [(fd, READ)])
            if mask & WRITE:
                self._loop.add_writer(fd, self._on_ready, [(fd, WRITE)])

    def _unregister(self, watch: Watch) -> None:
        for fd in watch:
            for remove in (self._loop.remove_reader, self._loop.remove_writer):
                with contextlib.suppress(NotImplementedError, OSError):
                    remove(fd)


class _WatchThread:
    """Does one wait at a time on the loop's behalf. All reading and writing stays in the loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop, on_ready: Callable[[Ready], None]) -> None:
        self._loop, self._on_ready = loop, on_ready
        self._watch: Watch | None = {}
        self._waiting = False
        self._orders: SimpleQueue[Watch | None] = SimpleQueue()
        self._waker = Waker()
        threading.Thread(target=self._run, name="vgc-watcher", daemon=True).start()

    def watch(self, watch: Watch | None) -> None:
        """With None, end the thread."""
        self._watch = watch
        if self._waiting:
            self._waker.wake()
        if watch is None or not self._waiting:
            self._waiting = True
            self._orders.put(watch)

    def _run(self) -> None:
        with contextlib.closing(self._waker), contextlib.suppress(RuntimeError):  # A closed loop.
            while (watch := self._orders.get()) is not None:
                ready: Ready = []
                with contextlib.suppress(OSError):  # The loop has closed one of them meanwhile.
                    ready = wait_once(watch | self._waker.watch, inf)
                if any(fd in self._waker.watch for fd, _ in ready):
                    self._waker.clear()
                self._loop.call_soon_threadsafe(self._report, watch, ready)

    def _report(self, watch: Watch, ready: Ready) -> None:
        self._waiting = False
        try:
            if watch is self._watch and (ready := [item for item in ready if item[0] in watch]):
                self._on_ready(ready)
        finally:
            if self._watch is not None and not self._waiting:
                self.watch(self._watch)
