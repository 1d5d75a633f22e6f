import json
import time
from types import SimpleNamespace

import pytest

from companion.traffic.tap import Tap
from support import Log, frame, free_port, run_vgc, settle, shake, until
from vgc_multiplayer.pipe.link.bridge import Bridge
from vgc_multiplayer.pipe.link.gated import GatedLink


@pytest.fixture
def rig(stack):
    """Two games, not yet enabled, with a bridge between them."""

    def rig(**lag):
        (a, left), (b, right) = GatedLink.pair(), GatedLink.pair()
        notes = []
        bridge = Bridge(left, right, Tap(), notes.append, **lag)
        inspected = []
        bridge.inspect = inspected.append
        for link in (left, right):
            stack.enter_context(link)
        for link in (a, b):
            link.log = Log(link)
            stack.callback(link.disable)

        def wait(condition):
            return until(lambda: bridge.forward() is None or condition(), a, b, left, right)

        def join():
            a.enable()
            b.enable()
            wait(lambda: all(link.connected for link in (a, b, left, right)))

        def rest():
            for _ in range(5):
                bridge.forward()
                settle(a, b, left, right)

        return SimpleNamespace(
            a=a, b=b, left=left, notes=notes, inspected=inspected, wait=wait, join=join, rest=rest
        )

    return rig


@pytest.mark.parametrize("delay", [0, 0.1])
def test_the_other_is_dropped_once_after_the_last_words_and_it_is_not_passed_back(rig, delay):
    rig = rig(delay=delay)
    rig.join()
    for _ in range(40):
        rig.a.send(b"bye" * 20_000)
    rig.wait(lambda: not rig.a.stats.queued_bytes)
    rig.a.drop()
    rig.b.send(b"for the one who left")
    rig.wait(lambda: rig.a.connected)
    rig.a.send(b"hello again")
    rig.wait(lambda: b"hello again" in rig.b.log.messages)
    rig.rest()
    kinds = [item[0] if isinstance(item, tuple) else item[:3] for item in rig.b.log.everything]
    assert kinds == [True, *[b"bye"] * 40, False, True, b"hel"]
    assert (rig.a.log.states, rig.a.log.messages) == ([True, False, True], [])


def test_an_answer_to_a_game_that_has_left_is_still_inspected(rig):
    rig = rig(delay=3600)  # So that B is never told.
    rig.join()
    rig.a.send(b"goodbye")
    rig.wait(lambda: rig.inspected)
    rig.a.disable()
    rig.wait(lambda: not rig.left.connected)
    rig.b.send(b"answer")
    rig.wait(lambda: rig.inspected == [b"goodbye", b"answer"])


def test_past_the_limit_of_waiting_messages_the_connection_ends(rig):
    rig = rig(delay=60)
    rig.join()
    for _ in range(150):
        rig.a.send(bytes(60_000))
    rig.wait(lambda: rig.a.log.states == [True, False])
    assert "8 MiB" in rig.notes[0] and rig.b.log.messages == []


def test_an_empty_message_is_forwarded_or_else_reported_and_skipped(stack, link, dial, port):
    (game, left), right, notes = GatedLink.pair(), GatedLink(f"listen:127.0.0.1:{port}"), []
    bridge = Bridge(left, right, Tap(), notes.append)
    links, log = [stack.enter_context(each) for each in (game, left, right)], Log(game)
    desktop = dial(port)

    def wait(condition):
        until(lambda: bridge.forward() is None or condition(), *links)

    wait(lambda: shake(1) in desktop.seen)
    desktop.write(shake(2) + frame(b""))
    wait(lambda: log.messages == [b""])
    for message in (b"", b"", b"next"):
        game.send(message)
    wait(lambda: frame(b"next") in desktop.seen)
    assert frame(b"") not in desktop.seen and log.states == [True]
    assert len(notes) == 1 and "empty messages" in notes[0]


@pytest.mark.parametrize(("flags", "limit"), [([], 512), (["--max-message", 700], 700)])
def test_any_peer_that_sends_a_console_too_much_is_dropped(
    spawn, console, link, port, flags, limit
):
    sim = console()
    bridge = spawn("bridge", sim.endpoint, f"listen:127.0.0.1:{port}", *flags)
    game = link(f"connect:127.0.0.1:{port}")
    log = Log(game)
    assert game.wait_connected(20)
    with game.batch():
        for message in (bytes(limit), bytes(limit + 1), b"after the gap"):
            game.send(message)
    until(lambda: log.states == [True, False, True] and "--max-message" in bridge.err(), game)
    game.send(b"next")
    until(lambda: b"next" in sim.received, game)
    assert (sim.received, sim.findings) == ([bytes(limit), b"next"], [])


def test_delay_and_jitter_hold_messages_back_and_keep_their_order(rig):
    rig = rig(delay=0.08, jitter=0.03)
    rig.join()
    sent_at = time.perf_counter()  # The bridge's clock. On Windows, monotonic may be coarser.
    for number in range(200):
        rig.a.send(bytes([number]))
    rig.wait(lambda: rig.b.log.messages)
    assert time.perf_counter() - sent_at >= 0.05
    rig.wait(lambda: len(rig.b.log.messages) == 200)
    assert rig.b.log.messages == [bytes([number]) for number in range(200)]


def test_a_console_plays_a_desktop_game_with_a_wiretap(spawn, console, link, tmp_path):
    sim, port, path = console(), free_port(), tmp_path / "tap.jsonl"
    bridge = spawn("bridge", f"listen:127.0.0.1:{port}", sim.endpoint, "--record", path, "--show")
    game = link(f"connect:127.0.0.1:{port}")
    assert game.wait_connected(20)
    messages = [b"a" * 45, b"bbbb", b"32BLERSE\0\0\0\0"]
    with game.batch():
        for message in messages:
            game.send(message)
    assert [game.receive(10) for _ in messages] == messages
    sim.debug("a print")
    until(lambda: "B: a print" in bridge.out(), game)
    bridge.terminate()
    until(lambda: bridge.ended() and not game.connected and not sim.connected, game)
    assert (bridge.returncode, sim.findings) == (0, [])
    records = [json.loads(line) for line in path.read_text().splitlines()]
    for direction in ("in", "out"):
        assert [bytes.fromhex(r["hex"]) for r in records if r.get("dir") == direction] == messages
    assert bridge.out().count("  in  ") == 3
    assert "in is from A to B" in bridge.err()


def test_two_consoles_play_each_other_across_a_replug(spawn, console):
    sims = console("player"), console("player", socket=True)
    spawn("bridge", *(sim.endpoint for sim in sims))
    until(lambda: all(sim.received for sim in sims))
    sims[0].unplug()
    until(lambda: not sims[1].connected)
    sims[0].replug()
    counts = [len(sim.received) for sim in sims]
    until(lambda: all(len(sim.received) > n + 3 for sim, n in zip(sims, counts, strict=True)))
    assert sims[0].findings == sims[1].findings == []


def test_a_bridge_to_itself_is_refused():
    assert run_vgc("bridge", "auto", "auto").returncode == 2
