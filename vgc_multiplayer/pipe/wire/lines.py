"""Cutting a serial peer's debug text into lines (C14)."""

import re

from .events import Text

MAX_LINE = 1024
"""A longer line is handed over in pieces of up to this many bytes."""

_ENDING = re.compile(rb"[\r\n]")


class Lines:
    """A line ends at LF, at CR, or at both: the firmware sends CR LF, and a progress line CR."""

    def __init__(self) -> None:
        self.unfinished = b""
        self._handed_over = False  # This line has been shown, so its ending adds no empty one.

    def add(self, data: bytes, found: list[Text]) -> int:
        """Take text up to the first line ending, and return how many bytes that was."""
        ending = _ENDING.search(data)
        line = self.unfinished + data[: ending.start() if ending else None].replace(b"\0", b"")
        while len(line) > MAX_LINE:
            cut = _whole_characters(line[:MAX_LINE])
            found.append(_text(line[:cut]))
            line = line[cut:]
        self.unfinished = b"" if ending else line
        if not ending:
            return len(data)
        newline = ending.group() == b"\n"
        if line or (newline and not self._handed_over):
            found.append(_text(line))
        self._handed_over = not newline and (self._handed_over or bool(line))
        return ending.end()

    def flush(self, *, final: bool) -> list[Text]:
        """Hand over the unfinished line, but for half a character that may yet be completed."""
        cut = len(self.unfinished) if final else _whole_characters(self.unfinished)
        line, self.unfinished = self.unfinished[:cut], self.unfinished[cut:]
        self._handed_over |= bool(line)
        return [_text(line)] if line else []


def _whole_characters(data: bytes) -> int:
    """The length of UTF-8 text, without a last character that is incomplete."""
    for back, byte in enumerate(reversed(data[-3:]), 1):
        if byte >= 0xC0:  # It begins a character, and says how long that is.
            length = 2 + (byte >= 0xE0) + (byte >= 0xF0)
            return len(data) - back if back < length else len(data)
        if byte < 0x80:
            break
    return len(data)


def _text(line: bytes) -> Text:
    return Text(line.decode(errors="replace"))
