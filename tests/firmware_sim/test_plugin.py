"""The pytest plugin, as a user's own test run meets it."""

import sys

import pytest

from support import ROOT, run_python

DESKTOP_GAME = """
import os, socket, sys, time
assert os.environ["SDL_VIDEODRIVER"] == "offscreen" and sys.argv[-2] == "--connect"
with open("running", "x"):  # Fails if two copies ever overlap.
    pass
peer = socket.create_connection((sys.argv[-1], int(sys.argv[1])))
peer.recv(9)
peer.sendall(b"32BLMLTI\\2" + b"32BLUSER\\2\\0hi")
peer.recv(1)
time.sleep(0.2)
os.remove("running")
peer.sendall(b"32BLUSER\\3\\0bye")
time.sleep(60)
"""


@pytest.fixture
def run(pytester, port):
    pytester.makeconftest(f"""
        import pytest

        @pytest.fixture
        def sdk_port(monkeypatch):
            monkeypatch.setattr("firmware_sim.programs.desktop.listener.PORT", {port})
    """)

    def run(source, *flags):
        pytester.makepyfile(source)
        return pytester.runpytest_subprocess("-p", "no:hypothesispytest", *flags)

    return run


def test_the_documented_examples_pass(run):
    result = run((ROOT / "docs/examples/test_without_hardware.py").read_text())
    result.assert_outcomes(passed=5)


def test_an_unrelated_run_imports_nothing_of_ours_but_the_plugin(run):
    result = run("""
        import sys
        def test_it():
            ours = {m for m in sys.modules if m.startswith(("vgc_", "firmware_sim", "serial"))}
            assert ours == {"firmware_sim", "firmware_sim.pytest_plugin"}
    """)
    result.assert_outcomes(passed=1)


def test_it_loads_with_only_what_old_versions_of_pytest_and_pluggy_have():
    source = """if True:
        import sys, types
        pytest = sys.modules["pytest"] = types.ModuleType("pytest")
        pytest.fixture = lambda function: function
        pytest.hookimpl = lambda tryfirst=False, trylast=False: lambda function: function
        from firmware_sim import pytest_plugin as plugin
        item = object()
        plugin.pytest_runtest_call(item)
        for when in ("setup", "call", "teardown"):
            plugin.pytest_runtest_makereport(item, types.SimpleNamespace(when=when, excinfo=True))
        print("ran")
    """
    assert run_python(source) == "ran\n"


def test_a_games_path_may_be_relative_to_the_test_file(run, pytester):
    game = "def init(): enable_multiplayer()\ndef update(): send_message(b'%s')"
    pytester.makepyfile(
        **{"sub/games/near": game % "near", "both": game % "root", "sub/both": game % "sub"}
    )
    pytester.makepyfile(
        **{
            "sub/test_paths": """
                import pytest

                @pytest.mark.vgc_console("games/near.py")
                def test_positional(vgc_console):
                    vgc_console.link().expect(b"near")

                @pytest.mark.vgc_console(game="games/near.py", paced=True)
                def test_keyword(vgc_console):
                    vgc_console.link().expect(b"near")

                @pytest.mark.vgc_console("both.py")
                def test_the_current_folder_comes_first(vgc_console):
                    vgc_console.link().expect(b"root")
            """
        }
    )
    run("").assert_outcomes(passed=3)


def test_a_game_that_never_returns_fails_its_test_and_not_the_run(run, pytester):
    pytester.makepyfile(stuck="import time\ndef init(): pass\ndef update(): time.sleep(60)")
    result = run("""
        import pytest, firmware_sim.console
        firmware_sim.console._GAME_TIMEOUT = 0.1

        @pytest.mark.vgc_console("stuck.py")
        def test_stuck(vgc_console):
            vgc_console.link(0.3)

        def test_next():
            pass
    """)
    result.assert_outcomes(failed=1, errors=1, passed=1)
    result.stdout.fnmatch_lines(["*the game has not returned*"])


