"""Arranging plots with the mouse, from a field in the tree or in a plot's legend."""

from collections.abc import Iterable
from itertools import islice

from imgui_bundle import imgui

from vgc_multiplayer.runtime.geometry import Rect
from vgc_multiplayer.text import printable

from ..model.arrangement import Arrangement, Plot, Source
from ..model.workspace import Workspace
from ..toolkit import controls, theme

_MAX_CHOICES = 30


def offer_drag(workspace: Workspace, source: Source) -> None:
    """Let the last item be dragged onto a plot."""
    if imgui.is_item_active() and imgui.is_mouse_dragging(0) and not workspace.dragged:
        workspace.dragged = source


def take_drop(workspace: Workspace, panel: Rect, rows: dict[Plot | str, Rect]) -> None:
    """Put a dragged field on the plot under it, or if dropped elsewhere in the panel, a new one."""
    mouse = imgui.get_mouse_pos()
    if not (source := workspace.dragged):
        return
    under = (key for key, row in rows.items() if row.contains(mouse.x, mouse.y))
    onto = next((key for key in under if isinstance(key, Plot)), None)
    inside = panel.contains(mouse.x, mouse.y)
    if not imgui.is_mouse_down(0):
        workspace.dragged = None
        if inside:
            workspace.arrange(Arrangement.placed, source, onto)
        return
    if inside:
        box = rows[onto] if onto else panel
        corners, colour = ((box.x, box.y), (box.right, box.bottom)), theme.packed(theme.ACCENT)
        imgui.get_foreground_draw_list().add_rect(*corners, colour, theme.RADIUS)
    if imgui.begin_tooltip():
        fate = "add to this plot" if onto else "a new plot" if inside else "drop it on a plot"
        controls.text(f"{printable(source.name)}: {fate}")
        imgui.end_tooltip()


def draw_menu(workspace: Workspace, source: Source, siblings: Iterable[Source]) -> None:
    """A menu's items for plotting a field with others, or against one of the same message."""
    others = [plot for plot in workspace.arrangement.over_time if source not in plot.fields]
    if imgui.begin_menu("Plot with", bool(others)):
        for index, plot in enumerate(others):
            if _item(index, ", ".join(each.name for each in plot.fields)):
                workspace.arrange(Arrangement.placed, source, plot)
        imgui.end_menu()
    choices = list(islice((each for each in siblings if each != source), _MAX_CHOICES))
    if imgui.begin_menu("Plot against", bool(choices)):
        for index, across in enumerate(choices):
            if _item(index, across.name):
                workspace.arrange(Arrangement.with_xy, source, across)
        imgui.end_menu()


def plotted_beside(workspace: Workspace, source: Source) -> list[Source]:
    """The plotted fields of the same messages."""
    return [each for each in workspace.arrangement.fields if each.group == source.group]


def _item(index: int, name: str) -> bool:
    imgui.push_id(index)
    chosen = controls.menu_item(printable(name[:60]).replace("#", "# "))  # ImGui reads "##".
    imgui.pop_id()
    return chosen
