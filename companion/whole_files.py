"""Writing a file so that a failure leaves no part of it, and spares the one that it replaces."""

import contextlib
import os
import shutil
from collections.abc import Iterator

from .privacy import open_private


@contextlib.contextmanager
def replacing(path: str, *, private: bool = False) -> Iterator[str]:
    """Give a path to write, which becomes ``path`` if the block ends well.

    A device or a pipe is given as it is. A file keeps its permissions, unless it is to be
    ``private`` to its owner.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        yield path
        return
    target = os.path.realpath(path)
    partial = f"{target}.{os.getpid()}.part"
    try:
        open(partial, "xb", opener=open_private if private else None).close()
        if not private and os.path.exists(target):
            shutil.copymode(target, partial)
        yield partial
        os.replace(partial, target)
    finally:
        with contextlib.suppress(OSError):
            os.remove(partial)
