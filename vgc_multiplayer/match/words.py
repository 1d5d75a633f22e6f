"""A match's messages as the companion shows them."""

from collections.abc import Iterator
from itertools import groupby

from ..messages import Message, i8, u32
from ..messages.codecs import String
from ..messages.decoded import Decoded
from ..messages.layout import Compound, Field, layout_of
from .protocol import Buttons, Digests, Flag, Goodbye, Hello, MatchMessage, parse

_BUTTON_NAMES = "LEFT RIGHT UP DOWN A B X Y MENU HOME JOYSTICK".split()  # noqa: SIM905
_TYPES = {
    "MatchHello": "game version protocol flags nonce echo received pace",
    "MatchGoodbye": "key ticks checksum",
    "MatchButtons": "held replayed checksum lead pace",
    "MatchDigests": "first_tick",
    "MatchDesync": "tick check",
}
_TEXTS = {"game", "flags", "held", "replayed", "check"}


class _Numbers(Message):
    unsigned: u32
    signed: i8


def decode(data: bytes) -> Decoded:
    """Raises ``ValueError`` unless it is a whole message of a match."""
    if (message := parse(data)) is None:
        raise ValueError("a match's message that is damaged, or from a later version")
    return Decoded(_fields(message), len(data))


def layouts() -> Iterator[tuple[str, Compound]]:
    """Each message's name, and every field that it can have."""
    unsigned, signed = (field.codec for field in layout_of(_Numbers).fields)
    for name, fields in _TYPES.items():
        outline = Compound()
        outline.fields = [
            Field(
                field, String(None) if field in _TEXTS else signed if field == "lead" else unsigned
            )
            for field in fields.split()
        ]
        yield name, outline


def _fields(message: MatchMessage) -> dict[str, object]:
    if isinstance(message, Hello):
        flags = ", ".join(str(flag.name).lower() for flag in Flag if flag & message.flags)
        return {
            "type": "MatchHello",
            "game": message.name.decode(errors="replace"),
            "version": message.version,
            "protocol": message.newest,
            "flags": flags,
        } | {name: getattr(message, name) for name in ("nonce", "echo", "received", "pace")}
    if isinstance(message, Goodbye):
        return {"type": "MatchGoodbye", **message._asdict()}
    if isinstance(message, Buttons):
        fields: dict[str, object] = {"type": "MatchButtons"}
        fields["held"] = _describe_ticks(message.held)
        if message.replayed:
            fields["replayed"] = _describe_ticks(message.replayed)
        if message.checksum is not None:
            fields |= {"checksum": message.checksum, "lead": message.lead, "pace": message.pace}
        return fields
    if isinstance(message, Digests):
        return {"type": "MatchDigests", "first_tick": message.first_tick}
    check = message.name.decode(errors="replace")
    return {"type": "MatchDesync", "tick": message.tick, "check": check}


def _describe_ticks(ticks: tuple[int, ...]) -> str:
    """Such as ``LEFT+A x2, none``."""
    runs = [(_describe(held), len(list(same))) for held, same in groupby(ticks)]
    return ", ".join(words if count == 1 else f"{words} x{count}" for words, count in runs)


def _describe(held: int) -> str:
    names = dict(enumerate(_BUTTON_NAMES))
    bits = [bit for bit in range(held.bit_length()) if held >> bit & 1]
    return "+".join(names.get(bit, f"bit{bit}") for bit in bits) or "none"
