"""The encrypted channel between two friends, with its keep-alives."""

import contextlib
import errno
import socket
import struct
from collections.abc import Iterator
from itertools import repeat
from math import inf

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from ....clock import monotonic
from ....reasons import Code, Reason
from ...waiting.descriptors import READ, wait_once
from ..base import describe, is_from_os
from ..records import RecordChannel
from ..sockets import SocketChannel

DATA, PING, PONG = range(3)
MAX_PAYLOAD = 32 * 1024
PING_INTERVAL = 2.0
SILENT_INTERVALS = 15
"""Counted rather than timed, so that our own pause is never taken for the friend's silence."""

_HEADER = struct.Struct("<BHH")  # The kind, the size of the rest, and that size inverted.
_HEADER_SIZE, _TAG_SIZE = _HEADER.size, 16
_pack_header, _nonce = _HEADER.pack, struct.Struct("<Q4x").pack
_PING = struct.Struct("<Q")

TAMPERED = Reason(Code.TAMPERED, "a record was changed, dropped or repeated on its way")
CUT = Reason(Code.BROKEN, "the connection to the friend was cut")
SILENT = Reason(
    Code.TIMED_OUT, f"nothing came from the friend for {PING_INTERVAL * SILENT_INTERVALS:g} s"
)


class SealedChannel(RecordChannel):
    """Seals what is written into records, and opens those that are read.

    Each direction has its own key, and a record's nonce is its number. So a record opens only in
    its own place in its own direction.
    """

    direct = True

    def __init__(self, inner: SocketChannel, name: str, sending: bytes, receiving: bytes) -> None:
        super().__init__(inner, name)
        self.read, self.write = lambda size: self._read(inner.reads), self._write
        self.reads = map(self._read, repeat(inner.reads))
        if inner.read_wait != inf:
            self.read_wait = inner.read_wait
            self.waiting_reads = map(self._read, repeat(inner.waiting_reads))
        self.deadline = 0.0

        self._encrypt = ChaCha20Poly1305(sending).encrypt
        self._decrypt = ChaCha20Poly1305(receiving).decrypt
        self._sealed = self._opened = 0
        self._unopened = b""  # The start of one record.
        self._in_hand: bytes | None = None  # What a read has taken from the OS and not returned.
        self._failure: Reason | None = None
        self._ending = False
        self._ping, self._pinged_at = b"", 0.0
        self._opened_at_ping = self._silent_intervals = 0

    @property
    def lost_input(self) -> bool:  # type: ignore[override]
        return self._in_hand is not None

    def has_input(self) -> bool:
        return self._failure is not None

    def advance(self, now: float) -> None:
        if self._unwritten:
            with _ignoring_socket_errors():
                self._flush()
            if self._ending and not self._unwritten:
                self._inner.shut_down()
        if now >= self.deadline:
            self.deadline = now + PING_INTERVAL
            self._check_silence()
            ping = _PING.pack(self._sealed)
            if self._send_control(PING, ping):
                self._ping, self._pinged_at = ping, monotonic()

    def shut_down(self) -> None:
        self._ending = True
        if not self._unwritten:
            self._inner.shut_down()

    def describe_loss(self, error: OSError | None) -> Reason:
        # A friend who leaves says so inside a record. Anyone on the way can end the stream.
        cause = Reason(CUT.code, f"{CUT}: {describe(error)}") if error else CUT
        return self._failure or cause

    def _write(self, payload: bytes | memoryview, kind: int = DATA) -> int:
        if self._unwritten and not self._flush():
            raise BlockingIOError(errno.EAGAIN, "the last record has not gone")
        if (taken := len(payload)) > MAX_PAYLOAD:
            return self._write_in_parts(memoryview(payload))
        number, size = self._sealed, taken + _TAG_SIZE
        self._sealed = number + 1  # Before use, so that no interrupt can repeat a nonce.
        header = _pack_header(kind, size, size ^ 0xFFFF)
        # Copy the payload: a memoryview that an interrupt leaves inside cryptography 42 can crash
        # the garbage collector.
        record = header + self._encrypt(_nonce(number), bytes(payload), header)
        try:
            self._unwritten = record[self._inner.write(record) :]
        except BlockingIOError:
            self._unwritten = record
        return taken

    def _write_in_parts(self, data: memoryview) -> int:
        taken = 0
        while taken < len(data) and not self._unwritten:
            taken += self._write(data[taken : taken + MAX_PAYLOAD])
        return taken

    def _send_control(self, kind: int, payload: bytes) -> bool:
        """Send it only if nothing is waiting, so that a friend who never reads piles nothing up."""
        if self._unwritten or self._ending:
            return False
        with _ignoring_socket_errors():
            self._write(payload, kind)
        return True

    def _read(self, reads: Iterator[bytes]) -> bytes:
        if self._failure:
            raise ConnectionAbortedError(errno.ECONNABORTED, self._failure)
        for self._in_hand in reads:
            break
        data = self._in_hand or b""
        size, header = len(data) - _HEADER_SIZE, data[:_HEADER_SIZE]
        # The usual read in a game is exactly one record of data, and needs no loop.
        if (
            _TAG_SIZE < size <= MAX_PAYLOAD
            and header == _pack_header(DATA, size, size ^ 0xFFFF)
            and not self._unopened
        ):
            try:
                payload = self._decrypt(_nonce(self._opened), data[_HEADER_SIZE:], header)
            except InvalidTag:
                pass  # ``_open`` will fail on it too, and end the connection.
            else:
                self._opened += 1
                self._in_hand = None
                return payload
        payload = self._open(data) if data else b""
        self._in_hand = None
        if data and not payload:
            raise BlockingIOError(errno.EAGAIN, "no whole record of data has come")
        return payload

    def _open(self, data: bytes) -> bytes:
        """Return the data of every whole record, up to the first that is not genuine."""
        data = self._unopened + data
        payloads, ping, start, end = [], None, 0, len(data)
        while (body := start + _HEADER_SIZE) <= end:
            kind, size, inverted = _HEADER.unpack_from(data, start)
            if size ^ inverted != 0xFFFF or size > MAX_PAYLOAD + _TAG_SIZE:
                self._fail(TAMPERED)  # Now, rather than after waiting for that many bytes.
                break
            if body + size > end:
                break
            nonce = _nonce(self._opened)
            try:
                payload = self._decrypt(nonce, data[body : body + size], data[start:body])
            except InvalidTag:
                self._fail(TAMPERED)
                break
            self._opened += 1
            start = body + size
            if kind == DATA:
                payloads.append(payload)
            elif kind == PING:
                ping = payload[: _PING.size]
            elif kind == PONG and payload and payload == self._ping:
                self._ping, self.round_trip = b"", monotonic() - self._pinged_at
        self._unopened = data[start:]
        if ping is not None:
            self._send_control(PONG, ping)
        return b"".join(payloads)

    def _check_silence(self) -> None:
        unread = wait_once({self.fd: READ}, 0)  # Input that we have not read is no silence.
        heard, self._opened_at_ping = self._opened != self._opened_at_ping, self._opened
        self._silent_intervals = 0 if heard else self._silent_intervals + (not unread)
        if self._silent_intervals >= SILENT_INTERVALS:
            self._fail(SILENT)

    def _fail(self, reason: Reason) -> None:
        """Have the next read raise. Shutting the socket down wakes whoever waits on it."""
        self._failure, self._ending = reason, True
        with _ignoring_socket_errors():
            self.socket.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def _ignoring_socket_errors() -> Iterator[None]:
    """For a socket whose next read will report the failure."""
    try:
        yield
    except OSError as error:
        if not is_from_os(error):
            raise
