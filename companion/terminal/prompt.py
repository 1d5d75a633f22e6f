"""What the user can type at ``vgc monitor``: messages to send, and commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from vgc_multiplayer import Link

from ..traffic.compose import compose
from ..traffic.decode import Types
from ..traffic.filter import FilterError, parse_filter
from ..traffic.schema import closest
from .completion import PromptCompleter
from .editor import Editor, can_edit, read_plain_lines
from .ports import RELEASED
from .watcher import Watcher

COMMANDS = {
    "/hex": "Send bytes, as in /hex 0a ff",
    "/filter": "Show only what matches, as in /filter size > 8. Alone, show everything",
    "/pause": "Hold the display, or let it go on",
    "/release": "Free the port, so that you can flash a game",
    "/take": "Take the port back",
    "/help": "List the commands",
    "/quit": "Leave",
}

_GREETING = "Type text to send it. Tab completes. Commands: " + ", ".join(COMMANDS)


class Prompt:
    """Acts on each line, on the thread that polls the link."""

    def __init__(self, link: Link, watcher: Watcher, types: Types | None) -> None:
        self._link, self._watcher, self._types = link, watcher, types
        self._note = watcher.printer.note
        self._released = False

    def prefix(self) -> str:
        """The text before the cursor, which names each reason why no traffic may be showing."""
        states = {
            "released": self._released,
            "paused": self._watcher.printer.paused,
            "filtered": self._watcher.selection.filter is not None,
        }
        return ", ".join(name for name, holds in states.items() if holds) + "> "

    def enter(self, line: str) -> None:
        command, _, rest = line.partition(" ")
        printer = self._watcher.printer
        if command == "/quit":
            self._watcher.stop.request()
        elif command == "/release":
            self._released = True
            self._link.disable()
            self._note(RELEASED)
        elif command == "/take" or not line:
            self._released = False
            if not line:
                printer.paused = False
            self._link.enable()
        elif command == "/pause":
            printer.paused = not printer.paused
            if printer.paused:
                self._note("Paused; the link and any recording carry on. Press Enter to resume.")
        elif command == "/filter":
            self._filter(rest)
        elif command == "/hex":
            self._send(rest, as_hex=True)
        elif command == "/help":
            for name, summary in (COMMANDS | {"//text": "Send /text"}).items():
                self._note(f"{name:<10}{summary}")
        elif line.startswith("/") and not line.startswith("//"):
            near = closest(command[:40], COMMANDS)
            advice = f"Did you mean {near}?" if near else "/help lists them."
            self._note(f"There is no command {command[:40]}. {advice}")
        else:
            self._send(line.removeprefix("/"), as_hex=False)

    def _filter(self, expression: str) -> None:
        try:
            test = parse_filter(expression, self._types, self._note) if expression.strip() else None
        except FilterError as error:
            for line in (f"The filter is unchanged: {error}", *error.pointer(expression)):
                self._note(line)
        else:
            self._watcher.selection.filter = test
            self._note(f"Showing {expression.strip() or 'everything'}")

    def _send(self, text: str, *, as_hex: bool) -> None:
        try:
            message = compose(text, self._link, self._types, as_hex=as_hex)
        except ValueError as error:
            self._note(f"Not sent: {error}.")
        else:
            if not self._watcher.tap.send(self._link, message):
                self._note("Not sent: nobody is connected.")


@contextmanager
def open_prompt(link: Link, watcher: Watcher, types: Types | None) -> Iterator[None]:
    """Keep a prompt below the traffic for the ``with`` block. The caller polls the link."""
    prompt = Prompt(link, watcher, types)

    def enter(line: str) -> None:
        prompt.enter(line)
        editor.redraw()

    def on_line(line: str) -> None:
        link.call_soon(partial(enter, line))

    watcher.printer.note(_GREETING)
    if can_edit():
        editor = Editor(on_line, prompt.prefix, PromptCompleter(COMMANDS, types), watcher.stop)
        watcher.printer.above_prompt = editor.write_above
        with editor:
            yield
    else:
        with read_plain_lines(
            lambda line: link.call_soon(partial(prompt.enter, line)), watcher.stop
        ):
            yield
    link.poll()  # Acts on a line that was entered just before the end.
