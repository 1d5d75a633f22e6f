"""``put`` and ``get``, and their commands, against the compiled ``vgc::Files``."""

import json
import os
import random
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from companion.traffic.capture import Record
from support import ROOT, Log, builds, needs_pty, run_python, until
from support.files.paced import CAPACITY, SIZE, measure
from support.match.rig import INCLUDES
from vgc_multiplayer.files import TransferError, get, put
from vgc_multiplayer.files.protocol import PIECE_SIZE, WORD, FileMessage, Kind, parse

SAVE = bytes(number % 256 for number in range(1000))
LEVEL = random.Random(0).randbytes(65536)


@pytest.fixture
def pc(game, link):
    return link(game.endpoint)


def at(kind, number, action):
    """A meddler that gives the message of this kind and number to ``action``."""

    def meddle(data):
        message = parse(data)
        return (
            action(data) if message and (message.kind, message.number) == (kind, number) else data
        )

    return meddle


def flip_last_bit(data):
    return data[:-1] + bytes([data[-1] ^ 1])


def arrivals(log):
    return [message for message in log.messages if message.startswith(b"arrived")]


@pytest.mark.parametrize("size", [0, 1, PIECE_SIZE, PIECE_SIZE + 1, 4096, 4097, 65536])
def test_a_file_goes_there_and_back_in_messages_that_a_console_can_take(game, pc, size):
    log, steps = Log(pc), []
    put(pc, "level.bin", LEVEL[:size], progress=lambda *step: steps.append(step))
    assert get(pc, "level.bin") == LEVEL[:size]
    assert log.messages == [b"arrived" + struct.pack("<H", size % 65536)]
    assert steps == sorted(steps) and steps[-1] == (size, size)
    assert max(map(len, game.received)) <= 512


def test_the_games_own_messages_wait_for_receive_or_go_to_the_callback(game, pc):
    assert pc.wait_connected(20)
    pc.send(b"before")
    until(lambda: pc.has_waiting, pc)
    game.meddle = at(Kind.PIECE, PIECE_SIZE, lambda data: game.deliver(b"during") or data)
    put(pc, "level.bin", LEVEL[:2000])
    assert [pc.receive(20) for _ in range(3)] == [b"before", b"during", b"arrived\xd0\x07"]
    assert pc.message_received is None and not pc.has_waiting
    pc.message_received = callback = (seen := []).append
    put(pc, "level.bin", LEVEL[:2000])
    assert seen[0] == b"during" and pc.message_received is callback


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda pc: put(pc, "level", b""),
            "put 'level': the game accepts only 'level.bin', 'inbox'",
        ),
        (lambda pc: put(pc, "save", b"x"), "accepts only"),
        (lambda pc: put(pc, "level.bin\0", b"x"), "accepts only"),
        (lambda pc: get(pc, "inbox"), "offers only 'level.bin', 'save', 'ticks'"),
        (lambda pc: put(pc, "inbox", bytes(101)), "has 101 bytes, and the game has room for 100"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(pc, call, words):
    put(pc, "level.bin", b"as it was")
    with pytest.raises(TransferError, match=words):
        call(pc)
    assert get(pc, "level.bin") == b"as it was" and get(pc, "save") == SAVE


def test_a_mistake_in_the_arguments_sends_nothing(game, pc):
    for name in ("", "x" * 129):
        with pytest.raises(ValueError, match="1 to 128 bytes"):
            get(pc, name)
    with pytest.raises(TypeError):
        put(pc, "level.bin", 5)
    assert not game.received


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("cut", r"the connection ended after [\d,]+ of 5,000 bytes"),
        ("damaged", "damaged on its way"),
        ("lost", "damaged on its way"),
        ("restarted", "began another transfer"),
    ],
)
def test_a_put_that_fails_is_never_reported_or_served_and_the_next_works(game, pc, fault, words):
    def other(data):
        return FileMessage(Kind.GET, parse(data).transfer ^ 0x8000, 0, b"save").encode()

    action = {
        "cut": lambda data: game.link.drop(),
        "damaged": flip_last_bit,
        "lost": lambda data: None,
        "restarted": lambda data: game.deliver(other(data)) or data,
    }[fault]
    log, game.meddle = Log(pc), at(Kind.PIECE, 2 * PIECE_SIZE, action)
    with pytest.raises(TransferError, match=words):
        put(pc, "level.bin", LEVEL[:5000])
    game.meddle = lambda data: data
    with pytest.raises(TransferError, match="only part of it"):
        get(pc, "level.bin")
    assert not arrivals(log)
    put(pc, "level.bin", LEVEL[:5000])
    assert get(pc, "level.bin") == LEVEL[:5000] and len(arrivals(log)) == 1