def test_findings_crashes_and_failed_waits_fail_the_test_and_explain(run, pytester):
    pytester.makepyfile(
        buggy="def init(): enable_multiplayer()\ndef update(): pass\n"
        "def message_received(data): 1 / 0"
    )
    result = run("""
        import pytest, serial

        def test_finding(vgc_console):
            with serial.serial_for_url(vgc_console.port) as port:
                port.write(b"32BLMLTI\\2")

        def test_missing_finding(vgc_console, monkeypatch):
            monkeypatch.setattr("firmware_sim.testing.console.FINDING_TIMEOUT", -0.9)
            vgc_console.expect_finding("cut-frame")

        @pytest.mark.vgc_console("buggy.py")
        def test_crash(vgc_console):
            vgc_console.link().send(b"x")

        def test_wait(vgc_console):
            link = vgc_console.link()
            link.send(b"\\x1b[2J")
            link.wait_until(lambda: False, timeout=0.2)

        def test_plain_assert(vgc_pair):
            vgc_pair[0].send(b"one")
            assert vgc_pair[1].receive(1) == b"two"
    """)
    result.assert_outcomes(failed=5)
    result.stdout.fnmatch_lines(
        [
            "answered-reply: *never to a 2.",
            "*expected finding did not occur: cut-frame",
            "ZeroDivisionError*",
            "*link status: connected to a console*",
            r"*out b'\x1b*(4 bytes)",
            "*Captured vgc call*",
            "*in  b'one'*",
        ]
    )


def test_waiting_on_one_of_a_pair_pumps_the_other(vgc_pair):
    host, guest = vgc_pair
    guest.message_received = guest.send
    for _ in range(50):
        host.send(bytes(60_000))
    assert host.flush(10)
    assert [host.receive(10) for _ in range(50)] == [bytes(60_000)] * 50
    host.drop()
    assert host.wait_connected(10) and host.is_host and not guest.is_host


@pytest.mark.slow
def test_desktop_games_take_turns_and_are_cleaned_up(run, pytester, port):
    pytester.makepyfile(game=DESKTOP_GAME)
    result = run(
        f"""
        import pytest, sys

        @pytest.mark.parametrize("number", range(4))
        def test_it(sdk_port, vgc_desktop_game, number):
            first = vgc_desktop_game(sys.executable, "game.py", "{port}")
            first.link.expect(b"hi")
            first.link.send(b"go")
            first.link.expect(b"bye")
            with pytest.raises(AssertionError, match="did not link"):
                vgc_desktop_game(sys.executable, "-c", "")
            assert first.process.poll() is not None
        """,
        *("-n", "2"),
    )
    result.assert_outcomes(passed=4)


def test_d7_a_desktop_game_that_dies_shows_its_stderr(run):
    python = sys.executable
    result = run(f"""
        def test_it(sdk_port, vgc_desktop_game):
            vgc_desktop_game({python!r}, "-c", "raise SystemExit('no ' + 'OpenGL')")
    """)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*exited with status 1*", "*no OpenGL"])


@pytest.mark.parametrize(
    "limit",
    [
        pytest.param(limit, marks=pytest.mark.vgc_console(**options))
        for limit, options in [
            (512, {}),
            (100, {"heap": 100}),
            (5000, {"heap": 5000, "lenient": True}),
            (65535, {"heap": 1 << 20}),
            (65535, {"lenient": True}),
        ]
    ],
)
def test_a_links_limit_follows_the_console(vgc_console, limit):
    link = vgc_console.link()
    with pytest.raises(ValueError, match="bytes"):
        link.send(bytes(limit + 1))
    link.send(bytes(limit))
    link.expect(bytes(limit), 20)


def test_a_test_that_expects_to_halt_the_console_can(vgc_console):
    link = vgc_console.link()
    vgc_console.expect_finding("message-too-large")
    link.send(bytes(4000))
    assert vgc_console.wait_until(lambda: vgc_console.findings, 20)[0].kind == "message-too-large"
