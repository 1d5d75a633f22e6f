"""Recording, and reading captures back however they were saved."""

import codecs
import json

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import companion
from companion.cli import vgc
from companion.terminal.formatter import Formatter
from companion.traffic.capture import Record, Recorder, read_capture
from support import DATA, run_vgc

CLEAN = (DATA / "capture-v1.jsonl").read_text()
RECORDS = CLEAN.split("\n", 1)[1]


@pytest.fixture
def show(tmp_path):
    def show(content, *flags):
        path = tmp_path / "a capture.jsonl"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return CliRunner().invoke(vgc, ["show", str(path), *flags])

    return show


def test_a_version_1_capture_opens_whole(show):
    assert show(CLEAN, "--json").stdout == RECORDS
    assert [line.split() for line in show(CLEAN).stdout.splitlines()][2:4] == [
        ["0.051", "in", "6", "0a", "00", "14", "00", "01", "00", "|......|"],
        ["0.060", "log", "level", "2", "loaded"],
    ]


def test_a_capture_of_a_protocol_1_match_decodes_whole():
    records = companion.read_capture(DATA / "capture-v1-protocol1.jsonl", "pong")
    by_type = {}
    for record in records:
        if record["kind"] == "message":
            by_type.setdefault(record["type"], []).append(record)
    assert {name: len(found) for name, found in by_type.items()} == {
        "Hello": 2,
        "Welcome": 1,
        "Joined": 2,
        "Chat": 2,
        "Snapshot": 213,
        "Inputs": 213,
        "Ping": 30,
        "Pong": 30,
    }
    last = {name: found[-1]["fields"] for name, found in by_type.items()}
    assert (last["Hello"]["game"], last["Hello"]["name"]) == ("pong", "ada")
    assert (last["Snapshot"]["tick"], last["Snapshot"]["phase"]) == (213, "PLAYING")
    assert last["Snapshot"]["state"]["paddles"] == [{"y": 72.0}, {"y": 118.0}]
    assert (last["Inputs"]["number"], last["Inputs"]["inputs"]) == (213, [{"move": 1}])
    assert last["Chat"] == {"player": 1, "text": "good luck"}


SAVED = {
    "bom": codecs.BOM_UTF8 + CLEAN.encode(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \t\n"),
    "powershell": RECORDS.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no bom": CLEAN.encode("utf-16-be"),
    "utf-16 cut in a character": (CLEAN + '{"t').encode("utf-16")[:-1],
    "utf-32": CLEAN.encode("utf-32"),
    "appended to by powershell": b'{"vgc_capture": 1}\n' + RECORDS.encode("utf-16"),
    "no header": RECORDS,
    "no last newline": CLEAN.rstrip(),
    "cut last line": CLEAN + '{"t": 4.0, "kind": "message", "dir": "in", "hex": "0a0',
    "cut last line, then saved": CLEAN + '{"t": 4.0, "kind": "text", "text": "{}\r\n\r\n',
    "zeros after a power cut": CLEAN + "\0" * 100,
}


@pytest.mark.parametrize("name", SAVED)
def test_a_capture_as_people_save_it_reads_like_a_clean_one(show, name):
    result = show(SAVED[name], "--json")
    assert (result.exit_code, result.stdout) == (0, RECORDS)
    assert "was cut short" in result.stderr if "cut " in name else not result.stderr


@pytest.mark.parametrize(
    ("encoding", "shown"), [("utf-8", "café"), ("utf-16", "café"), ("cp1252", "caf\ufffd")]
)
def test_text_that_an_editor_saved_unescaped_is_read(show, encoding, shown):
    assert shown in show('{"t": 1, "kind": "text", "text": "café"}\n'.encode(encoding)).stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"t": 1, "kind": "mess', "not valid JSON"),
        ("[1, 2]", "not a JSON object"),
        ('{"kind": "connected"}', '"t"'),
        ('{"t": NaN, "kind": "connected"}', '"t"'),
        ('{"t": 1, "kind": ["x"]}', '"kind"'),
        ('{"t": 1, "kind": "text", "text": 5}', '"text"'),
        ('{"t": 1, "kind": "message", "dir": "up", "hex": ""}', '"dir"'),
        ('{"t": 1, "kind": "message", "dir": "in", "hex": "abc"}', '"hex"'),
        ('{"t": 1, "kind": "message", "dir": "in", "hex": "%s"}' % ("00" * 65536), "the message"),
        ('{"t":' + "[" * 100_000, "not valid JSON"),
    ],
    ids=range(10),
)
def test_damage_is_reported_by_line_and_the_rest_is_still_shown(show, line, cause):
    lines = CLEAN.splitlines()
    result = show("\n".join([*lines[:2], line, *lines[2:]]), "--json")
    assert (result.exit_code, result.stdout) == (1, RECORDS)
    assert f"line 3: {cause}" in result.stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"vgc_capture": 2}\n' + RECORDS, "format version 2"),
        (b"\x89PNG\r\n\x1a\n", "not a capture"),
        ("{" * 2_000_000, "over 1 MiB"),
        (CLEAN + '{"t": 4.0 "kind": "connected"}\n', "line 7"),
    ],
    ids=range(4),
)
def test_what_cannot_be_read_is_named(show, content, words):
    result = show(content)
    assert result.exit_code == 1
    assert words in result.stderr


times = st.floats(0, 1e6)
records = st.builds(
    Record,
    times,
    st.just("message"),
    st.sampled_from(["in", "out"]),
    st.binary(),
    st.just(""),
    st.none(),
) | st.builds(
    Record,
    times,
    st.sampled_from(["text", "connected", "disconnected"]),
    st.just(""),
    st.just(b""),
    text=st.text(),
    extra=st.none() | st.fixed_dictionaries({"side": st.text()}),
)


@given(st.lists(records, max_size=5))
def test_whatever_is_recorded_reads_back_and_prints_as_plain_text(tmp_path_factory, written):
    path = tmp_path_factory.getbasetemp() / "round-trip.jsonl"
    recorder = Recorder(str(path), pytest.fail, overwrite=True)
    for record in written:
        recorder.add(record)
    with path.open("rb") as file:  # Before closing: it writes as it goes.
        assert list(read_capture(file, "it")) == written
    recorder.close()
    for record in written:
        assert Formatter(colour=False, full=True)(record).isprintable()
        assert record.to_json().isascii() and json.loads(record.to_json())["t"] == record.t


def test_a_last_line_may_be_cut_anywhere(tmp_path):
    last = json.dumps({"t": 1, "kind": "text", "text": 'got \\ "}', "more": {"a": {"b": "}"}}})
    first = '{"t": 0, "kind": "connected"}\n'
    for length in range(1, len(last)):
        (tmp_path / "c").write_text(first + last[:length])
        with (tmp_path / "c").open("rb") as file:
            assert [record.kind for record in read_capture(file, "c")] == ["connected"]


def test_a_key_nested_too_deeply_to_print_is_damage(tmp_path):
    lines = (f'{{"t":1,"kind":"text","text":"a","x":{"[" * n}{"]" * n}}}\n' for n in (150, 300))
    (tmp_path / "deep").write_text("".join(lines))
    done = run_vgc("show", tmp_path / "deep", "--json")
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 1)
    assert "line 2: it is nested more than 200 deep" in done.stderr
