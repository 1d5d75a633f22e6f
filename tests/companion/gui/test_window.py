"""The companion's window and the console's, driven by events and drawn by SDL."""

import csv
import itertools
import json
import math
import struct

import pytest

from companion.gui.companion_view import CompanionView
from companion.gui.console_view import ConsoleView
from companion.gui.toolkit import theme
from companion.traffic.capture import Record
from support import colour_at, run_python, run_vgc, until
from support.window_driver import Driver, telemetry
from vgc_multiplayer.runtime.events import Dropped, Key, Pasted, Pointer, Wheel


def items(count=100):
    ways = itertools.cycle(("out", "in"))
    return [Record(n / 50, "message", next(ways), b"item %03d" % n) for n in range(count)]


def test_sending_as_text_and_hex_with_editing_and_a_history(open_gui, console):
    sim = console()
    gui = open_gui(sim.endpoint)
    gui.keys("ctrl+e")
    gui.type("hllo", "home", "right")
    gui.type("e", "ctrl+a", "ctrl+c", "end")
    gui.do(Pasted(gui.clipboard))
    assert gui.view.send.draft.text == "hellohello"
    gui.keys("ctrl+z")
    gui.click("Send")
    gui.click("Text###mode")
    gui.keys("ctrl+e")
    assert "'zz' is not hex" in gui.type("zz", "return")
    gui.keys("ctrl+a")
    gui.type("0a ff", "return", "up", "up", "return")
    gui.wait("6 messages")
    assert sim.received == [b"hello", b"\x0a\xff", b"hello"]


def test_a_form_sends_a_typed_message_and_says_what_does_not_fit(open_gui, console):
    sim = console()
    gui = open_gui(sim.endpoint, typed=True)
    gui.keys("ctrl+t")
    assert "heat: that is not a number" in gui.type("1.5x")
    gui.keys("backspace", "tab")
    assert "does not fit i16" in gui.type("70000")
    gui.keys("backspace")
    gui.click("##.mode")
    gui.click("Boost")
    gui.click("Send##form")
    gui.wait("2 messages")
    assert sim.received == [struct.pack("<BBdhh", 1, 1, 1.5, 7000, 0)]


def test_a_slow_frame_does_not_repeat_a_key_that_was_only_tapped(open_gui):
    gui = open_gui(typed=True, clock=itertools.count().__next__)  # A second for each frame.
    gui.keys("ctrl+t", "tab")
    assert "pos.x" in (drawn := gui.type("70000")) and "does not fit i16" in drawn


def test_picking_rows_pauses_and_copies_and_end_resumes(open_gui):
    gui = open_gui(records=items())
    assert "Resume" in gui.keys("up", "up", "shift+up", "ctrl+c")
    assert [line.split("\t")[1] for line in gui.clipboard.splitlines()] == ["in", "out"]
    gui.workspace.live.add([Record(3, "message", "in", b"newer")])
    assert "newer" not in gui.do(Pointer(100, 200), Wheel(100, 200, -50))
    assert "item 000" in gui.do(Wheel(100, 200, 50))
    gui.menu("item 001", "Copy as hex")
    assert gui.clipboard == b"item 001".hex(" ")
    assert "newer" in gui.keys("end")
    assert "0 messages" in gui.keys("ctrl+l")


@pytest.mark.parametrize(
    ("words", "count"), [("item 04", 10), ("30 34 32", 1), ("out", 50), ("t < 0.1", 5), ("?", 0)]
)
def test_the_filter_takes_text_hex_a_direction_or_comparisons(open_gui, words, count):
    gui = open_gui(records=items())
    gui.keys("ctrl+f")
    assert f"{count} of 100" in gui.type(words, "escape")


def test_a_mistake_in_a_filter_is_named_and_can_be_corrected(open_gui):
    gui = open_gui(typed=True, records=[telemetry(n, n) for n in range(10)])
    gui.keys("ctrl+f")
    assert "did you mean heat?" in gui.type("haet > 6")
    assert "3 of 10" in gui.click("Correct it")


