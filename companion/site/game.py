"""Taking a web build out of its build folder, which also holds much that must not be published."""

import os
import re
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import webencodings

from . import SiteError

# The SDK's own page has inline scripts, and its main loop calls eval.
_POLICY = (
    "default-src 'self' data: blob:; script-src 'self' blob: 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'"
)
# The SDK's touch buttons are sized for a whole screen, so the site's own take their place.
_ADDITIONS = (
    f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    '<script src="../game-socket.js"></script>'
    "<style>#mobile-controls { display: none !important }</style>"
)
_PREAMBLE = re.compile(
    r"(?:\s|<!--.*?-->|<!doctype[^>]*>|<html\b[^>]*>|<head\b[^>]*>)*", re.IGNORECASE | re.DOTALL
)
_ASSET_KINDS = "wasm|data|mem|m?js|css|png|jpe?g|gif|svg|webp|ico|woff2?|ttf|mp3|ogg|wav"
_QUOTED_ASSET = re.compile(rf"""["'(]([^"'()\n\\]{{1,200}}\.(?:{_ASSET_KINDS}))(?=["')])""")
_STOCK_TITLES = ("32Blit Game", "Emscripten-Generated Code")


class WebBuild(NamedTuple):
    name: str
    files: dict[str, bytes]
    """By their paths below the game's page, which is ``index.html``."""


class _Page(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.title = ""
        self.scripts: list[str] = []
        self.others: list[str] = []
        self._in_title = False
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._in_title = tag == "title"
        if address := dict(attrs).get("href" if tag == "link" else "src"):
            (self.scripts if tag == "script" else self.others).append(address.strip())

    def handle_endtag(self, tag: str) -> None:
        self._in_title = False

    def handle_data(self, data: str) -> None:
        if self._in_title:
            self.title += data


def read_game(path: Path) -> WebBuild:
    """Read a page, the files that it names, and those that its scripts and styles name in turn."""
    text = webencodings.decode(path.read_bytes(), "utf-8")[0]
    if "<script" not in text.lower():
        raise SiteError(f"{path} is no web build: give the .html page that Emscripten wrote")
    if "game-socket.js" in text or "data-relay=" in text:
        raise SiteError(f"{path} is part of a site already: give the page that Emscripten wrote")
    page, folder = _Page(text), path.parent
    for script in page.scripts:
        if not _find(folder, script):
            raise SiteError(f"{path} loads {script}, which is not in its folder")

    preamble = _PREAMBLE.match(text)
    assert preamble
    files = {"index.html": (preamble[0] + _ADDITIONS + text[preamble.end() :]).encode()}
    wanted = [*page.scripts, *page.others, *_QUOTED_ASSET.findall(text)]
    while wanted:
        address = wanted.pop()
        if (name := _find(folder, address)) and name not in files:
            files[name] = (folder / name).read_bytes()
            if name.endswith((".js", ".mjs", ".css")):
                named = _QUOTED_ASSET.findall(files[name].decode(errors="replace"))
                wanted += [*named, *(f"{Path(name).parent.as_posix()}/{each}" for each in named)]
                _require_wasm(folder, name, named)

    title = " ".join(page.title.split())
    if not title or title in _STOCK_TITLES:
        title = Path(unquote(page.scripts[-1]) if page.scripts else path).stem
    return WebBuild(title, files)


def _require_wasm(folder: Path, script: str, named: list[str]) -> None:
    wasm = Path(script).with_suffix(".wasm")
    if wasm.name in named and not (folder / wasm).is_file():
        raise SiteError(f"{folder / script} loads {wasm.name}, which is not beside it")


def _find(folder: Path, address: str) -> str | None:
    """The path of a file in ``folder`` that a relative address names, if there is one."""
    if ":" in address or address.startswith("/"):
        return None
    name = Path(os.path.normpath(unquote(urlsplit(address).path)))
    is_inside = not name.is_absolute() and not any(part.startswith(".") for part in name.parts)
    return name.as_posix() if is_inside and os.path.isfile(folder / name) else None
