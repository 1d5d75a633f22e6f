"""Published sites, and real Chromium to open them. ``make test-web`` runs the tests that use it."""

import os
import shutil
import subprocess

import pytest

from companion.site.bundle import build_bundle
from companion.site.folder import write_site
from companion.site.game import read_game
from companion.site.page import site_files
from support import ROOT
from support.chromium import CHROMIUM, chromium, new_window, static_host
from support.relays import RunningRelay
from support.tabs import Tab


@pytest.fixture(scope="module")
def playwright():
    """For one module only: while it runs, no other test can start an event loop."""
    api = pytest.importorskip("playwright.sync_api")
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    with api.sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(playwright, tmp_path_factory):
    with chromium(playwright, tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def open_tab(browser):
    """Open an address in a window of its own. ``script`` runs before the page's own."""
    tabs = []

    def open_tab(address, *, script=None):
        page = new_window(browser.contexts[0])
        tabs.append(Tab(page))
        if script:
            page.add_init_script(script)
        page.goto(address)
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.page.close()
    assert [problem for tab in tabs for problem in tab.problems] == []


@pytest.fixture(scope="session")
def bundle():
    if not shutil.which("npm"):
        pytest.skip("needs Node.js")
    return build_bundle()


@pytest.fixture(scope="session")
def host(tmp_path_factory, authority):
    """A static host's folder, and its address by https."""
    folder = tmp_path_factory.mktemp("host")
    with static_host(folder, authority.files) as address:
        yield folder, address


@pytest.fixture
def relay(stack, authority):
    return stack.enter_context(RunningRelay(authority.files))


@pytest.fixture
def publish(bundle, host, relay, tmp_path):
    """Put a site on the host, under a path of its own, and return its address."""

    def publish(game=None, relay=relay):
        folder, address = host
        files = site_files(bundle, relay.address, game and read_game(game), "", 512)
        write_site(folder / "games" / tmp_path.name, files)
        return f"{address}/games/{tmp_path.name}/"

    return publish


@pytest.fixture
def echo_page():
    return ROOT / "benchmarks" / "echo_page.html"


@pytest.fixture(scope="session")
def web_build(tmp_path_factory):
    """A game that uses ``vgc::Match``, built by Emscripten."""
    if not (compiler := shutil.which("em++")):
        pytest.skip("needs Emscripten")
    source, page = ROOT / "tests/web/game", tmp_path_factory.mktemp("build") / "dots.html"
    command = [compiler, "-std=c++17", f"-I{ROOT}/cpp/include", f"-I{ROOT}/support/sdk"]
    command += ["-sENVIRONMENT=web", "-sMINIFY_HTML=0", "--shell-file", source / "shell.html"]
    environment = {"NODE_PATH": "/usr/share/nodejs", **os.environ}  # Where Debian's looks.
    subprocess.run([*command, *source.glob("*.cpp"), "-o", page], check=True, env=environment)
    return page
