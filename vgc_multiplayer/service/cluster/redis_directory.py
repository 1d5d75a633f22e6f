"""The directory in Redis or Valkey. A worker thread does all of the waiting."""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import NamedTuple

from ...transports.waker import Waker
from .directory import Answer, Directory, DirectoryError, Miss, View
from .node import Node
from .redis_session import RedisSession, Request
from .redis_url import RedisUrl

MAX_REQUESTS = 4096
"""Waiting for the worker. Past that, the answer is that the directory is down."""

_BATCH = 128
_CLOSE_TIME = 1.0


class _Question(NamedTuple):
    request: Request
    answer: Answer | None


class _Beat(NamedTuple):
    node: Node
    answer: Callable[[View | None], None]


class RedisDirectory(Directory):
    """Nodes see each other only within one ``realm``."""

    def __init__(self, url: RedisUrl, realm: str) -> None:
        self._url, self._realm = url, realm

    def open(self, node: Node) -> View:
        # All of it is new, as the last worker may still be waiting for Redis.
        self._session = session = RedisSession(self._url, self._realm)
        self._answers: deque[Callable[[], None]] = deque()
        self.trouble = ""
        if not (view := session.beat(node)):
            raise DirectoryError(f"cannot use Redis at {self._url.place}: {session.trouble}")
        self._work: SimpleQueue[_Question | _Beat | None] = SimpleQueue()
        self._waker = Waker()
        [self.fd] = self._waker.watch
        self._worker = threading.Thread(target=self._run, name="vgc-directory", daemon=True)
        self._worker.start()
        return view

    def beat(self, node: Node, answer: Callable[[View | None], None]) -> None:
        self._work.put(_Beat(node, answer))

    def claim(self, key: bytes, answer: Answer, *, cautious: bool = True) -> None:
        self._ask(Request("claim", key, cautious), answer)

    def find(self, key: bytes, answer: Answer, *, cautious: bool = True) -> None:
        self._ask(Request("find", key, cautious), answer)

    def find_node(self, node_id: bytes, answer: Answer) -> None:
        self._ask(Request("node", node_id), answer)

    def release(self, key: bytes) -> None:
        # Never refused, or the key would be ours for good. Each follows a claim that had room.
        self._work.put(_Question(Request("release", key), None))

    def deliver(self) -> None:
        self._waker.clear()
        for _ in range(min(len(self._answers), _BATCH)):
            self._answers.popleft()()
        if self._answers:  # Ticks come in between.
            self._waker.wake()

    def close(self) -> None:
        self._work.put(None)
        self._worker.join(_CLOSE_TIME)
        self._waker.close()
        self._answers.clear()

    def _ask(self, request: Request, answer: Answer) -> None:
        if self.trouble or self._work.qsize() >= MAX_REQUESTS:
            answer(Miss.DOWN)
        else:
            self._work.put(_Question(request, answer))

    def _run(self) -> None:
        session, work, ready, waker = self._session, self._work, self._answers, self._waker
        questions: list[_Question] = []
        while True:
            if isinstance(item := work.get(), _Question):
                questions.append(item)
                if len(questions) < _BATCH and not work.empty():
                    continue
            found = session.ask([question.request for question in questions])
            pairs = zip(questions, found, strict=True)
            answers = [partial(answer, result) for (_, answer), result in pairs if answer]
            questions.clear()
            if item is None:
                session.leave()
                return
            if isinstance(item, _Beat):
                answers.append(partial(item.answer, session.beat(item.node)))
            if session is self._session:
                self.trouble = session.trouble
            if answers:
                ready += answers
                waker.wake()
