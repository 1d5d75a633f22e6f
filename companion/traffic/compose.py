"""Making a message out of what a person typed."""

import re

from vgc_multiplayer import Link
from vgc_multiplayer.pipe.link.base import TooLargeError, peer_layout
from vgc_multiplayer.pipe.wire.frames import MAX_MESSAGE

from .decode import Types


def parse_hex(text: str) -> bytes:
    r"""Read ``0aff``, ``0A FF``, ``0x0a, 0xFF``, ``0a:ff``, ``\x0a\xff`` or ``{0xa, 0xff}``."""
    data = bytearray()
    for word in re.findall(r"[^\s,:;{}\[\]-]+", re.sub(r"(?i)\\x|(?<!\b)(?=0x)", " ", text)):
        digits = word[2:] if word[:2].lower() == "0x" else word
        if not re.fullmatch(r"[0-9a-fA-F]+", digits):
            raise ValueError(f"{word[:40]!r} is not hex")
        if len(digits) == 1 and digits != word:
            digits = "0" + digits
        if len(digits) % 2:
            raise ValueError(f"{word[:40]!r} has an odd number of digits; a byte takes two")
        data += bytes.fromhex(digits)
    return bytes(data)


def compose(text: str, link: Link, types: Types | None, *, as_hex: bool) -> bytes:
    """Hex, or ``Name(field=value)`` if there are types and it has that form, or else plain text."""
    if types and not as_hex and (typed := types.encode(text, peer_layout(link))) is not None:
        return check_size(typed, link)
    return check_size(parse_hex(text) if as_hex else text.encode(errors="surrogateescape"), link)


def check_size(message: bytes, link: Link) -> bytes:
    """Return the message, or raise ``ValueError`` if it is empty, or too long for the link."""
    if not message:
        raise ValueError("the message is empty")
    if len(message) > MAX_MESSAGE:
        raise ValueError("the message is longer than the limit of 65,535 bytes")
    if len(message) > link.max_message:
        raise ValueError(explain_refusal(TooLargeError(len(message), link.max_message)))
    return message


def explain_refusal(error: ValueError) -> str:
    """Why ``Link.send`` refused a message, naming the commands' flag and not its argument."""
    if isinstance(error, TooLargeError):
        return f"{error.problem}; if its game can take more, raise --max-message"
    return str(error)
