"""The simulator, driven by plain pyserial as any other tool would drive it."""

import contextlib
import gc
import os
import random
import time
from types import SimpleNamespace

import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st

from companion.terminal.faults import FaultKeys
from firmware_sim import Console, GameError
from firmware_sim.firmware import Firmware
from firmware_sim.packets import Packetiser
from support import Log, frame, needs_pty, open_descriptors, padded, shake, until
from vgc_multiplayer.messages import Message, u8

SPLIT_LENGTH = frame(b"a" * 45) + frame(b"bbbb")
PANIC = b"\r\n*** PANIC ***\r\n\r\nOut of memory\r\n\r\n"
on_both_ports = pytest.mark.parametrize("socket", [False, True], ids=["pty", "socket"])


@pytest.fixture
def tool(stack):
    """Open a console's port, and shake hands."""

    def tool(sim):
        port = stack.enter_context(serial.serial_for_url(sim.port, 115200, timeout=10))
        port.write(shake(1))
        assert port.read_until(shake(2)).endswith(shake(2))
        return port

    return tool


@pytest.fixture
def game(tmp_path):
    def game(source, encoding="utf-8"):
        (tmp_path / "game.py").write_bytes(source.encode(encoding))
        return tmp_path / "game.py"

    return game


@pytest.fixture
def counter(game):
    """A game that counts its updates."""
    return game(
        "updates = 0\ndef init(): enable_multiplayer()\n"
        "def update():\n    global updates\n    updates += 1\n"
    )


def kinds(sim):
    return [finding.kind for finding in sim.findings]


def ticks(sim, count):
    sim.press("y", count / 100)  # Which returns when that much of the console's time has passed.


@on_both_ports
def test_c6_a_split_length_stops_reception_until_a_reboot(console, tool, socket):
    sim = console(socket=socket)
    port = tool(sim)
    port.write(SPLIT_LENGTH)
    assert until(lambda: kinds(sim)) == ["split-length"]
    assert "zero byte" in sim.findings[0].fix
    port.write(frame(b"more"))
    ticks(sim, 3)
    assert sim.received == [b"a" * 45]
    port.close()
    sim.reboot()
    tool(sim).write(frame(b"again"))
    until(lambda: b"again" in sim.received)


def test_c6_a_write_that_ends_inside_a_length_stalls_too(console, tool):
    sim = console()
    tool(sim).write(frame(b"hello")[:9])
    assert until(lambda: kinds(sim)) == ["split-length"]


def test_lenient_lifts_the_stall_and_the_heap_limit(console, link, tool):
    sim = console(lenient=True)
    with tool(sim) as port:
        port.write(SPLIT_LENGTH)
        assert port.read(len(SPLIT_LENGTH)) == SPLIT_LENGTH
    ours = link(sim.endpoint, max_message=65535)
    assert ours.wait_connected(10) and ours.send(bytes(65535))
    assert ours.receive(10) == bytes(65535)
    assert sim.findings == []


@on_both_ports
@pytest.mark.parametrize("pause", [0, 0.003], ids=["eager", "polling rarely"])
def test_c6_correct_traffic_never_stalls_it_at_any_load(console, link, socket, pause):
    sim = console(socket=socket)
    ours, dice = link(sim.endpoint, max_message=700), random.Random(6)
    log = Log(ours)
    assert ours.wait_connected(10)
    messages = [
        dice.randbytes(dice.choice([70, 70, 700]) - dice.randrange(70)) for _ in range(3000)
    ]
    for number, message in enumerate(messages, 1):
        ours.send(message)
        if number % 100 == 0:  # Reading nothing for 2 s would be a finding of its own.
            ours.poll()
    until(lambda: time.sleep(pause) or len(log.messages) == 3000 or sim.findings, ours)
    assert sim.findings == []
    assert log.messages == messages


