"""Captures: a link's traffic as JSON Lines. ``docs/reference/captures.md`` has the format."""

import contextlib
import io
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click
import webencodings

from vgc_multiplayer.errors import Error
from vgc_multiplayer.pipe.wire.frames import MAX_MESSAGE
from vgc_multiplayer.targets import LAYOUTS, Target

from ..failures import failure_reporter
from ..privacy import open_private

VERSION = 1
MAX_LINE = 1 << 20
MAX_DEPTH = 200

_STRING = re.compile(r'"(?:[^"\\]|\\.)*+(?:"|\\?$)')  # Closed, or running to the end.
# Space, the BOM of each file that was joined, half of a character at a cut, and DOS's Ctrl-Z.
_AROUND_A_RECORD = " \t\n\v\f\xa0\ufeff\ufffd\x1a"
_TEXT_KEYS = {"text": "text", "disconnected": "reason", "connected": "reason"}


class CaptureError(click.ClickException, Error):
    """A capture cannot be read or written. The text names the cause."""


class Record(NamedTuple):
    """One line of a capture. ``extra`` holds any keys beyond the format's own."""

    t: float
    kind: str
    """connected, message, text or disconnected."""
    direction: str = ""
    data: bytes = b""
    text: str = ""
    """A ``text`` record's line, or the reason for a connect or a disconnect."""
    extra: dict[str, Any] | None = None

    def layout(self, otherwise: Target | None = None) -> Target | None:
        """The struct layout of the peer that connected, or of a message's sender, if it says."""
        extra = self.extra or {}
        if "layout" in extra:
            return extra["layout"] if extra["layout"] in LAYOUTS else None
        if "console" in extra:
            return "console" if extra["console"] else None
        return otherwise

    def to_json(self) -> str:
        if self.kind == "message" and not self.extra:  # Several times faster than json.dumps.
            return (
                f'{{"t": {self.t}, "kind": "message", "dir": "{self.direction}", '
                f'"hex": "{self.data.hex()}"}}'
            )
        return json.dumps(self.to_dict())  # ASCII, so no escape reaches a terminal.

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"t": self.t, "kind": self.kind}
        if self.kind == "message":
            fields |= {"dir": self.direction, "hex": self.data.hex()}
        elif self.text or self.kind == "text":
            fields[_TEXT_KEYS[self.kind]] = self.text
        return fields | (self.extra or {})


class Recorder:
    """Writes each record as it comes, to a file that only its owner can read.

    If a write fails it stops, calls ``on_error`` once, and makes the command's status 1.
    """

    def __init__(self, path: str, on_error: Callable[[str], None], *, overwrite: bool) -> None:
        self.path = path
        self.count = 0
        self._on_error = on_error
        self._fail_at_exit = failure_reporter()
        # A pipe or a terminal holds nothing that could be overwritten.
        device = os.path.exists(path) and not (os.path.isfile(path) or Path(path).is_block_device())
        mode = "wb" if overwrite or device else "xb"
        try:
            self._file = io.FileIO(path, mode, opener=open_private)
        except FileExistsError:
            raise CaptureError(f"{path} exists; choose another name, or add --force") from None
        except OSError as error:
            raise CaptureError(f"cannot record to {path}: {error.strerror}") from None
        self._write(json.dumps({"vgc_capture": VERSION}))

    @property
    def recording(self) -> bool:
        return not self._file.closed

    def add(self, record: Record) -> None:
        if not self._file.closed and self._write(record.to_json()):
            self.count += 1

    def add_all(self, records: list[Record]) -> None:
        """Record several in one write."""
        if records and self.recording and self._write("\n".join(map(Record.to_json, records))):
            self.count += len(records)

    def close(self) -> None:
        try:
            self._file.close()
        except OSError as error:  # A network drive may report a failed write only here.
            self._report(error)

    def _write(self, line: str) -> bool:
        data = f"{line}\n".encode()
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            with contextlib.suppress(OSError):
                self._file.close()
            self._report(error)
        return not data

    def _report(self, error: OSError) -> None:
        self._fail_at_exit(f"the recording in {self.path} was cut short")
        self._on_error(
            f"recording to {self.path} stopped after {self.count} records: {error.strerror}. "
            "The link carries on."
        )


