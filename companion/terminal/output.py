"""Notes and tables for the user, and colour where it can be shown."""

import os
import sys
from typing import TYPE_CHECKING, Any, TextIO

import click

from vgc_multiplayer.text import printable

if TYPE_CHECKING:
    from rich.table import Table


def say(text: str) -> None:
    """Tell the user something on stderr, leaving stdout to the command's results."""
    click.echo(styled(printable(text), sys.stderr, dim=True), err=True)


def print_table(table: "Table") -> None:
    """Fold cells to fit a terminal. Anywhere else, each row stays on one line."""
    from rich.console import Console  # Here, since rich is slow to import.

    for column in table.columns:
        column.overflow = "fold"
    console = Console()
    console.width = console.width if console.is_terminal else 1000
    console.print(table)


def styled(text: str, stream: TextIO, **style: Any) -> str:
    """``click.style``, if the stream that the text is for shows colour."""
    return click.style(text, **style) if wants_colour(stream) else text


def wants_colour(stream: TextIO | None) -> bool:
    return not os.environ.get("NO_COLOR") and takes_escape_codes(stream)


def takes_escape_codes(stream: TextIO | None) -> bool:
    if os.environ.get("TERM") == "dumb":
        return False
    return stream is not None and stream.isatty() and _enable_escape_codes(stream)


def _enable_escape_codes(stream: TextIO) -> bool:
    """Return whether a terminal acts on escape codes. Windows' classic console must be asked to."""
    if sys.platform == "win32":
        import ctypes
        import msvcrt
        from ctypes import wintypes

        virtual_terminal_processing = 4
        kernel32 = ctypes.windll.kernel32
        handle, mode = wintypes.HANDLE(msvcrt.get_osfhandle(stream.fileno())), wintypes.DWORD()
        return bool(
            kernel32.GetConsoleMode(handle, ctypes.byref(mode))
            and kernel32.SetConsoleMode(handle, mode.value | virtual_terminal_processing)
        )
    return True
