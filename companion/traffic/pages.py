"""Opening the page of a ``web`` endpoint in the user's browser."""

import subprocess
import sys
import threading
from weakref import WeakSet

from vgc_multiplayer import Link

_opened: WeakSet[Link] = WeakSet()


def open_page(link: Link) -> str | None:
    """If the link serves a page that has not been opened yet, open it and return its address."""
    address = link.status.subject
    if not address.startswith("http://") or link in _opened:
        return None
    _opened.add(link)
    threading.Thread(target=_run_browser, args=[address], daemon=True).start()
    return address


def _run_browser(address: str) -> None:
    # In a process of its own, so that the browser prints nothing among our JSON, takes no keys from
    # our terminal, and is not ended by our Ctrl-C. A new window keeps a pair's two pages in view.
    subprocess.run(
        [sys.executable, "-I", "-m", "webbrowser", "-n", address],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        check=False,
    )
