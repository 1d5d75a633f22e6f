"""A symbolic link that follows the console's pty across replugs."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator

_PTY = re.compile(r"/dev/(pts/.+|ttys\d+)")
_SET_UP_TIME = 0.1  # A pty's maker may still set its mode, and so its time, after linking to it.


@contextlib.contextmanager
def claim_link(link: str) -> Iterator[None]:
    """Keep other simulators from this path, even while the console is unplugged and has no link.

    Raises:
        OSError: The path is in use, or its folder does not exist.
    """
    if sys.platform == "win32":
        raise OSError("a link needs a pty, which Windows lacks")
    import fcntl

    folder, name = os.path.split(link)
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"cannot make the link {link}: its folder does not exist")
    lock_path = os.path.join(folder, f".{name}.vgc-lock")
    with contextlib.ExitStack() as cleanup:
        try:
            lock = os.open(lock_path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644)
            cleanup.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            problem = f"{link} belongs to a simulator that is running"
            raise FileExistsError(f"{problem}; stop it, or choose another path") from None
        except OSError as error:
            raise type(error)(f"cannot make the link {link}: {error.strerror}") from None
        cleanup.callback(_remove, lock_path)
        if _is_stale(link):
            os.unlink(link)
        yield


def make_link(link: str, pty: str) -> None:
    """Raises ``FileExistsError`` if anything is at ``link``."""
    try:
        os.symlink(pty, link)
    except FileExistsError:
        raise FileExistsError(f"{link} already exists; choose another path for the link") from None


def remove_link(link: str, pty: str) -> None:
    """Remove ``link``, unless something else has taken its place."""
    with contextlib.suppress(OSError):
        if os.readlink(link) == pty:
            os.unlink(link)


def _is_stale(link: str) -> bool:
    """True for a link whose pty has closed, as after a simulator was killed."""
    if not (os.path.islink(link) and _PTY.fullmatch(os.readlink(link))):
        return False
    try:
        # A pty that is younger than the link is another one, which was given the same number.
        return os.stat(link).st_ctime > os.lstat(link).st_mtime + _SET_UP_TIME
    except FileNotFoundError:
        return True


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)
