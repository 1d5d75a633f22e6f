"""The goodbye: the last message, which says why in words and with a code."""

from ...errors import Error
from ...reasons import Code, Reason
from . import MAX_TEXT, TIMEOUT, Kind, clean, fitted

_NUMBERS = {
    Code.REFUSED: 1,
    Code.MISMATCH: 2,
    Code.FULL: 3,
    Code.KICKED: 4,
    Code.REPLACED: 5,
    Code.RULES_FAILED: 6,
    Code.SHUTTING_DOWN: 7,
    Code.TLS_REQUIRED: 8,
    Code.TRY_AGAIN: 16,
    Code.LEFT: 17,
    Code.TIMED_OUT: 18,
    Code.STALLED: 19,
}
_CODES = {number: code for code, number in _NUMBERS.items()}
_FIRST_TEMPORARY = 16  # A guest tries again after any number from here up, even an unknown one.

FINAL = {code for code, number in _NUMBERS.items() if number < _FIRST_TEMPORARY} | {
    Code.NOT_NETCODE
}
"""The codes after which redialling would be pointless or unwelcome."""

RESUMABLE = Code.TIMED_OUT, Code.STALLED, Code.TRY_AGAIN
"""The codes after which a seat is kept, and its player should rejoin."""

LEFT = Reason(Code.LEFT, "the other side left")
TIMED_OUT = Reason(Code.TIMED_OUT, f"timed out: no valid message arrived for {TIMEOUT:g} s")


class RefusedError(Error):
    """A peer is turned away.

    Args:
        text: The words for the peer's screen, which become ``reason``.
        own_text: The words for our own screen or log, ``own_reason``, if they must differ.
    """

    def __init__(self, code: Code, text: str, own_text: str = "") -> None:
        super().__init__(text)
        self.reason, self.own_reason = Reason(code, text), Reason(code, own_text or text)


def make_goodbye(reason: Reason) -> bytes:
    """Encode a goodbye. Its code follows a zero, so even a protocol 1 peer reads the words."""
    number = _NUMBERS.get(reason.code, _NUMBERS[Code.REFUSED])
    return bytes([Kind.GOODBYE]) + fitted(reason.replace("\0", " ")).encode() + bytes([0, number])


def is_goodbye(data: bytes) -> bool:
    return len(data) > 1 and data[0] == Kind.GOODBYE


def read_goodbye(data: bytes) -> Reason:
    """Return the reason in a goodbye. One without a code counts as a refusal."""
    text, _, rest = data[1:].partition(b"\0")
    code = Code.REFUSED
    if rest and 0 < rest[0] < 32:
        code = _CODES.get(rest[0], Code.REFUSED if rest[0] < _FIRST_TEMPORARY else Code.TRY_AGAIN)
    return Reason(code, clean(text[:MAX_TEXT].decode(errors="replace")) or "refused")
