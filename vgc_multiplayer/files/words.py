"""A file transfer's messages as the companion shows them."""

from collections.abc import Iterator

from ..messages import Message, u32
from ..messages.codecs import String
from ..messages.decoded import Decoded
from ..messages.layout import Compound, Field, layout_of
from .protocol import WORD, Kind, Problem, parse

# Each has ``transfer`` too. A field that ``decode`` does not work out is the message's number.
_FIELDS = {
    Kind.PUT: "name length crc",
    Kind.PIECE: "offset count",
    Kind.GET: "name",
    Kind.READ: "offset",
    Kind.CHECK: "offset crc",
    Kind.TAKEN: "received",
    Kind.SIZE: "length",
    Kind.DATA: "offset count",
    Kind.SUM: "checked crc",
    Kind.REFUSAL: "problem capacity names",
}
_TEXTS = {"name", "problem", "names"}


class _Number(Message):
    value: u32


def decode(data: bytes) -> Decoded:
    """Raises ``ValueError`` unless it is a whole message of a transfer."""
    if (message := parse(data)) is None:
        raise ValueError("a file transfer's message that is damaged, or from a later version")
    name = message.tail[WORD.size :] if message.kind is Kind.PUT else message.tail
    values: dict[str, object] = {"crc": message.crc, "count": len(message.tail)}
    values |= {"name": name.decode(errors="replace"), "names": ", ".join(message.names)}
    values["problem"] = message.problem.name.lower().replace("_", " ")
    fields = {field: values.get(field, message.number) for field in _FIELDS[message.kind].split()}
    if message.kind is Kind.REFUSAL:
        for field, problem in ("capacity", Problem.TOO_LARGE), ("names", Problem.UNKNOWN_NAME):
            if message.problem is not problem:
                del fields[field]
    fields = {"type": _type_name(message.kind)} | fields | {"transfer": message.transfer}
    return Decoded(fields, len(data))


def layouts() -> Iterator[tuple[str, Compound]]:
    """Each message's name, and every field that it can have."""
    number = layout_of(_Number).fields[0].codec
    for kind, fields in _FIELDS.items():
        outline = Compound()
        outline.fields = [
            Field(field, String(None) if field in _TEXTS else number)
            for field in (*fields.split(), "transfer")
        ]
        yield _type_name(kind), outline


def _type_name(kind: Kind) -> str:
    return f"File{kind.name.title()}"