def read_capture(
    file: "io.BufferedReader",
    name: str,
    on_damage: Callable[[CaptureError], None] | None = None,
    *,
    on_cut: Callable[[str], None] | None = None,
) -> Iterator[Record]:
    """Yield the records. A damaged line goes to ``on_damage``, or else raises ``CaptureError``.

    A last line that was cut short is no damage, and ``on_cut`` gets a sentence about it.
    """

    def damaged(number: int, cause: object) -> None:
        error = CaptureError(f"{name}, line {number}: {cause}")
        if on_damage is None:
            raise error from None
        on_damage(error)

    unparsed: int | None = None  # A line of bad JSON. Allowed if it is the last, and truncated.
    for index, (number, line) in enumerate(_lines(file, name)):
        if unparsed:
            damaged(unparsed, "not valid JSON")
            unparsed = None
        if not line.startswith("{"):
            if index == 0:
                raise CaptureError(f"{name} is not a capture: line {number} is not a JSON object")
            damaged(number, "not a JSON object")
            continue
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError):
            unparsed = number
            continue
        if "vgc_capture" in fields:
            _check_version(fields["vgc_capture"], name)
            continue
        try:
            record = _record(fields)
        except ValueError as error:
            damaged(number, error)
        else:
            yield record
    if unparsed and _is_complete(line):
        damaged(unparsed, "not valid JSON")
    elif unparsed and on_cut:
        on_cut(f"{name} was cut short: it ends inside the record on line {unparsed}")


def _is_complete(line: str) -> bool:
    """Whether a line of bad JSON closes its braces, which a truncated one cannot."""
    outside_strings = _STRING.sub("", line)
    return outside_strings.count("{") <= outside_strings.count("}")


def _lines(file: "io.BufferedReader", name: str) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, with its number."""
    _, encoding = webencodings.decode(file.peek(3)[:3], webencodings.UTF8)
    with io.TextIOWrapper(file, encoding.name, "replace") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise CaptureError(f"{name}, line {number}: over 1 MiB, the limit for a line")
            # JSON never holds a NUL, and a power cut leaves runs of them.
            if line := line.replace("\0", "").strip(_AROUND_A_RECORD):
                yield number, line


def _check_version(version: object, name: str) -> None:
    if type(version) is not int:
        raise CaptureError(f'{name} has a damaged header: "vgc_capture" must be a whole number')
    if version != VERSION:
        raise CaptureError(
            f"{name} is in capture format version {version}, and this vgc reads "
            f"version {VERSION}; upgrade vgc-multiplayer"
        )


def _check_depth(fields: dict[str, Any]) -> None:
    """Refuse deep nesting, which ``json`` could read here and fail to write from a deeper stack."""
    level: list[Any] = [fields]
    for _ in range(MAX_DEPTH):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inside for item in items if isinstance(item, dict | list)]
        if not level:
            return
    raise ValueError(f"it is nested more than {MAX_DEPTH} deep, the limit")


def _record(fields: dict[str, Any]) -> Record:
    t, kind = fields.pop("t", None), fields.pop("kind", None)
    if type(t) not in (int, float) or not 0 <= t < 1e12:
        raise ValueError('"t" must be a time in seconds')
    if len(fields) > 2 or kind != "message":  # A plain message has just "dir" and "hex".
        _check_depth(fields)
    if kind == "message":
        direction = fields.pop("dir", None)
        if direction not in ("in", "out"):
            raise ValueError('"dir" must be "in" or "out"')
        try:
            data = bytes.fromhex(fields.pop("hex", None))
        except (TypeError, ValueError):
            raise ValueError('"hex" must be pairs of hex digits') from None
        if len(data) > MAX_MESSAGE:
            raise ValueError(f"the message has {len(data):,} bytes, and the limit is 65,535")
        return Record(t, kind, direction, data, extra=fields or None)
    if not isinstance(kind, str) or kind not in _TEXT_KEYS:
        raise ValueError('"kind" must be connected, message, text or disconnected')
    text = fields.pop(_TEXT_KEYS[kind], None if kind == "text" else "")
    if not isinstance(text, str):
        raise ValueError(f'"{_TEXT_KEYS[kind]}" must be a string')
    return Record(t, kind, text=text, extra=fields or None)
