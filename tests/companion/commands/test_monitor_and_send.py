import json
import signal
import subprocess

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from companion.traffic.compose import parse_hex
from support import PATIENCE, Log, free_port, needs_linux, needs_pty, run_vgc, shake, until
from vgc_multiplayer import Link


def records(text):
    return [json.loads(line) for line in text.splitlines(keepends=True) if line.endswith("\n")]


@pytest.fixture
def game(link, port):
    game = link(f"listen:127.0.0.1:{port}")
    game.log, game.endpoint = Log(game), f"connect:127.0.0.1:{port}"
    return game


def test_count_gives_exactly_that_many_and_the_capture_holds_the_same(spawn, game, tmp_path):
    monitor = spawn("monitor", game.endpoint, "--json", "--count", 3, "--record", tmp_path / "c")
    assert game.wait_connected(20)
    with game.batch():
        for number in range(10):
            game.send(bytes([number]))
    until(monitor.ended, game)
    assert monitor.returncode == 0
    assert [r.get("hex", r["kind"]) for r in records(monitor.out())] == [
        "connected",
        "00",
        "01",
        "02",
    ]
    assert (tmp_path / "c").read_text() == '{"vgc_capture": 1}\n' + monitor.out()


def test_it_shows_debug_lines_survives_a_replug_and_prints_no_escapes(spawn, console):
    sim = console()
    monitor = spawn("monitor", sim.endpoint)
    for round_ in (1, 2):
        until(lambda round_=round_: monitor.out().count("connected to") == round_)
        sim.send(b"hi\x1b[2J")
        sim.debug("[red]\x1b]0;title\x07\x9b\u202e")
        until(lambda round_=round_: monitor.out().count("title") == round_)
        sim.replug()
    text = monitor.out()
    assert "68 69 1b 5b 32 4a" in text and "|hi.[2J|" in text and "disconnected: unplugged" in text
    assert r"[red]\x1b]0;title\x07\x9b\u202e" in text
    assert text.replace("\n", "").isprintable()


@pytest.mark.slow
def test_a_stalled_terminal_is_summarised_while_the_capture_gets_everything(spawn, game, tmp_path):
    path = tmp_path / "c"
    monitor = spawn(
        "monitor", game.endpoint, "--count", 100_000, "--record", path, stdout=subprocess.PIPE
    )
    assert game.wait_connected(20)
    with game.batch():
        for number in range(100_000):
            game.send(number.to_bytes(4))
    until(lambda: not game.connected, game, timeout=60)
    assert b"records not shown" in monitor.stdout.read()
    hexes = [record["hex"] for record in records(path.read_text()) if "hex" in record]
    assert hexes == [f"{number:08x}" for number in range(100_000)]


def test_a_killed_recorder_has_already_written_what_it_showed(spawn, console, tmp_path):
    monitor = spawn("monitor", console("player").endpoint, "--json", "--record", tmp_path / "c")
    until(lambda: monitor.out().count("hex") >= 3)
    monitor.kill()
    monitor.wait()
    assert (tmp_path / "c").read_text().split("\n", 1)[1].startswith(monitor.out())


def test_a_file_is_overwritten_only_when_asked(console, tmp_path):
    path = tmp_path / "c"
    path.write_text("precious")
    command = ["monitor", console("player").endpoint, "--count", 1, "--record", path]
    done = run_vgc(*command)
    assert (done.returncode, path.read_text()) == (1, "precious") and "--force" in done.stderr
    assert run_vgc(*command, "--force").returncode == 0
    assert "hex" in path.read_text()


@needs_linux
def test_a_full_disk_stops_the_recording_but_not_the_link_and_fails_the_command(console):
    done = run_vgc("monitor", console("player").endpoint, "--count", 3, "--record", "/dev/full")
    assert done.stderr.count("No space left") == 1 and "was cut short" in done.stderr
    assert (done.returncode, done.stdout.count(" in ")) == (1, 3)


@needs_linux
def test_a_closed_pipe_ends_it_cleanly_even_with_no_traffic(spawn, console):
    sim = console()
    monitor = spawn("monitor", sim.endpoint, stdout=subprocess.PIPE)
    assert b"connected" in monitor.stdout.readline()
    monitor.stdout.close()
    assert (monitor.wait(10), monitor.err().count("Error")) == (0, 0)
    until(lambda: not sim.connected)


