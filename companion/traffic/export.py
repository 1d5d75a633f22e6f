"""Messages as CSV, in constant memory, and safe to open in a spreadsheet."""

import csv
import json
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from vgc_multiplayer.text import printable

from .capture import CaptureError, Record
from .decode import Types, decode, schema_of
from .filter import column_name
from .preview import text_of

MAX_COLUMNS = 100_000

_Row = dict[str, Any]


def write_csv(
    records: Iterable[Record], out: TextIO, types: Types | None, type_name: str | None = None
) -> int:
    """Write a row for each message of one type, or of every type, and return their number.

    The columns are ``t``, ``dir`` and the fields. With no ``type_name``, ``type``, ``size`` and
    ``hex`` come before the fields, and a message that is only text has ``text``. Where the columns
    depend on the messages, as for a list with no fixed length, the rows wait in a temporary file
    until the last has been seen.

    Raises:
        CaptureError: There would be over ``MAX_COLUMNS`` columns.
    """
    if type_name:
        paths, fixed = schema_of(types).columns(type_name)
        columns = ["t", "dir", *map(column_name, paths)]
    else:
        columns, fixed = ["t", "dir", "type", "size", "hex"], False
    rows = _rows(records, types, type_name)
    if fixed:
        return _write(out, columns, rows)
    with tempfile.TemporaryFile("w+", encoding="ascii") as waiting:
        found = _Columns(columns)
        for row in rows:
            found.add(row)
            waiting.write(json.dumps(row) + "\n")
        waiting.seek(0)
        return _write(out, list(found), map(json.loads, waiting))


def _rows(records: Iterable[Record], types: Types | None, type_name: str | None) -> Iterator[_Row]:
    for record in records:
        if record.kind != "message":
            if types:
                types.note_connection(record)
            continue
        decoded = decode(record, types)
        name = decoded.name if decoded else ""
        row: _Row = {"t": record.t, "dir": record.direction}
        if type_name is None:
            row |= {"type": _cell(name), "size": len(record.data), "hex": record.data.hex(" ")}
            if not decoded and (text := text_of(record.data)):
                row["text"] = _cell(text)
        elif name != type_name:
            continue
        for node in decoded.nodes() if decoded else ():
            if node.value is not None:
                column = column_name(node.path)
                row[f"fields.{column}" if column in row else column] = _cell(node.value)
        yield row


def _cell(value: Any) -> Any:
    if type(value) is bool:
        return "true" if value else "false"
    if not isinstance(value, str):
        return value
    text = printable(value)
    # A spreadsheet would run these as formulas. To it, a leading apostrophe means text.
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _write(out: TextIO, columns: list[str], rows: Iterable[_Row]) -> int:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    count = 0
    for row in rows:
        writer.writerow(map(row.get, columns))
        count += 1
    return count


class _Columns:
    """Column names, as a linked list. A list's new item follows its others; other names go last."""

    def __init__(self, names: list[str]) -> None:
        self._first, self._last = names[0], names[-1]
        self._after: dict[str, str | None] = dict(zip(names, [*names[1:], None], strict=True))

    def add(self, row: _Row) -> None:
        previous = self._first
        for name in row:
            if name not in self._after:
                same_list = "[" in name and name.partition("[")[0] == previous.partition("[")[0]
                before = previous if same_list else self._last
                self._after[name], self._after[before] = self._after[before], name
                self._last = name if before == self._last else self._last
            previous = name
        if len(self._after) > MAX_COLUMNS:
            raise CaptureError(f"the CSV file would have over {MAX_COLUMNS:,} columns, the limit")

    def __iter__(self) -> Iterator[str]:
        name: str | None = self._first
        while name is not None:
            yield name
            name = self._after[name]
