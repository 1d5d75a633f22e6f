"""A socket with TLS on it, for either end."""

import contextlib
import errno
import ssl

from ....reasons import Reason
from ..records import RecordChannel
from ..sockets import SocketChannel
from .failures import CUT, HUNG_UP, explain, explain_record, not_tls

RECORD = 16 * 1024
"""The most that one record holds. Writing no more at a time keeps OpenSSL's buffers small."""

_FIRST_BYTES = b"\x15\x16"  # Of an alert, and of a handshake.


class TlsChannel(RecordChannel):
    """Encrypts what is written, and decrypts what is read.

    OpenSSL works on memory and never sees the socket, so a write is never half done inside it.
    A read returns every whole record that has come, which may be one record more than was asked.

    Args:
        context: What to trust or, for a server, to show.
        server_name: The name that the peer's certificate must hold, if the context checks that.
        server_side: We accepted this socket.

    Raises:
        ValueError: ``server_name`` is no valid name.
    """

    def __init__(
        self,
        inner: SocketChannel,
        context: ssl.SSLContext,
        server_name: str | None = None,
        *,
        server_side: bool = False,
    ) -> None:
        super().__init__(inner, inner.name)
        self.secured = False
        """The handshake is done, and the certificate has passed the context's checks."""
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side, server_name)
        self._heard = self._ending = self._ended = False
        self._failure: Reason | None = None
        if not server_side:
            self.shake_hands()

    @property
    def peer_certificate(self) -> bytes | None:
        """The server's certificate, as DER, once ``secured``."""
        return self._tls.getpeercert(binary_form=True) if self.secured else None

    def read(self, size: int) -> bytes:
        if not (self._failure or self._ended):
            if not (received := self._inner.read(size)):
                self._failure = CUT if self.secured else HUNG_UP
            elif data := self._receive(received):
                return data
        if self._failure:
            raise ConnectionAbortedError(errno.ECONNABORTED, self._failure)
        if self._ended:
            return b""
        raise BlockingIOError(errno.EAGAIN, "no whole record of data has come")

    def write(self, data: bytes | memoryview) -> int:
        if not self.secured or self._failure or (self._unwritten and not self._flush()):
            raise BlockingIOError(errno.EAGAIN, "the handshake or the last record is not done")
        taken = 0
        while taken < len(data) and not self._unwritten:
            try:
                taken += self._tls.write(data[taken : taken + RECORD])
            except ssl.SSLError as error:
                raise BrokenPipeError(errno.EPIPE, "the TLS session is over") from error
            self._unwritten = self._outgoing.read()
            self._flush()
        return taken

    def shake_hands(self) -> bool:
        """Take the handshake as far as what has come allows. True if we had anything to say."""
        try:
            self._tls.do_handshake()
            self.secured = True
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError as error:
            self._failure = explain(error, self.name, self._tls.server_hostname)
        spoke = self._outgoing.pending > 0
        self._send_own_output()
        return spoke

    def watch(self, *, reading: bool, writing: bool) -> int:
        return super().watch(reading=reading, writing=writing and self.secured)

    def has_input(self) -> bool:
        return self._ended or self._failure is not None

    def advance(self, now: float) -> None:
        if self._unwritten:
            self._send_own_output()

    def shut_down(self) -> None:
        self._ending = True
        if self.secured:
            with contextlib.suppress(ssl.SSLError):  # unwrap() wants the peer's answer; we do not.
                self._tls.unwrap()
        self._send_own_output()

    def describe_loss(self, error: OSError | None) -> Reason:
        if error and not self.secured:
            return self._failure or HUNG_UP
        return self._failure or self._inner.describe_loss(error)

    def _receive(self, received: bytes) -> bytes:
        """Take bytes from the socket, and return the data that they complete."""
        if not self._heard and received[0] not in _FIRST_BYTES:
            self._failure = not_tls(self.name, received)
            return b""
        self._heard = True
        self._incoming.write(received)
        if not self.secured:
            self.shake_hands()
        return self._decrypt() if self.secured else b""

    def _decrypt(self) -> bytes:
        pieces = []
        try:
            while self._incoming.pending and not self._ended:
                pieces.append(piece := self._tls.read(RECORD))
                self._ended = not piece
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLZeroReturnError:
            self._ended = True
        except ssl.SSLError as error:
            self._failure = explain_record(error, self.name)
            self._send_own_output()
        return b"".join(pieces)

    def _send_own_output(self) -> None:
        """Write what no ``write`` is waiting for."""
        self._unwritten += self._outgoing.read()
        self._flush_quietly()
        if self._ending and not self._unwritten:
            self._inner.shut_down()