@given(st.lists(st.integers(0, 130), min_size=1, max_size=60), st.lists(st.integers(1, 200)))
def test_c6_padded_frames_survive_any_cuts_that_a_full_port_makes(sizes, cuts):
    messages = [bytes(600), *(b"m" * size for size in sizes)]
    stream, received, port = b"".join(padded(frame(m)) for m in messages), [], bytearray()
    firmware = Firmware(print, received.append, print)

    def read(size):
        data = bytes(port[:size])
        del port[:size]
        return data

    packets = Packetiser(read)
    for size in [601, *cuts, len(stream)]:
        port += stream[:size]
        stream = stream[size:]
        while (found := packets.next(0.0, mid_frame=firmware.mid_frame))[0]:
            firmware.receive(found[0], whole=found[1])
    assert received == messages


@on_both_ports
def test_c5_a_frame_cut_by_closing_is_found_and_outlives_the_port(console, tool, socket):
    sim = console(socket=socket)
    with tool(sim) as port:
        port.write(frame(bytes(14))[:15])
    assert until(lambda: kinds(sim)) == ["cut-frame"]
    assert "5 bytes into a 14-byte message" in sim.findings[0].cause
    with serial.serial_for_url(sim.port) as port:
        port.write(shake(1))
        assert until(lambda: sim.received) == [bytes(5) + shake(1)]


def test_c5_a_frame_left_unfinished_on_an_open_port_is_found(console, tool, clock):
    sim = console(clock=clock)
    tool(sim).write(b"32BLUSER")
    assert until(lambda: clock.skip(0.5) or kinds(sim)) == ["cut-frame"]


def test_a_stall_of_the_whole_computer_is_no_finding(console, tool, clock, monkeypatch):
    jumpy = SimpleNamespace(perf_counter=clock, sleep=time.sleep)
    monkeypatch.setattr("firmware_sim.console.time", jumpy)
    sim = console()
    port = tool(sim)
    port.write(frame(b"late")[:12])
    ticks(sim, 1)
    clock.skip(60)
    ticks(sim, 1)
    port.write(b"te")
    assert until(lambda: sim.received) == [b"late"] and sim.findings == []


@pytest.mark.parametrize("command", [b"ERSE", b"PROG", b"SAVE"])
def test_c7_a_loader_command_is_found_but_not_inside_a_message(console, tool, command):
    sim = console()
    port = tool(sim)
    port.write(frame(b"32BL" + command))
    assert port.read(18) == frame(b"32BL" + command)
    assert sim.findings == []
    port.write(b"32BL" + command + bytes(4) + shake(1))
    assert port.read(9) == shake(2)
    assert kinds(sim) == ["loader-command"]


def test_c2_answering_a_2_is_found_once(console, tool):
    sim = console()
    port = tool(sim)
    for _ in range(3):
        port.write(shake(2))
        assert port.read(9) == shake(2)
    assert kinds(sim) == ["answered-reply"]


@needs_pty
def test_c8_1200_baud_starts_the_bootloader_and_the_port_vanishes(console, tool):
    sim = console()
    with contextlib.suppress(Exception):  # It may vanish before pyserial has finished opening it.
        serial.Serial(sim.port, 1200).close()
    until(lambda: sim.port is None)
    assert kinds(sim) == ["bootloader-baud"]
    sim.replug()
    assert tool(sim)


@on_both_ports
def test_c8_c9_closing_the_port_leaves_the_game_connected_and_running(console, tool, socket):
    sim = console(socket=socket)
    tool(sim).close()
    for _ in range(30):
        sim.send(bytes(30_000))
    ticks(sim, 3)
    assert sim.connected


@on_both_ports
def test_c10_a_message_past_the_heap_prints_the_panic_and_halts_until_a_reboot(
    console, tool, socket
):
    sim = console(socket=socket)
    port = tool(sim)
    port.write(padded(frame(bytes(3689))) + shake(1))
    assert port.read(len(PANIC)) == PANIC
    port.timeout = 0.05
    assert (port.read(1), sim.received) == (b"", [])
    assert until(lambda: kinds(sim)) == ["message-too-large"]
    assert "RESET" in sim.findings[0].cause
    port.close()
    sim.reboot()
    port = tool(sim)
    port.write(frame(bytes(3688)))
    assert port.read(3698) == frame(bytes(3688))