def test_a_name_filters_by_itself_and_a_search_says_that_it_is_one(open_gui):
    gui = open_gui(typed=True, records=[telemetry(n, n % 2) for n in range(9)])
    gui.keys("ctrl+f")
    drawn = gui.type("hea", "end")
    assert "0 of 9" in drawn and "searching for" in drawn and "did you mean heat?" in drawn
    drawn = gui.type("t", "end")
    assert "4 of 9" in drawn and "searching for" not in drawn


def test_fields_and_bytes_light_each_other_and_a_click_plots(open_gui):
    gui = open_gui(typed=True, records=[telemetry(n, 10 * n, x=n) for n in range(9)])
    gui.click("heat")
    assert gui.view.inspector.selected_bytes == range(2, 10)
    gui.keys("ctrl+c")
    assert gui.clipboard == "80.0"
    x, y = gui.find("0008")
    gui.click((x + 78, y))  # The third byte of that line.
    assert gui.view.inspector.selected_bytes == range(10, 12)
    gui.menu("x", "Plot")
    series = gui.workspace.live.series
    plotted = {source.name: each.values[0].values.tolist() for source, each in series.items()}
    assert plotted == {"heat": list(range(0, 90, 10)), "pos.x": list(range(9))}

    gui.click("All")
    x, y = gui.find("4 s")
    gui.click((x, y - 60))
    assert gui.workspace.picked.record.t == 4
    gui.do(Wheel(x, y - 60, 5))
    assert 2 < gui.view.plots.axis.start < 4 < gui.view.plots.axis.end < 6


