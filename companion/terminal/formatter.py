"""Records as lines of text, with a peer's control characters escaped."""

from vgc_multiplayer.text import printable

from ..traffic.capture import Record
from ..traffic.decode import Types, annotate, decode
from ..traffic.preview import as_hex, as_words, describe_event

_HEX_BYTES = 16
_TEXT_LENGTH = 48
_COLOURS = {"in": 36, "out": 35, "text": 33, "connected": 32, "disconnected": 31, "dim": 2}


class Formatter:
    """Call it with each record that a ``Selection`` passes, and it returns that record's line."""

    def __init__(
        self, *, colour: bool, full: bool = False, as_json: bool = False, types: Types | None = None
    ) -> None:
        self._as_json = as_json
        self._types = types
        self.side_names: dict[str, str] = {}
        """What to call a bridge's sides, if not A and B."""
        self._colour = colour
        self._full = full

    def __call__(self, record: Record) -> str:
        if self._as_json:
            return annotate(record, self._types).to_json()
        fields, decoded = "", False
        if self._types and record.kind == "message":
            fields, decoded = self._types.describe(record)
        elif netcode := decode(record, None):
            fields, decoded = printable(netcode.text), True

        time = self._paint("dim", f"{record.t:9.3f}")
        if record.kind != "message":
            label = "log" if record.kind == "text" else "--"
            event = describe_event(record, self.side_names)
            return f"{time}  {self._paint(record.kind, f'{label:<3}  {event}')}"
        data = record.data
        label = self._paint(record.direction, f"{record.direction:<3}")
        if decoded:
            return f"{time}  {label} {len(data):5}  {fields}"
        hexed = as_hex(data, len(data) if self._full else _HEX_BYTES)
        whole = as_words(data)
        text = whole if self._full else whole[:_TEXT_LENGTH]
        cut = ".." if len(text) < len(whole) else ""
        body = f"{hexed:<{3 * _HEX_BYTES + 2}} {self._paint('dim', f'|{text}|{cut}')}"
        why = f"  ({fields})" if fields else ""
        return f"{time}  {label} {len(data):5}  {body}{why}"

    def _paint(self, role: str, text: str) -> str:
        return f"\x1b[{_COLOURS[role]}m{text}\x1b[0m" if self._colour else text
