"""``vgc monitor`` at a terminal, judged by what a terminal emulator makes of its output."""

import os
import signal
import struct
import sys

import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from companion.terminal.completion import PromptCompleter
from companion.terminal.prompt import COMMANDS
from companion.traffic.decode import Types
from support import DATA, Log, needs_pty, until, vgc_command

pyte = pytest.importorskip("pyte")

UP, LEFT, HOME = "\x1b[A", "\x1b[D", "\x01"
ROBOT = DATA / "robot.py"

# Makes the pty its controlling terminal, as a shell's would be, and then becomes the program.
IN_A_SESSION = """if True:
    import fcntl, os, sys, termios
    os.setsid()
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    os.execvp(sys.argv[1], sys.argv[1:])
"""


class Terminal:
    def __init__(self, pty, game):
        import fcntl
        import termios

        self.pty, self.game = pty, game
        modes = termios.tcgetattr(pty.slave)
        modes[0] |= termios.ICRNL
        modes[1] |= termios.OPOST | termios.ONLCR
        modes[3] |= termios.ICANON | termios.ECHO | termios.ISIG
        modes[6][termios.VMIN], modes[6][termios.VTIME] = b"\x01", b"\x00"
        termios.tcsetattr(pty.slave, termios.TCSANOW, modes)
        fcntl.ioctl(pty.slave, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        self.modes = lambda: termios.tcgetattr(pty.slave)
        self._screen = pyte.Screen(120, 40)
        self._stream, self.raw = pyte.ByteStream(self._screen), b""

    @property
    def lines(self):
        fresh = self.pty.take()
        self.raw += fresh
        self._stream.feed(fresh)
        return [line.rstrip() for line in self._screen.display if line.strip()]

    def type(self, keys):
        self.pty.write(keys.encode())

    def shows(self, text):
        return any(text in line for line in self.lines)

    def wait(self, text):
        until(lambda: self.shows(text), self.game)

    def wait_for_prompt(self, line):
        until(lambda: self.lines[-1:] == [line], self.game)


@pytest.fixture
def terminal(spawn, pty, link, port, monkeypatch):
    """Start ``vgc monitor`` on a terminal, linked to ``.game``."""
    monkeypatch.setenv("TERM", "xterm")

    def terminal(*flags, through=(), program=None, **streams):
        game = link(f"listen:127.0.0.1:{port}")
        screen = Terminal(pty(), game)
        screen.log, screen.before = Log(game), screen.modes()
        arguments = "monitor", f"connect:127.0.0.1:{port}", *map(str, flags)
        command = [*through, *(program or vgc_command()), *arguments]
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], screen.pty.slave) | streams
        screen.process = spawn(command=[sys.executable, "-c", IN_A_SESSION, *command], **streams)
        screen.wait("connected to")
        assert game.wait_connected(20)
        return screen

    return terminal


@needs_pty
def test_lines_are_edited_recalled_completed_and_pasted(terminal):
    screen = terminal("--types", ROBOT)
    screen.wait_for_prompt(">")
    screen.type(f"elo{LEFT}l{HOME}h\r")
    screen.wait("|hello|")
    screen.type(f"{UP} 日本\r")
    screen.wait("|hello 日本|")
    screen.type("Sa\t")
    screen.wait_for_prompt("> Say(")
    screen.type("w\t")
    screen.wait_for_prompt("> Say(who=")
    screen.type("'ada')\r\x1b[200~one\r\ntwo\x1b[201~\r")
    until(lambda: len(screen.log.messages) == 5, screen.game)
    assert screen.log.messages[2:] == [b"\x02ada\0\0\0\0\0", b"one", b"two"]


@needs_pty
@pytest.mark.parametrize("command", [["echo"], ["bridge", "listen:127.0.0.1:{port}"]])
def test_a_command_with_no_prompt_can_release_its_port(spawn, pty, link, port, console, command):
    sim, game = console(), link(f"connect:127.0.0.1:{port}")
    screen = Terminal(pty(), game)
    words = vgc_command(*(word.format(port=port) for word in command), sim.endpoint)
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], screen.pty.slave)
    spawn(command=[sys.executable, "-c", IN_A_SESSION, *words], **streams)
    screen.wait("connected to a console")
    screen.type("/release\r")
    screen.wait("The port is free")
    flasher = link(sim.endpoint)
    until(lambda: flasher.connected and not game.connected, flasher, game)
    flasher.disable()
    screen.type("\r")
    until(lambda: sum("connected to a console" in line for line in screen.lines) == 2, game)


BUSY_MONITOR = """if True:
    import time
    from companion.cli import main
    from companion.traffic.runner import Runner

    def poll(self, poll=Runner.poll):
        poll(self)
        while not self.stop and all(link.connected for link in self._links.values()):
            time.sleep(0.01)  # As if it were still printing, from the link until the end.

    Runner.poll = poll
    main()
"""


@needs_pty
@pytest.mark.parametrize("term", ["xterm", "dumb"])
def test_a_line_that_is_entered_just_before_ctrl_d_is_sent(terminal, monkeypatch, term):
    monkeypatch.setenv("TERM", term)
    screen = terminal(program=[sys.executable, "-c", BUSY_MONITOR])
    if term == "xterm":
        screen.wait_for_prompt(">")
    screen.type("last\r\x04")
    until(lambda: screen.lines and not screen.game.connected, screen.game)
    assert screen.log.messages == [b"last"]


