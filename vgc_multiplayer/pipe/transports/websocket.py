"""The accepting end of a WebSocket, as a byte stream. Importing this needs the online extra."""

import errno
import logging

from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Request
from websockets.protocol import SEND_EOF, Protocol, State

from ...reasons import Code, Reason
from .records import RecordChannel
from .sockets import SocketChannel

MAX_MESSAGE = 128 * 1024
"""The largest WebSocket message that is taken. Each is held until it is whole."""

QUIET = logging.Logger("websockets", logging.ERROR)
"""A logger for the protocol, which would otherwise note every connection."""

_LEAST_READ = 4096  # Bytes a read, at least, so that one request does not take many reads.


class WebSocketChannel(RecordChannel):
    """Each write is one binary message, taken whole or not at all. Reads join the messages.

    A read returns all the data that has come whole, which may be more than was asked. A WebSocket
    cannot be half closed: once either side has ended its stream, the other can write no more.

    Args:
        protocol: A server's, either open or still to receive its request.
    """

    def __init__(self, inner: SocketChannel | RecordChannel, protocol: Protocol) -> None:
        super().__init__(inner, inner.name)
        self.frames_received = 0
        self._protocol = protocol
        self._ended = self._inner_ending = False

    @property
    def is_open(self) -> bool:
        return self._protocol.state is State.OPEN

    @property
    def problem(self) -> str | None:
        """How the peer broke the WebSocket's rules, if it did."""
        sent = self._protocol.close_sent
        return sent.reason if sent and not self._protocol.close_rcvd and sent.reason else None

    def read(self, size: int) -> bytes:
        if not self._ended:
            received = self._inner.read(max(size, _LEAST_READ))
            if received and (data := self._receive(received)):
                return data
            self._ended |= not received
        if self._ended:
            return b""
        raise BlockingIOError(errno.EAGAIN, "no whole message of data has come")

    def write(self, data: bytes | memoryview) -> int:
        if self._protocol.state is State.CONNECTING or (self._unwritten and not self._flush()):
            raise BlockingIOError(errno.EAGAIN, "the handshake or the last message is not done")
        if not self.is_open:
            raise BrokenPipeError(errno.EPIPE, "the WebSocket is closed")
        self._protocol.send_binary(data)
        self._unwritten = b"".join(self._protocol.data_to_send())
        self._flush()
        return len(data)

    def watch(self, *, reading: bool, writing: bool) -> int:
        return self._inner.watch(reading=reading, writing=writing or bool(self._unwritten))

    def has_input(self) -> bool:
        return self._ended or self._inner.has_input()

    def buffered(self) -> int:
        return len(self._unwritten) + self._inner.buffered()

    def advance(self, now: float) -> None:
        self._inner.advance(now)
        if self._unwritten:
            self._send_own_output()

    def shut_down(self) -> None:
        if self.is_open:
            self._protocol.send_close(CloseCode.NORMAL_CLOSURE)
            self._send_own_output()

    def describe_loss(self, error: OSError | None) -> Reason:
        if problem := self.problem:
            return Reason(Code.BROKEN, f"the WebSocket failed: {problem}")
        return self._inner.describe_loss(error)

    def _answer(self, request: Request) -> None:
        """Have the protocol answer the opening request. One that began open gets none."""
        raise NotImplementedError

    def _receive(self, received: bytes) -> bytes:
        """Take bytes from the socket, and return the data that they complete."""
        protocol, pieces = self._protocol, []
        protocol.receive_data(received)
        for event in protocol.events_received():
            if isinstance(event, Request):
                if not protocol.eof_sent:
                    self._answer(event)
            elif isinstance(event, Frame):
                self.frames_received += 1
                if event.opcode is Opcode.TEXT:
                    protocol.fail(CloseCode.UNSUPPORTED_DATA, "only binary messages are taken")
                    break
                if event.opcode is Opcode.BINARY or event.opcode is Opcode.CONT:
                    pieces.append(event.data)
        if self._unwritten and self.is_open:
            protocol.data_to_send()  # Only pongs, which would pile up for a peer that never reads.
        self._ended = protocol.eof_sent
        if protocol.writes:
            self._send_own_output()
        return b"".join(pieces)

    def _send_own_output(self) -> None:
        """Write what no ``write`` is waiting for."""
        output = self._protocol.data_to_send()
        self._inner_ending |= SEND_EOF in output
        self._unwritten += b"".join(output)
        self._flush_quietly()
        if self._inner_ending and not self._unwritten:
            self._inner_ending = False
            self._inner.shut_down()