@pytest.mark.parametrize(
    ("sizes", "options", "fitting"),
    [
        ([3688, 3688, 100, 3689], {}, 3),
        ([2048, 2048, 2100], {}, 2),
        ([*range(1025), 3688], {}, 1026),
        ([2048, 2100, 8000, 8001], {"heap": 8000}, 3),
        ([0, 1], {"heap": 0}, 1),
        ([65535], {"lenient": True}, 1),
        ([100, 101], {"lenient": True, "heap": 100}, 1),
    ],
)
def test_c10_which_messages_fit_the_heap(sizes, options, fitting):
    written, received = bytearray(), []
    firmware = Firmware(written.extend, received.append, lambda finding: None, **options)
    for size in sizes:
        firmware.receive(frame(bytes(size)))
    assert [len(message) for message in received] == sizes[:fitting]
    assert written == (PANIC if fitting < len(sizes) else b"")


def test_a_negative_heap_is_refused():
    with pytest.raises(ValueError, match="heap"):
        Console(heap=-1)


@on_both_ports
def test_c13_a_stalled_usb_outlasts_reopening_and_a_replug_cures_it(console, tool, socket):
    sim = console(socket=socket)
    tool(sim).close()
    sim.stall_usb()
    sim.resume()
    with serial.serial_for_url(sim.port, timeout=0.05) as port:
        port.write(shake(1) + b"\0" + frame(b"lost"))
        ticks(sim, 3)
        assert (port.read(1), sim.connected) == (b"", False)
    sim.replug()
    tool(sim).write(frame(b"cured!"))
    assert until(lambda: sim.received) == [b"cured!"]
    assert sim.findings == []


def test_c14_debug_text_may_lack_a_line_feed_and_each_one_becomes_cr_lf(console, tool, game):
    sim = console(game(COUNTER.replace('"got", data', '"a\\nb", end=""')))
    port = tool(sim)
    port.write(frame(b"xx"))
    assert port.read(15) == b"a\r\nb" + frame(b"\1")
    for text in ("50%\r", "", "\nok\r\n", "\r"):
        sim.debug(text, end="")
    sim.debug("last")
    assert port.read_until(b"last\r\n") == b"50%\r\nok\r\n\rlast\r\n"


def test_c10_the_sandbox_drops_messages_over_512_bytes(console, tool):
    sim = console(sandbox=True)
    tool(sim).write(frame(bytes(514)) + frame(bytes(512)))
    assert until(lambda: sim.received) == [bytes(512)]
    assert kinds(sim) == ["message-too-large"]


def test_c10_paced_it_takes_one_packet_a_tick(console):
    sim = console(paced=True, clock="manual")
    with serial.serial_for_url(sim.port) as port:
        port.write(frame(bytes(630)))
        sim.advance(0.09)
        assert not sim.received
        assert until(lambda: sim.advance(0.01) or sim.received) == [bytes(630)]


@on_both_ports
def test_c12_a_pc_that_stops_reading_freezes_the_game(console, tool, counter, clock, socket):
    sim = console(counter, socket=socket, clock=clock)
    port = tool(sim)
    for _ in range(20):
        sim.send(bytes(60_000))
    assert until(lambda: clock.skip(0.5) or kinds(sim)) == ["not-reading"]
    frozen_at = sim.variables["updates"]
    assert port.read(60_010) == frame(bytes(60_000))
    assert sim.variables["updates"] == frozen_at
    assert len(port.read(19 * 60_010)) == 19 * 60_010
    assert until(lambda: sim.variables["updates"] > frozen_at)


