"""The PC's end of a transfer: it sends every request, and sets the pace."""

import itertools
import secrets
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from math import inf

from ..errors import Error
from ..pipe.link.link import Link
from ..text import printable
from .protocol import HEADER_SIZE, PIECE_SIZE, WORD, FileMessage, Kind, Problem, is_of_files, parse

MAX_SIZE = 64 << 20
MAX_NAME = 128
TIMEOUT = 10.0

_TRIES = 3  # At reading a buffer that keeps changing.
_POLL_TIME = 0.1
_LEAST_WINDOW, _MOST_WINDOW = 2, 64
_QUEUEING_TIME = 0.1
"""How long requests may wait at the game, since the PC's other messages wait behind them."""

_PROBLEMS = {
    Problem.NOT_UNDERSTOOD: "the game did not understand a request; its vgc::Files may be older",
    Problem.DAMAGED: "it was damaged on its way; try again",
    Problem.INTERRUPTED: "the game restarted, withdrew the name or began another transfer",
    Problem.INCOMPLETE: "the game has only part of it, since the last put did not finish",
    Problem.CHANGED: "it kept changing while it was being read; offer a copy that stays still",
}

_ids = itertools.count(secrets.randbits(16))
"""Each transfer has its own, so that a late answer to another, or another program's, is ignored."""

Progress = Callable[[int, int], object]


class TransferError(Error):
    """A file was not carried whole. The message says why."""


class _ChangedError(TransferError):
    """What was read is not what the game has now."""


def put(
    link: Link,
    name: str,
    data: bytes,
    *,
    timeout: float = TIMEOUT,
    progress: Progress | None = None,
) -> None:
    """Fill the game's buffer of this name, and return once the game has checked that it is whole.

    It polls the link meanwhile. The game's own messages go to ``message_received``, or wait for
    ``receive``, as at any other time.

    Args:
        link: an enabled link.
        name: as the game gave it to ``accept``.
        data: any bytes-like object, of up to 64 MiB.
        timeout: seconds to wait for the connection, and then for each answer.
        progress: called at least ten times a second, with the bytes done and the bytes in all.

    Raises:
        TransferError: the game refused it or did not answer, or the connection ended.
        ValueError: the name is empty or over 128 bytes, or the data is too long.
    """
    data, encoded = memoryview(data).tobytes(), encode_name(name)
    if len(data) > MAX_SIZE:
        raise ValueError(f"a file has at most {MAX_SIZE >> 20} MiB")
    with _transfer(link, "put", name, timeout, progress) as transfer:
        transfer.size, crc = len(data), zlib.crc32(data, zlib.crc32(encoded))
        transfer.ask(Kind.PUT, len(data), WORD.pack(crc) + encoded, Kind.TAKEN)
        step = min(PIECE_SIZE, link.max_message - HEADER_SIZE)
        pieces = ((offset, data[offset : offset + step]) for offset in range(0, len(data), step))
        for answer in transfer.ask_all(Kind.PIECE, pieces, Kind.TAKEN):
            transfer.advance(answer.number, min(transfer.done + step, len(data)))


def get(
    link: Link, name: str, *, timeout: float = TIMEOUT, progress: Progress | None = None
) -> bytes:
    """Return what the game offers under this name, as it was at one moment.

    The arguments and the errors are as for ``put``.
    """
    encoded = encode_name(name)
    for tries_left in reversed(range(_TRIES)):
        try:
            with _transfer(link, "get", name, timeout, progress) as transfer:
                return _read(transfer, encoded)
        except _ChangedError as error:
            if not tries_left:
                raise TransferError(*error.args) from None
    raise AssertionError("the last try returns or raises")


def encode_name(name: str) -> bytes:
    """Return a name as it is sent. Raises ``ValueError`` if it cannot be one."""
    encoded = name.encode(errors="surrogateescape")
    if not 0 < len(encoded) <= MAX_NAME:
        raise ValueError(f"a file's name has 1 to {MAX_NAME} bytes, and this has {len(encoded)}")
    return encoded


def _read(transfer: "_Transfer", name: bytes) -> bytes:
    size = transfer.size = transfer.ask(Kind.GET, 0, name, Kind.SIZE).number
    if size > MAX_SIZE:
        raise transfer.error(f"it has {size:,} bytes, and the limit is {MAX_SIZE >> 20} MiB")
    data = bytearray()
    reads = ((offset, b"") for offset in range(0, size, PIECE_SIZE))
    for answer in transfer.ask_all(Kind.READ, reads, Kind.DATA):
        transfer.advance(answer.number + len(answer.tail), min(len(data) + PIECE_SIZE, size))
        data += answer.tail
    # The game goes over its buffer a second time. If that agrees, nothing was damaged or changed.
    checked = crc = 0
    while checked < size:
        answer = transfer.ask(Kind.CHECK, checked, WORD.pack(crc), Kind.SUM)
        crc = zlib.crc32(data[checked : answer.number], crc)
        if not checked < answer.number <= size or answer.crc != crc:
            raise transfer.error(_PROBLEMS[Problem.CHANGED], _ChangedError)
        checked = answer.number
    return bytes(data)


