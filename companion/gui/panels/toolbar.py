"""The top of the window: the device and its status, or the open capture."""

import os
from collections.abc import Callable
from typing import NamedTuple

from imgui_bundle import imgui

from vgc_multiplayer.runtime.geometry import Colour, Rect
from vgc_multiplayer.text import printable

from ..model.workspace import Workspace
from ..toolkit import controls, theme
from ..toolkit.theme import GAP, Icon

_LIST_WIDTH = 520
_ROOMY = 1000  # In a narrower window, Open and Save are icons alone.


class _Button(NamedTuple):
    shortcut: str
    label: str
    tip: str
    highlight: Colour | None = None


class DevicePicker:
    """A box for any endpoint, with a list of the likely ones under it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._controller = workspace, workspace.controller
        self._box = controls.TextBox("endpoint")
        self._opening = False
        self._highlight = -1

    def open(self) -> None:
        self._opening = self._controller.switchable

    def draw(self, rect: Rect) -> None:
        controller, capture = self._controller, self._workspace.capture
        tip = "Pick a device, or type an endpoint (Ctrl+D)" if controller.switchable else ""
        if controls.button(rect, "##device", tip):
            self.open()
        arrow, label = rect.inset(10, 0).cut_right(12, 4)
        with controls.font(mono=True):
            name = os.path.basename(capture.path) if capture else controller.endpoint
            controls.write(label, printable(name))
        with controls.font(size=theme.SMALL):
            controls.write(arrow, Icon.UNFOLDED * controller.switchable, theme.DIM, 1)
        if self._opening:
            self._opening, self._highlight, self._box.text = False, -1, controller.endpoint
            self._box.focus()
            controller.rescan()
            imgui.open_popup("devices")
        imgui.set_next_window_pos((rect.x, rect.bottom + 4))
        imgui.set_next_window_size((_LIST_WIDTH, 0))
        if imgui.begin_popup("devices"):
            self._draw_list(controller.choices())
            imgui.end_popup()

    def _draw_list(self, choices: dict[str, str]) -> None:
        def step(by: int) -> None:
            self._highlight = (max(0, self._highlight) + by) % len(choices)
            self._box.text = list(choices)[self._highlight]

        row = controls.next_rect(theme.CONTROL_HEIGHT)
        entered = self._box.draw(row, "usb, auto, listen, or a host", on_arrow=step)
        for index, (endpoint, note) in enumerate(choices.items()):
            row = controls.next_rect(theme.ROW)
            if imgui.selectable(f"##{index}", endpoint == self._box.text, 0, (0, row.h))[0]:
                self._box.text, entered = endpoint, True
            left, right = row.inset(10, 0).cut_left(row.w / 2)
            with controls.font(mono=True):
                controls.write(left, printable(endpoint))
            with controls.font(size=theme.SMALL):
                controls.write(right, note, theme.DIM, 1)
        if entered and self._controller.connect(self._box.text):
            self._workspace.close_capture()
            imgui.close_current_popup()
        elif entered:
            self._box.focus(select=False)


def draw_toolbar(
    row: Rect, workspace: Workspace, picker: DevicePicker, actions: dict[str, Callable[[], object]]
) -> None:
    """``actions`` are by key, as in ``CompanionView.shortcuts``."""
    controller, capture, roomy = workspace.controller, workspace.capture, row.w >= _ROOMY
    cell, row = row.cut_left(250 if roomy else 190, GAP + 4)
    picker.draw(cell)
    open_tip = "Open a capture (Ctrl+Shift+O), or drop one here"
    save_tip = "Save the filtered messages as a capture or CSV (Ctrl+S)"
    port_tip = "Free the port for flashing, or take it (Ctrl+O)"
    buttons = [
        _Button("O", f"{Icon.OPEN}  Open" if roomy else Icon.OPEN, open_tip),
        _Button("s", f"{Icon.SAVE}  Save" if roomy else Icon.SAVE, save_tip),
    ]
    if capture:
        buttons.append(_Button("w", f"{Icon.CLOSE}  Close", "Go back to live traffic (Ctrl+W)"))
    elif controller.ports and controller.released:
        buttons.append(_Button("o", f"{Icon.PLUG}  Take port", port_tip, theme.WARN))
    elif controller.ports:
        buttons.append(_Button("o", f"{Icon.PLUG}  Release port", port_tip))
    if controller.recorder and controller.recording:
        label = f"{Icon.STOP}  Stop ({controller.recorder.count:,})"
        buttons.append(_Button("r", label, "Stop recording (Ctrl+R)", theme.BAD))
    elif not capture:
        buttons.append(_Button("r", f"{Icon.RECORD}  Record", "Record to a new capture (Ctrl+R)"))
    widths = [controls.width_of(button.label) // 8 * 8 + 28 for button in buttons]
    rest, status = row.cut_right(sum(widths) + GAP * (len(widths) - 1), GAP)
    for (shortcut, label, tip, highlight), width in zip(buttons, widths, strict=True):
        cell, rest = rest.cut_left(width, GAP)
        if controls.button(cell, f"{label}###{shortcut}", tip, highlight):
            actions[shortcut]()

    if capture:
        damage = f", {capture.damaged:,} damaged lines skipped" if capture.damaged else ""
        colour, words = theme.WARN if capture.problem else theme.ACCENT, f"a capture{damage}"
    elif controller.released:
        colour, words = theme.DIM, "released: the port is free for flashing"
    else:
        colour, words = theme.GOOD if controller.connected else theme.WARN, controller.status
    controls.status_light(status, colour, printable(words))
    controls.mouse_area(status, "status")
    controls.tooltip(
        printable(f"{capture.path}\n{capture.problem}".replace("\n", "  ") if capture else words)
    )
