import sys

import pytest

WITH_HELD_TIMEOUTS = """if True:
    import os, sys, time, types
    from companion.cli import main
    from companion.commands import send
    from companion.traffic import panic, replay, runner

    signal_file, started = sys.argv.pop(1), []

    def clock():
        if not started and os.path.exists(signal_file):
            started.append(time.perf_counter())
            return 0.0
        return time.perf_counter() - started[0] if started else 0.0

    for module in (send, panic, replay, runner):
        module.time = types.SimpleNamespace(perf_counter=clock)
    main()
"""


@pytest.fixture
def spawn_held(spawn, tmp_path):
    """Like ``spawn``, but the command's timeouts stand still until ``.start_clock()``.

    So a timeout that a test must sit out can be short, however long the steps before it take.
    """

    def spawn_held(*arguments):
        signal_file = tmp_path / "clock started"
        words = map(str, [signal_file, *arguments])
        process = spawn(command=[sys.executable, "-c", WITH_HELD_TIMEOUTS, *words])
        process.start_clock = signal_file.touch
        return process

    return spawn_held
