"""``vgc site``: what it publishes, what it leaves alone, and what it refuses."""

import os
import subprocess
import sys
import zipfile

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from companion.site.bundle import SOURCES
from support import ROOT

PAGE = (
    '<!doctype html><html><head><title>32Blit Game</title></head><script src="snake.js"></script>'
)
BUILD = {
    "index.html": PAGE,
    "snake.js": "wasm = 'snake.wasm'; data = \"_assets/snake.data\"; // 'main.cpp' '../up.png'",
    "snake.wasm": "\0asm",
    "_assets/snake.data": "levels",
    "main.cpp": "private",
    "CMakeCache.txt": "private",
    "other.js": "another target",
    "../up.png": "outside",
}


@pytest.fixture
def build(tmp_path):
    for name, text in BUILD.items():
        (tmp_path / "build" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "build" / name).write_text(text)
    return tmp_path / "build"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Run the command into ``site.folder``, with the real template and no npm."""
    bundle = {"index.html": (SOURCES / "src/page/index.html").read_bytes(), "page.js": b"built"}
    monkeypatch.setattr("companion.commands.site.build_bundle", lambda: bundle)

    def site(*arguments, relay="relay.example.org"):
        words = ["site", site.folder, "--relay", relay, *arguments]
        return CliRunner().invoke(vgc, list(map(str, words)), catch_exceptions=False)

    site.folder = tmp_path / "public"
    site.read = lambda name: (site.folder / name).read_text("utf-8")
    return site


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_only_what_the_game_loads_is_published(site, build):
    assert site("--game", build).exit_code == 0
    published = {"index.html", "snake.js", "snake.wasm", "_assets/snake.data"}
    assert files_in(site.folder / "game") == published
    assert site.read("game/snake.js") == BUILD["snake.js"]
    assert "<title>snake</title>" in site.read("index.html")
    assert (site.folder / ".nojekyll").exists()


@pytest.mark.parametrize(
    "page",
    [
        PAGE.encode(),
        PAGE.encode("utf-8-sig"),
        PAGE.encode("utf-16"),
        PAGE.upper().replace("SNAKE.JS", "snake.js").replace("><", ">\r\n<").encode(),
        b"<!doctypehtml><html lang=en><!-- <head> --><title>x</title><script src=./snake.js?2>",
    ],
)
def test_our_script_comes_first_however_the_page_was_saved(site, build, page):
    (build / "index.html").write_bytes(page)
    assert site("--game", build / "index.html").exit_code == 0
    published = site.read("game/index.html").lower()
    assert published.startswith("<!doctype")
    assert published.index("content-security") < published.index("game-socket.js")
    assert published.index("game-socket.js") < published.index("<title>")
    assert (site.folder / "game/snake.wasm").exists()


def test_the_policy_names_one_relay_and_a_name_stays_text(site):
    site("--name", '<b>"Snake" & $co', relay="B\xfccher.Example.org.:443")
    page = site.read("index.html")
    assert (
        "connect-src wss://xn--bcher-kva.example.org:443 ws://xn--bcher-kva.example.org:443;"
        in page
    )
    assert "<title>&lt;b&gt;&quot;Snake&quot; &amp; $co</title>" in page
    assert "unsafe" not in page and 'data-game=""' in page


def test_a_rebuild_replaces_its_own_files_and_no_others(site, build):
    site("--game", build / "index.html")
    (site.folder / "CNAME").write_text("ada.example.org")
    (site.folder / "game/notes.txt").write_text("mine")
    assert site().exit_code == 0
    assert files_in(site.folder / "game") == {"notes.txt"}
    assert site.read("CNAME") == "ada.example.org"


def test_someone_elses_page_is_never_overwritten(site, build):
    site.folder = build
    result = site("--game", build / "index.html")
    assert result.exit_code == 1 and "index.html is in the way" in result.output
    assert site.read("index.html") == PAGE and not (build / "page.js").exists()


@pytest.mark.parametrize(
    ("relay", "problem"),
    [
        ("wss://relay.example.org/", "give HOST or HOST:PORT"),
        ("[::1]:443", "cannot name an IPv6 address"),
        ("relay;script-src", "no host name"),
        ("", "no host name"),
        ("relay.example.org:99999", "a port is a number"),
    ],
)
def test_a_bad_relay_is_named(site, relay, problem):
    result = site(relay=relay)
    assert result.exit_code == 2 and problem in result.output
    assert not site.folder.exists()


@pytest.mark.parametrize(
    ("page", "missing", "problem"),
    [
        ("snake.wasm", None, "is no page"),
        ("index.html", "snake.js", "loads snake.js, which is not in its folder"),
        ("index.html", "snake.wasm", "loads snake.wasm, which is not beside it"),
    ],
)
def test_an_incomplete_build_is_named(site, build, page, missing, problem):
    if missing:
        (build / missing).unlink()
    result = site("--game", build / page)
    assert result.exit_code and problem in result.output
    assert not site.folder.exists()


def test_a_missing_node_is_one_sentence(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = CliRunner().invoke(vgc, ["site", str(tmp_path / "public"), "--relay", "localhost"])
    assert result.exit_code == 1
    assert result.output.count("\n") == 1 and "needs Node.js" in result.output


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["--site", "ada.example.org/snake", "--relay", "localhost"], "beginning with https://"),
        (["--site", "https://ada.example.org/"], "--site needs --relay"),
    ],
)
def test_vgc_share_prints_no_link_that_cannot_work(arguments, problem):
    result = CliRunner().invoke(vgc, ["share", *arguments])
    assert result.exit_code == 2 and problem in result.output


@pytest.mark.slow
def test_vgc_share_takes_its_site_from_the_environment(spawn, relay, port, monkeypatch):
    monkeypatch.setenv("VGC_SITE", " https://ada.example.org/my game/#111111-222222 ")
    line = spawn("share", f"listen:127.0.0.1:{port}", "--relay", relay.address).first_line()
    address, _, invitation = line.partition("#")
    assert address == "https://ada.example.org/my%20game/"
    assert invitation[13:] == f"@{relay.address}"


@pytest.mark.slow
@pytest.mark.browser
def test_the_wheel_ships_what_builds_the_same_site(bundle, tmp_path):
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path]
    subprocess.run([*pip, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert not [name for name in wheel.namelist() if "node_modules" in name]
        wheel.extractall(tmp_path / "installed")
    (tmp_path / "installed/companion/site/web/src/page/icon.svg").write_text("from the wheel")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "installed")}
    command = [sys.executable, "-m", "companion", "site", "public", "--relay", "localhost"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "public/icon.svg").read_text() == "from the wheel"
    assert (tmp_path / "public/page.js").read_bytes() == bundle["page.js"]
    assert "@noble/curves" in (tmp_path / "public/licences.txt").read_text("utf-8")


def test_no_registry_is_named_in_the_lock_file():
    assert '"resolved"' not in (SOURCES / "package-lock.json").read_text("utf-8")
