"""Colours, sizes and icons, and the Dear ImGui style that is made of them."""

import functools

from imgui_bundle import ImVec2, ImVec4, imgui, implot

from vgc_multiplayer.runtime.geometry import Colour

BACKGROUND = (15, 17, 23)
PANEL = (24, 27, 36)
STRIPE = (28, 31, 42)
POPUP = (32, 36, 48)
CONTROL = (41, 46, 61)
HOVER = (55, 61, 80)
SELECTED = (43, 58, 96)

TEXT = (222, 226, 236)
DIM = (134, 142, 162)
FAINT = (88, 95, 115)
ACCENT = (118, 160, 255)

IN = (86, 205, 214)
OUT = (226, 140, 232)
GOOD = (104, 214, 140)
WARN = (240, 192, 96)
BAD = (244, 110, 110)
RECORD_COLOURS = {"in": IN, "out": OUT, "connected": GOOD, "disconnected": BAD}
"""By a message's direction, or another record's kind."""
SERIES = [WARN, ACCENT, GOOD, (255, 148, 112), (178, 150, 255), IN, (190, 220, 100), BAD]

GAP = 8
ROW = 20
CONTROL_HEIGHT = 28
RADIUS = 6
FONT_SIZE = 15
SMALL = 13


class Icon:
    """Characters of Font Awesome, which imgui-bundle ships."""

    CLOSE = "\uf00d"
    DOWN = "\uf063"
    FILE = "\uf15b"
    FOLDED = "\uf054"
    FOLDER = "\uf07b"
    HELP = "\uf128"
    HISTORY = "\uf1da"
    LEFT = "\uf060"
    OPEN = "\uf07c"
    PAUSE = "\uf04c"
    PLAY = "\uf04b"
    PLOT = "\uf201"
    PLUG = "\uf1e6"
    RECORD = "\uf111"
    RIGHT = "\uf061"
    SAVE = "\uf0c7"
    STOP = "\uf04d"
    UNFOLDED = "\uf078"
    UP = "\uf062"


def vector(colour: Colour, alpha: float = 1) -> ImVec4:
    """A colour as a style takes it."""
    red, green, blue = colour
    return ImVec4(red / 255, green / 255, blue / 255, alpha)


def darker(colour: Colour) -> Colour:
    red, green, blue = (round(0.6 * part) for part in colour)
    return red, green, blue


@functools.cache
def packed(colour: Colour, alpha: float = 1) -> int:
    """A colour as a draw list takes it."""
    return int.from_bytes(bytes([*colour, round(255 * alpha)]), "little")


def apply() -> None:
    """Style the current contexts."""
    style = imgui.get_style()
    style.font_size_base = FONT_SIZE
    style.window_padding = ImVec2(12, 10)
    style.frame_padding = ImVec2(10, (CONTROL_HEIGHT - FONT_SIZE) // 2)
    style.item_spacing = ImVec2(GAP, GAP)
    style.frame_rounding = style.popup_rounding = style.window_rounding = RADIUS
    style.grab_rounding = style.scrollbar_rounding = 4
    style.scrollbar_size, style.grab_min_size = 11, 24
    style.child_border_size, style.disabled_alpha = 0, 0.45
    colours = {
        "text input_text_cursor": vector(TEXT),
        "text_disabled scrollbar_grab_active slider_grab_active": vector(DIM),
        "window_bg popup_bg": vector(POPUP),
        "frame_bg frame_bg_active button separator checkbox_selected_bg": vector(CONTROL),
        "frame_bg_hovered button_hovered border scrollbar_grab slider_grab": vector(HOVER),
        "scrollbar_grab_hovered": vector(FAINT),
        "button_active header header_active": vector(SELECTED),
        "header_hovered": vector(TEXT, 0.07),
        "check_mark nav_cursor plot_histogram": vector(ACCENT),
        "text_selected_bg": vector(ACCENT, 0.35),
        "modal_window_dim_bg": vector(BACKGROUND, 0.6),
        "child_bg scrollbar_bg": vector(PANEL, 0),
    }
    for names, colour in colours.items():
        for name in names.split():
            style.set_color_(imgui.Col_[name], colour)

    plots = implot.get_style()
    plots.plot_padding = plots.plot_min_size = plots.major_tick_len = ImVec2(0, 0)
    plots.minor_tick_len, plots.label_padding = ImVec2(0, 0), ImVec2(4, 3)
    plots.plot_border_size = plots.minor_alpha = 0
    plots.set_color_(implot.Col_.plot_bg, vector(BACKGROUND, 0))
    plots.set_color_(implot.Col_.axis_grid, vector(STRIPE))
    plots.set_color_(implot.Col_.axis_text, vector(DIM))
