import contextlib

import pytest

from companion.terminal.printer import Printer
from companion.traffic.capture import Record
from companion.traffic.runner import Stop
from support import until


def test_a_note_is_not_lost_in_a_flood_of_records(capfd):
    output = Printer(lambda record: "record", Stop(), lossless=False, limit=1000)
    for _ in range(100):
        output.add(Record(0, "message", "in", b"x"))
    output.note("the disk is full")
    with output:
        pass
    out, err = capfd.readouterr()
    assert "records not shown" in out and err == "the disk is full\n"


@pytest.mark.parametrize("lossless", [False, True])
def test_a_pause_holds_a_bounded_number_of_lines_and_json_loses_none(tmp_path, lossless):
    out, err = tmp_path / "out", tmp_path / "err"  # Reading capfd loses what a thread is writing.
    with (
        out.open("w") as stdout,
        err.open("w") as stderr,
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
        Printer(lambda record: "line", Stop(), lossless=lossless, limit=1000) as output,
    ):
        output.paused = True
        for count in range(1, 21):
            output.add(Record(0, "message", "in", b"x"))
            output.note("taken")  # Notes are printed in order, even during a pause.
            until(lambda count=count: err.read_text().count("taken") == count)
            printed = out.read_text().splitlines()
            assert count - len(printed) <= 5 if lossless else not printed
    expected = (
        ["line"] * 20 if lossless else [*["line"] * 5, "... 15 records not shown, to keep up"]
    )
    assert out.read_text().splitlines() == expected
