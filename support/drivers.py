"""``AsyncLink`` behind ``Link``'s methods, so that one contract suite can hold both."""

import asyncio
import contextlib
import threading
import time
from collections import deque

import support
from vgc_multiplayer import Link, poll_all
from vgc_multiplayer.aio import AsyncLink


class LoopDriven:
    """Each runs asyncio's default loop on a thread. Callbacks wait for ``poll``, as a Link's do."""

    def __init__(self, endpoint, link=None, **options):
        self.link = link or AsyncLink(endpoint, **options)
        self.message_received = self.text_received = self.connection_changed = None
        self._news = deque()
        self.link.connection_changed = self._on_change

    @classmethod
    def pair(cls):
        return [cls(None, link) for link in AsyncLink.pair()]

    def __getattr__(self, name):
        return self._call(lambda: getattr(self.link, name))

    def __enter__(self):
        self._loop = self._new_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.enable()
        return self

    def __exit__(self, *_):
        self.disable()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def enable(self):
        self._call(self.link.enable)

    def drop(self):
        self._call(self.link.drop)

    def disable(self):
        self._run(self.link.disable())

    def send(self, data):
        return self._run(self.link.send(data))

    def receive(self, timeout):
        return self._run(self.link.receive(timeout))

    def flush(self, timeout):
        return self._run(self.link.flush(timeout))

    def batch(self):
        return contextlib.nullcontext()

    def poll(self):
        self._call(self._take_messages)
        while self._news:
            news = self._news.popleft()
            if isinstance(news, bytes):
                self.message_received(news)
            elif self.connection_changed:
                self.connection_changed(*news)

    def _on_change(self, *change):
        self._take_messages()
        self._news.append(change)

    def _take_messages(self):
        while self.message_received and self.link.has_waiting:
            try:
                self.link.receive().send(None)  # With a message waiting, it never suspends.
            except StopIteration as done:
                self._news += [] if done.value is None else [done.value]

    def _new_loop(self):
        return asyncio.new_event_loop()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _call(self, function):
        async def call():
            return function()

        return self._run(call())


class ThreadWatched(LoopDriven):
    def _new_loop(self):
        return loop_as_on_windows()


def loop_as_on_windows():
    """A loop that cannot wait on a descriptor, like the default one there."""

    def refuse(*_):
        raise NotImplementedError

    loop = asyncio.new_event_loop()
    loop.add_reader = loop.add_writer = loop.remove_reader = loop.remove_writer = refuse
    return loop


def _poll(links):
    if all(isinstance(link, Link) for link in links):
        poll_all(links, 0.002)
    else:
        time.sleep(0.002)
        for link in links:
            link.poll()


def until(condition, *links):
    """``support.until``, for links under either driver."""
    return support.until(lambda: condition() or _poll(links))


def settle(*links):
    for _ in range(5):
        _poll(links)
