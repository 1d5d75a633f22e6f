"""The simulated console's window: its screen, its buttons and the fault keys."""

from typing import TYPE_CHECKING

from imgui_bundle import imgui

from firmware_sim import Console
from vgc_multiplayer.runtime.buttons import Buttons
from vgc_multiplayer.runtime.events import Key, ToolEvent
from vgc_multiplayer.runtime.geometry import Rect

from ..terminal.faults import KEYS, FaultKeys
from ..terminal.output import say
from .toolkit import controls, theme
from .toolkit.canvas import View
from .toolkit.theme import GAP, Icon

if TYPE_CHECKING:
    from vgc_multiplayer.runtime.sdl.window import Window

# Each button's place on a grid, and its label.
_PAD = {
    "up": (1, 0, Icon.UP),
    "left": (0, 1, Icon.LEFT),
    "right": (2, 1, Icon.RIGHT),
    "down": (1, 2, Icon.DOWN),
    "x": (5, 0, "X"),
    "y": (4, 1, "Y"),
    "a": (6, 1, "A"),
    "b": (5, 2, "B"),
}
_KEY_SIZE = 26
_FAULT_HEIGHT = 19


class ConsoleView(View):
    title = "vgc simulated console"
    size = (424, 724)
    minimum = (424, 604)

    def __init__(self, console: Console, name: str = "") -> None:
        if name:
            self.title = f"{name}: {self.title}"
        self._console = console
        self._buttons = Buttons()
        self._held: frozenset[str] = frozenset()
        self._pressed: set[str] = set()  # With the mouse, now.
        self._clicked: set[str] = set()  # With the mouse, at any time since ``work``.
        self._faults = FaultKeys(console)
        self._screen, self._screen_area = console.render(), Rect()

    def handle(self, event: ToolEvent) -> bool:
        if not isinstance(event, Key):
            return False
        self._buttons.handle(event)
        if event.down and not (event.repeat or event.ctrl):  # Ctrl+R records next door.
            self._toggle_fault(event.name)
        return True

    def work(self, deadline: float) -> bool:
        self._held, self._clicked = self._buttons.take() | self._clicked | self._pressed, set()
        self._console.hold(*self._held)
        self._screen = self._console.render()
        return False

    def appearance(self) -> object:
        console = self._console
        return (
            list(self._screen),
            self._held,
            console.connected,
            console.port,
            len(console.findings),
        )

    def draw(self, area: Rect) -> None:
        console = self._console
        status, area = area.inset(GAP + 2).cut_top(theme.CONTROL_HEIGHT, GAP + 2)
        state = "connected" if console.connected else "not connected"
        words = f"{state} on {console.port}" if console.port else "unplugged"
        controls.status_light(
            status.inset(2, 0), theme.GOOD if console.connected else theme.WARN, words
        )

        foot, area = area._replace(h=area.h + 4).cut_bottom(18, 5)
        findings = console.findings
        note = f"finding: {findings[-1].kind} (see the terminal)" if findings else "no findings"
        with controls.font(size=theme.SMALL + 1):
            controls.write(foot.inset(2, 0), note, theme.WARN if findings else theme.DIM)

        lower, screen = area.cut_bottom(len(KEYS) * (_FAULT_HEIGHT + 3) - 3, GAP)
        controls.backdrop(screen, theme.PANEL, theme.RADIUS)
        self._screen_area = screen.inset(4)
        faults, pad = lower.cut_right(190, GAP)
        self._draw_pad(pad)
        self._draw_faults(faults)

    def draw_over(self, window: "Window") -> None:
        window.show(self._screen, self._screen_area)

    def _draw_faults(self, area: Rect) -> None:
        for key, meaning in KEYS.items():
            cell, area = area.cut_top(_FAULT_HEIGHT, 3)
            active = key in self._faults.active
            if controls.button(cell, f"##{key}", highlight=theme.WARN if active else None):
                self._toggle_fault(key)
            letter, rest = cell.inset(8, 0).cut_left(12, 8)
            with controls.font(size=theme.SMALL + 1):
                controls.write(
                    letter, key.upper(), theme.BACKGROUND if active else theme.ACCENT, 0.5
                )
                controls.write(rest, meaning, theme.BACKGROUND if active else theme.TEXT)

    def _draw_pad(self, area: Rect) -> None:
        left, top = (
            area.x + (area.w - 7 * _KEY_SIZE) / 2,
            area.y + (area.h - 3 * _KEY_SIZE) / 2 - 14,
        )
        self._pressed = set()
        for name, (column, row, label) in _PAD.items():
            cell = Rect(left + column * _KEY_SIZE, top + row * _KEY_SIZE, _KEY_SIZE, _KEY_SIZE)
            with controls.style(frame_rounding=_KEY_SIZE / 2 if len(name) == 1 else 4):
                controls.button(cell, label, highlight=theme.ACCENT if name in self._held else None)
            if imgui.is_item_active():
                self._pressed.add(name)
        self._clicked |= self._pressed
        with controls.font(size=theme.SMALL):
            hint = Rect(area.x, top + 3 * _KEY_SIZE + 14, area.w, 14)
            controls.write(hint, "keys: arrows, Z X C V", theme.DIM, 0.5)

    def _toggle_fault(self, key: str) -> None:
        if happened := self._faults.press(key):
            say(happened)
