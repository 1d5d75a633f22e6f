"""Rules that exit, hang or run too long."""

import contextlib
import dataclasses
import functools
import gc
import io
import operator
import pdb
import queue
import re
import signal
import sys
import threading
import time

import pytest

from support import WINDOWS, until
from vgc_multiplayer import Code
from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.games import maze, pongbreak
from vgc_multiplayer.netcode.protocol.hello import RefusedError
from vgc_multiplayer.server import Limits
from vgc_multiplayer.server.rooms import interrupts, overruns
from vgc_multiplayer.server.rooms.lobby import Lobby
from vgc_multiplayer.server.rooms.overruns import Overrun, Penalties
from vgc_multiplayer.server.rooms.watchdog import Watchdog

# An interruption may strike a finalizer that the rules set off, and is then simply raised again.
pytestmark = pytest.mark.filterwarnings(
    "ignore:(?s).*overruns.Overrun:pytest.PytestUnraisableExceptionWarning"
)

needs_signals = pytest.mark.skipif(WINDOWS, reason="needs Unix signals")


def spin(*_):
    while True:
        pass


def spin_and_catch(*_):
    while True:
        with contextlib.suppress(Exception):
            spin()


def catch_everything(*_):
    while True:
        try:  # noqa: SIM105
            time.sleep(100)
        except BaseException:
            pass


def catch_everything_around_a_clean_up(*_):
    while True:
        with contextlib.suppress(BaseException):
            queue.Queue().get()  # Which is inside a ``with`` and a ``finally`` of its own.


def catch_everything_on_one_line(*_):
    exec("while True:\n  try: queue.Queue().get()\n  except: pass")


def catch_once(*_):
    with contextlib.suppress(BaseException):
        sleep()
    sleep()


def catch_and_return(*_):
    with contextlib.suppress(BaseException):
        spin()


def sleep(*_):
    time.sleep(100)


def backtrack(*_):
    re.match(r"(a+)+$", "a" * 64 + "b")


class Spinner:
    def __call__(self, *_):
        spin()


def raising(error):
    def hook(*_):
        raise error

    return hook


def repeated(function):
    """A decorator whose own loop hangs, around a function that returns."""

    @functools.wraps(function)
    def again(*arguments):
        while not function(*arguments):
            pass

    return again


class Watched:
    """A lobby under a watchdog, whose rooms are in play with no players."""

    def __init__(self, rules, rooms, limit, clock):
        self.rules, self.lobby = rules, Lobby([rules], Limits(), monotonic())
        # Before the watchdog, since on a busy machine a sound ``start`` can take over the limit.
        self.rooms = [self.open_room(str(number)) for number in range(rooms)]
        self.watchdog = Watchdog(self.lobby, limit / 1000, clock, interval=0.01)
        self.closed = False

    def open_room(self, name):
        room = self.lobby.room_for(self.rules, name, monotonic())
        room.phase = type(room.phase).PLAYING
        return room

    def poll(self):
        with self.watchdog:
            self.lobby.schedule.run_next(monotonic)
            self.watchdog.sweep()

    def close(self):
        if not self.closed:
            self.closed = True
            self.watchdog.close()


@pytest.fixture
def host(stack):
    gc.disable()  # Or an interruption may land in a finalizer, which pytest takes for an error.
    stack.callback(gc.enable)

    def host(rooms=1, limit=30, clock=monotonic, **hooks):
        watched = Watched(dataclasses.replace(maze.RULES, **hooks), rooms, limit, clock)
        stack.callback(watched.close)
        return watched

    return host


def until_closed(watched):
    until(lambda: watched.poll() or not watched.lobby.rooms)


@pytest.mark.slow
@pytest.mark.parametrize("part", ["start", "step", "join", "leave", "move", "winner", "visible"])
def test_any_hook_that_hangs_closes_that_room_alone(serve, part, caplog):
    hook = repeated(lambda *_: False)
    s = serve(pongbreak.RULES, dataclasses.replace(maze.RULES, **{part: hook}), rules_ms=1)
    rules = dataclasses.replace(maze.RULES, **{part: lambda *_: None})
    bystander, victim = s.join(pongbreak), s.join(maze, rules)
    if part == "leave":
        s.leave(s.join(maze))
    assert s.wait(lambda: victim.ended).code is Code.RULES_FAILED
    assert not bystander.ended and s.server.load.rooms == 1 and "ran for too long" in caplog.text


