"""A desktop build as the simulated console's game."""

import os
import socket
import struct
import subprocess
import sys

import psutil
import pytest

from firmware_sim import Console, GameError
from firmware_sim.programs.child import child_process
from firmware_sim.programs.desktop import listener
from support import PATIENCE, Log, needs_linux, needs_pty, until
from support.stand_in import HEADER, SOURCE, has_ended


@pytest.fixture
def linked(program, console, link):
    def linked(**options):
        sim = console(program, screen="none", **options)
        pc = link(sim.endpoint)
        log = Log(pc)
        until(lambda: pc.connected and "connected" in log.text, pc)
        return sim, pc, log

    return linked


def ask(pc, log, question):
    count = len(log.messages)
    pc.send(question)
    until(lambda: len(log.messages) > count, pc)
    return log.messages[count]


def test_messages_cross_the_firmware_in_order(linked):
    sim, pc, log = linked()
    sent = [bytes([200]) * size for size in range(1, 300)]
    for message in sent:
        pc.send(message)
    until(lambda: len(log.messages) == len(sent), pc)
    assert log.messages == sim.received == sent and not sim.findings


def test_it_is_connected_only_while_a_pc_is_and_relinks_on_one_socket(
    program, console, link, monkeypatch
):
    sim = console(program, screen="none", args=["--say", "hello"])
    assert not sim.connected and sim.output == ""
    for visits in (1, 2):
        pc = link(sim.endpoint)
        assert pc.receive(PATIENCE) == b"hello"
        monkeypatch.setattr(listener, "listen", pytest.fail)  # So it cannot dial again.
        pc.disable()
        until(lambda visits=visits: sim.output.split() == ["connected", "alone"] * visits)


def test_it_works_where_there_is_only_one_loopback_address(linked, monkeypatch, port):
    monkeypatch.setattr(listener, "spare_address", lambda: "127.0.0.1")
    _, pc, log = linked()
    assert ask(pc, log, b"hi") == b"hi"
    listener.listen().close()  # It has let go of the port.


def test_the_consoles_heap_halts_it_until_a_reboot_restarts_it(linked):
    sim, pc, log = linked(heap=100)
    first = int(ask(pc, log, b"pid"))
    pc.send(bytes(101))
    until(lambda: psutil.Process(first).status() == psutil.STATUS_STOPPED, pc)
    assert [finding.kind for finding in sim.findings] == ["message-too-large"]
    sim.reboot()
    until(lambda: pc.stats.connections == 2, pc)
    second = int(ask(pc, log, b"pid"))
    assert has_ended(first) and second != first
    sim.stop()
    assert has_ended(second)


def test_a_hang_stops_the_program_too(linked):
    sim, pc, log = linked()
    process = psutil.Process(int(ask(pc, log, b"pid")))
    sim.hang()
    until(lambda: process.status() == psutil.STATUS_STOPPED)
    sim.resume()
    assert ask(pc, log, b"hi") == b"hi"


def test_disabling_multiplayer_reaches_the_pc(linked):
    sim, pc, _ = linked()
    pc.send(b"off")
    until(lambda: pc.status.code == "multiplayer_off", pc)
    assert sim.error is None


def test_d4_an_empty_message_is_reported_instead_of_unlinking_it(linked, caplog):
    _, pc, log = linked()
    pc.send(b"")
    assert ask(pc, log, b"hi") == b"hi" and "an empty message" in caplog.text


def test_a_crash_is_reported_with_its_output(linked):
    sim, pc, log = linked()
    pc.send(b"crash")
    until(lambda: sim.error and "last words" in log.text and not pc.connected, pc)
    text = str(sim.error)
    assert "signal 6" in text and "assertion failed" in text and "\x1b" not in text


