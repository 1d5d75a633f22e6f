"""The companion's window: its layout and its keys."""

import time
from collections.abc import Callable

from imgui_bundle import imgui

from vgc_multiplayer.runtime.events import Dropped, Key, ToolEvent
from vgc_multiplayer.runtime.geometry import Rect

from ..traffic.capture import CaptureError
from .model.workspace import Workspace
from .panels.file_dialog import FileDialog, is_csv
from .panels.filter_bar import FilterBar
from .panels.inspector import Inspector
from .panels.message_list import MessageList
from .panels.send_box import SendBox
from .panels.summary import DebugLog, TypeTable
from .panels.toolbar import DevicePicker, draw_toolbar
from .plots.panel import Plots
from .toolkit import controls, theme
from .toolkit.canvas import View
from .toolkit.theme import CONTROL_HEIGHT, GAP

_FOOT = (
    "F1: all keys        Ctrl +  D: device     F: filter     P: pause     L: clear     E: send"
    "     R: record     O: port     S: save"
)
_HELP = {
    "Ctrl+D": "Pick a device, or type an endpoint",
    "Ctrl+O": "Release the port, or take it back",
    "Ctrl+R": "Record, or stop",
    "Ctrl+Shift+O, Ctrl+W": "Open a capture; close it",
    "Ctrl+S": "Save the filtered messages, as a capture or CSV",
    "Ctrl+F": "Filter: Fire and (heat > 90 or pos.x < 0)",
    "Up, Down, Page keys, Home": "Select a message; with Shift, several",
    "Ctrl+A, Ctrl+C": "Select every row; copy rows, a field or bytes",
    "Ctrl+P or Space, End": "Pause or resume; resume",
    "Ctrl+L": "Clear",
    "Ctrl+E, Ctrl+T": "Type a message; fill in a type's form",
    "Right button": "More to do with a row, a field, a byte or a plot's legend",
    "Drag a field": "Add it to a plot",
    "Tab, Escape": "Move between the controls; leave them",
    "Ctrl+Q": "Quit",
}
_SENDING_SHORTCUTS = ("e", "t")
_FOCUSING_SHORTCUTS = ("d", "f", "O", "s", *_SENDING_SHORTCUTS)


