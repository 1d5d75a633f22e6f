"""Ending a process with everything that it started, even if its owner is killed first.

Run as a script, this waits on a pipe from the owner, which the system closes however the owner
ends. Linux's parent-death signal would do the same, but only there, and only for one process.
"""

import contextlib
import os
import sys
import time

if __name__ == "__main__":
    sys.path.append(sys.argv[2])  # Where psutil is: the script starts without site-packages.

import psutil

GRACE = 2.0
"""Seconds between asking a process to end and killing it."""

_STEP = 0.005


class Family:
    """A process and all that it started, even those that left its group or lost their parent.

    Args:
        mark: A variable in the first process's environment, which the others inherit.
        pid: The first process, which leads a session. None if it is not known.
    """

    def __init__(self, mark: str, pid: int | None) -> None:
        self._mark, self._pid = mark, pid
        self._known: set[psutil.Process] = set()
        self._first: psutil.Process | None = None
        with contextlib.suppress(psutil.Error):
            if pid:
                self._first = psutil.Process(pid)
                self._known.add(self._first)

    def end(self) -> None:
        """Ask them all to end, and kill those that have not within ``GRACE``."""
        try:
            members = self._find()
            for process in members:
                with contextlib.suppress(psutil.Error):
                    process.terminate()
                    process.resume()  # A stopped process cannot act on the request.
            _wait_for(members, time.perf_counter() + GRACE)
        finally:
            give_up = time.perf_counter() + GRACE
            while members := self._find():  # On a busy computer one search can outlast the grace.
                for process in members:
                    with contextlib.suppress(psutil.Error):
                        process.kill()
                _wait_for(members, give_up)
                if time.perf_counter() >= give_up:
                    break

    def _find(self) -> list[psutil.Process]:
        # The session's number is the first process's id, which a stranger may have been given.
        reused = self._pid and psutil.pid_exists(self._pid)
        reused = reused and not (self._first and self._first.is_running())
        session = None if reused else self._pid
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                in_session = sys.platform != "win32" and os.getsid(pid) == session
                if in_session or self._mark in _environment_of(process):
                    self._known.add(process)
        for process in list(filter(_is_alive, self._known)):
            with contextlib.suppress(psutil.Error):
                self._known.update(process.children(recursive=True))
        return list(filter(_is_alive, self._known))


def _environment_of(process: psutil.Process) -> dict[str, str]:
    """Wait out an ``exec``, during which Linux shows no environment and no command line."""
    give_up = time.perf_counter() + GRACE
    while not (environment := process.environ()):
        if process.cmdline() or not process.exe() or time.perf_counter() >= give_up:
            return dict(process.environ())  # The exec may have ended since the last look.
        time.sleep(_STEP)
    return dict(environment)


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


def _wait_for(processes: list[psutil.Process], deadline: float) -> None:
    """Unlike psutil's own wait, this leaves a child's exit status for its ``Popen``."""
    while any(map(_is_alive, processes)) and time.perf_counter() < deadline:
        time.sleep(_STEP)


if __name__ == "__main__":
    family = Family(sys.argv[1], int(sys.stdin.readline() or 0) or None)
    sys.stdin.read()
    family.end()