@needs_pty
def test_at_a_terminal_the_user_sends_and_releases_the_port(spawn, console, pty, monkeypatch):
    import termios

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    sim, terminal = console(), pty()
    modes = termios.tcgetattr(terminal.slave)
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal.slave)
    monitor = spawn("monitor", sim.endpoint, **streams)
    terminal.expect(b"\x1b[32m--   connected")
    terminal.write("héllp\x7fo\n/hex 0x0a, 0xFF\n//x\n/hex zz\n".encode())
    terminal.expect(b"'zz' is not hex")
    until(lambda: sim.received == ["héllo".encode(), b"\x0a\xff", b"/x"])
    terminal.write(b"/release\n")
    until(lambda: terminal.seen and not sim.connected)
    with Link(sim.endpoint) as flasher:  # It can have the port only once the monitor has let go.
        until(lambda: terminal.seen and flasher.connected, flasher)
    until(lambda: not sim.connected)
    terminal.write(b"\n")
    until(lambda: terminal.seen and sim.connected)
    monitor.send_signal(signal.SIGTERM)
    until(lambda: terminal.seen and monitor.ended())
    assert (monitor.returncode, termios.tcgetattr(terminal.slave)) == (0, modes)


@pytest.mark.parametrize(
    "text",
    [
        "0aff",
        "0A FF",
        "0x0a, 0xFF",
        "0a:ff",
        "0A-FF",
        r"\x0a\xff",
        "{0xa,0xff};",
        "0x0aff",
        "0x0a0xff",
    ],
)
def test_hex_is_read_as_people_type_it(text):
    assert parse_hex(text) == b"\x0a\xff"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "exactly one"),
        (["--text", "a", "--hex", "0a"], "exactly one"),
        (["--hex", "0g"], "'0g' is not hex"),
        (["--hex", "a ff"], "odd number"),
        (["--text", ""], "empty"),
        (["--text", "x" * 65536], "65,535"),
        (["--file", "no such file"], "no such file"),
    ],
    ids=range(7),
)
def test_a_message_that_cannot_be_sent_is_refused_before_linking(arguments, words):
    result = CliRunner().invoke(vgc, ["send", "loop://", *arguments])
    assert result.exit_code == 2
    assert words in result.stderr


def test_send_flushes_its_message_before_it_exits(console, tmp_path):
    sim, data = console(heap=32_000), bytes(range(256)) * 120
    (tmp_path / "f").write_bytes(data)
    for flags in (["--text", "héllo"], ["--hex", "0a:ff"], ["--file", tmp_path / "f"]):
        assert run_vgc("send", sim.endpoint, *flags, "--max-message", 32_000).returncode == 0
    until(lambda: len(sim.received) == 3 and not sim.connected)
    assert (sim.received, sim.findings) == (["héllo".encode(), b"\x0a\xff", data], [])


def test_send_fails_if_the_console_does_not_take_it_all(console, tmp_path, monkeypatch):
    monkeypatch.setattr("vgc_multiplayer.pipe.wire.probes.LONGEST_SILENCE", 0.5)
    (tmp_path / "slow.py").write_text(
        "import time\ndef init(): enable_multiplayer()\n"
        "def update(): time.sleep(2 * is_multiplayer_connected())"
    )
    (tmp_path / "f").write_bytes(bytes(65535))
    sim = console(tmp_path / "slow.py", heap=65535, paced=True)
    flags = ["--file", str(tmp_path / "f"), "--max-message", "65535"]
    done = CliRunner().invoke(vgc, ["send", sim.endpoint, *flags])
    assert done.exit_code == 1
    assert "stopped reading" in done.stderr


@pytest.mark.parametrize(
    ("heap", "size", "wait"), [(None, 4096, "_WAIT_IF_LARGE"), (100, 101, "_WAIT_IF_SAFE")]
)
def test_c10_send_fails_if_the_console_halts_on_the_message(console, monkeypatch, heap, size, wait):
    monkeypatch.setattr(f"companion.traffic.panic.{wait}", PATIENCE)  # The panic ends it.
    flags = ["--text", "x" * size, "--max-message", str(size)]
    done = CliRunner().invoke(vgc, ["send", console(heap=heap).endpoint, *flags])
    assert done.exit_code == 1
    assert "halted with a panic" in done.stderr and f"sent {size} bytes" not in done.stderr
    assert "RESET" in done.stderr


@pytest.mark.parametrize("command", [["send", "--text", "x" * 513], ["ping", "--size", "513"]])
def test_c10_a_message_that_could_halt_a_console_is_refused(console, command):
    sim = console()
    done = CliRunner().invoke(vgc, [*command, sim.endpoint])
    assert done.exit_code == 2 and "513 bytes" in done.stderr and "--max-message" in done.stderr
    assert sim.received == sim.findings == []


def test_c10_echo_counts_what_a_console_could_not_take_back(spawn, console):
    sim = console("player")
    echo = spawn("echo", sim.endpoint)
    until(lambda: sim.received)
    for message in (bytes(513), bytes(513), b"fits"):
        sim.send(message)
    until(lambda: b"fits" in sim.received)
    echo.terminate()
    assert echo.wait(20) == 0 and echo.err().count("--max-message") == 1
    assert "and not 2 that" in echo.err() and bytes(513) not in sim.received


