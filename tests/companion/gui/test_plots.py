"""Plots: their gaps and scales, arranging them, and remembering them."""

import json
import math
import os
import struct
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from companion.gui.model.arrangement import Arrangement, Plot, Source
from companion.gui.model.controller import Notice
from companion.gui.model.history import History
from companion.gui.model.plot_settings import PlotSettings
from companion.gui.plots import lines
from companion.gui.plots.scale import Scale
from companion.gui.toolkit import theme
from companion.traffic.capture import Record
from support import colour_at
from support.window_driver import telemetry
from vgc_multiplayer.runtime.events import Dropped, Pointer, RightButton

np = pytest.importorskip("numpy")

HEAT, X, Y = (Source("Telemetry", name) for name in ("heat", "pos.x", "pos.y"))
RAW = Source(8, "f64 at 0")
ARRANGED = Arrangement((Plot((HEAT, X)), Plot((Y,), X), Plot((RAW,))), ("Bytes",), True)


def line_of(samples, start, end, width=100):
    history = History(None, live=False)
    history.plot([RAW])
    history.add([Record(t, "message", "in", struct.pack("<d", value)) for t, value in samples])
    view = lines.Viewport(history.store, start, end, None)
    return lines.over_time(history.series[RAW], 0, view, width)


def stretches(line):
    """The first and last time of each unbroken part."""
    parts = np.split(np.column_stack(line), np.flatnonzero(np.isnan(line.y)))
    parts = [part[~np.isnan(part[:, 1]), 0] for part in parts]
    return [(part[0], part[-1]) for part in parts if len(part)]


def every(interval, start, end):
    return [(start + n * interval, n % 7) for n in range(round((end - start) / interval) + 1)]


@pytest.mark.parametrize("interval", [1, 1 / 4, 1 / 128])
@pytest.mark.parametrize(
    ("view", "drawn"),
    [((0, 40), [(0, 10), (30, 40)]), ((15, 25), []), ((0, 20), [(0, 10)]), ((20, 40), [(30, 40)])],
)
def test_a_silence_is_a_gap_at_any_rate_and_zoom(interval, view, drawn):
    samples = every(interval, 0, 10) + every(interval, 30, 40)
    assert stretches(line_of(samples, *view)) == drawn


def test_a_short_silence_is_a_gap_when_nothing_else_is_in_view():
    assert stretches(line_of(every(1 / 64, 0, 2) + every(1 / 64, 3, 5), 2.4, 2.6)) == []


def test_bursts_and_slow_samples_are_joined_and_rare_ones_are_not():
    bursts = [(frame / 8, n) for frame in range(9) for n in range(20)]
    assert stretches(line_of(bursts, 0, 1)) == [(0, 1)]
    assert stretches(line_of(every(2, 0, 20), 4.5, 5.5)) == [(4, 6)]
    assert stretches(line_of([(0, 1), (20, 2)], 0, 20)) == [(0, 0), (20, 20)]


def test_thinning_keeps_a_single_peak_and_the_values_beside_a_gap():
    line = line_of([(n / 100, n == 3217) for n in range(5000)], 0, 50)
    assert len(line.x) < 210 and line.y.sum() == 1
    line = line_of([*every(1 / 128, 0, 10), (10, 3.5), (30, 2.5), *every(1 / 128, 30, 40)], 0, 40)
    (gap,) = np.flatnonzero(np.isnan(line.y))
    assert (line.y[gap - 1], line.y[gap + 1]) == (3.5, 2.5)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([600_100, 600_400], ["600100", "600400"]),
        ([600_000.25, 600_000.5], ["600000.25", "600000.5"]),
        ([0.1, math.nan, 0.10001], ["0.1", "0.10001"]),
        ([-0.0, 92.5612], ["0", "92.56"]),
        ([1_700_000_000_000, 1_700_000_000_020], ["1700000000000", "1700000000020"]),
        ([7, 7], ["7"]),
        ([math.nan], []),
    ],
)
def test_a_scales_labels(values, labels):
    assert [words for _, words in Scale([np.array(values, float)]).labels] == labels