@pytest.mark.parametrize("count", [1, pytest.param(3000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("times", [(0, 0.01), (9e11, 1e-7), (0, 1e8)])
def test_nan_and_huge_values_and_times_do_not_break_a_plot(open_gui, count, times):
    values = itertools.cycle([math.nan, 1.7e308, -1.7e308, math.inf, 5e-324, 1])
    records = [telemetry(times[0] + n * times[1], next(values)) for n in range(count)]
    gui = open_gui(typed=True, records=records)
    gui.click("heat")
    gui.click("Rates")
    gui.click("All")
    gui.wait("NaN or inf")
    for notches in (20, 20, 20, 20, -20):
        gui.do(Pointer(500, 520), Wheel(500, 520, notches))
        assert 0 < gui.view.plots.axis.end - gui.view.plots.axis.start < math.inf


def test_bytes_with_no_type_can_be_plotted(open_gui):
    gui = open_gui(records=[Record(n, "message", "in", bytes([n])) for n in range(5)])
    gui.menu("0000", "Plot as u8")
    assert gui.workspace.live.series[1, "u8 at 0"].values[0].values.tolist() == [0, 1, 2, 3, 4]


def test_the_table_gives_each_types_figures_and_filters(open_gui):
    records = [telemetry(t, 0) for t in (0, 0.01, 0.04)] + [Record(1, "message", "in", b"\2hi")]
    gui = open_gui(typed=True, records=records)
    _, cells = gui.view.table.rows()[0]
    wanted = {"COUNT": "3", "BYTES": "42", "MIN GAP": "10 ms", "MEAN": "20 ms", "MAX": "30 ms"}
    assert wanted.items() <= cells.items()
    assert "3 of 4" in gui.click("30 ms")


def test_a_peers_text_stays_text(open_gui):
    words = "%s%n ##a \x1b 世界"
    shown = words.replace("\x1b", r"\x1b")
    records = [
        Record(0, "text", text=words),
        Record(1, "message", "in", b"\2\xff" + words.encode()),
    ]
    gui = open_gui(typed=True, records=records)
    assert shown in gui.draw().splitlines()
    gui.menu("words", "Copy value")
    assert gui.clipboard == rf"\udcff{shown}"


def test_a_pairs_connects_and_debug_lines_name_their_copy(open_gui):
    connect = Record(0, "connected", text="connected to one", extra={"side": "A"})
    gui = open_gui(records=[connect, Record(1, "text", text="lap 2", extra={"side": "B"})])
    gui.wait("A: connected to one")
    gui.wait("B: lap 2")


def test_text_reads_as_text_in_the_list_and_in_csv_however_it_ends(open_gui, tmp_path):
    sent = ["café\r\n".encode(), b"ready\0", b"=1+1\n", b"A\0", b"\x1b[2J!", b"\xff\xfe\xfd"]
    gui = open_gui(typed=True, records=[Record(0, "message", "in", data) for data in sent])
    gui.wait("=1+1")
    gui.workspace.save("all.csv", as_csv=True)
    gui.wait("Saved 6 messages")
    rows = csv.DictReader((tmp_path / "all.csv").read_text("utf-8").splitlines())
    assert [row["text"] for row in rows] == ["café", "ready", "'=1+1", "", "", ""]


def test_saving_never_replaces_the_recording_in_progress(open_gui, tmp_path):
    gui = open_gui(records=items())
    gui.workspace.controller.record_to("match.jsonl")
    gui.wait("Recording to")
    gui.workspace.save(str(tmp_path / "match.jsonl"), as_csv=False)
    gui.wait("is being recorded to")
    assert "hex" not in (tmp_path / "match.jsonl").read_text()


def test_nothing_is_saved_while_the_filter_has_a_mistake(open_gui, tmp_path):
    gui = open_gui(records=items())
    gui.workspace.set_filter("t > 1 and")
    gui.workspace.save("out.csv", as_csv=True)
    assert "the filter has a mistake" in gui.draw() and not (tmp_path / "out.csv").exists()


def test_the_rates_fall_to_nothing_when_the_traffic_stops(open_gui):
    now = 0
    gui = open_gui(records=[Record(0.2, "message", "in", b"x")] * 7, clock=lambda: now)
    now = 0.5
    gui.wait("in 7")
    now = 3
    assert "in 0" in (drawn := gui.draw()) and "in 7" not in drawn


def test_recording_and_releasing_the_port(open_gui, console, tmp_path):
    sim = console()
    gui = open_gui(sim.endpoint)
    for _ in range(2):
        gui.click("Record#")
        gui.wait("Recording to")
        gui.workspace.controller.send("hi", as_hex=False)
        gui.wait("Stop (3)")
        gui.keys("ctrl+r")
        gui.wait("Saved 3 records")
    assert len(list(tmp_path.glob("capture-*.jsonl"))) == 2
    assert "released" in gui.click("Release port")
    until(lambda: not sim.connected)
    gui.keys("ctrl+o")
    until(lambda: sim.connected)


def test_the_picker_lists_consoles_and_takes_a_typed_endpoint(open_gui, usb, console):
    first, other = console(), console()
    gui = open_gui(first.endpoint)
    usb.plug(other.port)
    gui.keys("ctrl+d")
    gui.wait("VGC Zero")
    gui.keys("down", "return")
    until(lambda: other.connected and not first.connected)
    gui.keys("ctrl+d")
    assert "bad endpoint" in gui.type("nonsense", "return")


@pytest.mark.slow
def test_opening_filtering_and_saving_a_capture(open_gui, tmp_path):
    records = [Record(0, "connected", extra={"console": True})]
    records += [telemetry(n, n) for n in range(600)] + [Record(600, "message", "out", b"\2=1+1")]
    lines = "".join(f"{record.to_json()}\n" for record in records)
    (tmp_path / "a.jsonl").write_text(lines + '{"t": 601, "kin')
    gui = open_gui(typed=True)
    assert "is not a capture" in gui.do(Dropped(str(tmp_path / "net.py")))
    gui.keys("ctrl+shift+o")
    gui.wait("a.jsonl")
    assert "cannot open" in gui.type("b.jsonl", "return")
    gui.click("a.jsonl")
    gui.click("Open###accept")
    gui.wait("601 messages")

    def save(expression, name, *confirm):
        gui.keys("ctrl+f")
        gui.type(expression, "ctrl+s")
        gui.type(name, "return", *confirm)
        until(lambda: gui.draw() and gui.workspace.notice.current[0].endswith(name))
        return (tmp_path / name).read_text().splitlines()

    rows = list(csv.DictReader(save("heat >= 598", "hot.csv")))
    assert [(row["heat"], row["pos.y"]) for row in rows] == [("598.0", "-2"), ("599.0", "-2")]
    assert save("dir == out", "chat.csv")[1] == "600.0,out,'=1+1"
    saved = list(map(json.loads, save("heat == 7", "a.jsonl", "return")))
    assert saved == [{"vgc_capture": 1}, *(json.loads(records[n].to_json()) for n in (0, 8))]
    assert "Take port" in gui.keys("ctrl+w")
    assert {path.suffix for path in tmp_path.iterdir()} - {""} == {".py", ".csv", ".jsonl"}


@pytest.mark.parametrize("size", [(200, 100), CompanionView.minimum, (2400, 1400)])
def test_it_draws_at_any_size(open_gui, size):
    gui = open_gui(
        typed=True, size=size, records=[*items(), Record(9, "message", "in", bytes(65535))]
    )
    for chord in ("ctrl+t", "f1", "ctrl+d", "ctrl+s", "escape"):
        assert "101 messages" in gui.keys(chord)


def test_the_console_window_steers_the_game_and_causes_faults(
    console, window, link, stack, monkeypatch
):
    sim = console("player")
    ours = link(sim.endpoint)
    driver = Driver(ConsoleView(sim), window(ConsoleView.size), stack, monkeypatch)
    driver.do(Key("left"))
    until(lambda: (m := ours.receive(0.01)) and struct.unpack("<hhBx", m)[::2] == (14, 3))
    assert colour_at(driver.window, 200, 240) != theme.PANEL
    assert "unplugged" not in driver.do(Key("u", ctrl=True))
    assert "unplugged" in driver.do(Key("u"))
    assert "unplugged" not in driver.click("unplug / replug")


@pytest.mark.slow
def test_with_no_display_gui_says_so_and_the_demo_runs_in_the_terminal(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "no such driver")
    done = run_vgc("gui", "loop://")
    assert done.returncode == 1 and "no display" in done.stderr and "vgc monitor" in done.stderr
    done = run_vgc("demo")
    assert done.returncode == 0 and "runs in the terminal" in done.stderr


def test_without_imgui_the_commands_load_and_say_why(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    source = """if True:
        import sys
        sys.modules["imgui_bundle"] = sys.modules["numpy"] = None
        sys.stderr = sys.stdout
        from companion.cli import vgc
        import companion.commands.gui, companion.commands.pair, companion.commands.sim
        vgc(["demo"], standalone_mode=False)
    """
    assert "need imgui-bundle" in (said := run_python(source)) and "runs in the terminal" in said


@pytest.mark.slow
def test_the_windows_run_until_a_signal(spawn, monkeypatch, tmp_path):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    sim, path = spawn("sim", "player"), tmp_path / "c"
    gui, demo = spawn("gui", sim.first_line(), "--record", path), spawn("demo")
    until(lambda: path.exists() and "hex" in path.read_text() and "Steer" in demo.err())
    for process in (gui, sim, demo):
        process.terminate()
        assert process.wait(20) == 0


@pytest.mark.slow
def test_the_command_refuses_a_missing_capture_a_bad_filter_and_a_late_link(monkeypatch, port):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    assert "cannot open absent.jsonl" in run_vgc("gui", "absent.jsonl").stderr
    assert "did you mean size?" in run_vgc("gui", "loop://", "--filter", "sise > 3").stderr
    assert "no link after" in run_vgc("gui", f"listen:127.0.0.1:{port}", "--timeout", 0.1).stderr


def test_a_save_that_has_not_begun_is_cancelled_by_another_filter(open_gui, tmp_path):
    gui = open_gui(records=items())
    gui.workspace.save("out.csv", as_csv=True)
    gui.workspace.set_filter("in")
    assert "out.csv was not saved" in gui.draw() and not (tmp_path / "out.csv").exists()
