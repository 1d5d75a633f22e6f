"""The child process of ``read_header``. A request comes on stdin, and the result goes to stdout."""

import contextlib
import pickle
import sys
from collections.abc import Sequence
from pathlib import Path

from .labels import label
from .measures import drop_repeated_rules
from .model import TARGETS, Header, HeaderError, LeftOutError, Reading
from .reader import Reader
from .translation_unit import TranslationUnit

_MEMORY_LIMIT = 2 << 30
_MAX_PASSES = 8


def read(path: Path, flags: Sequence[str]) -> Header:
    sources: dict[str, bytes] = {}
    readings = {}
    for target, own in TARGETS.items():
        try:
            readings[target] = _read(TranslationUnit(path.absolute(), [*own, *flags], sources))
        except HeaderError:
            if target in ("console", "desktop"):  # A header need not compile for the others.
                raise
    labels = {target: label(reading) for target, reading in readings.items()}
    left_out: dict[str, LeftOutError] = readings["desktop"].left_out | readings["console"].left_out
    for target, reading in readings.items():
        if reading.leave_out(left_out):
            labels[target] = label(reading)
    drop_repeated_rules(labels)
    return Header(
        path,
        {target: reading.structs for target, reading in readings.items()},
        labels,
        {name: refusal.reason for name, refusal in left_out.items()},
        {name for name, refusal in left_out.items() if refusal.unreadable},
        [
            place
            for place in readings["console"].stray_comments
            if place in readings["desktop"].stray_comments
        ],
    )


def _read(unit: TranslationUnit) -> Reading:
    """Read a translation unit, repeating while reading adds probes for the compiler."""
    reading = Reader(unit).read()
    for _ in range(_MAX_PASSES):
        if not unit.answer_probes():
            break
        reading = Reader(unit).read()
    return reading


def _limit_memory() -> None:
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_LIMIT, _MEMORY_LIMIT))


def main() -> None:
    path, flags = pickle.load(sys.stdin.buffer)
    _limit_memory()
    sys.setrecursionlimit(4000)
    result: Header | HeaderError
    try:
        result = read(path, flags)
    except HeaderError as error:
        result = error
    except (RecursionError, MemoryError):
        result = HeaderError(f"{path} is nested too deeply, or is too large, to be read")
    except Exception as error:
        result = HeaderError(f"cannot read {path}: {type(error).__name__}: {error}")
    sys.stdout.buffer.write(pickle.dumps(result))


if __name__ == "__main__":
    main()
