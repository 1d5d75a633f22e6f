"""What a widget library needs from SDL: textured triangles and the mouse cursor."""

import functools
from ctypes import POINTER, c_float, c_void_p, cast
from typing import Any, Literal, NamedTuple

from . import sdl2

Cursor = Literal["arrow", "ibeam", "hand", "sizewe", "sizens"]


class Mesh(NamedTuple):
    """The addresses of the first vertex's parts and of the first index, and their sizes."""

    position: int
    """Two floats, in pixels."""
    uv: int
    colour: int
    stride: int
    vertices: int
    first_index: int
    index_size: int
    indices: int


class Painter:
    """Draws with one window's renderer, which owns the textures."""

    def __init__(self, renderer: Any) -> None:
        self._renderer = renderer
        self._textures: dict[int, Any] = {}
        info = sdl2.SDL_RendererInfo()
        sdl2.SDL_GetRendererInfo(renderer, info)
        self.in_software = bool(info.flags & sdl2.SDL_RENDERER_SOFTWARE)

    def create_texture(self, key: int, width: int, height: int) -> None:
        form, access = sdl2.SDL_PIXELFORMAT_ARGB8888, sdl2.SDL_TEXTUREACCESS_STATIC
        texture = sdl2.SDL_CreateTexture(self._renderer, form, access, width, height)
        sdl2.SDL_SetTextureBlendMode(texture, sdl2.SDL_BLENDMODE_BLEND)
        if not self.in_software:  # In software, filtering is slow, and glyphs are not scaled.
            sdl2.SDL_SetTextureScaleMode(texture, sdl2.SDL_ScaleModeLinear)
        self._textures[key] = texture

    def update_texture(self, key: int, box: tuple[int, int, int, int], bgra: bytes) -> None:
        """Replace the pixels in ``box``, which is x, y, width and height."""
        sdl2.SDL_UpdateTexture(self._textures[key], sdl2.SDL_Rect(*box), bgra, 4 * box[2])

    def destroy_texture(self, key: int) -> None:
        sdl2.SDL_DestroyTexture(self._textures.pop(key))

    def clip(self, box: tuple[int, int, int, int] | None) -> None:
        sdl2.SDL_RenderSetClipRect(self._renderer, box and sdl2.SDL_Rect(*box))

    def draw(self, texture: int, mesh: Mesh) -> None:
        # The software renderer fills untextured rectangles in this mode.
        sdl2.SDL_SetRenderDrawBlendMode(self._renderer, sdl2.SDL_BLENDMODE_BLEND)
        sdl2.SDL_RenderGeometryRaw(
            self._renderer,
            self._textures[texture],
            *(cast(mesh.position, POINTER(c_float)), mesh.stride),
            *(cast(mesh.colour, POINTER(sdl2.SDL_Color)), mesh.stride),
            *(cast(mesh.uv, POINTER(c_float)), mesh.stride),
            *(mesh.vertices, c_void_p(mesh.first_index), mesh.indices, mesh.index_size),
        )


def set_cursor(name: Cursor) -> None:
    if cursor := _system_cursor(name):
        sdl2.SDL_SetCursor(cursor)


@functools.cache
def _system_cursor(name: Cursor) -> Any:
    return sdl2.SDL_CreateSystemCursor(getattr(sdl2, f"SDL_SYSTEM_CURSOR_{name.upper()}"))
