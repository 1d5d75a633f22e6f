"""The filter box, with its mistakes, the count of messages, and pause and clear."""

from vgc_multiplayer.runtime.geometry import Rect

from ..model.workspace import Workspace
from ..toolkit import controls, theme
from ..toolkit.theme import GAP, Icon

_MISTAKE_HEIGHT = 22


class FilterBar:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.box = controls.TextBox("filter")

    def draw(self, area: Rect) -> Rect:
        """Draw at the top of the area, and return what is left."""
        workspace, history = self._workspace, self._workspace.history
        row, area = area.cut_top(theme.CONTROL_HEIGHT, GAP)
        buttons, row = row.cut_right(148, GAP) if history.live else (row, row)
        count = f"{history.matches:,} of {history.total:,}" if history.expression else ""
        with controls.font(size=theme.SMALL):
            count = count or f"{history.total:,} message{'s' * (history.total != 1)}"
            cell, row = row.cut_right(max(80, controls.width_of(count) // 20 * 20 + 24), GAP)
            controls.write(cell.inset(2, 0), count, theme.DIM, 1)
        self._draw_box(row)
        if history.live:
            self._draw_buttons(buttons)
        if workspace.filter_error or history.filter_note:
            line, area = area._replace(y=area.y - 4, h=area.h + 4).cut_top(_MISTAKE_HEIGHT, 4)
            self._draw_mistake(line)
        return area

    def _draw_box(self, rect: Rect) -> None:
        workspace, error = self._workspace, self._workspace.filter_error
        example = (
            "type == Fire and x > 3" if workspace.history.has_fields else "size > 8 and dir == in"
        )
        self.box.text = workspace.filter_text
        clear, rect = rect.cut_right(24, 2) if self.box.text else (None, rect)
        self.box.draw(rect, f"Filter: text, hex, or {example}", border=theme.BAD if error else None)
        if clear and controls.button(clear, f"{Icon.CLOSE}##filter", "Clear the filter", flat=True):
            self.box.text = ""
        if self.box.text != workspace.filter_text:
            workspace.set_filter(self.box.text)
        if error := workspace.filter_error:
            with controls.font(mono=True):
                left, right = (
                    controls.width_of(self.box.text[:at]) for at in (error.start, error.end)
                )
                if controls.width_of(self.box.text) < rect.w - 28:  # Longer text may have scrolled.
                    line = Rect(rect.x + 10 + left, rect.bottom - 6, max(8, right - left), 2)
                    controls.fill(line, theme.BAD)

    def _draw_buttons(self, row: Rect) -> None:
        workspace = self._workspace
        pause, clear = row.cut_left(88, GAP)
        label = f"{Icon.PAUSE}  Pause" if workspace.following else f"{Icon.PLAY}  Resume"
        colour = None if workspace.following else theme.WARN
        if controls.button(pause, f"{label}###pause", "Nothing is lost meanwhile (Ctrl+P)", colour):
            workspace.pause(workspace.following)
        if controls.button(clear, "Clear", "Forget the messages so far (Ctrl+L)"):
            workspace.clear()

    def _draw_mistake(self, row: Rect) -> None:
        error, text = self._workspace.filter_error, self._workspace.filter_text
        with controls.font(size=theme.FONT_SIZE - 2):
            if not error:
                controls.write(row.inset(4, 0), self._workspace.history.filter_note, theme.WARN)
                return
            fix, rest = row.cut_right(70, GAP) if error.suggestion else (None, row)
            used = controls.write(rest.inset(4, 0), str(error), theme.BAD)
            if fix and controls.button(fix._replace(x=row.x + used + 14), "Correct it"):
                self._workspace.set_filter(
                    f"{text[: error.start]}{error.suggestion}{text[error.end :]}"
                )
                self.box.focus(select=False)
