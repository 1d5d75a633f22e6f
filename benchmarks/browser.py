"""The page that ``vgc site`` writes: its size, how soon it connects, and its cost to a message."""

import contextlib
import gzip
import statistics
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from support.certificates import throwaway
from support.chromium import CHROMIUM, chromium, static_host
from vgc_multiplayer import Code, Link

from .harness import free_port, helper, table, vgc

ECHO_PAGE = Path(__file__).with_name("echo_page.html")


def echo(pipe, invitation):
    with Link(f"join:{invitation}") as link:
        link.message_received = link.send
        while True:
            link.poll(1)


@contextlib.contextmanager
def share(relay):
    with Link(f"share:{relay}") as link:
        while link.status.code is not Code.LISTENING:
            link.poll(0.01)
        yield link


def round_trip(link, count):
    times = []
    for _ in range(count):
        started = time.perf_counter()
        link.send(bytes(16))
        link.receive(10)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def open_link(context, site, link):
    """Return the seconds from asking for the page until both games are connected."""
    page = context.new_page()
    started = time.perf_counter()
    page.goto(f"{site}#{link.invitation}", wait_until="commit")
    assert link.wait_connected(30)
    round_trip(link, 1)
    return page, time.perf_counter() - started


def run(settings):
    if not (CHROMIUM and find_spec("playwright")):
        print("\nThe page's figures need Chromium and the test-web extra")
        return
    from playwright.sync_api import sync_playwright

    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        files, relay = throwaway(folder), f"127.0.0.1:{free_port()}"
        stack.enter_context(
            vgc("relay", f"listen:{relay}", "--cert", files.cert, "--key", files.key)
        )
        with vgc("site", folder / "site", "--relay", relay, "--game", ECHO_PAGE) as building:
            assert building.wait() == 0
        site = stack.enter_context(static_host(folder / "site", files))
        playwright = stack.enter_context(sync_playwright())
        context = stack.enter_context(chromium(playwright, folder / "profile")).contexts[0]

        def connect():
            with share(relay) as link:
                page, seconds = open_link(context, site, link)
                page.close()
                return seconds

        connecting = settings.medians({"link": connect})["link"]
        to_page, to_python = stack.enter_context(share(relay)), stack.enter_context(share(relay))
        open_link(context, site, to_page)
        context.browser.close()  # This only detaches Playwright, which is told of every message.
        stack.enter_context(helper(echo, to_python.invitation))
        assert to_python.wait_connected(30)
        count = settings.count(200)
        trips = settings.medians(
            {
                "page": lambda: round_trip(to_page, count),
                "python": lambda: round_trip(to_python, count),
            }
        )
        scripts = sum(len(gzip.compress(js.read_bytes())) for js in (folder / "site").glob("*.js"))

    rows = [
        ["The scripts, by gzip", f"{scripts / 1000:.1f} KB"],
        ["From opening a link to a first echo", f"{connecting * 1000:.0f} ms"],
        ["A round trip to a page", f"{trips['page'] * 1000:.2f} ms"],
        ["The same to a Python link", f"{trips['python'] * 1000:.2f} ms"],
        ["So the page adds", f"{(trips['page'] - trips['python']) * 1000:.2f} ms"],
    ]
    table("The page", ["", ""], rows)