@pytest.mark.parametrize("part", ["start", "step", "join", "leave", "move", "winner"])
def test_sys_exit_closes_that_room_alone(serve, part, caplog):
    faulty = dataclasses.replace(maze.RULES, **{part: lambda *_: sys.exit(3)})
    s = serve(pongbreak.RULES, faulty)
    harmless = dataclasses.replace(maze.RULES, **{part: lambda *_: None})
    bystander, victim = s.join(pongbreak), s.join(maze, harmless)
    if part == "leave":
        s.leave(s.join(maze, harmless))
    assert s.wait(lambda: victim.ended).code is Code.RULES_FAILED
    assert not bystander.ended and s.server.load.rooms == 1 and "SystemExit: 3" in caplog.text


@pytest.mark.parametrize("error", [BaseException, GeneratorExit, KeyboardInterrupt])
def test_so_does_anything_else_that_the_rules_raise(host, caplog, error):
    until_closed(host(step=raising(error)))
    assert error.__name__ in caplog.text


@pytest.mark.parametrize(
    ("handler", "error"),
    [(signal.default_int_handler, KeyboardInterrupt), (lambda *_: sys.exit(), SystemExit)],
)
def test_the_operators_signal_is_not_the_rules_fault(host, stack, handler, error):
    stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, handler))
    watched = host(step=lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(error):
        until_closed(watched)
    assert signal.getsignal(signal.SIGINT) is handler
    with pytest.raises(error):  # Rules also run between polls, as when a player is kicked.
        watched.rooms[0].advance(0.0)
    assert watched.lobby.rooms


@pytest.mark.parametrize(
    "step",
    [
        spin_and_catch,
        functools.partial(spin, 1),
        Spinner(),
        repeated(lambda _: False),
        functools.partial(operator.call, spin),  # Written in C.
        *(pytest.param(f, marks=needs_signals) for f in (sleep, backtrack, catch_everything)),
        pytest.param(catch_everything_around_a_clean_up, marks=needs_signals),
        pytest.param(catch_everything_on_one_line, marks=needs_signals),
    ],
)
def test_rules_that_hang_are_interrupted_and_the_log_says_where(host, caplog, step):
    until_closed(host(step=step))
    assert "ran for too long" in caplog.text and "test_overruns.py" in caplog.text
    assert "watchdog.py" not in caplog.text


@needs_signals
@pytest.mark.parametrize("step", [catch_once, catch_everything])
@pytest.mark.parametrize("tracer", [None, lambda *_: None], ids=["none", "the program's"])
def test_getting_past_a_bare_except_leaves_tracing_as_it_was(host, stack, step, tracer):
    stack.callback(sys.settrace, sys.gettrace())
    sys.settrace(tracer)
    until_closed(host(step=step))
    assert sys.gettrace() is tracer


@needs_signals
def test_an_alarm_during_a_check_does_nothing(host):
    def ringing_clock():  # Which is read inside each check, on both threads.
        if threading.current_thread() is threading.main_thread():
            signal.raise_signal(signal.SIGVTALRM)
        return monotonic()

    until_closed(host(step=sleep, clock=ringing_clock))


def test_time_in_a_debugger_does_not_count(host):
    class SlowTypist(io.StringIO):
        def readline(self):
            time.sleep(0.2)
            return "continue\n"

    debugger = pdb.Pdb(stdin=SlowTypist(), stdout=io.StringIO(), nosigint=True, readrc=False)

    def step(_):
        debugger.set_trace()
        return []

    watched = host(step=step, limit=100)
    watched.rooms[0].advance(0.0)
    watched.watchdog.sweep()
    assert watched.lobby.rooms


def test_turns_that_are_each_within_the_limit_cannot_take_all_the_time(host, caplog):
    until_closed(host(step=lambda _: time.sleep(0.1), limit=200))
    assert "ran for too long" in caplog.text


def test_catching_the_interruption_does_not_save_the_room(host, caplog):
    until_closed(host(step=catch_and_return))
    assert "ran for too long" in caplog.text


def test_a_start_that_hangs_is_a_refusal(host):
    with pytest.raises(RefusedError, match="error in the game's rules"):
        host(rooms=0, start=spin).open_room("")


def test_a_server_on_another_thread_is_guarded_too(host, caplog):
    thread = threading.Thread(target=until_closed, args=[host(step=spin)], daemon=True)
    thread.start()
    thread.join(30)
    assert "ran for too long" in caplog.text


@needs_signals
def test_a_programs_own_signal_handler_is_left_alone(host, stack, monkeypatch):
    monkeypatch.setattr(interrupts, "_handlers", [])  # In case another test has left a server open.

    def ours(*_):
        raise AssertionError

    with contextlib.closing(host(rooms=0)) as watched:
        watched.poll()
        assert not any(signal.getitimer(signal.ITIMER_VIRTUAL))
    assert signal.signal(signal.SIGVTALRM, ours) == signal.SIG_DFL
    stack.callback(signal.signal, signal.SIGVTALRM, signal.SIG_DFL)
    with contextlib.closing(host(step=spin)) as watched:
        until_closed(watched)
    assert signal.getsignal(signal.SIGVTALRM) is ours


def test_only_the_rules_own_time_and_code_are_interrupted(host, monkeypatch):
    watched = host(step=lambda _: None, winner=lambda _: None)
    (room,), turns = watched.rooms, []
    monkeypatch.setattr(room, "_send_snapshots", lambda now: turns.append(time.sleep(0.15)))
    room.advance(0.0, room.ticks_per_snapshot)
    watched.watchdog.sweep()
    assert turns and not room.closed


def test_a_stall_of_the_whole_process_is_one_check(host, clock):
    clock.hold()

    def step(_):
        for _ in range(2):
            clock.skip(100)
            time.sleep(0.04)

    (room,) = host(step=step, clock=clock, limit=1000).rooms
    room.advance(0.0)
    assert not room.closed


def test_a_game_that_always_hangs_costs_a_few_overruns_and_then_pauses(host):
    calls = []
    watched = host(rooms=50, step=lambda _: calls.append(1) or spin())
    until_closed(watched)
    assert len(calls) == overruns.CLOSE_ALL_FROM
    with pytest.raises(RefusedError) as refusal:
        watched.open_room("")
    assert refusal.value.reason.code is Code.TRY_AGAIN


def test_pauses_double_and_a_record_is_forgiven():
    penalties, rules = Penalties(), maze.RULES
    penalties.add(rules, 0.0)
    penalties.check_new_room(rules, 0.0)
    assert penalties.share_of_time(rules, 1.0) < 1 == penalties.share_of_time(pongbreak.RULES, 1.0)
    now = 0.0
    for pause in (30, 60, 120, 240, 480, 600, 600):
        penalties.add(rules, now)
        with pytest.raises(RefusedError):
            penalties.check_new_room(rules, now + pause - 1)
        penalties.check_new_room(rules, now := now + pause)
    assert penalties.share_of_time(rules, now + 600) == 1


def test_slow_turns_within_their_share_never_add_up():
    penalties = Penalties()
    assert max(penalties.spend(maze.RULES, 0.4, float(now)) for now in range(100)) < 1


def test_one_overrun_spares_the_games_other_rooms():
    lobby = Lobby([maze.RULES], Limits(), 0.0)
    first, second = (lobby.room_for(maze.RULES, name, 0.0) for name in "ab")
    lobby.penalties.add(maze.RULES, 0.0)
    lobby.fail(first, Overrun())
    assert first.closed and not second.closed


def test_no_collection_starts_while_another_threads_frames_are_read(monkeypatch):
    collecting = []
    monkeypatch.setattr(sys, "_current_frames", lambda: collecting.append(gc.isenabled()) or {})
    assert not interrupts.is_in_debugger(threading.get_ident())
    assert collecting == [False] and gc.isenabled()
