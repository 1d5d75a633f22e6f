"""The windows' fonts: those that imgui-bundle ships, and the system's for other scripts."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import imgui_bundle
from imgui_bundle import imgui

from . import theme

MAX_FALLBACKS = 12
_MAX_SEARCHES = 40
_BLOCK = 128  # Characters this close together are searched for only once.

_BUNDLED = Path(imgui_bundle.__file__).parent / "assets" / "fonts"
_WINDOWS = Path(os.environ.get("WINDIR", "C:\\Windows"), "Fonts")
_MACOS = Path("/System/Library/Fonts")
_WITHOUT_FONTCONFIG = [
    *(_WINDOWS / name for name in ("segoeui.ttf", "seguisym.ttf", "msyh.ttc", "malgun.ttf")),
    *(_WINDOWS / name for name in ("YuGothR.ttc", "Nirmala.ttf", "LeelawUI.ttf")),
    *(_MACOS / name for name in ("Menlo.ttc", "Supplemental/Arial Unicode.ttf")),
    _BUNDLED / "Roboto" / "Roboto-Regular.ttf",
    _BUNDLED.parent.parent / "demos_assets" / "fonts" / "NotoEmoji-Regular.ttf",
]


class Fonts:
    """One context's fonts. A fallback can be 20 MB, so each is loaded when it is first needed."""

    current: ClassVar["Fonts"]
    """The fonts of the window that is being drawn."""

    def __init__(self) -> None:
        self.plain = _load(_BUNDLED / "Roboto" / "Roboto-Regular.ttf")
        _load(_BUNDLED / "Font_Awesome_6_Free-Solid-900.otf", self.plain, scale=0.75)
        self.mono = _load(_BUNDLED / "Inconsolata-Medium.ttf", scale=0.98, lift=1)
        self._searched: set[int] = set()
        self._loaded: set[Path] = set()

    def load_for(self, text: str) -> None:
        """Load what fonts it takes to draw this text, as far as the system has them."""
        for code in map(ord, set(text)):
            if code < 128 or code // _BLOCK in self._searched or self._has(code):
                continue
            if len(self._searched) >= _MAX_SEARCHES:
                return
            for path in _candidates(code):
                if path not in self._loaded and len(self._loaded) < MAX_FALLBACKS:
                    self._loaded.add(path)
                    with contextlib.suppress(RuntimeError):  # Not a font that ImGui can read.
                        _load(path, self.plain)
                        _load(path, self.mono)
                if self._has(code):
                    break
            else:
                self._searched.add(code // _BLOCK)

    def _has(self, code: int) -> bool:
        return self.mono.is_glyph_in_font(code) and self.plain.is_glyph_in_font(code)


def _load(
    path: Path, into: imgui.ImFont | None = None, scale: float = 1, lift: float = 0
) -> imgui.ImFont:
    config = imgui.ImFontConfig()
    config.pixel_snap_h, config.oversample_h, config.oversample_v = True, 1, 1
    config.extra_size_scale, config.glyph_offset = scale, imgui.ImVec2(0, -lift)
    if into:
        config.merge_mode, config.dst_font = True, into
    return imgui.get_io().fonts.add_font_from_file_ttf(str(path), theme.FONT_SIZE, config)


def _candidates(code: int) -> Iterator[Path]:
    command = ["fc-match", "--format=%{file}", f"monospace:color=false:charset={code:x}"]
    found = []
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        found.append(Path(os.fsdecode(subprocess.check_output(command, timeout=2))))
    return filter(Path.is_file, [*found, *_WITHOUT_FONTCONFIG])