@given(st.floats(-1e308, 1e308), st.floats(0, 1), st.integers(0, 16))
def test_the_labels_of_two_values_always_differ(low, share, power):
    high = math.nextafter(low + abs(low) * share / 2 / 10**power, math.inf)
    (_, lower), (_, upper) = Scale([np.array([low, high])]).labels
    assert float(lower) < float(upper)


def test_nothing_is_painted_across_a_silence(open_gui):
    samples = every(1 / 64, 0, 10) + every(1 / 64, 30, 40)
    gui = open_gui(typed=True, records=[telemetry(t, 600_100 + value) for t, value in samples])
    gui.click("heat")
    gui.click("All")
    gui.workspace.history.catch_up(math.inf)
    assert {"600100", "600106"} <= set(gui.do(Pointer(0, 0)).splitlines())

    def painted(label):
        x, y = gui.find(label)
        return theme.SERIES[0] in {colour_at(gui.window, x + 4, y - up) for up in range(20, 200, 3)}

    assert painted("30 s") and not painted("20 s")


def circling(count=40):
    return [telemetry(n / 10, n, x=n % 10 * 3) for n in range(count)]


def test_fields_are_dragged_onto_one_plot_and_taken_off_it(open_gui):
    gui = open_gui(typed=True, records=circling())
    gui.click("heat")
    gui.drag("x", (500, 560))
    assert gui.workspace.arrangement.plots == (Plot((HEAT, X)),)
    gui.menu("y", "Plot with")
    gui.click("heat, pos.x")
    assert {"-2", "39", "27"} <= set(gui.draw().splitlines())  # One scale, and each one's value.

    gui.menu("pos.y", "Plot by itself")
    gui.drag("pos.y", (500, 100))
    assert gui.workspace.arrangement.plots == (Plot((HEAT, X)), Plot((Y,)))
    gui.drag("pos.x", "pos.y")
    assert gui.workspace.arrangement.plots == (Plot((HEAT,)), Plot((Y, X)))
    gui.menu("pos.y", "Close the plot")
    assert list(gui.workspace.live.series) == [HEAT]


@pytest.mark.parametrize("count", [40, pytest.param(2500, marks=pytest.mark.slow)])
def test_one_field_against_another(open_gui, count):
    gui = open_gui(typed=True, records=circling(count))
    gui.click("All")
    x, y = gui.find("heat")
    gui.do(Pointer(x, y), RightButton(x, y, True), RightButton(x, y, False))
    gui.click("Plot against")
    gui.click(gui.find("pos.x", last=True))
    gui.workspace.history.catch_up(math.inf)
    gui.wait("heat against pos.x")
    ((_, path),) = gui.view.plots.against_fields[0].paths
    assert list(zip(*path, strict=True)) == [(n % 10 * 3, n) for n in range(count)]

    x, y = gui.find(f"{theme.Icon.CLOSE}##xy")
    gui.click((x, y + 14))  # Its top right corner.
    assert gui.workspace.picked.decoded.message.pos.x == 27
    gui.click((x, y))
    assert gui.workspace.arrangement.plots == ()


def test_a_filtered_plot_reads_out_only_what_passes(open_gui):
    gui = open_gui(typed=True, records=[telemetry(n / 10, 1000.5 * n, x=n % 2) for n in range(8)])
    gui.workspace.set_filter("pos.x == 0")
    gui.click("heat")
    assert "7003.5" in gui.draw() and "7003.5" not in gui.click("Filtered") + gui.draw()