def test_with_types_the_pc_sees_the_consoles_layouts(linked):
    sim, pc, log = linked(types=HEADER)
    assert ask(pc, log, b"score") == struct.pack("<B3xi", 1, -7)
    pc.send(struct.pack("<B3xi", 1, -9))
    until(lambda: "points -9" in log.text, pc)
    assert [finding.kind for finding in sim.findings] == ["not-converted"]  # "score" has no type.


@pytest.mark.slow
def test_with_types_a_message_that_would_be_misread_halts_the_game(linked, tmp_path):
    (types := tmp_path / "narrow.py").write_text(
        "from vgc_multiplayer.messages import Message, i8, i32\n"
        "class Score(Message):\n    points: i32\n"
        "class ScoreOnDesktop(Message):\n    points: i8\n"
        "CONSOLE, DESKTOP = [Score], [ScoreOnDesktop]\n"
    )
    sim, pc, log = linked(types=types)
    pc.send(struct.pack("<i", 300))
    until(lambda: sim.error and not pc.connected, pc)
    assert "Score.points: 300 does not fit" in str(sim.error)
    assert struct.pack("<i", 300) not in log.messages


def test_one_that_never_enables_multiplayer_is_named(program, console, monkeypatch, caplog):
    monkeypatch.setattr("firmware_sim.console._PROGRAM_START_TIME", 0)
    monkeypatch.setattr("firmware_sim.programs.desktop.program.ENABLE_PATIENCE", 0)
    console(program, screen="none", args=["--after", "-1"])
    until(lambda: "never calls enable_multiplayer()" in caplog.text)


def test_a_taken_port_is_refused(program, port, monkeypatch):
    monkeypatch.setattr(listener, "spare_address", lambda: "127.0.0.1")
    with socket.create_server(("127.0.0.1", port)), pytest.raises(GameError, match="in use"):
        Console(program, screen="none").start()


@needs_pty
@pytest.mark.parametrize(
    ("name", "content", "mode", "cause"),
    [
        ("game.cpp", SOURCE.read_bytes(), 0o755, r"is C\+\+ source"),
        ("game.uf2", b"UF2\n", 0o644, "a build for the console"),
        ("game", b"\x7fELF", 0o644, "not executable"),
        ("game", b"\x7fELF", 0o755, "not a program for this computer"),
        ("game", b"#!/no/such/shell\n", 0o755, "interpreter or loader"),
        ("game", b"#!/bin/sh\necho no assets; exit 3", 0o755, "(?s)status 3 before.*no assets"),
        ("game.exe", None, 0, "there is no program"),
    ],
    ids=range(7),
)
def test_what_cannot_run_gets_a_sentence(tmp_path, name, content, mode, cause, port, monkeypatch):
    monkeypatch.setattr(listener, "PORT", port)
    monkeypatch.setattr("firmware_sim.console._PROGRAM_START_TIME", PATIENCE)  # Its end ends that.
    if content:
        (tmp_path / name).write_bytes(content)
        (tmp_path / name).chmod(mode)
    with pytest.raises(GameError, match=cause):
        Console(tmp_path / name, screen="none").start()


def test_a_python_game_is_one_whatever_its_name(tmp_path, console):
    path = tmp_path / "game"
    path.write_text(
        f"#!{sys.executable}\ntaps = []\ndef init(): pass\n"
        "def update():\n    if pressed('a'): taps.append(1)\n"
    )
    path.chmod(0o755)
    sim = console(path)
    assert sim.variables["taps"] == [] and "send_message" not in sim.variables
    until(lambda: sim.press("a") or sim.variables["taps"])
    with pytest.raises(ValueError, match="for a desktop build"):
        Console(path, args=["--fast"])


@needs_linux
@pytest.mark.parametrize("chosen", [False, True])
def test_saves_are_apart_from_the_makers_and_outlast_a_reboot(
    linked, tmp_path, monkeypatch, chosen
):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    sim, pc, log = linked(saves="my saves" if chosen else None)
    count, folder = ask(pc, log, b"save").decode().split(" ", 1)
    sim.reboot()
    until(lambda: log.text.count("connected") == 2 and pc.stats.connections == 2, pc)
    assert (count, ask(pc, log, b"save").decode()) == ("1", f"2 {folder}")
    sim.stop()
    kept = [tmp_path / "my saves" / "save0"] if chosen else []
    assert list(tmp_path.rglob("save0")) == kept and os.path.exists(folder) == chosen


