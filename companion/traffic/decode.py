"""``--types``: showing, sending and converting messages by their fields."""

import re
from collections.abc import Sequence
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vgc_multiplayer.errors import Error
from vgc_multiplayer.files.protocol import is_of_files
from vgc_multiplayer.games import SAMPLES
from vgc_multiplayer.match.protocol import is_of_match
from vgc_multiplayer.prefix import PREFIX
from vgc_multiplayer.targets import LAYOUTS, Target
from vgc_multiplayer.text import printable
from vgc_multiplayer.userfiles import SourceError

from .capture import Record

if TYPE_CHECKING:
    from vgc_multiplayer.messages.decoded import Decoded
    from vgc_multiplayer.messages.layout import Compound
    from vgc_multiplayer.netcode import Rules

    from .netcode.decoder import NetcodeDecoder
    from .schema import Schema

NETCODE = "netcode"
"""The key that marks a message of our own netcode: true, or an update's whole state, as hex."""

_TYPED = re.compile(r"\s*[A-Za-z_][\w:]*\(.*", re.DOTALL)


class TypesError(click.ClickException, Error):
    """The types cannot be read. The text names the cause."""


class Types:
    """The types of a header, module or game, decoded in the layout of each message's sender."""

    def __init__(self, path: Path, flags: Sequence[str], layout: Target | None) -> None:
        from vgc_multiplayer.messages.catalogue import NATIVE, Catalogue

        sample = None if path.is_file() else SAMPLES.get(str(path))
        try:
            self.catalogue = Catalogue(path, flags, import_module(sample) if sample else None)
        except SourceError as error:
            raise TypesError(printable(str(error))) from None
        self.path = path if sample else path.resolve()
        """The file, or a sample's name."""
        self.left_out = self.catalogue.left_out
        self._layout, self._native = layout, NATIVE
        self._peers: dict[str | None, Target | None] = {}  # By a bridge's side, or None for a link.

    @property
    def has_connection(self) -> bool:
        """Whether any ``connected`` record has been noted."""
        return bool(self._peers)

    def note_connection(self, record: Record) -> None:
        """Remember from a ``connected`` record what it shows of the peer's layout."""
        if record.kind == "connected":
            side = (record.extra or {}).get("side")
            self._peers[side if side in ("A", "B") else None] = record.layout()

    @cached_property
    def rules(self) -> "Rules[Any, Any] | None":
        """If the types are a netcode game's, its rules."""
        if self.catalogue.rules is None:
            return None
        from vgc_multiplayer.netcode import Rules

        return self.catalogue.rules if isinstance(self.catalogue.rules, Rules) else None

    @cached_property
    def netcode(self) -> "NetcodeDecoder":
        from .netcode.decoder import NetcodeDecoder

        return NetcodeDecoder(self.rules)

    @cached_property
    def schema(self) -> "Schema":
        """The names of the types and their fields."""
        from .schema import Schema

        named = [pair for target in LAYOUTS for pair in self.catalogue.layouts(target).items()]
        complete = not self.catalogue.has_hook
        netcode = self.netcode.layouts() if self.rules else ()
        return Schema([*netcode, *named], others=_own_layouts(), complete=complete)

    def target(self, shown: Target | None = None) -> Target:
        """A peer's layout: that of ``--layout``, or the one that it shows, or this system's."""
        return self._layout or shown or self._native

    def differing(self, one: Target | None, other: Target | None) -> list[str]:
        """The names of the types that two peers lay out differently, whatever ``--layout`` says."""
        return self.catalogue.differing(one or self._native, other or self._native)

    def sender(self, record: Record) -> Target:
        """The layout of a message record, given the connections noted so far."""
        side = "A" if record.direction == "in" else "B"
        return self.target(record.layout(self._peers.get(side, self._peers.get(None))))

    def decode(self, record: Record) -> "Decoded":
        """Decode a message record. Raises ``ValueError``, saying why it cannot."""
        if _is_of_cpp_library(record.data):
            return _decode_cpp_library(record.data)
        if _is_netcode(record):
            return _decode_netcode(record, self.netcode)
        return self.decode_as(record.data, self.sender(record))

    def decode_as(self, data: bytes, target: Target) -> "Decoded":
        """Decode bytes in one machine's layout. Raises ``ValueError``, saying why it cannot."""
        try:
            return self.catalogue.decode(data, target)
        except ValueError as error:
            if target != "windows" or self._layout:
                raise
            try:  # The peer, or whoever made the capture, may be on Linux or macOS.
                return self.catalogue.decode(data, "desktop")
            except ValueError:
                raise error from None

    def describe(self, record: Record) -> tuple[str, bool]:
        """Return the decoded fields and True, or why decoding failed and False."""
        try:
            return printable(self.decode(record).text), True
        except ValueError as error:
            return printable(str(error)), False

    def encode(self, text: str, layout: Target | None = None) -> bytes | None:
        """Encode ``Name(field=value)``. None for text that is not of that form at all."""
        if not _TYPED.fullmatch(text):
            return None
        return self.catalogue.encode(text, self.target(layout))


def decode(record: Record, types: Types | None) -> "Decoded | None":
    """Decode a record, with or without types. None unless it is a message that they explain.

    The netcode's messages must have been through a ``Follower``.
    """
    if record.kind != "message":
        return None
    try:
        if types:
            return types.decode(record)
        if _is_of_cpp_library(record.data):
            return _decode_cpp_library(record.data)
        return _decode_netcode(record, _netcode_alone()) if _is_netcode(record) else None
    except ValueError:
        return None


def annotate(record: Record, types: Types | None) -> Record:
    """Add the keys of ``--json`` to a message that decodes."""
    if not (decoded := decode(record, types)):
        return record
    added = {"decoded": printable(decoded.text), "type": decoded.name, "fields": decoded.fields}
    return record._replace(extra=(record.extra or {}) | added)


def schema_of(types: Types | None) -> "Schema":
    """The names that ``decode`` can give."""
    from .schema import Schema

    return types.schema if types else Schema(_own_layouts())


@cache
def _netcode_alone() -> "NetcodeDecoder":
    from .netcode.decoder import NetcodeDecoder

    return NetcodeDecoder(None)


def _own_layouts() -> list[tuple[str, "Compound"]]:
    """The layouts of the messages that are decoded without types."""
    from vgc_multiplayer.files import words as files
    from vgc_multiplayer.match import words as match

    return [*_netcode_alone().layouts(), *match.layouts(), *files.layouts()]


def _is_of_cpp_library(data: bytes) -> bool:
    return data.startswith(PREFIX) and (is_of_match(data) or is_of_files(data))


def _decode_cpp_library(data: bytes) -> "Decoded":
    from vgc_multiplayer.files import words as files
    from vgc_multiplayer.match import words as match

    return match.decode(data) if is_of_match(data) else files.decode(data)


def _is_netcode(record: Record) -> bool:
    return bool(record.extra and record.extra.get(NETCODE))


def _decode_netcode(record: Record, decoder: "NetcodeDecoder") -> "Decoded":
    mark = (record.extra or {})[NETCODE]
    return decoder.decode(record.data, bytes.fromhex(mark) if isinstance(mark, str) else None)
