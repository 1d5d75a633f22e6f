"""The folder in which a game keeps its files, apart from its maker's own."""

import contextlib
import os
import tempfile
from collections.abc import Iterator

from ..errors import ProgramError

Folder = str | os.PathLike[str]


@contextlib.contextmanager
def saves_folder(chosen: Folder | None) -> Iterator[str]:
    """Yield the chosen folder, or else a temporary one.

    Raises:
        ProgramError: The chosen folder cannot be made, or cannot be written to.
    """
    if chosen is None:
        with tempfile.TemporaryDirectory(prefix="vgc-saves-", ignore_cleanup_errors=True) as folder:
            yield folder
    else:
        yield _prepare(os.path.abspath(os.path.expanduser(chosen)))


def _prepare(folder: str) -> str:
    problem = f"cannot keep saves in {folder}"
    try:
        os.makedirs(folder, exist_ok=True)
    except FileExistsError:
        raise ProgramError(f"{problem}: it is a file; give a folder") from None
    except OSError as error:
        raise ProgramError(f"{problem}: {error.strerror}") from None
    if not os.access(folder, os.W_OK):  # The SDK would lose each save without a word.
        raise ProgramError(f"{problem}: it is read-only")
    return folder
