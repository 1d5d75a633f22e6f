"""A line editor at the foot of the terminal, in a thread, so that typing never delays the link."""

import contextlib
import os
import re
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Self

from prompt_toolkit import PromptSession
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import Completer
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import ColorDepth, Output, create_output
from prompt_toolkit.output.vt100 import Vt100_Output

from ..traffic.runner import STOP_CHECK, Stop
from .keys import has_keyboard
from .output import takes_escape_codes, wants_colour

if sys.platform != "win32":
    import termios

_EXIT_TIMEOUT = 2.0
_PLAIN_CHECK = 0.02


class Editor:
    """Reads lines for the ``with`` block. Ctrl-C, Ctrl-D or a closed terminal requests the stop.

    Args:
        on_line: Called with each line entered, on the editor's thread.
        prefix: Returns the text before the cursor. Call ``redraw`` when that changes.
    """

    def __init__(
        self,
        on_line: Callable[[str], None],
        prefix: Callable[[], str],
        completer: Completer,
        stop: Stop,
    ) -> None:
        self._on_line, self._stop = on_line, stop
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="vgc-editor", daemon=True)
        self._session: PromptSession[None] = PromptSession(
            prefix,
            completer=completer,
            complete_while_typing=False,
            key_bindings=self._key_bindings(),
            erase_when_done=True,
            color_depth=None if wants_colour(sys.stderr) else ColorDepth.MONOCHROME,
            output=_stderr_output(),
        )
        # One prompt stays up for all lines. Between two, the terminal would echo keys by itself.
        self._session.default_buffer.accept_handler = self._accept
        self._app = self._session.app

    def __enter__(self) -> Self:
        if sys.platform != "win32":
            self._modes = termios.tcgetattr(0)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        for _attempt in range(int(_EXIT_TIMEOUT / STOP_CHECK)):  # It may still be starting.
            self._call_soon(self._exit_prompt)
            self._thread.join(STOP_CHECK)
            if not self._thread.is_alive():
                return
        if sys.platform != "win32":  # It is stuck writing to a stalled terminal, with echo off.
            with contextlib.suppress(termios.error):
                termios.tcsetattr(0, termios.TCSANOW, self._modes)

    def redraw(self) -> None:
        self._app.invalidate()

    def write_above(self, write: Callable[[], None]) -> None:
        """Call ``write`` while the line is off the screen, and wait for it. For other threads."""
        result: Future[None] = Future()

        def run() -> None:
            if not result.set_running_or_notify_cancel():
                return
            try:
                self._app.renderer.erase()
                write()
            except OSError as error:
                result.set_exception(error)
            else:
                result.set_result(None)
                self._app.invalidate()

        self._call_soon(run)
        while self._app.is_running or not result.cancel():
            with contextlib.suppress(TimeoutError):
                return result.result(STOP_CHECK)
        return write()

    def _call_soon(self, function: Callable[[], None]) -> None:
        if loop := self._app.loop:
            with contextlib.suppress(RuntimeError):  # The loop has just closed.
                loop.call_soon_threadsafe(function)

    def _exit_prompt(self) -> None:
        if self._app.future and not self._app.future.done():
            self._app.exit()

    def _accept(self, buffer: Buffer) -> bool:
        # A Windows console gives an emoji as two surrogates, which this joins.
        self._on_line(
            buffer.text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        )
        return False

    def _key_bindings(self) -> KeyBindings:
        bindings = KeyBindings()

        @bindings.add(Keys.BracketedPaste)
        def paste(event: KeyPressEvent) -> None:
            """Enter each whole line. On Windows, quick typing can look like a paste too."""
            *lines, rest = re.split(r"\r\n?|\n", event.data)
            for line in lines:
                self._session.default_buffer.insert_text(line)
                self._accept(self._session.default_buffer)
                self._session.default_buffer.reset(append_to_history=True)
            self._session.default_buffer.insert_text(rest)

        if sys.platform != "win32":

            @bindings.add("c-z")
            def suspend(event: KeyPressEvent) -> None:
                self._exit_prompt()

        return bindings

    def _run(self) -> None:
        try:
            while not self._closing.is_set():
                if not has_keyboard():  # As a background job, the command carries on without us.
                    self._closing.wait(STOP_CHECK)
                    continue
                self._app.run(set_exception_handler=False, handle_sigint=False)
                if sys.platform != "win32" and not self._closing.is_set():
                    os.kill(0, signal.SIGTSTP)  # Ctrl-Z, now that the terminal is as we found it.
                    self._closing.wait(STOP_CHECK)
        except (KeyboardInterrupt, EOFError, OSError):
            pass
        finally:
            self._stop.request()


def can_edit() -> bool:
    """Whether the terminal can show an ``Editor``."""
    return _draws_through_windows() or takes_escape_codes(sys.stderr)


def _draws_through_windows() -> bool:
    """On Windows prompt_toolkit needs no escape codes, but draws only on stdout."""
    return sys.platform == "win32" and sys.stdout.isatty()


def _stderr_output() -> Output:
    """The prompt goes to stderr, which leaves stdout free to be redirected."""
    if _draws_through_windows():
        return create_output()
    # Not sys.stderr itself: blocked on a stalled terminal, this thread would hold its lock at exit.
    stream = open(2, "w", encoding=sys.stderr.encoding, errors="replace", closefd=False)  # noqa: SIM115
    output = Vt100_Output.from_pty(stream, term=os.environ.get("TERM"))
    output.enable_cpr = False  # The cursor's position is not needed, and some terminals never say.
    return output


@contextlib.contextmanager
def read_plain_lines(on_line: Callable[[str], None], stop: Stop) -> Iterator[None]:
    """For a terminal that has no escape codes: no prompt, and the system's own editing."""
    closing = threading.Event()

    def read() -> None:
        # Unbuffered: blocked in a read, this thread would hold a buffer's lock at exit.
        stdin = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
        with contextlib.suppress(OSError):
            while not closing.wait(_PLAIN_CHECK):
                while has_keyboard() and (
                    sys.platform == "win32" or select.select([0], [], [], 0)[0]
                ):
                    if not (line := stdin.read(1 << 16)):
                        stop.request()
                        return
                    on_line(line.decode(errors="surrogateescape").rstrip("\r\n"))

    thread = threading.Thread(target=read, name="vgc-editor", daemon=True)
    thread.start()
    try:
        yield
    finally:
        closing.set()
