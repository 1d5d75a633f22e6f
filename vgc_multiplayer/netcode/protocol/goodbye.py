"""The goodbye: the last message, which says why in words and with a code."""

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
_FIRST_PASSING = 16  # From here up, even a number that we do not know invites another try.

FINAL = {code for code, number in _NUMBERS.items() if number < _FIRST_PASSING} | {Code.NOT_NETCODE}
"""The codes after which redialling would be pointless or unwelcome."""

LEFT = Reason(Code.LEFT, "the other side left")
TIMED_OUT = Reason(Code.TIMED_OUT, f"timed out: no valid message arrived for {TIMEOUT:g} s")
NOT_READING = Reason(Code.STALLED, "too slow: the client stopped reading what it was sent")


def make_goodbye(reason: Reason) -> bytes:
    """The code follows a zero, where protocol 1 peers do not look."""
    number = _NUMBERS.get(reason.code, _NUMBERS[Code.REFUSED])
    return bytes([Kind.GOODBYE]) + fitted(reason.replace("\0", " ")).encode() + bytes([0, number])


def is_goodbye(data: bytes) -> bool:
    return len(data) > 1 and data[0] == Kind.GOODBYE


def read_goodbye(data: bytes, uncoded: Code = Code.REFUSED) -> Reason:
    """The reason in a goodbye. A protocol 1 peer sends no code, so it gets ``uncoded``."""
    text, _, rest = data[1:].partition(b"\0")
    code = uncoded
    if rest and 0 < rest[0] < 32:
        code = _CODES.get(rest[0], Code.REFUSED if rest[0] < _FIRST_PASSING else Code.TRY_AGAIN)
    return Reason(code, clean(text[:MAX_TEXT].decode(errors="replace")) or "refused")
