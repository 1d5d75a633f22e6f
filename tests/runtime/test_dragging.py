"""Windows keeps SDL_PollEvent from returning while a window is dragged. Here that is forced."""

import ctypes
import threading
import time

import pytest

from companion.gui.model.controller import Controller
from companion.gui.windows import run_companion
from support import PATIENCE
from vgc_multiplayer.runtime import Scene, run


@pytest.fixture
def drag(monkeypatch):
    """``drag(done)`` blocks the next SDL_PollEvent until ``done()``, and then closes the window."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    from vgc_multiplayer.runtime.sdl import sdl2

    poll_event = sdl2.SDL_PollEvent

    def push(kind):
        sdl2.SDL_PushEvent(ctypes.byref(sdl2.SDL_Event(type=kind)))

    def drag(done, push=push):
        def blocked(event):
            monkeypatch.setattr(sdl2, "SDL_PollEvent", poll_event)
            deadline = time.monotonic() + PATIENCE
            while not done():
                assert time.monotonic() < deadline, "nothing ran during the drag"
                push(sdl2.SDL_WINDOWEVENT)
                time.sleep(0.002)
            push(sdl2.SDL_QUIT)
            return poll_event(event)

        monkeypatch.setattr(sdl2, "SDL_PollEvent", blocked)

    drag.push = push
    return drag


def test_the_companion_links_and_receives_during_a_drag(drag, console):
    pytest.importorskip("imgui_bundle")
    controller, records = Controller(console("player").endpoint), []
    controller.tap.sinks.append(records.append)
    drag(lambda: sum(record.kind == "message" for record in records) >= 3)
    run_companion(controller, lambda: False)
    assert [record.kind for record in records].count("connected") == 1


def test_a_game_is_updated_and_polled_during_a_drag(drag, console, link):
    ours, times, echoes = link(console().endpoint), [], []
    ours.message_received = echoes.append

    class Game(Scene):
        poll = staticmethod(ours.poll)

        def update(self, time_ms):
            times.append(time_ms)
            ours.send(b"tick")

    drag(lambda: len(echoes) >= 5)
    run(Game())
    assert len(times) >= 5 and times == list(range(10, 10 * len(times) + 1, 10))


def test_an_exception_during_a_drag_is_raised_when_it_ends(drag):
    calls = []

    class Game(Scene):
        def update(self, time_ms):
            calls.append(time_ms)
            raise KeyError("boom")

    drag(lambda: calls)
    with pytest.raises(KeyError, match="boom"):
        run(Game())
    assert calls == [10]


def test_another_threads_event_runs_nothing(drag, window):
    def push_from_a_thread(kind):
        thread = threading.Thread(target=drag.push, args=[kind])
        thread.start()
        thread.join()

    opened, calls, rounds = window((10, 10)), [], iter(range(20))
    drag(lambda: next(rounds, None) is None, push_from_a_thread)
    opened.events(lambda: calls.append(threading.current_thread()))
    assert set(calls) <= {threading.current_thread()}