@pytest.mark.parametrize("size", [0, 100])
def test_a_put_that_was_cut_into_another_files_name_leaves_that_file_alone(game, pc, size):
    put(pc, "level.bin", b"as it was")
    log = Log(pc)
    game.meddle = lambda data: data[3] == 0x10 and data.replace(b"level.bix", b"level.bin")
    with pytest.raises(TransferError, match="did not answer" if size else "damaged"):
        put(pc, "level.bix", bytes(size), timeout=0.2 if size else 20)
    game.meddle = lambda data: data
    assert get(pc, "level.bin") == b"as it was" and b"arrived\0\0" not in log.messages


def test_a_name_that_is_removed_in_mid_transfer_is_touched_no_more(game, pc):
    game.meddle = at(Kind.PIECE, PIECE_SIZE, lambda data: game.deliver(b"R") or data)
    with pytest.raises(TransferError, match="withdrew the name"):
        put(pc, "level.bin", LEVEL)
    with pytest.raises(TransferError, match="accepts only 'inbox'"):
        put(pc, "level.bin", b"")


def test_a_get_gives_the_buffer_as_it_was_at_one_moment(game, pc):
    assert pc.wait_connected(20) and pc.send(b"T")
    with pytest.raises(TransferError, match="kept changing"):
        get(pc, "ticks")
    orders = [b"T"]
    game.meddle = at(Kind.CHECK, 0, lambda data: (orders and game.deliver(orders.pop())) or data)
    assert len(set(struct.unpack("300I", get(pc, "ticks")))) == 1
    game.meddle = at(Kind.READ, PIECE_SIZE, lambda data: game.deliver(b"S") or data)
    assert get(pc, "save") == SAVE[:10]


def test_a_get_that_was_damaged_is_read_again(game, pc):
    faults = [flip_last_bit]
    game.meddle_back = at(Kind.DATA, 0, lambda data: faults.pop()(data) if faults else data)
    assert get(pc, "save") == SAVE and not faults


def test_a_game_that_claims_gigabytes_is_not_read(game, pc):
    game.meddle_back = at(Kind.SIZE, 1000, lambda data: data[:6] + b"\xff" * 4)
    with pytest.raises(TransferError, match="the limit is 64 MiB"):
        get(pc, "save")


def test_a_game_without_files_and_no_game_are_told_apart(game, pc, link, port):
    game.meddle = lambda data: game.link.send(data) and None  # An echo.
    assert pc.wait_connected(20)
    with pytest.raises(TransferError, match=r"did not answer for 0\.05 s; it must call begin"):
        get(pc, "save", timeout=0.05)
    with pytest.raises(TransferError, match="no game is connected"):
        get(link(f"connect:127.0.0.1:{port}"), "save", timeout=0.05)


def run(*arguments, **options):
    return CliRunner().invoke(vgc, list(map(str, arguments)), **options)


def test_the_commands_carry_a_file_by_its_own_name_or_another(game, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (source := tmp_path / "game" / "level.bin").write_bytes(LEVEL)
    assert "put 'level.bin': 65,536 bytes" in run("put", source, game.endpoint).stderr
    assert run("get", "level.bin", game.endpoint).exit_code == 0
    assert Path("level.bin").read_bytes() == LEVEL
    assert "already here" in run("get", "level.bin", game.endpoint).stderr
    assert run("put", "-", game.endpoint, "--name", "level.bin", input=b"\r\n\xff").exit_code == 0
    assert run("get", "level.bin", game.endpoint, "-o", "-").stdout_bytes == b"\r\n\xff"
    Path("level.bin").chmod(0o600)
    assert run("get", "save", game.endpoint, "-o", "level.bin").exit_code == 0
    assert Path("level.bin").read_bytes() == SAVE and not os.stat("level.bin").st_mode & 0o077


def test_a_get_that_is_cut_leaves_no_file_and_spares_the_old_one(game, tmp_path):
    game.meddle = at(Kind.READ, 2 * PIECE_SIZE, lambda data: game.link.drop())
    (old := tmp_path / "old.bin").write_bytes(b"old")
    for output in (old, tmp_path / "new.bin"):
        result = run("get", "save", game.endpoint, "-o", output)
        assert result.exit_code == 1 and "the connection ended" in result.stderr
    assert sorted(os.listdir(tmp_path)) == ["game", "old.bin"] and old.read_bytes() == b"old"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["put", "-"], "give --name"),
        (["put", "absent.bin"], "absent.bin"),
        (["put", __file__, "--name", ""], "1 to 128 bytes"),
        (["get", "../save"], "give -o"),
        (["get", "save", "-o", "absent/save"], "no folder absent"),
        (["get", "save", "-o", ROOT], "is a directory"),
    ],
)
def test_bad_arguments_are_refused_before_any_port_is_opened(arguments, words):
    result = run(*arguments)
    assert result.exit_code == 2 and words in result.stderr


