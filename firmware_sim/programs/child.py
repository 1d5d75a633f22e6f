"""Starting a process that cannot outlive us."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

# In a group of its own, a child misses the terminal's Ctrl-C, so that is never taken for a crash.
OWN_GROUP: dict[str, Any]
if sys.platform == "win32":
    OWN_GROUP = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    OWN_GROUP = {"start_new_session": True}


@contextlib.contextmanager
def child_process(
    command: Sequence[str], env: Mapping[str, str] = os.environ, **options: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a command for the ``with`` block, and then end it and all that it started.

    The options are ``Popen``'s.
    """
    import psutil

    from . import reaper

    mark = f"VGC_CHILD_{os.urandom(8).hex().upper()}"
    packages = str(Path(psutil.__file__).parent.parent)
    # The reaper starts first, so that there is no moment at which the child has none.
    with subprocess.Popen(
        [sys.executable, "-I", "-S", reaper.__file__, mark, packages],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        **OWN_GROUP,
    ) as watcher:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, env={**env, mark: "1"}, **OWN_GROUP, **options
        )
        family = reaper.Family(mark, process.pid)
        try:
            assert watcher.stdin
            watcher.stdin.write(b"%d\n" % process.pid)
            yield process
        finally:
            family.end()
            process.kill()
            process.wait()
            watcher.kill()
