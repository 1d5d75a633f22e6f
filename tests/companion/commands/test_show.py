"""Getting data out of a capture: ``--filter``, ``--csv`` and ``read_capture``."""

import csv
import io
import json
import tracemalloc

import pytest
from click.testing import CliRunner

import companion
from companion.cli import vgc
from companion.traffic import export
from companion.traffic.capture import Record
from companion.traffic.decode import Types
from support import DATA
from vgc_multiplayer import Error

ROBOT = DATA / "robot.py"
TYPES = Types(ROBOT, [], None)


@pytest.fixture
def capture(tmp_path):
    def capture(*items):
        lines = []
        for t, item in enumerate(items):
            data = TYPES.encode(item) if isinstance(item, str) else item
            lines.append(item if isinstance(item, Record) else Record(t, "message", "in", data))
        (tmp_path / "c.jsonl").write_text("".join(line.to_json() + "\n" for line in lines))
        return tmp_path / "c.jsonl"

    return capture


def show(*arguments):
    return CliRunner().invoke(vgc, ["show", *map(str, arguments)])


def table(path, name, *flags, types=ROBOT):
    result = show(path, "--types", types, "--csv", name, *flags)
    assert result.exit_code == 0, result.output
    return list(csv.reader(io.StringIO(result.stdout)))


def test_csv_has_a_row_a_message_and_a_column_a_field(capture):
    path = capture(
        "Telemetry(heat=0.1, pos=Point(x=-3, y=4), mode=Busy, armed=True, size=9, items=[7])",
        "Say(text='not this type')",
        b"\xff",
        "Telemetry(heat=-1e999)",
    )
    assert [",".join(row) for row in table(path, "Telemetry")] == [
        "t,dir,heat,pos.x,pos.y,mode,armed,fields.size,items[0],items[1]",
        "0,in,0.1,-3,4,Busy,true,9,7,",
        "3,in,-inf,0,0,Idle,false,0,,",
    ]
    assert len(table(path, "Telemetry", "--filter", "fields.size == 9")) == 2


def test_a_list_of_no_fixed_length_gets_the_columns_of_the_longest(capture):
    path = capture("Path(points=[])", "Path(points=[Point(x=1), Point(y=2)])")
    assert [",".join(row) for row in table(path, "Path")] == [
        "t,dir,points[0].x,points[0].y,points[1].x,points[1].y",
        "0,in,,,,",
        "1,in,1,0,0,2",
    ]


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        *[(text, "'" + text) for text in ("=1+1", "+1", "-1", "@SUM(A1)", "  =1", "-inf")],
        ("\t=1", r"\t=1"),
        ("a\r\n=1", r"a\r\n=1"),
        ("\x1b[2J\udcff", r"\x1b[2J\udcff"),
        ('日本, "x"=1', '日本, "x"=1'),
    ],
)
def test_a_peers_text_is_never_a_formula_or_an_escape(capture, text, cell):
    assert table(capture(f"Say(text={text!a})"), "Say")[1] == ["0", "in", "", cell]


def test_a_hooks_columns_are_found_and_guarded_and_have_a_limit(capture, tmp_path, monkeypatch):
    hook = tmp_path / "hook.py"
    hook.write_text("def decode(data): return {'type': 'Pair', data[1:].decode(): -data[0]}")
    path = capture(b"\x01=a", b"\x02t")
    assert table(path, "Pair", types=hook) == [
        ["t", "dir", "fields.type", "'=a", "fields.t"],
        ["0", "in", "Pair", "-1", ""],
        ["1", "in", "Pair", "", "-2"],
    ]
    monkeypatch.setattr(export, "MAX_COLUMNS", 4)
    assert "over 4 columns" in show(path, "--types", hook, "--csv", "Pair").stderr


def test_csv_of_every_type_keeps_each_types_columns_together():
    texts = ["Path(points=[Point()])", "Say(who='a')", "Path(points=[Point(), Point()])"]
    records = [Record(0, "message", "in", TYPES.encode(text)) for text in texts]
    out = io.StringIO()
    assert export.write_csv(records, out, TYPES) == 3
    assert out.getvalue().split("\n")[0] == (
        "t,dir,type,size,hex,points[0].x,points[0].y,points[1].x,points[1].y,who,fields.text"
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--csv", "Say"], "--types"),
        (["--types", ROBOT, "--csv", "Telemtry"], "did you mean Telemetry?"),
        (["--types", ROBOT, "--csv", "Say", "--json"], "only one"),
        (["--types", ROBOT, "--filter", "t>1 or het>1"], "heat?\n  t>1 or het>1\n         ^^^\n"),
    ],
    ids=range(4),
)
def test_mistakes_are_usage_errors(capture, flags, words):
    result = show(capture("Say()"), *flags)
    assert (result.exit_code, result.stdout) == (2, "") and words in result.stderr


def test_filtered_json_is_a_capture_that_still_knows_its_layout(capture):
    path = capture(Record(0, "connected", extra={"console": True}), b"keep", b"drop")
    assert json.loads(show(path, "--json", "--filter", "keep").stdout) == {
        "t": 1,
        "kind": "message",
        "dir": "in",
        "hex": b"keep".hex(),
        "console": True,
    }


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        ("héllo 日本\u3000🎮\n".encode(), "|héllo 日本 🎮.|"),
        ("é\x1b[2J\u202e\x9b".encode(), "|é.[2J..|"),
        ("é".encode() * 49, f"|{'é' * 48}|.."),
        (b"caf\xe9", "|caf.|"),
    ],
    ids=range(4),
)
def test_utf_8_reads_as_text(capture, data, shown):
    assert show(capture(data)).stdout.endswith(shown + "\n")


@pytest.mark.parametrize("types", [None, ROBOT, str(ROBOT)], ids=range(3))
def test_read_capture_yields_what_json_prints(capture, types):
    path = capture(Record(0, "text", text="hi"), "Telemetry(heat=1e999, items=[1])", b"\xff")
    printed = show(path, "--json", *(["--types", types] if types else [])).stdout
    records = list(companion.read_capture(path, types))
    assert records == [json.loads(line) for line in printed.splitlines()]
    assert ("fields" in records[1]) is bool(types)


def test_read_capture_raises_our_own_errors(capture):
    path = capture(b"a")
    with pytest.raises(Error, match="absent"):
        next(companion.read_capture(path, "absent.py"))
    path.write_text(path.read_text() + "damage\n")
    records = companion.read_capture(path)
    assert next(records)["hex"] == "61"
    with pytest.raises(Error, match="line 2"):
        next(records)


@pytest.mark.parametrize("name", ["Say", "Path"])
def test_csv_keeps_no_rows_in_memory(name, tmp_path):
    data = TYPES.encode(f"{name}()")

    def peak(count):
        records = (Record(t, "message", "in", data) for t in range(count))
        with (tmp_path / "out").open("w") as out:
            tracemalloc.start()
            assert export.write_csv(records, out, TYPES, name) == count
            most = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return most

    assert peak(6000) < peak(2000) + 100_000
