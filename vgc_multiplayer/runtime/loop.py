"""The SDK's main loop: ``init``, then ``update`` every 10 ms and ``render`` every frame."""

import time
from contextlib import ExitStack
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from .. import game
from .buttons import Buttons
from .display import open_window
from .events import Closed, Event, Pointer
from .geometry import Rect
from .screen import Screen

if TYPE_CHECKING:
    from .sdl.window import Window

TICK = 0.01
FRAME = 1 / 60
_CATCH_UP = 0.1  # The most game time that is made up after a stall.
_ZOOM = 5  # The window's first size, in points for each of the console's pixels.


class _Transition(NamedTuple):
    to: "Scene | None"


class Scene:
    """One screen of a game, such as a menu or a level. Subclass it, and override what you need."""

    buttons: frozenset[str] = frozenset()
    """The console's buttons that are held: left, right, up, down, a, b, x, y and menu."""
    # Set by go(), for the loop. A dunder, since a subclass may use any other name.
    __transition__: _Transition | None = None

    def init(self) -> None:
        """Called each time the scene is entered."""

    def update(self, time_ms: int) -> None:
        """Called every 10 ms of game time. After a stall, up to 0.1 s is made up.

        Args:
            time_ms: Game time since ``run`` began, in milliseconds.
        """

    def render(self, screen: Screen) -> None:
        """Called 60 times a second, and never when headless.

        Args:
            screen: A black screen to draw the frame on.
        """

    def handle(self, event: Event) -> None:
        """Called with each input event. Ignore kinds that you do not know.

        Args:
            event: A ``Key``, a ``Typed``, or a ``Pointer`` in the screen's pixels.
        """

    def poll(self, timeout: float) -> None:
        """Called between updates. It polls the shared pipe; override it to poll a ``Link``.

        Args:
            timeout: Seconds until the next update or frame, for which it should wait.
        """
        game.poll(timeout)

    def close(self) -> None:
        """Called as the scene is left, however that happens."""

    def go(self, scene: "Scene | None") -> None:
        """Leave this scene once the current call returns.

        Args:
            scene: The scene to enter, or None to end the game.
        """
        self.__transition__ = _Transition(scene)


def run(
    scene: Scene, *, title: str = "VGC Zero", headless: bool = False, seconds: float | None = None
) -> None:
    """Run until the game ends, its window is closed, or the time is up.

    An exception from a scene propagates, once the window has closed.

    Args:
        scene: The first scene.
        title: The window's title.
        headless: Open no window. There are then no events, and ``render`` is never called.
        seconds: Stop after this long. None means never.

    Raises:
        NoDisplayError: It is not headless, and no window can be opened.
    """
    with ExitStack() as stack:
        size = (Screen.width, Screen.height)
        zoomed = (_ZOOM * Screen.width, _ZOOM * Screen.height)
        window = None if headless else stack.enter_context(open_window(title, zoomed, minimum=size))
        loop = _Loop(window, inf if seconds is None else seconds)
        current: Scene | None = scene
        while current:
            current = loop.play(current)


class _Loop:
    def __init__(self, window: "Window | None", seconds: float) -> None:
        self._window = window
        self._buttons = Buttons()
        self._shown = Rect(0, 0, 1, 1)
        self._time_ms = 0
        self._next_tick = time.perf_counter()
        self._next_frame = self._next_tick if window else inf
        self._end = self._next_tick + seconds

    def play(self, scene: Scene) -> Scene | None:
        """Run one scene, and return the next."""
        scene.__transition__ = None
        scene.init()
        try:
            while not scene.__transition__:
                now = time.perf_counter()
                if now >= self._end:
                    return None
                if now >= self._next_tick:
                    self._take_events(scene)
                    self._update_if_due(scene)
                if self._window and now >= self._next_frame and not scene.__transition__:
                    self._next_frame = max(self._next_frame + FRAME, now)
                    self._render(scene, self._window)
                scene.poll(max(0.0, min(self._next_tick, self._next_frame) - time.perf_counter()))
            return scene.__transition__.to
        finally:
            scene.close()

    def _update_if_due(self, scene: Scene) -> bool:
        now = time.perf_counter()
        if now < self._next_tick or scene.__transition__:
            return False
        self._next_tick = max(self._next_tick, now - _CATCH_UP) + TICK
        scene.buttons = self._buttons.take()
        self._time_ms += 10
        scene.update(self._time_ms)
        return True

    def _run_while_dragged(self, scene: Scene) -> None:
        """Keep the game and its link going, without input or drawing."""
        for _ in range(round(_CATCH_UP / TICK)):
            scene.poll(0)
            if not self._update_if_due(scene):
                break

    def _render(self, scene: Scene, window: "Window") -> None:
        self._take_events(scene)
        scene.buttons |= self._buttons.peek()  # So that a key shows on the very next frame.
        screen = Screen()
        scene.render(screen)
        self._shown = window.show(screen, window.begin((0, 0, 0)))
        window.present()

    def _take_events(self, scene: Scene) -> None:
        if not self._window:
            return
        for event in self._window.events(lambda: self._run_while_dragged(scene)):
            self._buttons.handle(event)
            if isinstance(event, Closed):
                scene.go(None)
            elif isinstance(event, Pointer):
                scale = Screen.width / self._shown.w
                x, y = (event.x - self._shown.x) * scale, (event.y - self._shown.y) * scale
                scene.handle(Pointer(x, y, event.action))
            elif not scene.__transition__:
                scene.handle(event)
