"""The ``vgc`` command, and a reader for its captures. The modules in here are not public."""

import os
from collections.abc import Iterator
from typing import Any

__all__ = ["read_capture"]


def read_capture(
    path: str | os.PathLike[str], types: str | os.PathLike[str] | None = None
) -> Iterator[dict[str, Any]]:
    """Yield a capture's records one at a time, as the dicts that ``vgc show --json`` prints.

    Args:
        path: The capture.
        types: What ``--types`` takes: a C++ header, a Python module or a sample game's name. Each
            message that decodes then gains ``"type"``, ``"fields"`` and ``"decoded"``.

    Raises:
        OSError: The capture cannot be opened.
        vgc_multiplayer.Error: The types cannot be read, or a line is damaged. The text names the
            line, and the records before it have been yielded.
    """
    # Imported here, since every command loads this file, and `vgc --help` must start quickly.
    from pathlib import Path

    from .traffic import capture
    from .traffic.decode import Types, annotate
    from .traffic.selection import Selection

    known = None if types is None else Types(Path(types), [], None)
    with open(path, "rb") as file:
        for record in Selection(known, None).over(capture.read_capture(file, os.fspath(path))):
            yield annotate(record, known).to_dict()
