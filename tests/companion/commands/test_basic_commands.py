"""demo, sim, echo and ping, run as a user runs them."""

import signal

import pytest
from click.testing import CliRunner

from companion.cli import COMMANDS, vgc
from support import PATIENCE, Log, run_python, run_vgc, shake, until


def test_help_lists_every_command_and_imports_none_of_their_libraries():
    source = """if True:
        import sys
        from companion.cli import vgc
        vgc(["--help"], standalone_mode=False)
        print("MODULES", *sys.modules)
    """
    text, modules = run_python(source).split("MODULES")
    assert set(COMMANDS) <= set(text.split())
    assert "Play together:\n  play  " in text
    assert not {"sdl2", "serial", "rich", "clang", "vgc_multiplayer"} & set(modules.split())


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_with_an_example(name):
    assert f"Example: vgc {name}" in CliRunner().invoke(vgc, [name, "--help"]).output


@pytest.mark.parametrize(
    "arguments", ["ping nowhere", "ping --timeout nan", "ping --size 70000", "nonsense"]
)
def test_wrong_usage_is_status_2(arguments):
    assert CliRunner().invoke(vgc, arguments.split()).exit_code == 2


def test_the_demo_ends_by_itself_with_every_message_intact():
    done = run_vgc("demo", "--headless")
    assert done.returncode == 0
    assert done.stdout.count("intact after") == 12


def test_the_demo_fails_if_a_message_comes_back_damaged(monkeypatch):
    from firmware_sim.firmware import Firmware

    send = Firmware.send
    monkeypatch.setattr(Firmware, "send", lambda self, data: send(self, data[:-1] + b"?!"))
    result = CliRunner().invoke(vgc, ["demo", "--headless"])
    assert result.exit_code == 1
    assert "DAMAGED" in result.output


@pytest.mark.parametrize("flags", [[], ["--socket"]])
def test_ping_times_the_simulator(spawn, flags):
    sim = spawn("sim", "--headless", *flags)
    options = "--count", 20, "--interval", 0, "--size", 45, "--wait", PATIENCE
    done = run_vgc("ping", sim.first_line(), *options)
    assert done.returncode == 0
    assert "20 sent, 20 returned, 0% loss" in done.stdout and "p99" in done.stdout
    sim.terminate()
    assert sim.wait(10) == 0
    assert "finding" not in sim.err()


def test_ping_reports_loss_from_a_peer_that_does_not_echo(console):
    done = run_vgc("ping", console("player").endpoint, "--count", 2, "--wait", 0.1)
    assert done.returncode == 1
    assert "100% loss" in done.stdout and "must echo" in done.stderr


def test_a_command_says_what_it_waits_for_and_gives_up_on_time(port):
    done = run_vgc("ping", f"connect:127.0.0.1:{port}", "--timeout", 0.5)
    assert done.returncode == 1
    assert f"no link after 0.5 s: nothing is listening on 127.0.0.1:{port}" in done.stderr


def test_echo_serves_one_peer_after_another(spawn, link, port):
    spawn("echo", f"listen:127.0.0.1:{port}")
    ours = link(f"connect:127.0.0.1:{port}")
    log = Log(ours)
    for number in (1, 2):
        assert ours.wait_connected(20)
        ours.send(b"%d" % number)
        until(lambda number=number: len(log.messages) == number, ours)
        ours.drop()
    assert log.messages == [b"1", b"2"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_makes_a_command_leave_with_a_0(spawn, pty, number):
    peer = pty()
    echo = spawn("echo", peer.path)
    peer.expect(shake(1))
    peer.write(shake(2))
    until(lambda: "connected" in echo.err())
    echo.send_signal(number)
    assert echo.wait(10) == 0
    until(lambda: peer.seen.endswith(shake(0) + b"\0"))
