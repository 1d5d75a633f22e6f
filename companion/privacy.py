"""Keeping secrets from a computer's other users: in the process list, and in files of traffic.

Traffic can hold a rejoin token, a private room's name, or whatever a game sends.
"""

import contextlib
import os
import re
import stat
import sys
from collections.abc import Sequence

_OWNER_ONLY = 0o600

# An invitation, a private room's name, or a URL with a password. A false match does no harm.
_SECRET = re.compile(r"\bjoin\b|^doctor .*\d|--room|://.*@|password", re.DOTALL)


def hide_secret_arguments(arguments: Sequence[str]) -> None:
    """If the arguments may hold a secret, leave only the command's name in the process list."""
    if sys.platform != "win32" and _SECRET.search(" ".join(arguments)):
        from setproctitle import setproctitle

        setproctitle(f"vgc {arguments[0]}" if arguments[0].isalpha() else "vgc")


def open_private(path: str, flags: int) -> int:
    """An ``opener`` for ``open``, whose file only its owner can read, even if it was there before.

    A file that cannot be made private raises ``OSError``, and keeps its contents.
    """
    fd = os.open(path, flags & ~os.O_TRUNC, _OWNER_ONLY)
    try:
        if stat.S_ISREG(os.fstat(fd).st_mode) and flags & os.O_TRUNC:
            _make_private(fd)
            os.ftruncate(fd, 0)
    except OSError:
        os.close(fd)
        raise
    return fd


def make_output_private() -> None:
    """Make stdout private if it is an empty file, as after the shell's ``>``."""
    with contextlib.suppress(OSError):
        status = os.fstat(sys.stdout.fileno())
        if stat.S_ISREG(status.st_mode) and not status.st_size:
            _make_private(sys.stdout.fileno())


def _make_private(fd: int) -> None:
    # Windows has no modes: there a file is as private as its folder.
    if sys.platform != "win32" and os.fstat(fd).st_mode & 0o077:
        os.fchmod(fd, _OWNER_ONLY)
