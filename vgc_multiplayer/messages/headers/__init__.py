"""Reading message layouts out of a C++ file, through libclang."""

import importlib.util
import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ...extras import missing_extra
from .model import PARSE_SECONDS, TOO_SLOW, Header, HeaderError

_TOTAL_SECONDS = 120


def read_header(path: Path, flags: Sequence[str] = ()) -> Header:
    """Find how each target lays out a C++ file's structs.

    The reading is done by a child process, since some input crashes libclang or never finishes.

    Args:
        path: The header or source file.
        flags: A compiler's -I, -D and -U.

    Raises:
        HeaderError: The file cannot be read, has a syntax error or is past a limit, or libclang is
            not installed.
    """
    if not importlib.util.find_spec("clang"):
        raise HeaderError(missing_extra("headers", "reading a C++ header"))
    advice = "move the messages to a header of their own"
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", f"{__name__}.worker"],
            input=pickle.dumps((path, list(flags))),
            capture_output=True,
            timeout=_TOTAL_SECONDS,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))},
        )
    except subprocess.TimeoutExpired:
        raise HeaderError(f"{path} took over {_TOTAL_SECONDS} s to read; {advice}") from None
    if done.returncode == TOO_SLOW:
        raise HeaderError(f"{path} took over {PARSE_SECONDS} s to compile; {advice}")
    if done.returncode:
        raise HeaderError(
            f"libclang crashed on {path}, which is probably nested too deeply or expands too far; "
            + advice
        )
    result: Header | HeaderError = pickle.loads(done.stdout)  # Written by our own child.
    if isinstance(result, HeaderError):
        raise result
    return result