def test_a_folder_for_saves_that_would_not_be_used_is_refused(program, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="for a desktop build"):
        Console("echo", saves=tmp_path)
    monkeypatch.setattr("firmware_sim.programs.desktop.process.CAN_MOVE_SAVES", True)
    with pytest.raises(GameError, match="it is a file"):
        Console(program, saves=SOURCE).start()
    monkeypatch.setattr("firmware_sim.programs.desktop.process.CAN_MOVE_SAVES", False)
    with pytest.raises(GameError, match="on this system"):
        Console(program, saves=tmp_path).start()


# Each prints its process id: in a group of its own, with no environment, and with no parent either.
LAUNCHER = """
GAME='echo $$; exec sleep 100'
timeout 100 sh -c "$GAME" &
(env -i sh -c "$GAME" &)
(setsid sh -c "trap '' TERM; $GAME" &)
setsid env -i sh -c "$GAME" &
wait
"""


@needs_linux
def test_nothing_that_a_launcher_started_is_left(monkeypatch, stack):
    monkeypatch.setattr("firmware_sim.programs.reaper.GRACE", 0.2)
    bystander = stack.enter_context(child_process(["sleep", "100"]))
    with child_process(["sh", "-c", LAUNCHER], stdout=subprocess.PIPE) as launcher, launcher.stdout:
        pids = [int(launcher.stdout.readline()) for _ in range(4)]
    assert until(lambda: all(map(has_ended, pids))) and bystander.poll() is None


@needs_linux
def test_an_orphan_is_found_in_the_middle_of_an_exec(monkeypatch):
    script = "(setsid sh -c 'echo $$; exec sleep 100' &)"
    blank_looks = [{}] * 4

    def blank_at_first(read):
        return lambda each: blank_looks.pop() if each.pid == orphan and blank_looks else read(each)

    with child_process(["sh", "-c", script], stdout=subprocess.PIPE) as launcher, launcher.stdout:
        orphan = int(launcher.stdout.readline())
        launcher.wait()
        for name in ("environ", "cmdline"):
            monkeypatch.setattr(psutil.Process, name, blank_at_first(getattr(psutil.Process, name)))
    assert until(lambda: has_ended(orphan))


@needs_linux
@pytest.mark.slow
def test_nothing_that_a_launcher_started_is_left_when_we_are_killed(spawn):
    source = "import os, sys, time; from firmware_sim.programs.child import child_process\n"
    # One write, since an unbuffered print would let a process id come between 0 and its line feed.
    source += "with child_process(['sh', '-c', sys.argv[1]]): os.write(1, b'0\\n'); time.sleep(100)"
    owner = spawn(command=[sys.executable, "-c", source, LAUNCHER])
    until(lambda: len(owner.out().split()) == 5)
    owner.kill()
    pids = set(map(int, owner.out().split())) - {0}
    assert until(lambda: all(map(has_ended, pids)))


def test_a_desktop_build_has_the_menu_and_can_be_quit_and_launched_again(linked):
    sim, pc, log = linked()
    first = psutil.Process(int(ask(pc, log, b"pid")))
    sim.menu(True)
    until(lambda: first.status() == psutil.STATUS_STOPPED)
    pc.send(b"kept for it")
    until(lambda: b"kept for it" in sim.received, pc)
    sim.menu(False)
    until(lambda: b"kept for it" in log.messages, pc)
    sim.quit()
    assert has_ended(first.pid) and sim.connected and sim.error is None
    sim.launch()
    until(lambda: log.text.count("connected") == 2, pc)
    assert int(ask(pc, log, b"pid")) != first.pid and pc.stats.connections == 1
