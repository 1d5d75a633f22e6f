"""Text as textures: in the system's monospaced font, or failing that in SDL2_gfx's own."""

import contextlib
import functools
import os
import subprocess
from typing import Any, NamedTuple

from .. import pixelfont
from . import sdl2, sdlgfx, sdlttf

ADVANCE = 0.6
"""A monospaced character's width, as a share of the font's size."""

_FONT_FILES = [
    "/usr/share/fonts/truetype/dejavu/DejaVuSansMono.ttf",
    "/System/Library/Fonts/Menlo.ttc",
    os.path.join(os.environ.get("WINDIR", "C:\\Windows"), "Fonts", "consola.ttf"),
]
_CACHED = 1024
_MAX_CHARACTERS = 400  # Wider than any window, and within any limit on a texture's width.
_GFX_CELL = 8


class TextTexture(NamedTuple):
    """White on transparent, to be tinted."""

    texture: Any
    w: int
    h: int


@functools.cache
def font_file() -> str | None:
    for path in _FONT_FILES:
        if os.path.exists(path):
            return path
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        command = ["fc-match", "--format=%{file}", "monospace"]
        return subprocess.check_output(command, text=True, timeout=5) or None
    return None


@functools.cache
def open_system_font(pixels: int) -> Any:
    path = font_file()
    return (path and sdlttf.TTF_OpenFont(os.fsencode(path), pixels)) or None


class TextCache:
    """Textures of the strings that one renderer has drawn most recently."""

    def __init__(self, renderer: Any) -> None:
        self._renderer = renderer
        self._cache: dict[tuple[str, int], TextTexture] = {}

    def picture(self, text: str, pixels: int) -> TextTexture:
        """``pixels`` is the font's size, or 0 for the pixel font at one texel per dot."""
        key = text[:_MAX_CHARACTERS], pixels
        picture = self._cache.pop(key, None) or self._render(*key)
        self._cache[key] = picture
        if len(self._cache) > _CACHED:
            sdl2.SDL_DestroyTexture(self._cache.pop(next(iter(self._cache))).texture)
        return picture

    def _render(self, text: str, pixels: int) -> TextTexture:
        if not pixels:
            return self._from_surface(_pixel_font_surface(text))
        if font := open_system_font(pixels):
            data = text.replace("\0", " ").encode(errors="replace")
            white = sdl2.SDL_Color(255, 255, 255)
            return self._from_surface(sdlttf.TTF_RenderUTF8_Blended(font, data, white))
        picture = self._from_surface(_gfx_surface(text))
        return picture._replace(
            w=max(1, round(pixels * ADVANCE)) * len(text), h=round(pixels * 0.8)
        )

    def _from_surface(self, surface: Any) -> TextTexture:
        if not surface:  # Text with no width.
            return TextTexture(None, 0, 0)
        texture = sdl2.SDL_CreateTextureFromSurface(self._renderer, surface)
        picture = TextTexture(texture, surface.contents.w, surface.contents.h)
        sdl2.SDL_FreeSurface(surface)
        return picture


def _blank(width: int, height: int) -> Any:
    return sdl2.SDL_CreateRGBSurfaceWithFormat(0, width, height, 32, sdl2.SDL_PIXELFORMAT_ARGB8888)


def _pixel_font_surface(text: str) -> Any:
    surface = _blank(pixelfont.CELL_WIDTH * len(text), pixelfont.CELL_HEIGHT)
    for x, y in pixelfont.dots(text):
        sdl2.SDL_FillRect(surface, sdl2.SDL_Rect(x, y, 1, 1), 0xFFFFFFFF)
    return surface


def _gfx_surface(text: str) -> Any:
    surface = _blank(_GFX_CELL * len(text), _GFX_CELL)
    renderer = sdl2.SDL_CreateSoftwareRenderer(surface)
    sdlgfx.stringRGBA(renderer, 0, 0, text.encode("cp437", "replace"), 255, 255, 255, 255)
    sdlgfx.gfxPrimitivesSetFont(None, 0, 0)  # Its glyph cache belongs to that renderer.
    sdl2.SDL_DestroyRenderer(renderer)
    return surface