@contextmanager
def _transfer(
    link: Link, verb: str, name: str, timeout: float, progress: Progress | None
) -> Iterator["_Transfer"]:
    transfer = _Transfer(link, verb, name, timeout, progress)
    with link.diverting(transfer.take):
        link.poll()  # A link that was not being polled may not know that its connection has ended.
        if not link.wait_connected(timeout):
            raise transfer.error(f"no game is connected ({printable(link.status)})")
        yield transfer
    transfer.report()


class _Transfer:
    """Sends requests, and gives their answers, of which there is exactly one each."""

    def __init__(
        self, link: Link, verb: str, name: str, timeout: float, progress: Progress | None
    ) -> None:
        self.done = self.size = 0
        self._link, self._verb, self._name = link, verb, name
        self._timeout, self._progress = timeout, progress
        self._id = next(_ids) & 0xFFFF
        self._connection: int | None = None  # Which of the link's it began on.
        self._was_answered = False
        self._answers: deque[FileMessage] = deque()
        self._sent_at: deque[float] = deque()  # For each request that has no answer yet.
        self._window, self._round_trip = _LEAST_WINDOW, inf

    def error(self, why: str, kind: type[TransferError] = TransferError) -> TransferError:
        return kind(f"cannot {self._verb} {self._name!r}: {why}")

    def take(self, data: bytes) -> bool:
        """Keep a message if it is an answer of ours. False if it is one of the game's own."""
        message = parse(data)
        is_ours = message and message.transfer == self._id and message.kind >= Kind.TAKEN
        if message and is_ours and len(self._answers) < len(self._sent_at):
            self._answers.append(message)
        return is_of_files(data)

    def report(self) -> None:
        if self._progress:
            self._progress(self.done, self.size)

    def advance(self, done: int, expected: int) -> None:
        if done != expected:
            raise self.error(_PROBLEMS[Problem.DAMAGED])
        self.done = done

    def ask(self, kind: Kind, number: int, tail: bytes, answer: Kind) -> FileMessage:
        return next(self.ask_all(kind, [(number, tail)], answer))

    def ask_all(
        self, kind: Kind, requests: Iterable[tuple[int, bytes]], answer: Kind
    ) -> Iterator[FileMessage]:
        """Keep enough requests on their way to fill the round trip, but few waiting at the game."""
        self._round_trip = inf  # A long request takes a console longer than a short one.
        for number, tail in requests:
            if self._connection is None:
                self._connection = self._link.stats.connections
            self._check_connection()
            self._sent_at.append(self._link.clock())
            self._link.send(FileMessage(kind, self._id, number, tail).encode())
            while len(self._sent_at) >= self._window:
                yield self._next_answer(answer)
        while self._sent_at:
            yield self._next_answer(answer)

    def _next_answer(self, kind: Kind) -> FileMessage:
        deadline = self._link.clock() + self._timeout
        while not self._answers:
            self._check_connection()
            self.report()
            left = deadline - self._link.clock()
            self._link.poll(min(max(left, 0), _POLL_TIME))
            if left <= 0 and not self._answers:
                hint = "" if self._was_answered else "; it must call begin() on a vgc::Files"
                raise self.error(f"the game did not answer for {self._timeout:g} s{hint}")
        self._was_answered = True
        took = self._link.clock() - self._sent_at.popleft()
        self._round_trip = min(self._round_trip, took)
        change = 1 if took < self._round_trip + _QUEUEING_TIME else -1
        self._window = min(max(self._window + change, _LEAST_WINDOW), _MOST_WINDOW)
        answer = self._answers.popleft()
        if answer.kind is Kind.REFUSAL:
            raise self._explain(answer)
        if answer.kind is not kind:
            raise self.error(_PROBLEMS[Problem.DAMAGED])
        return answer

    def _check_connection(self) -> None:
        link = self._link
        if not link.connected or link.stats.connections != self._connection:
            where = f"after {self.done:,} of {self.size:,} bytes"
            raise self.error(f"the connection ended {where} ({printable(link.status)})")

    def _explain(self, refusal: FileMessage) -> TransferError:
        if refusal.problem is Problem.TOO_LARGE:
            room = refusal.number
            return self.error(f"it has {self.size:,} bytes, and the game has room for {room:,}")
        if refusal.problem is Problem.UNKNOWN_NAME:
            verb = "accepts" if self._verb == "put" else "offers"
            names = ", ".join(map(repr, refusal.names))
            return self.error(f"the game {verb} {f'only {names}' if names else 'no files'}")
        kind = _ChangedError if refusal.problem is Problem.CHANGED else TransferError
        return self.error(_PROBLEMS[refusal.problem], kind)