@needs_pty
def test_traffic_scrolls_above_a_half_typed_line_and_leaves_no_litter(terminal):
    screen = terminal()
    screen.wait_for_prompt(">")
    for number, key in enumerate("typing"):
        screen.type(key)
        screen.game.send(b"message %d" % number)
        screen.wait(f"message {number}")
    screen.wait_for_prompt("> typing")
    assert len(screen.lines) == 9  # The greeting, the connect, six messages and the prompt.


@needs_pty
def test_filter_and_pause_change_the_screen_and_never_the_recording(terminal, tmp_path):
    screen = terminal("--record", tmp_path / "c")
    screen.wait_for_prompt(">")
    screen.type("/filter sise > 4\r")
    screen.wait("did you mean size?")
    screen.type("/filtre\r/filter size > 4\r/pause\r")
    screen.wait_for_prompt("paused, filtered>")
    screen.wait("Did you mean /filter?")
    assert screen.shows("^^^^")
    screen.game.send(b"tiny")
    screen.game.send(b"held back")
    until(lambda: (tmp_path / "c").read_text().count("hex") == 2, screen.game)
    screen.type("/help\r")
    screen.wait("List the commands")
    assert not screen.shows("held back")
    screen.type("\r")
    screen.wait("held back")
    screen.type("/filter\r")
    screen.wait_for_prompt(">")
    screen.game.send(b"wee")
    screen.wait("|wee|")
    assert not screen.shows("tiny")


@needs_pty
@pytest.mark.parametrize("keys", ["half\x03", "\x04", "/quit\r"], ids=["ctrl-c", "ctrl-d", "quit"])
def test_leaving_says_goodbye_and_restores_the_terminal(terminal, keys):
    screen = terminal()
    screen.wait_for_prompt(">")
    screen.type(keys)
    until(
        lambda: screen.lines and screen.process.ended() and not screen.game.connected, screen.game
    )
    assert (screen.process.returncode, screen.log.reason.code) == (0, "left")
    assert screen.modes() == screen.before and not screen.lines[-1].startswith(">")


@pytest.mark.slow
@needs_pty
def test_a_stalled_terminal_stops_neither_the_link_nor_the_exit(terminal, tmp_path):
    screen = terminal("--record", tmp_path / "c")
    screen.wait_for_prompt(">")
    for _ in range(5000):  # Nobody reads the terminal from here on.
        screen.game.send(b"flood")
    until(lambda: (tmp_path / "c").read_text().count("hex") == 5000, screen.game)
    screen.process.terminate()
    until(screen.process.ended, screen.game)
    assert (screen.process.returncode, screen.modes()) == (0, screen.before)


@needs_pty
def test_redirected_output_holds_no_prompt(terminal, tmp_path):
    with (tmp_path / "out").open("wb") as out:
        screen = terminal("--json", stdout=out)
    screen.wait_for_prompt(">")
    screen.type("hi\r/quit\r")
    until(lambda: screen.lines and screen.process.ended(), screen.game)
    assert [line[:5] for line in (tmp_path / "out").read_text().splitlines()] == ['{"t":'] * 2


@needs_pty
def test_a_dumb_terminal_gets_no_escape_codes(terminal, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    screen = terminal()
    screen.type("plain\r")
    screen.wait("|plain|")
    screen.type("\x04")
    until(screen.process.ended, screen.game)
    assert b"\x1b" not in screen.raw and screen.process.returncode == 0


@needs_pty
def test_it_carries_on_in_the_background_and_takes_keys_again_in_front(terminal, tmp_path):
    script = '"$@"; jobs -p > "$0"; bg; read line; fg'
    screen = terminal(through=["bash", "-m", "-c", script, str(tmp_path / "pid")])
    screen.wait_for_prompt(">")
    screen.type("\x1a")
    pid = until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text(), screen.game)
    try:
        screen.game.send(b"meanwhile")
        screen.wait("|meanwhile|")
        screen.type("\r")
        screen.wait_for_prompt(">")
        screen.type("back\r")
        until(lambda: screen.log.messages == [b"back"], screen.game)
    finally:
        os.kill(int(pid), signal.SIGKILL)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("/p", ["/pause"]),
        ("t", ["Telemetry("]),
        ("Telemetry(heat=1, ", ["pos=", "mode=", "armed=", "size=", "items="]),
        ("Telemetry(pos=", ["Point("]),
        ("Telemetry(pos=Point(x=1, ", ["y="]),
        ("Telemetry(pos=Point(x=1), mode=B", ["Busy", "Broken"]),
        ("Path(points=[Point(x=1), ", ["Point("]),
        ("Say(who='a(b', ", ["text="]),
        ("Say(who='t", []),
        ("just t", []),
        (")))(", []),
        ("/filter po", ["pos.x", "pos.y", "points", "points[0].x", "points[0].y", "Point"]),
        ("/filter type == S", ["Say"]),
        ("/filter heat > 9 and mode != ", ["Idle", "Busy", "Broken"]),
        ("/filter heat > 9 a", ["and"]),
        ("/filter (fields.", ["fields.size", "fields.text"]),
    ],
)
def test_tab_offers_what_can_come_next(line, offered):
    completer = PromptCompleter(COMMANDS, Types(ROBOT, [], None))
    assert [c.text for c in completer.get_completions(Document(line), CompleteEvent())] == offered