def test_past_a_limit_nothing_changes(open_gui):
    gui = open_gui()
    sources = [Source(8, f"u8 at {n}") for n in range(17)]
    for source in sources[:9]:
        gui.workspace.arrange(Arrangement.placed, source)
    assert "there are 8 plots" in gui.draw()
    for source in sources[8:16]:
        gui.workspace.arrange(Arrangement.placed, source, gui.workspace.arrangement.plots[0])
    assert "that plot has 8 fields" in gui.draw()
    for source in sources[15:]:
        gui.workspace.arrange(Arrangement.placed, source, gui.workspace.arrangement.plots[1])
    assert "16 fields are plotted" in gui.draw() and len(gui.workspace.live.series) == 16


@pytest.mark.parametrize("size", [(200, 100), (820, 520)])
def test_every_kind_of_plot_draws_in_a_small_window_and_with_nothing_to_show(open_gui, size):
    gui = open_gui(typed=True, size=size)
    gui.workspace.arrange(lambda _: ARRANGED)
    gui.draw()
    gui.workspace.live.add([telemetry(0, math.nan), *circling()])
    assert "41 messages" in gui.draw() and "0 messages" in gui.keys("ctrl+l")


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setenv("VGC_CONFIG_DIR", str(tmp_path / "settings"))
    notice = Notice()
    settings = PlotSettings(Path("game/net.hpp"), notice)
    settings.told = lambda: notice.current[0]
    return settings


def test_plots_come_back_in_the_next_run_and_stay_for_a_capture(open_gui, settings, tmp_path):
    open_gui(typed=True, records=circling(), settings=settings).click("heat")
    gui = open_gui(typed=True, settings=settings)
    assert "none in Telemetry" in gui.draw()
    (tmp_path / "c").write_text("".join(f"{record.to_json()}\n" for record in circling(3)))
    gui.do(Dropped(str(tmp_path / "c")))
    assert gui.workspace.history.series[HEAT].values[0].values.tolist() == [0, 1, 2]


def test_each_file_of_types_has_plots_of_its_own(settings):
    assert settings.load() == Arrangement() and not settings.path.parent.exists()
    settings.save(ARRANGED)
    assert settings.load() == ARRANGED and not settings.told()
    for other in (Path("other/net.hpp"), None):
        assert PlotSettings(other, Notice()).load() == Arrangement()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_that_an_editor_saved_again_are_read(settings, encoding):
    settings.save(ARRANGED)
    settings.path.write_text(settings.path.read_text(), encoding, newline="\r\n")
    assert settings.load() == ARRANGED


def saved(**changes):
    usual = {"vgc_plots": 1, "plots": [], "rates": None, "filtered": False}
    return json.dumps(usual | changes).encode()


FOREIGN = {
    "empty": b"",
    "cut short": saved()[:20],
    "binary": b"\xff\xfe\xfd",
    "deep": b"[" * 50_000,
    "large": saved() + b" " * 70_000,
    "another program's": b'{"plots": 3}',
    "newer": saved(vgc_plots=2),
    "no fields": saved(plots=[{"fields": [], "against": None}]),
    "no name": saved(plots=[{"fields": [{"group": [], "name": 1}], "against": "x"}]),
    "too many": saved(plots=[{"fields": [HEAT._asdict()], "against": None}] * 9),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_a_file_that_cannot_be_read_stops_nothing_and_is_kept(settings, kind):
    settings.path.parent.mkdir(parents=True)
    settings.path.write_bytes(FOREIGN[kind])
    assert settings.load() == Arrangement() and "damaged" in settings.told()
    assert settings.path.read_bytes() == FOREIGN[kind]
    settings.save(ARRANGED)
    settings.save(replace(ARRANGED, rates=()))
    (kept,) = set(settings.path.parent.iterdir()) - {settings.path}
    assert kept.read_bytes() == FOREIGN[kind] and kept.name in settings.told()
    assert settings.load().plots == ARRANGED.plots


def test_a_folder_that_cannot_be_made_stops_nothing(settings):
    Path(os.environ["VGC_CONFIG_DIR"]).write_text("a file")
    settings.save(settings.load().placed(HEAT))
    assert "cannot be remembered" in settings.told()
