"""Reading one netcode message, with the game's own types if its rules are known."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from vgc_multiplayer.messages import DecodeError, Message, sizeof
from vgc_multiplayer.messages.codecs import Array, Bytes, Codec, String
from vgc_multiplayer.messages.decoded import Decoded
from vgc_multiplayer.messages.layout import Compound, Field, layout_of
from vgc_multiplayer.netcode import Rules
from vgc_multiplayer.netcode.protocol import PIECE, UPDATE, Hello, Kind
from vgc_multiplayer.netcode.protocol.goodbye import read_goodbye
from vgc_multiplayer.netcode.protocol.hello import names_in, protocol_in

from . import protocol1
from .headings import HEADINGS, run_of
from .message import NetcodeMessage, Part

_TEXT = String(None)
_NUMBER = layout_of(Hello).named["protocol"].codec


class NetcodeDecoder:
    """Whatever bytes the rules do not explain are the field ``data``."""

    def __init__(self, rules: Rules[Any, Any] | None) -> None:
        self._states: dict[int, type[Message]] = {}
        self._lists: dict[int, tuple[str, type[Message]]] = {}
        self._one_offs: dict[int, tuple[str, Sequence[type[Message]]]] = {}
        if rules:
            self._states = {protocol1.SNAPSHOT: rules.state, Kind.UPDATE: rules.state}
            self._lists = {
                protocol1.INPUTS: ("inputs", rules.input),
                Kind.CONTROLS: ("runs", run_of(rules.input)),
            }
            self._one_offs = {
                Kind.COMMAND: ("command", rules.commands),
                Kind.EVENT: ("event", rules.events),
            }

    def decode(self, data: bytes, rebuilt: bytes | None = None) -> Decoded:
        """Raises ``DecodeError`` unless it is of a known kind, and has that kind's heading.

        Args:
            rebuilt: For an update or its last piece: its heading, and then the whole state.
        """
        if rebuilt and self._states and data[:1] in (bytes([Kind.UPDATE]), bytes([Kind.PIECE])):
            with contextlib.suppress(DecodeError):
                return self._rebuilt(data, rebuilt)
        if not (data and (cls := HEADINGS.get(data[0]))):
            raise DecodeError(f"the netcode has no message of kind {data[:1].hex() or 'none'}")
        layout = layout_of(cls)
        if layout.tail and cls is not Hello:
            return Decoded(cls.decode(data), len(data))
        heading, start = cls.decode(data if layout.tail else data[: layout.size]), layout.size
        try:
            parts = self._parts(heading, data, start)
        except DecodeError:
            parts = []
        if not parts and len(data) > start:
            parts = [Part("data", data[start:], start, len(data))]
        return NetcodeMessage(heading, parts, len(data))

    def layouts(self) -> Iterator[tuple[str, Compound]]:
        """Each message's name, and every field that it can have."""
        for kind, cls in HEADINGS.items():
            layout = layout_of(cls)
            if layout.tail and cls is not Hello:
                yield cls.__name__, layout
                continue
            outline = Compound()
            outline.fields = layout.fields[:-1] if layout.tail else layout.fields.copy()
            outline.fields += [Field(name, codec) for name, codec in self._part_codecs(kind)]
            yield cls.__name__, outline

    def _rebuilt(self, data: bytes, rebuilt: bytes) -> Decoded:
        heading = HEADINGS[Kind.UPDATE].decode(rebuilt[: UPDATE.size])
        state = self._states[Kind.UPDATE].decode(rebuilt[UPDATE.size :])
        whole = data.startswith(rebuilt[: UPDATE.size])
        start = min(len(data), UPDATE.size if whole else PIECE.size)
        part = Part("state", state, start, len(data), in_place=False)
        return NetcodeMessage(heading, [part], len(data), in_place=whole)

    def _parts(self, heading: Any, data: bytes, start: int) -> list[Part]:
        kind, end = data[0], len(data)
        values: dict[str, Any] = {}
        if kind == Kind.HELLO:
            name, room = names_in(heading)
            values = {"name": name, "room": room, "newest": protocol_in(heading)}
        elif kind == Kind.GOODBYE:
            reason = read_goodbye(data)
            values = {"reason": str(reason), "code": reason.code.value if 0 in data else ""}
        elif kind == Kind.LANE_KEYS:
            values = {"keys": "not shown"}
        elif kind == protocol1.SNAPSHOT and self._states:
            values = {"state": self._states[kind].decode(data[start:])}
        elif kind in self._lists:
            name, cls = self._lists[kind]
            size = sizeof(cls)
            values = {name: [cls.decode(data[at : at + size]) for at in range(start, end, size)]}
        elif kind in self._one_offs:
            name, classes = self._one_offs[kind]
            if heading.index < len(classes):
                cls = classes[heading.index]
                named = Part("name", cls.__name__, start - 1, start)
                return [named, Part(name, cls.decode(data[start:]), start, end)]
        return [Part(name, value, start, end) for name, value in values.items()]

    def _part_codecs(self, kind: int) -> list[tuple[str, Codec]]:
        if kind == Kind.HELLO:
            return [("name", _TEXT), ("room", _TEXT), ("newest", _NUMBER)]
        if kind == Kind.GOODBYE:
            return [("reason", _TEXT), ("code", _TEXT)]
        if kind == Kind.LANE_KEYS:
            return [("keys", _TEXT)]
        codecs: list[tuple[str, Codec]] = []
        if kind in self._states:
            codecs = [("state", layout_of(self._states[kind]))]
        elif kind in self._lists:
            name, cls = self._lists[kind]
            codecs = [(name, Array(layout_of(cls), None))]
        elif kind in self._one_offs:
            name, classes = self._one_offs[kind]
            codecs = [("name", _TEXT), *((name, layout_of(cls)) for cls in classes)]
        return [("data", Bytes(None)), *codecs]
