"""``web:PAGE.html``: serving a game's web build, and linking to the game in that page."""

from ....extras import require
from ..base import Finder
from .pages import find_page


def web_finder(path: str) -> Finder:
    page = find_page(path)
    require("online", "linking to a web build", "websockets")
    from .finder import WebFinder

    return WebFinder(page)