@on_both_ports
def test_unplugging_removes_the_port_and_the_endpoint_follows_a_replug(console, link, socket):
    sim = console(socket=socket)
    ours = link(sim.endpoint)
    log, endpoint = Log(ours), sim.endpoint
    assert ours.wait_connected(10)
    sim.unplug()
    assert sim.port is None and not sim.connected and not os.path.lexists(endpoint[4:])
    until(lambda: not ours.connected, ours)
    assert log.reason == "unplugged"
    sim.replug()
    assert ours.wait_connected(10) and sim.endpoint == endpoint


@needs_pty
def test_a_link_never_replaces_a_file_and_goes_with_the_console(tmp_path):
    path = tmp_path / "port"
    path.write_text("precious")
    with pytest.raises(FileExistsError):
        Console(link=path).start()
    assert path.read_text() == "precious"
    path.unlink()
    path.symlink_to("/dev/pts/left-by-a-killed-simulator")
    gc.collect()  # Or an earlier test's descriptors could close in between.
    before = open_descriptors()
    with Console(link=path) as sim:
        assert os.readlink(path) == sim.port
    assert not os.path.lexists(path)
    until(lambda: open_descriptors() <= before)  # An earlier test's thread may close some too.


@needs_pty
@pytest.mark.parametrize("plugged_in", [True, False])
def test_a_running_consoles_link_is_left_alone(console, tmp_path, plugged_in):
    first = console(link=tmp_path / "port")
    if not plugged_in:
        first.unplug()
    with pytest.raises(FileExistsError, match="simulator that is running"):
        Console(link=tmp_path / "port").start()
    if not plugged_in:
        first.replug()
    assert os.readlink(tmp_path / "port") == first.port
    first.stop()
    assert not list(tmp_path.iterdir())


@needs_pty
def test_another_programs_link_is_left_alone_unless_its_pty_is_a_later_one(console, pty, tmp_path):
    path, theirs = tmp_path / "port", pty().path
    for target in ("/dev/an-unplugged-console", theirs):
        path.unlink(missing_ok=True)
        path.symlink_to(target)
        with pytest.raises(FileExistsError, match="already exists"):
            Console(link=path).start()
        assert os.readlink(path) == target
    os.utime(path, (0, 0), follow_symlinks=False)
    sim = console(link=path)
    assert os.readlink(path) == sim.port
    path.unlink()
    path.symlink_to(theirs)
    sim.stop()
    assert os.readlink(path) == theirs


@on_both_ports
def test_a_second_program_is_told_that_the_port_is_in_use_and_gets_it_next(console, link, socket):
    sim = console(socket=socket)
    first = link(sim.endpoint)
    assert first.wait_connected(10)
    second = link(sim.endpoint)
    until(lambda: second.status.code == "port_in_use", first, second)
    first.send(b"mine")
    assert first.receive(10) == b"mine" and first.stats.connections == 1
    first.disable()
    assert second.wait_connected(10) and sim.findings == []


def test_typed_messages_are_taken_wherever_a_link_takes_them(vgc_console, console, link, game):
    class Score(Message):
        points: u8

    ours = vgc_console.link()
    vgc_console.send(Score(7))
    ours.expect(Score(7))
    with pytest.raises(TypeError, match="encode"):
        vgc_console.send("text")
    source = "from vgc_multiplayer.messages import Message, u8\n"
    source += "class Score(Message): points: u8\n"
    source += "def init(): enable_multiplayer()\n"
    source += "def update(): send_message(Score(9))\n"
    assert link(console(game(source)).endpoint).receive(10) == b"\x09"


def test_c9_suspend_unlinks_the_game_and_a_probe_links_it_again(console, link, clock):
    sim = console()
    ours = link(sim.endpoint)
    assert ours.wait_connected(10)
    sim.suspend()
    assert not sim.connected
    sim.resume()
    clock.skip(1)
    until(lambda: sim.connected, ours)
    assert ours.stats.connections == 1


