"""Opening windows, and drawing each when it has changed. Importing this needs no ImGui."""

import gc
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib import import_module
from math import inf
from typing import TYPE_CHECKING

import click

from vgc_multiplayer.runtime.display import open_window, require_display
from vgc_multiplayer.runtime.events import Closed, Key, NoDisplayError

from ..terminal.output import say

if TYPE_CHECKING:
    from firmware_sim import Console

    from .model.controller import Controller
    from .toolkit.canvas import Canvas, View

FRAME = 1 / 32  # A little over 30 a second, to make up for late frames.
_BUSY_FRAME = 1 / 8  # Frames are rarer while loading or filtering, unless there is input.
_POLL_WAIT = 0.02
_MIN_WORK = 0.008
_AFTER_INPUT = 0.8  # Keep drawing this long after input, so that a tooltip can appear.
_SWITCH_INTERVAL = 0.0002  # How long the link's thread may wait for the interpreter.
_GC_THRESHOLD = 50_000  # At Python's default, each batch of records starts useless collections.


class NoWidgetsError(NoDisplayError):
    """There is a display, but Dear ImGui is not installed or does not load."""


def require_windows() -> None:
    """Raise ``NoDisplayError``, saying why, unless the companion's windows can be shown."""
    require_display()
    try:
        import_module("numpy")
        import_module("imgui_bundle")
    except ImportError as error:
        raise NoWidgetsError(
            f"the windows need imgui-bundle and numpy, which did not load ({error}); "
            "where they are built for this system, `pip install imgui-bundle numpy` adds them"
        ) from None


def has_display() -> bool:
    """True if any window can be shown, such as a game's own. If not, it prints why."""
    return _passes(require_display)


def has_windows() -> bool:
    """True if the companion's windows can be shown. If not, it prints why."""
    return _passes(require_windows)


def _passes(check: Callable[[], None]) -> bool:
    try:
        check()
    except NoDisplayError as error:
        say(f"{error}, so this runs in the terminal")
        return False
    return True


def run_companion(
    controller: "Controller",
    done: Callable[[], object],
    *,
    capture: str | None = None,
    filter_text: str = "",
    consoles: "Mapping[str, Console] | None" = None,
) -> None:
    """Run a controller and show its window, beside those of any simulated consoles."""
    from .companion_view import CompanionView
    from .model.plot_settings import PlotSettings
    from .model.workspace import Workspace

    settings = PlotSettings(controller.types.path if controller.types else None, controller.notice)
    with Workspace(controller, settings) as workspace, controller:
        workspace.set_filter(filter_text)
        if capture:
            workspace.open_capture(capture)
        views = [CompanionView(workspace), *_console_views(consoles or {})]
        run_windows(views, lambda: controller.error or done())


def run_consoles(
    consoles: "Mapping[str, Console]",
    done: Callable[[], object],
    poll: Callable[[float], object] = time.sleep,
) -> None:
    """Show a window for each simulated console, by its name, until one is closed or ``done()``.

    Meanwhile another thread keeps calling ``poll(longest_wait)``. Its exception is raised here.
    """
    closed = threading.Event()

    def keep_polling() -> None:
        while not (closed.is_set() or done()):
            poll(_POLL_WAIT)

    with ThreadPoolExecutor(1) as pool:
        polling = pool.submit(keep_polling)
        try:
            run_windows(_console_views(consoles), polling.done)
        finally:
            closed.set()
    polling.result()


def _console_views(consoles: "Mapping[str, Console]") -> list["View"]:
    from .console_view import ConsoleView

    return [ConsoleView(console, name) for name, console in consoles.items()]


def run_windows(views: Sequence["View"], done: Callable[[], object]) -> None:
    """Show the views side by side until one is closed, or ``done()``."""
    from .toolkit.canvas import Canvas

    with ExitStack() as stack:
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_INTERVAL)
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_GC_THRESHOLD)
        shown = []
        left = -sum(view.size[0] for view in views) // 2
        for view in views:
            offset, left = left + view.size[0] // 2, left + view.size[0] + 8
            try:
                window = open_window(view.title, view.size, minimum=view.minimum, offset=offset)
            except NoDisplayError as error:
                raise click.ClickException(f"{error}.") from None
            canvas = Canvas(view, stack.enter_context(window))
            shown.append(_OpenWindow(stack.enter_context(canvas)))
        due = time.perf_counter()
        while not done() and all(each.take_events() for each in shown):
            for each in shown:
                each.draw_if_changed()
            now = time.perf_counter()
            due = max(due + FRAME, now)
            for each in shown:
                each.busy = each.view.work(max(due, now + _MIN_WORK))
            time.sleep(max(0, due - time.perf_counter()))


class _OpenWindow:
    """One window, and when it next needs drawing."""

    def __init__(self, canvas: "Canvas") -> None:
        self.view, self.busy = canvas.view, False
        self._canvas = canvas
        self._appearance: object = None
        self._input_at = self._drawn_at = -inf

    def take_events(self) -> bool:
        """False once the window is closed."""
        for event in self._canvas.window.tool_events(lambda: self.view.work(0)):
            if isinstance(event, Closed) or event == Key("q", ctrl=True):
                return False
            self._canvas.handle(event)
            self._input_at = time.perf_counter()
        return True

    def draw_if_changed(self) -> None:
        now, appearance = time.perf_counter(), self.view.appearance()
        in_use = now - self._input_at < _AFTER_INPUT or self._canvas.key_held
        throttled = self.busy and now - self._drawn_at < _BUSY_FRAME
        if in_use or (appearance != self._appearance and not throttled):
            self._appearance, self._drawn_at = appearance, now
            self._canvas.draw()
            self._canvas.window.present()
