"""The fixtures that start desktop builds."""

import os
import socket
import sys
import zlib

import pytest

from firmware_sim import GameError
from support import PATIENCE, needs_linux, until
from support.stand_in import HEADER, PORT_NAME


@pytest.mark.slow
def test_a_pair_is_bridged_and_each_is_known_whoever_dials_first(
    program, vgc_desktop_pair, tmp_path
):
    late = tmp_path / "late"
    late.write_text(
        f'#!/bin/sh\n{program} --after 200 "$@" --say late\n'
    )  # Not exec: a grandchild.
    late.chmod(0o755)
    a, b, traffic = vgc_desktop_pair(late, program, args=["--say", "score"], types=HEADER)
    traffic.wait_until(lambda: len(traffic) == 3 and "points -7" in b.output)
    assert [sent.data for sent in traffic.from_b] == [b"score"]
    assert traffic.from_a[0].data == b"late" and traffic.from_a[0].type is None
    assert traffic.from_a[1][-2:] == ("Score", {"kind": 1, "points": -7})
    a.process.terminate()
    traffic.wait_until(lambda: a.process.poll() is not None)  # Which is no crash.


def test_where_the_system_lists_no_sockets_the_first_to_dial_is_a(
    program, vgc_desktop_pair, monkeypatch
):
    monkeypatch.setattr("psutil.Process.net_connections", lambda *_: [])
    traffic = vgc_desktop_pair(program, args=["--say", "hi"]).traffic
    traffic.wait_until(lambda: traffic.from_a and traffic.from_b)


def test_a_python_script_that_launches_the_game_is_a_desktop_build(
    program, vgc_desktop_pair, tmp_path
):
    script = tmp_path / "launch.py"
    script.write_text(f"#!{sys.executable}\nimport os, sys\nos.execv({str(program)!r}, sys.argv)\n")
    script.chmod(0o755)
    traffic = vgc_desktop_pair(script, "echo", args=["--say", "hi"]).traffic
    assert traffic.wait_until(lambda: traffic.from_b, PATIENCE)[0].data == b"hi"


def test_when_one_game_leaves_the_other_is_told(program, vgc_desktop_pair):
    a, b, traffic = vgc_desktop_pair(program, args=["--say", "hi"])
    traffic.wait_until(lambda: len(traffic) == 2)
    a.process.kill()
    traffic.wait_until(lambda: "alone" in b.output)


def test_games_that_wait_for_a_button_and_ignore_a_stranger(
    windowed_program, vgc_desktop_pair, port
):
    args = ["--on-key", "--stall", "--say", "hi"]
    a, b, traffic = vgc_desktop_pair(windowed_program, args=args, timeout=None)
    with socket.create_connection(("127.0.0.1", port), timeout=20) as stranger:
        assert stranger.recv(9) == b""
    b.press("a")
    assert b.output == ""  # It has nobody to play yet.
    a.press("a")
    traffic.wait_until(lambda: len(traffic) == 2)
    b.press("left")
    b.press("y")
    traffic.wait_until(lambda: len(traffic) == 4)
    assert [sent.data for sent in traffic.from_b] == [b"hi", b"Left", b"v"]
    with pytest.raises(ValueError, match="no button"):
        a.press("start")


def test_a_screenshot_is_of_the_window(windowed_program, vgc_desktop_game, tmp_path):
    started = vgc_desktop_game(windowed_program)
    started.press("b")
    started.link.expect(b"x")
    started.screenshot(tmp_path / "shot.png")
    png = (tmp_path / "shot.png").read_bytes()
    pixels = zlib.decompress(png[png.index(b"IDAT") + 4 :])
    assert pixels == (b"\0" + b"\xff\0\0" * 32 + b"\0\0\xff" * 32) * 48


def test_a_consoles_buttons_reach_its_program(windowed_program, console, link):
    sim = console(windowed_program)
    pc = link(sim.endpoint)
    until(lambda: "connected" in sim.output, pc)
    sim.press("up")
    assert pc.receive(20) == b"Up"
    with pytest.raises(GameError, match="only a Python game"):
        _ = sim.variables


def test_how_a_users_tests_end(program, pytester, port, monkeypatch):
    monkeypatch.setenv("PATH", os.fspath(pytester.path))  # No Xvfb.
    pytester.makeconftest(f"""
        import pytest
        pytest.MonkeyPatch().setattr({PORT_NAME!r}, {port})
    """)
    pytester.makepyfile(f"""
        import pytest
        GAME = {str(program)!r}

        @pytest.mark.vgc_console(GAME, args=["--say", "hi"])
        def test_marker(vgc_console):
            vgc_console.link().expect(b"hi")

        @pytest.mark.vgc_console(GAME)
        def test_press(vgc_console):
            vgc_console.press("a")

        def test_screenshot(vgc_desktop_pair):
            vgc_desktop_pair(GAME).a.screenshot("a.png")

        def test_crash(vgc_desktop_pair):
            vgc_desktop_pair(GAME, args=["--say", "crash"]).traffic.wait_until(lambda: False)

        def test_never_enables(vgc_desktop_pair):
            vgc_desktop_pair(GAME, args=["--after", "-1"], timeout=0.1)
    """)
    result = pytester.runpytest_subprocess("-p", "no:hypothesispytest", "-rs")
    result.assert_outcomes(passed=1, skipped=2, failed=2)
    result.stdout.fnmatch_lines(
        [
            "*crashed*",
            "*last words*",
            "*never calls enable_multiplayer()*",
            "SKIP*Xvfb and xdotool*",
        ]
    )


@needs_linux
@pytest.mark.slow
def test_each_game_of_a_pair_has_its_own_saves_and_finds_them_after_a_restart(
    program, vgc_desktop_pair
):
    def saved():
        traffic = vgc_desktop_pair(program, args=["--say", "save"]).traffic
        traffic.wait_until(lambda: len(traffic) == 4, PATIENCE)
        return sorted(sent.data.decode().split(" ", 1) for sent in traffic if sent.data != b"save")

    (first_a, a), (first_b, b) = saved()
    assert (first_a, first_b) == ("1", "1") and a != b
    assert saved() == [["2", a], ["2", b]]
