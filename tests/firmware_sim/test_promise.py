"""The library against the simulator: the promise, and the exceptions to it."""

import sys

import pytest

from support import ROOT, Log, frame, run_python, shake, until

GREETER = """
was_connected = False
def init(): pass
def update():
    global was_connected
    if is_multiplayer_connected() and not was_connected:
        send_message(b"hello")
    was_connected = is_multiplayer_connected()
"""


def test_c2_the_two_ends_fall_quiet_once_linked(vgc_console):
    link = vgc_console.link()
    link.send(b"ping")
    link.expect(b"ping")
    assert vgc_console.findings == []


def test_c3_a_game_that_enables_late_does_not_lose_its_first_message(
    console, link, tmp_path, clock
):
    (tmp_path / "greeter.py").write_text(GREETER)
    sim = console(tmp_path / "greeter.py")
    ours = link(sim.endpoint)
    log = Log(ours)
    until(lambda: "multiplayer off" in ours.status, ours)
    clock.hold()  # No periodic announcement can now get in before the game speaks.
    sim.set_multiplayer(True)
    assert until(lambda: log.messages, ours) == [b"hello"]


@pytest.mark.slow
def test_a_few_seconds_of_the_soak():
    source = "import runpy; runpy.run_module('tests.soak', run_name='__main__')"
    arguments = ["console", "tcp", "relay", "--messages", 24_000, "--faults", 24, "--seed", 1]
    assert "the promise held" in run_python(source, *arguments, cwd=ROOT)


def test_exception_a_program_killed_in_mid_frame_costs_one_corrupt_message(console, link, spawn):
    sim = console()
    source = "import serial, sys; p = serial.serial_for_url(sys.argv[1]); p.write(%r); input()"
    cut = shake(1) + b"\0" + frame(b"x" * 20)[:20]
    program = spawn(command=[sys.executable, "-c", source % cut, sim.port], stdin=-1)
    until(lambda: sim.connected)
    program.kill()
    until(lambda: sim.findings)

    ours = link(sim.endpoint)
    assert ours.wait_connected(10) and ours.send(b"fine")
    assert ours.receive(10) == b"fine"
    assert sim.received == [b"x" * 10 + shake(0) + b"\0", b"fine"]


@pytest.mark.parametrize("harm", ["lose", "damage"])
def test_exception_a_short_suspend_harms_messages_with_no_disconnect(console, link, clock, harm):
    sim = console()
    ours = link(sim.endpoint)
    log = Log(ours)
    assert ours.wait_connected(10)
    if harm == "lose":
        sim.suspend()
        sim.send(b"lost")
        sim.resume()
        clock.skip(1)
        until(lambda: sim.connected, ours)
    else:
        sim.cut_frame()
    sim.send(b"after!")
    expected = b"after!" if harm == "lose" else bytes(16) + frame(b"after!")
    assert until(lambda: log.messages, ours) == [expected]
    assert log.states == [True]


def test_exception_a_game_that_does_not_run_during_the_pause_misses_the_disconnect(
    console, link, tmp_path, clock
):
    (tmp_path / "greeter.py").write_text(GREETER)
    sim = console(tmp_path / "greeter.py")
    sim.set_multiplayer(True)
    first = link(sim.endpoint)
    assert first.receive(10) == b"hello"
    sim.hang()
    first.disable()
    second = link(sim.endpoint)
    until(lambda: clock.skip(0.1) or "nothing answers" in second.status, second)
    sim.resume()
    assert second.wait_connected(10)
    sim.press("y")  # The game has then had several updates.
    sim.send(b"but no second hello")
    assert second.receive(10) == b"but no second hello"
