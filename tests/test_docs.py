"""The manual, held against the product."""

import re
import struct
import subprocess
import sys

import pytest

from firmware_sim.findings import FIXES
from support import ROOT, run_python, until
from vgc_multiplayer.messages.catalogue import Catalogue
from vgc_multiplayer.netcode.protocol.delta import apply_delta

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_every_finding_that_is_reported_has_a_fix_and_a_row_in_the_manual():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "firmware_sim").rglob("*.py"))
    page = (ROOT / "docs/reference/testing.md").read_text("utf-8")
    section = page.partition("# Findings\n")[2].partition("\n#")[0]
    assert set(re.findall(r'\bFinding\(\s*"(.+?)"', source)) == set(FIXES)
    assert set(re.findall(r"^\| `(.+?)`", section, re.MULTILINE)) == set(FIXES)


def test_the_readmes_program_links_to_itself(spawn, port, monkeypatch):
    monkeypatch.setenv("VGC_ENDPOINT", f"auto:{port}")
    command = [sys.executable, "-u", "-c", blocks("README.md", "python")[0]]
    copies = [spawn(command=command) for _ in range(2)]
    until(lambda: all("the other" in copy.out() for copy in copies))


def test_the_runtimes_example_plays_a_console(spawn, console, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    sim = console()
    source = blocks("docs/reference/runtime.md", "python")[0]
    game = spawn(command=[sys.executable, "-c", source, "--serial", sim.port])
    until(lambda: len(sim.received) > 20 or game.ended())
    assert set(sim.received) == {b"\x40"}, game.err()


def test_the_worker_threads_example_ends_when_its_input_fails(port):
    source = blocks("docs/reference/api.md", "python")[1].replace(
        '"usb"', f'"listen:127.0.0.1:{port}"'
    )
    done = subprocess.run(
        [sys.executable, "-c", source], input=b"hi\n", capture_output=True, timeout=60
    )
    assert done.stderr.splitlines()[-1].startswith(b"EOFError")


def test_the_messages_example_runs():
    assert "Hello(name='ada'" in run_python(blocks("docs/reference/messages.md", "python")[0])


@pytest.mark.slow
def test_the_tool_writers_guide_works_from_start_to_end(tmp_path, spawn, console):
    pytest.importorskip("clang")
    first, tool, test = blocks("docs/guide/tools.md", "python")
    sim = console("player")
    assert run_python(first.replace('"/tmp/vgc"', repr(sim.port))).startswith(("b'", 'b"'))

    (tmp_path / "player.hpp").write_text(blocks("docs/guide/tools.md", "cpp")[0])
    (tmp_path / "mirror.py").write_text(tool)
    (tmp_path / "test_mirror.py").write_text(test)
    types = ["companion", "types", "player.hpp", "-o", "player_messages.py"]
    subprocess.run([sys.executable, "-m", *types], cwd=tmp_path, check=True)
    mirror = spawn(command=[sys.executable, tmp_path / "mirror.py", sim.port])
    until(lambda: sim.variables["other"] or mirror.ended())
    assert sim.variables["other"], mirror.err()

    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True)
    assert b"1 passed" in done.stdout


@pytest.mark.slow
def test_the_pandas_example_runs(tmp_path):
    pytest.importorskip("pandas")
    pytest.importorskip("clang")
    header = "struct Point { short x, y; }; struct Telemetry { float heat; Point pos; };"
    (tmp_path / "net.hpp").write_text(header)
    line = '{{"t": {}, "kind": "message", "dir": "in", "hex": "{}"}}\n'
    messages = [struct.pack("<fhh", heat, 1, 2).hex() for heat in (20, 95, 60)]
    (tmp_path / "level2.jsonl").write_text("".join(map(line.format, range(3), messages)))
    assert "hottest at 1 s" in run_python(
        blocks("docs/reference/captures.md", "python")[0], cwd=tmp_path
    )


@pytest.mark.slow
def test_the_tutorials_tests_pass(tmp_path):
    (tmp_path / "test_coins.py").write_text(blocks("docs/guide/tutorial.md", "python")[-1])
    (tmp_path / "coins.py").write_text("".join(blocks("docs/guide/tutorial.md", "python")[:-1]))
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True)
    assert b"2 passed" in done.stdout


@pytest.mark.slow
def test_a_client_written_from_the_protocol_page_alone_can_play(tmp_path, spawn, link, port):
    (tmp_path / "page.hpp").write_text("".join(blocks("docs/protocols/netcode.md", "cpp")))
    page = Catalogue(tmp_path / "page.hpp")
    spawn("play", "pong", "--listen", f"127.0.0.1:{port}", "--bot", "--headless")
    ours = link(f"connect:127.0.0.1:{port}")
    assert ours.wait_connected(20)
    state = page.layouts("console")["PongState"].cls
    size = len(state().encode())

    def send(text):
        ours.send(page.encode(text, "console"))

    sizes = f"state_size={size}, input_size=1"
    send(f"Hello(magic='VGCN', protocol=1, game='pong', version=1, {sizes}, names=[0, 0, 2])")
    number, received, kinds, latest = 0, 0, set(), b""
    while not latest or state.decode(latest).paddle_y[1] != 118:
        message = page.decode(data := ours.receive(10), "console").message
        kinds.add(kind := type(message).__name__)
        received += 10 + len(data) if "Seated" in kinds else 0
        if kind == "Hello":
            send("Join(protocol=2, largest=512, window=512)")
        elif kind == "Ping":
            send(f"Pong(stamp={message.stamp})")
        elif kind == "Update":
            latest, number = apply_delta(latest, bytes(message.delta)), number + 1
            progress = f"epoch={message.epoch}, number={number}, received={received}"
            send(f"Controls({progress}, runs=[1, 0, 0, 1])")
    assert kinds == {"Hello", "Seated", "Joined", "Update", "Ping"}