def test_the_companion_shows_every_message_in_words(game, pc, tmp_path):
    game.meddle_back = lambda data: game.received.append(data) or data
    put(pc, "inbox", b"abc"), get(pc, "save")
    for refused in (("inbox", bytes(200)), ("\x1b[2J", b"")):
        with pytest.raises(TransferError):
            put(pc, *refused)
    records = [Record(0.0, "message", "in", data).to_json() for data in game.received]
    (capture := tmp_path / "files.jsonl").write_text("\n".join(records))
    shown = run("show", capture).stdout
    assert "\x1b" not in shown and all(" File" in line for line in shown.splitlines())
    for words in (
        f"FilePut(name='inbox', length=3, crc={zlib.crc32(b'inboxabc')}, transfer=",
        *("FilePiece(offset=0, count=3,", "FileTaken(received=3,", "FileGet(name='save',"),
        *("FileSize(length=1000,", "FileRead(offset=492,", "FileData(offset=984, count=16,"),
        *("FileCheck(offset=0, crc=0,", f"FileSum(checked=1000, crc={zlib.crc32(SAVE)},"),
        "FileRefusal(problem='too large', capacity=100,",
        "FileRefusal(problem='unknown name', names='level.bin, inbox',",
    ):
        assert words in shown
    found = run("show", capture, "--json", "--filter", "type == FileData and offset > 900").stdout
    assert json.loads(found)["fields"]["count"] == 16


@pytest.mark.slow
def test_bad_messages_never_crash_a_game_or_make_it_send_too_much(tmp_path):
    if not builds.has("g++"):
        pytest.skip("needs g++")
    program = tmp_path / "scripted"
    builds.for_computer(
        program, *INCLUDES, *builds.SANITIZERS, "-DSCRIPTED", ROOT / "support/files/rig.cpp"
    )
    dice, script = random.Random(1), []
    names = b"level.bin", b"inbox", b"save", b"ticks", b"", b"level"
    numbers = 0, 0, 0, 1, 10, 100, 101, 492, 999, 1000, 65535, 65536, 65537, 2**31, 2**32 - 1
    for _ in range(100_000):
        name = dice.choice(names)
        tail = dice.choice([name, WORD.pack(0) + name, bytes(dice.choice([1, 3, 100, 492, 3000]))])
        data = FileMessage(dice.randrange(16), dice.randrange(2), dice.choice(numbers), tail)
        data = data.encode()[: dice.choice([None] * 9 + [dice.randrange(1, 15)])]
        script.append(dice.choice([b"S", b"T"]) if dice.random() < 0.01 else data)
    stream = b"".join(struct.pack("<H", len(data)) + data for data in script)
    done = subprocess.run([program], input=stream, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[:3000]
    answers = [tuple(map(int, line.split())) for line in done.stdout.splitlines()]
    assert {kind & 15 for kind, _ in answers} == {kind for kind in Kind if kind >= Kind.TAKEN}
    assert max(size for _, size in answers) <= 512


@pytest.mark.slow
@needs_pty
def test_64_kb_reaches_a_paced_console_at_over_70_percent_of_what_its_loop_can_take(blit):
    assert SIZE / measure(blit, delay=0.1)[0] > 0.7 * CAPACITY


@pytest.mark.slow
@needs_pty
def test_a_blit_takes_and_gives_64_kb_and_the_console_has_no_complaint(blit, console, link):
    sim = console(blit)
    put(pc := link(sim.endpoint), "level.bin", LEVEL, timeout=60)
    assert get(pc, "level.bin", timeout=60) == LEVEL and not sim.findings
    small = link((sim := console(blit, heap=64)).endpoint, max_message=64)
    put(small, "level.bin", LEVEL[:999], timeout=60)
    assert not sim.findings


@pytest.mark.slow
@needs_pty
def test_the_guides_game_and_program_work_together(blit, console, tmp_path):
    page = (ROOT / "docs/guide/files.md").read_text("utf-8")
    cpp, python = (page.split(f"```{kind}\n")[1].split("```")[0] for kind in ("cpp", "python"))
    (source := tmp_path / "guide.cpp").write_text(cpp + "void render(uint32_t) {}")
    sim = console(builds.blit(tmp_path / "guide.blit", *INCLUDES, source))
    assert run_python(python.replace('"usb"', repr(sim.endpoint))).strip() == repr(bytes(8))
    until(lambda: "a level of 4096 bytes" in sim.output)
    (level := tmp_path / "level.bin").write_bytes(b"\7\7")
    result = run("put", level, sim.endpoint, "--timeout", 60)
    assert "log  a level of 2 bytes, starting with 7" in result.stderr
