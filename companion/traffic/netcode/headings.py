"""The fixed start of each kind of message, as a ``Message`` class made from the protocol's own."""

from typing import Annotated, Any

from vgc_multiplayer.messages import Message, u8, u16, u32, u64
from vgc_multiplayer.messages.layout import layout_of
from vgc_multiplayer.netcode import protocol
from vgc_multiplayer.netcode.protocol import Kind, Phase

from . import protocol1

# The protocol packs its frequent messages with plain structs, which lack only their fields' names.
_NAMED = {
    Kind.PING: (protocol.PING, "stamp"),
    Kind.PONG: (protocol.PING, "stamp"),
    Kind.CONTROLS: (protocol.CONTROLS, "epoch flags number seen event received stamp"),
    Kind.UPDATE: (protocol.UPDATE, "epoch tick age applied command echo match phase detail flags"),
    Kind.PIECE: (protocol.PIECE, "serial index count"),
    Kind.COMMAND: (protocol.COMMAND, "number index"),
    Kind.EVENT: (protocol.EVENT, "number tick index"),
    Kind.LANE_KEYS: (protocol.LANE_KEYS, "udp_port lane_token"),
}
_ONLY_THE_KIND = Kind.GOODBYE, Kind.REMATCH, Kind.READY
_SCALARS = {"B": u8, "H": u16, "I": u32, "Q": u64}


def run_of(intent: Any) -> type[Message]:
    """The class of one run of equal inputs, given the annotation of an input."""
    return _message("Run", _fields(protocol.RUN.format[1:], "count moment") | {"input": intent})


def _fields(codes: str, names: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, code in zip(names.split(), codes, strict=True):
        fields[name] = Annotated[Phase, u8] if name == "phase" else _SCALARS[code]
    return fields


def _message(name: str, fields: dict[str, Any], kind: int | None = None) -> type[Message]:
    return type(name, (Message,), {"__annotations__": fields}, type_byte=kind, packed=True)


def _headings() -> dict[int, type[Message]]:
    found: dict[int, type[Message]] = {}
    for kind in _ONLY_THE_KIND:
        found[kind] = _message(kind.name.title(), {}, kind)
    for kind, (shape, names) in _NAMED.items():
        found[kind] = _message(
            kind.name.title().replace("_", ""), _fields(shape.format[2:], names), kind
        )
    for number, (name, shape, names) in protocol1.HEADINGS.items():
        found[number] = _message(name, _fields(shape.format[2:], names), number)
    for value in vars(protocol).values():
        declared = isinstance(value, type) and issubclass(value, Message) and value is not Message
        if declared and (type_byte := layout_of(value).type_byte) is not None:
            found[type_byte] = value
    return dict(sorted(found.items()))


HEADINGS = _headings()
"""By kind. A class that the protocol declares is the whole message, and is found by itself."""