def test_a_hung_game_takes_nothing_until_it_resumes(console, tool):
    sim = console()
    port = tool(sim)
    sim.hang()
    port.write(frame(b"wait"))
    port.timeout = 0.05
    assert (port.read(1), sim.received) == (b"", [])
    sim.resume()
    assert until(lambda: sim.received) == [b"wait"]


def test_chatter_arrives_as_lines_between_whole_messages(console, link):
    sim = console("player")
    ours = link(sim.endpoint)
    log = Log(ours)
    sim.chatter()
    until(lambda: len(log.messages) > 3 and len(log.text) > 3, ours)
    assert "player 2 joined" in log.text
    assert {len(message) for message in log.messages} == {6}
    assert len(set(log.messages)) > 1


def test_player_sends_twenty_times_a_second_of_its_own_time(console, link):
    sim = console("player", clock="manual")
    ours = link(sim.endpoint)
    log = Log(ours)
    assert ours.wait_connected(10)
    sim.debug("from")
    sim.advance(1)
    sim.debug("to")
    until(lambda: "to" in log.text, ours)
    second = log.everything[log.everything.index("from") : log.everything.index("to")]
    assert sum(isinstance(item, bytes) for item in second) == 20


COUNTER = """
import dataclasses

@dataclasses.dataclass
class Tally:
    count: "int" = 0

tally = Tally()  # café

def count(data):
    tally.count += 1
    debug("got", data)
    send_message(bytes([tally.count]))

def init():
    global message_received
    message_received = count
    enable_multiplayer()

def update(time_ms):
    pass
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_consoles_run_one_file_at_once_without_sharing_its_state(console, link, game, encoding):
    path = game(COUNTER.replace("\n", "\r\n"), encoding)
    links = [link(console(path).endpoint) for _ in range(3)]
    until(lambda: all(ours.connected for ours in links), *links)
    for ours in links:
        ours.send(b"x")
    assert [ours.receive(10) for ours in links] == [b"\1"] * 3


def test_an_exception_halts_the_game_with_its_own_traceback(console, tool, game):
    sim = console(game(COUNTER.replace("+= 1", "//= 0")))
    tool(sim).write(frame(b"xx"))
    text = str(until(lambda: sim.error))
    assert 'game.py", line 11, in count' in text and "ZeroDivisionError" in text
    assert "firmware_sim" not in text.replace(str(game("")), "")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def init(:\n", "game.py, line 1"),
        ("x = 1", "must define init"),
        ("def update(): pass\ndef init(): raise SystemExit", "SystemExit"),
        ("x\0\0\0\1\2", "game.py"),
    ],
)
def test_a_broken_game_file_is_named(game, source, words):
    with pytest.raises(GameError, match=words):
        Console(game(source)).start()


def test_an_unknown_game_lists_the_built_in_ones():
    with pytest.raises(GameError, match="echo, player"):
        Console("ecko")


QUITTER = """
updates, heard = 0, []
message_received = heard.append
def init(): enable_multiplayer()
def update():
    global updates
    updates += 1
def on_quit(): send_message(b"bye")
"""


def test_a_python_game_has_the_menu_and_can_be_quit_and_launched_again(console, tool, game):
    sim = console(game(QUITTER), clock="manual")
    port, keys = tool(sim), FaultKeys(sim)
    sim.advance(0.05)
    assert "menu open" in keys.press("o")
    port.write(frame(b"in the menu!"))
    sim.advance(1)
    assert (sim.variables["updates"], sim.variables["heard"]) == (5, [b"in the menu!"])
    assert "home screen" in keys.press("g") and "no system menu" in keys.press("o")
    assert port.read(13) == frame(b"bye") and sim.connected
    assert "launched" in keys.press("g") and keys.active == set()
    sim.advance(0.02)
    assert (sim.variables["updates"], sim.variables["heard"]) == (2, []) and sim.connected
