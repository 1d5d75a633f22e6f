"""Short, printable forms of messages and events."""

import contextlib
from unicodedata import category

from vgc_multiplayer.text import printable

from .capture import Record

_AS_TEXT = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))


def as_text(data: bytes) -> str:
    """ASCII, with a dot for each other byte, as in a hex dump."""
    return data.translate(_AS_TEXT).decode()


def as_words(data: bytes) -> str:
    """Like ``as_text``, but a message that is valid UTF-8 keeps its letters, in any script."""
    if not data.isascii():
        with contextlib.suppress(UnicodeError):
            text = data.decode()
            return text if text.isprintable() else "".join(map(_shown, text))
    return as_text(data)


def text_of(data: bytes) -> str:
    """A message that is one line of UTF-8, without its line ending or C's NUL. Otherwise ""."""
    if len(data) > 3:  # Any shorter, and it is more likely a small number.
        data = data.removesuffix(b"\0")
    with contextlib.suppress(UnicodeError):
        if (text := data.decode().rstrip("\r\n")).isprintable():
            return text
    return ""


def _shown(character: str) -> str:
    return character if character.isprintable() else " " if category(character) == "Zs" else "."


def as_hex(data: bytes, limit: int) -> str:
    return data[:limit].hex(" ") + (" .." if len(data) > limit else "")


def describe_event(record: Record, names: dict[str, str] | None = None) -> str:
    """Describe a record of any kind but ``message``. ``names`` may rename a bridge's sides."""
    side = (record.extra or {}).get("side")
    side = (names or {}).get(str(side), side)
    text = record.text
    if record.kind == "disconnected":
        text = f"disconnected: {text}" if text else "disconnected"
    elif record.kind == "connected":
        text = text or "connected"
    return printable(f"{side}: {text}" if side else text)