class CompanionView(View):
    title = "vgc companion"
    size = (1200, 760)
    minimum = (820, 520)

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, controller = workspace, workspace.controller
        self.picker = DevicePicker(workspace)
        self.filter = FilterBar(workspace)
        self.send = SendBox(controller)
        self.messages = MessageList(workspace, self.send.edit)
        self.inspector = Inspector(workspace)
        self.plots = Plots(workspace)
        self.table, self.log = TypeTable(workspace), DebugLog(workspace)
        self._tab: TypeTable | DebugLog = self.table
        self.dialog = FileDialog()
        self._left_share, self._top_share = 0.6, 0.58  # Where the splitters are.
        self._help_wanted = self._close_popups = False
        self.shortcuts: dict[str, Callable[[], object]] = {
            "d": self.picker.open,
            "f": self.filter.box.focus,
            "e": self.send.draft.focus,
            "t": self.send.open_form,
            "p": lambda: workspace.pause(workspace.following),
            "l": workspace.clear,
            "r": controller.toggle_recording,
            "o": self._toggle_port,
            "O": lambda: self.dialog.ask("Open a capture", workspace.open_capture),
            "s": self._ask_to_save,
            "w": workspace.close_capture,
        }
        """Each action, by the letter that is pressed with Ctrl. A capital needs Shift too."""

    def handle(self, event: ToolEvent) -> bool:
        if isinstance(event, Dropped):
            try:
                self.workspace.open_capture(event.path)
                self.dialog.is_open = False
            except CaptureError as error:
                self.workspace.notice.error(error.message)
            return True
        return isinstance(event, Key) and event.down and self._press(event)

    def work(self, deadline: float) -> bool:
        return self.workspace.work(deadline)

    def appearance(self) -> object:
        workspace, controller = self.workspace, self.workspace.controller
        inspected = workspace.inspected
        return (
            (id(workspace.history), workspace.history.version, inspected and inspected.row),
            (workspace.activity, workspace.notice.current, controller.recording),
            (
                controller.status,
                controller.connected,
                controller.recorder and controller.recorder.count,
            ),
            workspace.history.live and round(self.plots.axis.live_end, 1),
            self.dialog.listing,
            len(controller.choices()),
        )

    def draw(self, area: Rect) -> None:
        workspace = self.workspace
        if self._close_popups:
            self._close_popups = False
            imgui.internal.close_popups_except_modals()
            imgui.internal.clear_active_id()
            imgui.set_nav_cursor_visible(False)
        top, body = area.inset(GAP + 2).cut_top(CONTROL_HEIGHT, GAP + 2)
        foot, body = body._replace(h=body.h + 4).cut_bottom(18, 5)
        draw_toolbar(top, workspace, self.picker, self.shortcuts)

        left, right = body.cut_left(_split(body.w, self._left_share, 400, 290), GAP)
        upper, plots = left.cut_top(_split(body.h, self._top_share, 190, 110), GAP)
        fields, summary = right.cut_top(upper.h, GAP)
        if moved := controls.splitter(Rect(left.right, body.y, GAP, body.h), "across"):
            self._left_share = (left.w + moved) / body.w
        if moved := controls.splitter(Rect(body.x, upper.bottom, body.w, GAP), "down"):
            self._top_share = (upper.h + moved) / body.h

        upper = self.filter.draw(upper)
        send, rows = (None, upper) if workspace.capture else upper.cut_bottom(CONTROL_HEIGHT, GAP)
        self.messages.draw(rows, self._when_empty())
        if send:
            self.send.draw(send)
        self.inspector.draw(fields)
        self.plots.draw(plots)
        self._draw_summary(summary)
        self._draw_foot(foot)
        self._draw_help(area)
        self.dialog.draw(area)

    def _press(self, key: Key) -> bool:
        io, name = imgui.get_io(), key.name.upper() if key.shift else key.name
        in_popup = imgui.is_popup_open("", imgui.PopupFlags_.any_popup)
        if self.dialog.is_open:
            self.dialog.is_open = key.name != "escape"
            return not self.dialog.is_open
        if key.ctrl and name in self.shortcuts:
            if not key.repeat and not (self.workspace.capture and name in _SENDING_SHORTCUTS):
                self._close_popups = in_popup and name in _FOCUSING_SHORTCUTS
                self.shortcuts[name]()
            return True
        if key.name in ("escape", "f1"):  # ImGui's own Escape would undo what was typed.
            self._close_popups, self._help_wanted = True, key.name == "f1"
            return True
        if io.want_text_input or in_popup:
            return False
        if key.ctrl and key.name == "c":
            if not (self.workspace.copy_action and self.workspace.copy_action()):
                self.messages.copy()
            return True
        if key.ctrl and key.name == "a":
            self.messages.select_all()
            return True
        if key.name == "space" and io.nav_visible:  # ImGui presses the button that has the focus.
            return False
        return self.messages.press(key.name, shift=key.shift)

    def _toggle_port(self) -> None:
        if self.workspace.controller.ports:
            self.workspace.controller.toggle_port()

    def _ask_to_save(self) -> None:
        workspace = self.workspace
        which = "that pass the filter" if workspace.history.expression else "that are kept"
        self.dialog.ask(
            f"Save the messages {which}",
            lambda path: workspace.save(path, as_csv=is_csv(path)),
            save_as=time.strftime("messages-%Y%m%d-%H%M%S.jsonl"),
        )

    def _when_empty(self) -> list[str]:
        workspace = self.workspace
        if workspace.activity:
            return [f"{workspace.activity[0]}…"]
        if workspace.history.expression and workspace.history.total:
            return ["No message matches."]
        if workspace.capture:
            return ["This capture holds no messages."]
        if workspace.controller.connected:
            return ["No messages yet."]
        return ["Not connected. “vgc doctor” can tell why.", "Or drop a capture here."]

    def _draw_summary(self, rect: Rect) -> None:
        """The table above the log, or with too little room for both, a tab for each."""
        if rect.h >= 230:
            wanted = 62 + theme.ROW * max(2, len(self.table.rows()))
            table, log = rect.cut_top(min(wanted, rect.h - 100), GAP)
            self.table.draw(controls.panel(table, "Types")[1])
            self.log.draw(controls.panel(log, "Debug log")[1])
            return
        heading, body = controls.panel(rect)
        heading = heading._replace(x=rect.x + 6).inset(0, 2)
        with controls.font(size=theme.SMALL):
            for label, panel in (("TYPES", self.table), ("DEBUG LOG", self.log)):
                cell, heading = heading.cut_left(controls.width_of(label) + 12, 4)
                highlight = theme.ACCENT if panel is self._tab else None
                if controls.button(cell, label, highlight=highlight, flat=True):
                    self._tab = panel
        self._tab.draw(body)

    def _draw_foot(self, row: Rect) -> None:
        notice, is_error = self.workspace.notice.current
        with controls.font(size=theme.SMALL + 1):
            if activity := self.workspace.activity:
                bar, row = row.cut_right(160, GAP)
                controls.progress(bar.inset(0, 6), activity[1])
                used = controls.write(row, f"{activity[0]}  {activity[1]:.0%}", theme.TEXT, 1)
                row = row.cut_right(used, GAP)[1]
            colour = theme.DIM if not notice else theme.BAD if is_error else theme.GOOD
            controls.write(row.inset(2, 0), notice or _FOOT, colour)
        controls.mouse_area(row, "notice")
        controls.tooltip(notice)

    def _draw_help(self, area: Rect) -> None:
        if self._help_wanted:
            self._help_wanted = False
            imgui.open_popup("keys")
        imgui.set_next_window_pos((area.w // 2, area.h // 2), imgui.Cond_.always, (0.5, 0.5))
        with controls.style(window_padding=(22, 18)):
            if imgui.begin_popup("keys"):
                for keys, meaning in _HELP.items():
                    controls.text(keys, theme.ACCENT)
                    imgui.same_line(220)
                    controls.text(meaning)
                imgui.end_popup()


def _split(room: float, share: float, min_first: float, min_second: float) -> int:
    """The size of the first of two panels. Each gets its minimum, if there is room."""
    return round(max(min(min_first, room / 2), min(room * share, room - min_second - GAP)))