@pytest.mark.parametrize(
    "name",
    [
        "send",
        "ping",
        "echo",
        "monitor",
        "gui",
        "replay",
        "bridge",
        "share",
        "join",
        "pair",
        "put",
        "get",
    ],
)
def test_every_command_that_can_send_to_a_console_takes_a_limit(name):
    assert "--max-message BYTES" in CliRunner().invoke(vgc, [name, "--help"]).stdout


def test_c10_ping_names_a_panic(console):
    flags = "--size", 4096, "--max-message", 4096, "-c", 1, "--wait", PATIENCE
    done = run_vgc("ping", console().endpoint, *flags)
    assert done.returncode == 1 and "halted with a panic" in done.stderr


def test_a_filter_thins_the_display_and_the_count_but_not_the_recording(spawn, game, tmp_path):
    flags = "--json", "--filter", "size == 2", "--count", 2, "--record", tmp_path / "c"
    monitor = spawn("monitor", game.endpoint, *flags)
    assert game.wait_connected(20)
    with game.batch():
        for message in (b"a", b"bb", b"c", b"dd", b"ee"):
            game.send(message)
    until(monitor.ended, game)
    assert (monitor.returncode, [r["hex"] for r in records(monitor.out())]) == (0, ["6262", "6464"])
    assert (tmp_path / "c").read_text().count("hex") == 5


def test_a_bridge_forwards_and_records_what_its_filter_hides(spawn, game, link, tmp_path):
    other = link(f"listen:127.0.0.1:{(port := free_port())}")
    log, flags = Log(other), ["--filter", "shown", "--record", tmp_path / "c"]
    bridge = spawn("bridge", game.endpoint, f"connect:127.0.0.1:{port}", *flags)
    until(lambda: game.connected, game, other)
    game.send(b"hidden")
    game.send(b"shown")
    until(lambda: len(log.messages) == 2 and "|shown|" in bridge.out(), game, other)
    assert "hidden" not in bridge.out() and (tmp_path / "c").read_text().count("hex") == 2


def test_a_bad_filter_is_refused_before_a_recording_is_begun(tmp_path):
    flags = ["--filter", "size >", "--record", str(tmp_path / "c")]
    assert CliRunner().invoke(vgc, ["monitor", "loop://", *flags]).exit_code == 2
    assert not (tmp_path / "c").exists()


def test_send_prints_the_replies_that_it_waits_for(spawn, game):
    flags = "--text", "ask", "--wait", 2, "--json", "--filter", "size > 1"
    send = spawn("send", game.endpoint, *flags)
    until(lambda: game.log.messages == [b"ask"], game)
    with game.batch():
        for reply in (b"x", b"one", b"y", b"two", b"three"):
            game.send(reply)
    until(send.ended, game)
    assert send.returncode == 0
    assert [bytes.fromhex(record["hex"]) for record in records(send.out())] == [b"one", b"two"]


@pytest.mark.parametrize(("leaves", "words"), [(True, "connection ended"), (False, "within 0.2 s")])
def test_send_fails_if_a_reply_is_missing(spawn_held, game, leaves, words):
    send = spawn_held("send", game.endpoint, "--text", "ask", "--wait", 2, "--timeout", 0.2)
    until(lambda: game.log.messages, game)
    game.send(b"one")
    if leaves:
        game.disable()
    else:
        until(lambda: "|one|" in send.out(), game)
        send.start_clock()
    until(send.ended, game)
    assert send.returncode == 1 and "|one|" in send.out()
    assert "1 of 2 replies" in send.err() and words in send.err()


@needs_pty
def test_baud_sets_the_speed_of_a_serial_port(spawn, pty):
    import termios

    peer = pty()
    spawn("monitor", f"serial:{peer.path}", "--baud", 9600)
    peer.expect(shake(1))
    assert termios.tcgetattr(peer.slave)[4:6] == [termios.B9600] * 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["monitor", "serial:loop://", "--baud", "1200"], "bootloader"),
        (["monitor", "serial:loop://@01200"], "bootloader"),
        (["bridge", "usb:loop://", "serial:loop://", "--baud", "1200"], "bootloader"),
        (["join", "111111-222222@127.0.0.1", "serial:loop://", "--baud", "1200"], "bootloader"),
        (["join", "111111-222222@127.0.0.1", "usb:loop://", "--baud", "9600"], "no baud rate"),
        (["ping", "usb:loop://", "--baud", "9600"], "no baud rate"),
        (["echo", "serial:loop://@300", "--baud", "9600"], "no @BAUD"),
        (["doctor", "serial:loop://", "--baud", "0"], "from 50"),
    ],
    ids=range(8),
)
def test_c8_no_port_is_opened_at_1200_baud_or_another_bad_rate(arguments, words):
    result = CliRunner().invoke(vgc, arguments)
    assert result.exit_code == 2 and words in result.stderr
