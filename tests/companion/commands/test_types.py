"""--types, across the commands."""

import json
import sys

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from support import DATA, ROOT, Log, run_vgc, until

HEADER = DATA / "messages.hpp"
RISKY = {"console": "0100000005000000", "desktop": "01000000000000000500000000000000"}


@pytest.fixture(params=["header", "module"])
def types(request, tmp_path):
    if request.param == "header":
        return HEADER
    CliRunner().invoke(vgc, ["types", str(HEADER), "-o", str(tmp_path / "messages.py")])
    return tmp_path / "messages.py"


@pytest.mark.parametrize(("given", "printing"), [([], "--python"), (["--json"], "--json")])
def test_a_file_gets_what_would_be_printed_as_utf_8(tmp_path, given, printing):
    (header := tmp_path / "é.hpp").write_text("struct A { int a; };")
    result = CliRunner().invoke(vgc, ["types", str(header), *given, "-o", str(tmp_path / "out")])
    assert (result.exit_code, result.stdout) == (0, "")
    printed = CliRunner().invoke(vgc, ["types", str(header), printing]).stdout
    assert (tmp_path / "out").read_bytes().decode() == printed


def test_neither_the_header_nor_a_good_module_is_overwritten_by_mistake(tmp_path):
    (header := tmp_path / "a.hpp").write_text("struct {{")
    (module := tmp_path / "a.py").write_text("kept")
    for output, words in [(header, "would overwrite the header"), (module, "a.hpp")]:
        result = CliRunner().invoke(vgc, ["types", str(header), "-o", str(output)])
        assert result.exit_code and words in result.stderr
    assert (header.read_text(), module.read_text()) == ("struct {{", "kept")


def show(tmp_path, records, *flags):
    (tmp_path / "c").write_text("".join(json.dumps({"t": 0} | record) + "\n" for record in records))
    return CliRunner().invoke(vgc, ["show", str(tmp_path / "c"), *map(str, flags)]).stdout


def message(hexed, direction="in"):
    return {"kind": "message", "dir": direction, "hex": hexed}


def test_show_decodes_and_falls_back_to_hex_with_the_reason(types, tmp_path):
    records = [message("0a0014000100"), message("09ff"), message("011b5b324a" + "00" * 11)]
    lines = show(tmp_path, records, "--types", types).splitlines()
    assert lines[0].endswith("PlayerState(x=10, y=20, facing=1)")
    assert "09 ff" in lines[1] and "no type has 2 bytes" in lines[1]
    assert lines[2].endswith(r"Hello(name='\x1b[2J', game_id=0)")
    first = json.loads(show(tmp_path, records, "--types", types, "--json").splitlines()[0])
    assert first["decoded"] == "PlayerState(x=10, y=20, facing=1)"
    assert (first["type"], first["fields"]) == ("PlayerState", {"x": 10, "y": 20, "facing": 1})


def test_each_side_of_a_bridge_is_read_in_its_own_layout_unless_overridden(types, tmp_path):
    records = [
        {"kind": "connected", "side": "A", "console": True},
        {"kind": "connected", "side": "B"},
        message("00" + RISKY["console"][2:], "in"),
        message("00" + RISKY["desktop"][2:], "out"),
    ]
    risky = "Risky(colour=Colour.Red, score=5)"
    assert show(tmp_path, records, "--types", types).count(risky) == 2
    assert show(tmp_path, records, "--types", types, "--layout", "desktop").count(risky) == 1


@pytest.mark.slow
def test_send_uses_the_layout_of_whoever_answers(console, link, port, spawn):
    sim, game = console(), link(f"listen:127.0.0.1:{port}")
    log = Log(game)
    for endpoint in (sim.endpoint, f"connect:127.0.0.1:{port}"):
        spawn("send", endpoint, "--types", HEADER, "--text", "Risky(colour=Green, score=5)")
    until(lambda: sim.received and log.messages, game)
    assert sim.received[0].hex() == RISKY["console"]
    desktop = "0100000005000000" if sys.platform == "win32" else RISKY["desktop"]  # A short long.
    assert log.messages[0].hex() == desktop


@pytest.mark.parametrize(
    ("text", "words"), [("PlayerState(x=99999)", "PlayerState.x"), ("hi", "Name(")]
)
def test_send_refuses_a_bad_typed_message_before_linking(text, words):
    result = CliRunner().invoke(vgc, ["send", "loop://", "--types", str(HEADER), "--text", text])
    assert result.exit_code == 2 and words in result.stderr


@pytest.mark.slow
def test_monitor_and_bridge_decode_live(console, spawn):
    done = run_vgc("monitor", console("player").endpoint, "--types", HEADER, "--count", 2)
    assert done.stdout.count("PlayerState(x=") == 2
    bridge = spawn("bridge", console("player").endpoint, console().endpoint, "--types", HEADER)
    until(lambda: "out     6  PlayerState(x=" in bridge.out())


def test_a_file_with_no_types_or_a_broken_one_is_named(tmp_path):
    for source, words in (("x = 1", "declares no message types"), ("1 / 0", "ZeroDivisionError")):
        (tmp_path / "m.py").write_text(source)
        result = CliRunner().invoke(vgc, ["monitor", "loop://", "--types", str(tmp_path / "m.py")])
        assert result.exit_code == 1 and words in result.stderr


@pytest.mark.slow
def test_the_documented_tool_talks_to_a_console(console, spawn):
    examples, sim = ROOT / "docs" / "examples", console("player")
    written = CliRunner().invoke(vgc, ["types", str(examples / "player.hpp"), "--python"]).stdout
    assert written == (examples / "player_messages.py").read_text()
    tool = spawn(command=[sys.executable, "-u", examples / "mirror.py", sim.endpoint])
    until(lambda: "PlayerState(x=" in tool.out() and sim.received)
