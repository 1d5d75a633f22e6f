"""Comparing a live reply with a recorded one: by its bytes, or by its fields."""

import difflib
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from vgc_multiplayer.targets import Target
from vgc_multiplayer.text import printable

from .capture import Record
from .decode import Types
from .preview import as_hex

if TYPE_CHECKING:
    from vgc_multiplayer.messages.decoded import Decoded

_SHOWN_BYTES = 24
_SHOWN_CHARACTERS = 300
_SHOWN_FIELDS = 10
_INDEX = re.compile(r"\[\d+\]")


class Comparer:
    """Compares bytes. Its methods take ``peer``: the layout that the live peer shows."""

    def note(self, record: Record) -> None:
        """Called with each record that is not a message, in order."""

    def outgoing(self, record: Record, peer: Target | None) -> bytes:
        """The bytes to send for a recorded message."""
        return record.data

    def show(self, message: Record | bytes, peer: Target | None) -> str:
        """A recorded or a live message, for an error."""
        return as_hex(message.data if isinstance(message, Record) else message, _SHOWN_BYTES)

    def difference(self, record: Record, reply: bytes, peer: Target | None) -> str | None:
        """The rest of a sentence that says how the reply differs, or None if it does not."""
        if reply == record.data:
            return None
        pairs = zip(record.data, reply, strict=False)
        shorter = min(len(record.data), len(reply))
        at = next((index for index, (a, b) in enumerate(pairs) if a != b), shorter)
        start = max(0, at - 8)
        lead = ".. " if start else ""
        expected, got = (as_hex(data[start:], _SHOWN_BYTES) for data in (record.data, reply))
        return (
            f"differs at byte {at}\n"
            f"  expected {len(record.data):5} bytes  {lead}{expected}\n"
            f"  got      {len(reply):5} bytes  {lead}{got}\n"
            f"{' ' * (24 + len(lead) + 3 * (at - start))}^^"
        )


class FieldComparer(Comparer):
    """Compares fields, and so never padding. Messages of no known type are compared as bytes.

    Raises:
        click.UsageError: No type has one of the fields to ignore.
    """

    def __init__(self, types: Types, ignore: Sequence[str]) -> None:
        self._types = types
        self._ignored = [f".{name}." for name in ignore]
        known = types.catalogue.field_names()
        for name in ignore:
            for step in _INDEX.sub("", name).split("."):
                if known and step not in known:
                    close = difflib.get_close_matches(step, known, 1)
                    advice = f"; did you mean {close[0]}?" if close else "."
                    raise click.UsageError(f"--ignore {name}: no type has a field {step}{advice}")

    def note(self, record: Record) -> None:
        self._types.note_connection(record)

    def outgoing(self, record: Record, peer: Target | None) -> bytes:
        live = self._types.target(peer)
        decoded, recorded = self._decode_recorded(record, live)
        if not decoded or recorded == live:
            return record.data
        try:
            return self._types.catalogue.convert(record.data, recorded, live)
        except ValueError as error:
            problem = f"the message recorded at {record.t:.3f} s has no {live} layout: {error}"
            raise click.ClickException(printable(problem)) from None

    def show(self, message: Record | bytes, peer: Target | None) -> str:
        live = self._types.target(peer)
        if isinstance(message, Record):
            decoded = self._decode_recorded(message, live)[0]
        else:
            decoded = self._decode(message, live)
        return _clipped(decoded.text) if decoded else super().show(message, peer)

    def difference(self, record: Record, reply: bytes, peer: Target | None) -> str | None:
        live = self._types.target(peer)
        (expected, recorded), got = self._decode_recorded(record, live), self._decode(reply, live)
        if not (expected or got):
            return super().difference(record, reply, peer)
        both = f"  expected {self.show(record, peer)}\n  got      {self.show(reply, peer)}"
        # A type byte on the console may be a field on a desktop, so compare in the wider layout.
        if recorded == "console" != live:
            expected = self._decode_converted(record.data, live) or expected
        elif live == "console" != recorded:
            got = self._decode_converted(reply, recorded) or got
        if not (expected and got and expected.name == got.name):
            return f"is of another type\n{both}"
        before, after = self._values(expected), self._values(got)
        lines = [
            f"  {printable(path)}: expected {_value(before, path)}, got {_value(after, path)}"
            for path in before | after
            if path not in before or path not in after or not _same(before[path], after[path])
        ]
        if not lines:
            return None
        if len(lines) > _SHOWN_FIELDS:
            lines[_SHOWN_FIELDS:] = [f"  and {len(lines) - _SHOWN_FIELDS} more fields"]
        return "\n".join([f"differs\n{both}", *lines])

    def _decode_recorded(self, record: Record, live: Target) -> "tuple[Decoded | None, Target]":
        """Decode in the layout that the capture names, or if it names none, the live peer's."""
        named = [self._types.sender(record)] if self._types.has_connection else []
        for target in [*named, live]:
            if decoded := self._decode(record.data, target):
                return decoded, target
        return None, live

    def _decode_converted(self, data: bytes, target: Target) -> "Decoded | None":
        """Decode a console's message as a desktop build would have sent it."""
        try:
            return self._decode(self._types.catalogue.convert(data, "console", target), target)
        except ValueError:
            return None

    def _decode(self, data: bytes, target: Target) -> "Decoded | None":
        try:
            return self._types.catalogue.decode(data, target)
        except ValueError:
            return None

    def _values(self, decoded: "Decoded") -> dict[str, Any]:
        values = {n.path: n.value for n in decoded.nodes() if n.value is not None and not n.unused}
        for path, data in decoded.counted_text().items():
            if b"\0" in data.rstrip(b"\0"):  # It is binary, and goes on past the string's end.
                values[path] = data.hex()
        return {
            path: value
            for path, value in values.items()
            if not self._is_ignored(f".{decoded.name}.{path}.")
        }

    def _is_ignored(self, path: str) -> bool:
        """``ms`` matches ``ms``, ``head.ms`` and ``items[2].ms``, and all that is under them."""
        forms = path.replace("[", ".["), _INDEX.sub("", path)
        return any(name.replace("[", ".[") in form for name in self._ignored for form in forms)


def _same(a: Any, b: Any) -> bool:
    return bool(a == b or (a != a and b != b))  # One NaN is as good as another.


def _value(values: dict[str, Any], path: str) -> str:
    return _clipped(str(values[path]) or "''") if path in values else "nothing"


def _clipped(text: str) -> str:
    return printable(text[:_SHOWN_CHARACTERS]) + (" .." if len(text) > _SHOWN_CHARACTERS else "")
