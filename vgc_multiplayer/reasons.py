"""Why something is as it is: a sentence for people, and a code for programs."""

from enum import StrEnum, auto
from typing import Self


class Code(StrEnum):
    """What a ``Reason`` means. Sentences may be reworded; a code and its value never change.

    Later releases add codes, so treat one that you do not know like any other failure.
    """

    DISABLED = auto()
    """This side is not enabled."""
    LOOKING = auto()
    """A link from ``pair`` is waiting for the other."""
    LISTENING = auto()
    """Waiting for the other side to connect."""
    CONNECTING = auto()
    """Looking the host up, or dialling it."""
    HANDSHAKING = auto()
    """A socket or a port is open, and has not answered yet."""
    WAITING = auto()
    """A bridge has a game on one side only, and links neither until it has both."""
    CONNECTED = auto()
    """The two sides have shaken hands."""

    UNPLUGGED = auto()
    """The serial port has gone, or is not there yet."""
    NOT_LISTENING = auto()
    """The host is there, but nothing listens on that port."""
    UNKNOWN_HOST = auto()
    """The host's name could not be looked up."""
    UNREACHABLE = auto()
    """The host could not be reached."""
    PORT_IN_USE = auto()
    """Another program has the TCP or serial port."""
    NO_PERMISSION = auto()
    """This user may not open the TCP or serial port."""
    PORT_FAILED = auto()
    """The TCP or serial port failed in some other way."""
    NO_ANSWER = auto()
    """The socket or port is open, but no game answers, or a console has stopped answering."""
    MULTIPLAYER_OFF = auto()
    """A console answers, but its game has not enabled multiplayer, or has disabled it."""
    PANIC = auto()
    """A console printed a panic and halted, as it does when a message will not fit its heap."""

    LEFT = auto()
    """The other side ended the connection."""
    DROPPED = auto()
    """This side called ``drop``."""
    BROKEN = auto()
    """The TCP connection was reset, or timed out."""
    STALLED = auto()
    """The other side stopped reading, and the send queue filled."""
    OVERFLOW = auto()
    """More arrived than this side may keep waiting."""
    BAD_FRAME = auto()
    """The other side sent bytes that are not frames."""
    CUT_FRAME = auto()
    """A frame on a serial port stopped before its end."""
    INTERRUPTED = auto()
    """An exception, such as ``KeyboardInterrupt``, struck while a message was on its way."""

    NOT_SHARED = auto()
    """Nobody is waiting with that invitation: not yet, not any more, or the seat is taken."""
    WRONG_CODE = auto()
    """The two sides' secrets differ. The side that joins does not try again."""
    LOCKED = auto()
    """Three key exchanges ended unconfirmed, so this side no longer uses the invitation."""
    NOT_A_RELAY = auto()
    """Something else answers at the relay's address."""
    RELAY_REFUSED = auto()
    """The relay turned us away: it is at one of its limits, or speaks another version."""
    NO_DISCOVERY = auto()
    """The local network cannot be searched or announced on, as mDNS is off or has failed."""
    TAMPERED = auto()
    """An encrypted record was changed, dropped, repeated or reflected on its way."""
    TOO_LARGE = auto()
    """A bridge dropped this peer, whose message could have halted the console it was for."""

    NOT_TLS = auto()
    """A ``tls`` endpoint answers, but not in TLS."""
    TLS_REQUIRED = auto()
    """Netcode: the server has a certificate, and we dialled it without TLS."""
    CERTIFICATE_EXPIRED = auto()
    """By this computer's clock, the server's certificate has expired or is not valid yet."""
    WRONG_NAME = auto()
    """The server's certificate is not for the name that we dialled."""
    UNKNOWN_AUTHORITY = auto()
    """The server's certificate was not signed by an authority that we trust."""
    BAD_CERTIFICATE = auto()
    """The server's certificate is unacceptable in some other way."""
    BAD_AUTHORITY_FILE = auto()
    """``$SSL_CERT_FILE`` names a file that cannot be read, or holds no certificate."""
    TLS_FAILED = auto()
    """TLS failed in some other way, as when the two sides share no version of it."""

    TIMED_OUT = auto()
    """The other side is connected, but has gone silent: in netcode, or with an invitation."""
    NOT_NETCODE = auto()
    """Netcode: the other side does not speak it."""
    MISMATCH = auto()
    """Netcode: the other side has another game, or another version of it."""
    REFUSED = auto()
    """Netcode: the host or server turned us away. The sentence is its own."""
    FULL = auto()
    """Netcode: the room or the server has no space."""
    KICKED = auto()
    """Netcode: the host or server removed this player."""
    REPLACED = auto()
    """Netcode: this player has rejoined on another connection."""
    RULES_FAILED = auto()
    """Netcode: the game's rules raised an exception on the server, which closed the room."""
    SHUTTING_DOWN = auto()
    """Netcode: the server is stopping."""
    TRY_AGAIN = auto()
    """Netcode: the host or server cannot seat us now, but may soon."""
    REDIRECTED = auto()
    """Netcode: the server sent us to another."""
    REJOINING = auto()
    """Netcode: the connection was lost, and our seat is being kept while we redial."""


class Reason(str):
    """A sentence to show, with a ``code`` to branch on. In every other way it is a ``str``."""

    code: Code
    """What it means, whatever its words."""

    def __new__(cls, code: Code, text: str) -> Self:
        """Give a sentence its code."""
        reason = super().__new__(cls, text)
        reason.code = code
        return reason

    def __getnewargs__(self) -> tuple[Code, str]:  # type: ignore[override]
        return self.code, str(self)  # For copy and multiprocessing.


class Status(Reason):
    """What a link is doing, with the sentence's parts kept for our own tools."""

    problem: str
    advice: str
    subject: str
    """What the sentence is about: the address that we listen on, or the program in the way."""
    final: bool
    """The link will never connect again, as after a wrong code."""

    def __new__(
        cls, code: Code, problem: str, advice: str = "", subject: str = "", *, final: bool = False
    ) -> Self:
        """Join the problem and the advice into one sentence."""
        status = super().__new__(cls, code, f"{problem}; {advice}" if advice else problem)
        status.problem, status.advice, status.subject = problem, advice, subject
        status.final = final
        return status

    @property
    def present(self) -> "Status":
        """The same, without whatever ``after`` put in front."""
        return Status(self.code, self.problem, self.advice, self.subject, final=self.final)

    def after(self, disconnect: Reason) -> "Status":
        """The same, with the reason for the last disconnect in front of its sentence."""
        status = Status(self.code, f"{disconnect}; {self}")
        vars(status).update(vars(self))
        return status
