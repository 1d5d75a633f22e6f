"""What lies behind the window: the link's thread, the store, filtering, series and files."""

import json
import math

import pytest

from support import until

np = pytest.importorskip("numpy")

from companion.gui.model import controller, files, history  # noqa: E402
from companion.gui.model.arrangement import Source  # noqa: E402
from companion.gui.model.bridge_controller import BridgeController  # noqa: E402
from companion.traffic.capture import Record  # noqa: E402
from companion.traffic.tap import Tap  # noqa: E402


def numbered(first, end):
    return [Record(n / 100, "message", "in", n.to_bytes(4, "little")) for n in range(first, end)]


def test_each_side_keeps_its_own_layout():
    kept = history.History(None, live=True)
    connects = {"side": "A", "layout": "web"}, {"side": "B", "console": True}
    kept.add([Record(0, "connected", extra=extra) for extra in connects])
    kept.add([Record(1, "message", "in", b"a"), Record(1, "message", "out", b"b", extra={"x": 1})])
    assert [kept.store.record(row).layout() for row in (2, 3)] == ["web", "console"]


def test_the_link_stamps_and_records_while_the_window_takes_nothing(console, tmp_path, monkeypatch):
    monkeypatch.setattr(controller, "MAX_WAITING", 1000)
    ours = controller.Controller(console("player").endpoint)
    ours.record_to(str(tmp_path / "c"))
    with ours:
        until(lambda: ours.skipped >= 3 and "fell behind" in ours.notice.current[0])
    taken = [record for record in ours.take(100, 1000) if record.kind == "message"]
    assert 0 < len(taken) < (tmp_path / "c").read_text().count('"hex"')


def test_a_live_history_is_bounded_and_its_filter_and_plots_keep_step(monkeypatch):
    monkeypatch.setattr(history, "MAX_RECORDS", 1000)
    kept = history.History(None, live=True)
    kept.add([Record(0, "connected", extra={"console": True}), *numbered(0, 900)])
    kept.set_filter("t >= 20")
    kept.plot([source := Source(4, "u32 at 0")])
    series = kept.series[source]
    for first in range(900, 2500, 100):
        kept.add(numbered(first, first + 100))
        kept.catch_up(0)
    assert not kept.catch_up(math.inf) and 900 < len(kept.group) <= 1000
    assert (kept.total, kept.matches) == (2500, 500)
    assert series.values[0].values.tolist() == list(range(kept.store.first - 1, 2500))
    assert kept.store.record(kept.store.first).layout() == "console"
    monkeypatch.setattr(history, "MAX_BYTES", 200_000)
    kept.add([Record(30, "message", "in", bytes(65535))] * 5)
    assert len(kept.group) == 3


def test_a_capture_reads_back_whole_from_disk_and_when_its_times_start_again(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_IN_MEMORY", 100)
    records = [*numbered(0, 700), Record(7, "text", text="é\ud800"), *numbered(0, 50)]
    lines = [record.to_json() for record in records]
    (tmp_path / "c").write_text("\n".join([*lines[:9], "{oops}", *lines[9:]]))
    capture = files.OpenCapture(str(tmp_path / "c"), None)
    assert capture.loading and len(capture.history.shown) == history.BATCH
    capture.load(math.inf)
    store = capture.history.store
    assert [record[:5] for record in store.records(np.arange(751))] == [r[:5] for r in records]
    assert capture.damaged == 1 and "line 10" in capture.problem
    assert store.time_of(750) == pytest.approx(7.49)


def test_a_failed_save_names_its_cause_and_leaves_nothing(tmp_path):
    kept = history.History(None, live=True)
    kept.add(numbered(0, 3))
    save = files.SaveJob(kept, str(tmp_path / "absent" / "c.csv"), as_csv=True)
    with pytest.raises(files.CaptureError, match="cannot save"):
        until(lambda: save.work(0))
    assert not list(tmp_path.iterdir())


def test_our_own_netcode_is_decoded_with_no_types_and_out_of_order():
    kept = history.History(None, live=False)
    hello = bytes.fromhex("01 5647434e 01 01") + bytes(26)
    kept.add([Record(0, "message", "in", b"plain")])
    assert not kept.has_fields
    kept.add([Record(1, "message", "in", hello)])
    assert kept.has_fields and kept.decode(kept.store.record(1)).name == "Hello"


def test_a_recording_begun_in_a_pairs_window_names_both_copies(vgc_pair, tmp_path):
    links = dict(zip("AB", vgc_pair, strict=True))
    with BridgeController(links, Tap(), None, links["A"].poll, names={"A": "A", "B": "B"}) as ours:
        ours.record_to(str(tmp_path / "c"))
    _, *records = map(json.loads, (tmp_path / "c").read_text().splitlines())
    assert [(r["kind"], r["side"]) for r in records] == [("connected", "A"), ("connected", "B")]


@pytest.mark.parametrize(("live", "rows"), [(True, [0, 2, 3]), (False, [2])])
def test_a_filter_hides_connects_and_disconnects_only_in_a_capture(live, rows):
    kept = history.History(None, live=live)
    kept.set_filter("size == 4 and t > 0")
    kept.add([Record(0, "connected"), *numbered(0, 2), Record(1, "disconnected")])
    assert (kept.shown.values.tolist(), kept.matches) == (rows, 1)
