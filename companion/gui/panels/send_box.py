"""Composing and sending a message: as text, as hex, or through a type's form."""

from collections import deque

from imgui_bundle import imgui

from vgc_multiplayer.messages.decoded import Decoded
from vgc_multiplayer.messages.layout import compounds_in
from vgc_multiplayer.pipe.link.base import peer_layout
from vgc_multiplayer.runtime.geometry import Rect
from vgc_multiplayer.text import printable

from ...traffic.capture import Record
from ...traffic.compose import compose
from ...traffic.decode import Types
from ...traffic.preview import as_hex
from ..model.controller import Controller
from ..toolkit import controls, theme
from ..toolkit.theme import GAP, Icon
from .form import Form

MAX_HISTORY = 100
_FORM_WIDTH = 440


class SendBox:
    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self.draft = controls.TextBox("draft")
        self.as_hex = False
        self.history: deque[tuple[str, bool]] = deque(maxlen=MAX_HISTORY)
        """Each text that was sent, and whether it was hex. The latest is first."""
        self._recalled = -1  # The index in ``history`` that Up has reached.
        self._unsent = "", False
        self._forms: dict[tuple[str, str], Form] = {}
        self._type = ""
        self._opening = False

    def open_form(self) -> None:
        self._opening = True

    def edit(self, record: Record, decoded: Decoded | None) -> None:
        """Put a message in the box: as text if that encodes to the same bytes, or else as hex."""
        text = decoded.text if decoded else record.data.decode(errors="replace")
        try:
            self.as_hex = not text.isprintable() or self._compose(text) != record.data
        except ValueError:
            self.as_hex = True
        self.draft.text = record.data.hex(" ") if self.as_hex else text
        self.draft.focus(select=False)

    def draw(self, row: Rect) -> None:
        types, whole = self._controller.types, row
        if types:
            cell, row = row.cut_left(72, GAP)
            self._opening |= controls.button(cell, "Form", "Fill in a type's fields (Ctrl+T)")
        cell, row = row.cut_left(52, GAP)
        label = f"{'Hex' if self.as_hex else 'Text'}###mode"
        self.as_hex ^= controls.button(cell, label, "Switch between text and hex")
        send, row = row.cut_right(64, GAP)
        earlier, row = row.cut_right(28, 2)
        hint = "Text, or Type(field=value)" if types else "A message to send"
        entered = self.draft.draw(
            row, "0a 00 14 00" if self.as_hex else hint, on_arrow=self._recall
        )
        with controls.disabled(not self.history):
            if controls.button(earlier, Icon.HISTORY, "What was sent before (Up and Down)"):
                imgui.open_popup("sent")
        if controls.button(send, "Send") or entered:
            if self._send(self.draft.text, self.as_hex):
                self.draft.text = ""
            self.draft.focus(select=False)
        self._draw_history(row)
        if types:
            self._draw_form(whole, types)

    def _compose(self, text: str) -> bytes:
        return compose(text, self._controller.link, self._controller.types, as_hex=False)

    def _send(self, text: str, is_hex: bool) -> bool:
        if sent := self._controller.send(text, as_hex=is_hex):
            if (text, is_hex) in self.history:
                self.history.remove((text, is_hex))
            self.history.appendleft((text, is_hex))
            self._recalled = -1
        return sent

    def _recall(self, step: int) -> None:
        if self._recalled < 0:
            self._unsent = self.draft.text, self.as_hex
        self._recalled = max(-1, min(len(self.history) - 1, self._recalled - step))
        self.draft.text, self.as_hex = (
            self.history[self._recalled] if self._recalled >= 0 else self._unsent
        )

    def _draw_history(self, box: Rect) -> None:
        imgui.set_next_window_pos((box.x, box.y - 4), imgui.Cond_.always, (0, 1))
        imgui.set_next_window_size_constraints((box.w, 0), (max(1, box.w), max(40, box.y - 12)))
        if not imgui.begin_popup("sent"):
            return
        with controls.font(mono=True):
            for index, (text, is_hex) in reversed(list(enumerate(self.history))):
                row = controls.next_rect(theme.FONT_SIZE)
                if imgui.selectable(f"##{index}", False)[0]:
                    self.draft.text, self.as_hex = text, is_hex
                    self.draft.focus(select=False)
                controls.write(row, printable(text[:200]))
        imgui.end_popup()

    def _draw_form(self, box: Rect, types: Types) -> None:
        target = types.target(peer_layout(self._controller.link))
        if self._opening:
            self._opening = False
            imgui.open_popup("form")
        imgui.set_next_window_pos((box.x, box.y - 4), imgui.Cond_.always, (0, 1))
        imgui.set_next_window_size_constraints((_FORM_WIDTH, 0), (_FORM_WIDTH, max(40, box.y - 12)))
        if not imgui.begin_popup("form"):
            return
        if layouts := types.catalogue.layouts(target):
            parts = {part for layout in layouts.values() for part in compounds_in(layout)}
            names = sorted(layouts, key=lambda name: layouts[name] in parts)
            self._type = self._type if self._type in layouts else names[0]
            self._type = controls.choice("type", names, self._type, theme.ACCENT)
            key = self._type, target
            form = self._forms[key] = self._forms.get(key) or Form(self._type, layouts[self._type])
            imgui.push_id(self._type)
            text, entered = form.draw()
            self._draw_outcome(text, entered, form.mistake)
            imgui.pop_id()
        else:
            controls.text("These types can be read, but none can be sent.", theme.DIM)
        imgui.end_popup()

    def _draw_outcome(self, text: str, entered: bool, mistake: str) -> None:
        imgui.dummy((0, 0))
        imgui.separator()
        row = controls.next_rect(theme.CONTROL_HEIGHT)
        send, rest = row.cut_right(64, GAP)
        try:
            data, problem = self._compose(text), ""
        except ValueError as error:
            data, problem = b"", printable(mistake or str(error))
        with controls.font(mono=True):
            controls.write(rest, as_hex(data, 60), theme.DIM)
        controls.place(rest.inset(0, 7))
        with controls.font(size=theme.FONT_SIZE - 2):
            controls.text(problem, theme.BAD, wrap=rest.w)
        with controls.disabled(bool(problem)):
            pressed = controls.button(send, "Send##form", highlight=theme.ACCENT)
        if (pressed or entered) and not problem:
            self._send(text, False)
