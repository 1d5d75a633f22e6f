"""Choosing a file, inside the window. It needs nothing of the desktop, and blocks nothing.

Neither of imgui-bundle's dialogs can replace it. ImFileDialog fails an assertion as it opens unless
it has a callback to make textures, which Python cannot set. portable-file-dialogs needs a program
such as zenity on Linux, which a desktop may lack.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from imgui_bundle import imgui

from vgc_multiplayer.pipe.waiting.job import Job
from vgc_multiplayer.runtime.geometry import Rect
from vgc_multiplayer.text import printable

from ...traffic.capture import CaptureError
from ..model import formats
from ..toolkit import controls, theme
from ..toolkit.theme import CONTROL_HEIGHT, GAP, Icon

MAX_ENTRIES = 20_000
_SUFFIXES = {"Capture": ".jsonl", "CSV": ".csv"}
_MODAL = imgui.WindowFlags_.no_decoration | imgui.WindowFlags_.no_move


class _Entry(NamedTuple):
    is_file: bool
    name: str
    size: int


class FileDialog:
    def __init__(self) -> None:
        self.is_open = False
        self._name = controls.TextBox("file name")
        self._folder = Path(os.path.abspath("."))
        self._entries: list[_Entry] = []
        self._listing: Job[list[_Entry]] | None = None
        self._title = self._problem = self._to_replace = ""
        self._saving = False
        self._accept: Callable[[str], None] = lambda path: None

    @property
    def listing(self) -> bool:
        return self._listing is not None and not self._listing.done

    def ask(self, title: str, accept: Callable[[str], None], *, save_as: str = "") -> None:
        """Show the dialog. ``accept`` gets the path, and may refuse it with ``CaptureError``."""
        self._title, self._accept, self._saving = title, accept, bool(save_as)
        self.is_open, self._name.text = True, save_as
        self._name.focus()
        self._enter(self._folder)

    def draw(self, area: Rect) -> None:
        if self.is_open and not imgui.is_popup_open("file"):
            imgui.open_popup("file")
        rect = area.inset(max(16, (area.w - 620) // 2), max(16, (area.h - 460) // 2))
        imgui.set_next_window_pos((rect.x, rect.y))
        imgui.set_next_window_size((rect.w, rect.h))
        if not imgui.begin_popup_modal("file", None, _MODAL)[0]:
            return
        title, rest = rect.inset(16, 14).cut_top(22, 6)
        controls.write(title, self._title)
        buttons, rest = rest.cut_bottom(CONTROL_HEIGHT, GAP + 2)
        name, rest = rest.cut_bottom(CONTROL_HEIGHT, GAP)
        self._draw_folder(rest)
        entered = self._name.draw(name, "A name, or a whole path")
        if self._name.changed:
            self._problem = self._to_replace = ""
        self._draw_buttons(buttons, entered)
        if not self.is_open:
            imgui.close_current_popup()
        imgui.end_popup()

    def _enter(self, folder: Path) -> None:
        self._folder, self._entries, self._problem, self._to_replace = folder, [], "", ""
        self._listing = Job(lambda: _list(folder))  # A network folder can take seconds.

    def _draw_folder(self, rect: Rect) -> None:
        if self._listing and self._listing.done:
            try:
                self._entries = self._listing.result()
            except OSError as error:
                self._problem = f"Cannot list this folder: {error.strerror}"
            self._listing = None
        row, body = rect.cut_top(CONTROL_HEIGHT, GAP)
        up, row = row.cut_left(CONTROL_HEIGHT, GAP + 2)
        if controls.button(up, Icon.UP, "The folder above"):
            self._enter(self._folder.parent)
        with controls.font(mono=True):
            room, where = int(row.w / controls.width_of("0")), printable(str(self._folder))
            controls.write(row, where if len(where) <= room else "…" + where[1 - room :], theme.DIM)
        controls.fill(body, theme.PANEL, theme.RADIUS)
        entries = self._entries
        with controls.region(f"files{hash(self._folder)}", body.inset(5), scrolls=True):
            for index, row in controls.visible_rows(len(entries)):
                self._draw_entry(row, entries[index])

    def _draw_entry(self, row: Rect, entry: _Entry) -> None:
        if controls.row(row, selected=entry.name == self._name.text):
            if entry.is_file:
                self._name.text, self._problem, self._to_replace = entry.name, "", ""
            else:
                self._enter(self._folder / entry.name)
        if (
            entry.name == self._name.text
            and imgui.is_item_hovered()
            and imgui.is_mouse_double_clicked(0)
        ):
            self._submit()
        icon, rest = row.inset(6, 0).cut_left(22)
        size, name = rest.cut_right(70)
        likely = not entry.is_file or entry.name.lower().endswith((*_SUFFIXES.values(), ".json"))
        controls.write(
            icon,
            Icon.FILE if entry.is_file else Icon.FOLDER,
            theme.FAINT if entry.is_file else theme.ACCENT,
        )
        controls.write(name, printable(entry.name), theme.TEXT if likely else theme.DIM)
        with controls.font(size=theme.SMALL):
            controls.write(size, f"{formats.amount(entry.size)}B" * entry.is_file, theme.DIM, 1)

    def _draw_buttons(self, row: Rect, entered: bool) -> None:
        accept, row = row.cut_right(84, GAP)
        cancel, row = row.cut_right(76, GAP)
        for label, suffix in _SUFFIXES.items() if self._saving else ():
            cell, row = row.cut_left(72, 4)
            highlight = theme.TEXT if is_csv(self._name.text) == (label == "CSV") else None
            if controls.button(cell, label, highlight=highlight):
                self._name.text = os.path.splitext(self._name.text)[0] + suffix
                self._problem = self._to_replace = ""
        with controls.font(size=theme.FONT_SIZE - 2):
            controls.write(
                row.inset(4, 0), self._problem, theme.WARN if self._to_replace else theme.BAD
            )
        controls.mouse_area(row, "problem")
        controls.tooltip(self._problem)
        if controls.button(cancel, "Cancel"):
            self.is_open = False
        label = "Replace" if self._to_replace else "Save" if self._saving else "Open"
        if controls.button(accept, f"{label}###accept", highlight=theme.ACCENT) or entered:
            self._submit()

    def _submit(self) -> None:
        path = os.path.normpath(
            self._folder / os.path.expanduser(self._name.text.strip().strip('"'))
        )
        if os.path.isdir(path):
            self._name.text = ""
            self._enter(Path(path))
        elif self._saving and os.path.lexists(path) and self._to_replace != path:
            self._to_replace, self._problem = path, "That file exists. Replace it?"
        elif self._saving and not os.path.isdir(os.path.dirname(path)):
            self._problem = "There is no such folder."
        else:
            try:
                self._accept(path)
                self.is_open, self._folder = False, Path(path).parent
                return
            except CaptureError as error:
                self._problem = printable(error.message.replace(path, os.path.basename(path)))
        self._name.focus(select=False)


def is_csv(path: str) -> bool:
    return path.strip().lower().endswith(".csv")


def _list(folder: Path) -> list[_Entry]:
    entries = []
    with os.scandir(folder) as found:
        for entry, _ in zip(found, range(MAX_ENTRIES), strict=False):
            if not entry.name.startswith(".") and (entry.is_file() or entry.is_dir()):
                entries.append(_Entry(entry.is_file(), entry.name, entry.stat().st_size))
    return sorted(entries, key=lambda entry: (entry.is_file, entry.name.lower()))
