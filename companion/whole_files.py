"""Writing a file so that a failure leaves no part of it, and spares the one that it replaces."""

import contextlib
import os
import shutil
from collections.abc import Iterator


@contextlib.contextmanager
def replacing(path: str) -> Iterator[str]:
    """Give a path to write, which becomes ``path`` if the block ends well.

    A device or a pipe is given as it is.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        yield path
        return
    target = os.path.realpath(path)
    partial = f"{target}.{os.getpid()}.part"
    try:
        open(partial, "xb").close()
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, partial)
        yield partial
        os.replace(partial, target)
    finally:
        with contextlib.suppress(OSError):
            os.remove(partial)
