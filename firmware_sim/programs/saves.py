"""Keeping a desktop build away from its maker's own save files.

The SDK saves under ``SDL_GetPrefPath``, which on Linux is ``$XDG_DATA_HOME/AUTHOR/TITLE``. On
macOS and Windows, SDL asks the system and reads no variable.
"""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator

from ..errors import ProgramError

Folder = str | os.PathLike[str]

CAN_MOVE_SAVES = sys.platform not in ("darwin", "win32")


@contextlib.contextmanager
def saves_folder(chosen: Folder | None) -> Iterator[str | None]:
    """Yield the chosen folder, or a temporary one; or None where saves cannot be moved.

    Raises:
        ProgramError: The chosen folder cannot be made, or cannot be used on this system.
    """
    if chosen is None and not CAN_MOVE_SAVES:
        yield None
    elif chosen is None:
        with tempfile.TemporaryDirectory(prefix="vgc-saves-", ignore_cleanup_errors=True) as folder:
            yield folder
    else:
        yield _prepare(os.path.abspath(os.path.expanduser(chosen)))


def _prepare(folder: str) -> str:
    problem = f"cannot keep saves in {folder}"
    if not CAN_MOVE_SAVES:
        raise ProgramError(f"{problem}: on this system a desktop build always uses its own folder")
    try:
        os.makedirs(folder, exist_ok=True)
    except FileExistsError:
        raise ProgramError(f"{problem}: it is a file; give a folder") from None
    except OSError as error:
        raise ProgramError(f"{problem}: {error.strerror}") from None
    if not os.access(folder, os.W_OK):  # The SDK would lose each save without a word.
        raise ProgramError(f"{problem}: it is read-only")
    return folder
