"""Reading the files that users hand us, however their editor or shell saved them."""

import itertools
import os
import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source, module_from_spec
from pathlib import Path
from types import CodeType, ModuleType

import webencodings

from .errors import Error

SOURCE_LIMIT = 4 << 20

_module_numbers = itertools.count()


class SourceError(Error):
    """A file could not be read or compiled. The text names the file and the cause."""


def read_bytes(path: Path, kind: str) -> bytes:
    """Read a file of some ``kind``. Raises ``SourceError`` if that fails, or it is over 4 MiB."""
    try:
        with path.open("rb") as file:
            data = file.read(SOURCE_LIMIT + 1)
    except OSError as error:
        # For a folder, Windows would say that permission is denied.
        cause = "it is a folder; give a file inside it" if os.path.isdir(path) else error.strerror
        raise SourceError(f"cannot read {path}: {cause}") from None
    if len(data) > SOURCE_LIMIT:
        raise SourceError(f"{path} is over 4 MiB, which is too large for a {kind} file")
    return data


def decode(data: bytes) -> str:
    """Decode UTF-8, or the encoding that a BOM names. A byte that does not fit becomes U+FFFD."""
    return str(webencodings.decode(data, webencodings.UTF8)[0])


def compile_file(path: Path) -> CodeType:
    """Compile a Python file as Python would. Raises ``SourceError``, with a syntax error's line."""
    source = read_bytes(path, "source")
    try:
        return compile(source, str(path), "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        if not _is_python_text(source):
            raise SourceError(
                f"Python cannot read the encoding of {path}; save it as UTF-8 "
                "(PowerShell's > writes UTF-16, so give vgc types -o FILE instead)"
            ) from None
        line, problem = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise SourceError(f"{path}, line {line}: {problem}") from None


def _is_python_text(source: bytes) -> bool:
    try:
        return "\0" not in decode_source(source)
    except (SyntaxError, UnicodeError, LookupError):
        return False


def run_module(code: CodeType, path: Path, names: Mapping[str, object] | None = None) -> ModuleType:
    """Run a user's own file as a new module, which may import the files beside it.

    ``names`` are defined in it first. Whatever the file raises propagates.
    """
    name = f"{path.stem}_{next(_module_numbers)}"
    module = module_from_spec(ModuleSpec(name, SourceFileLoader(name, str(path))))
    vars(module).update(names or {}, __file__=str(path))
    folder = str(path.resolve().parent)
    added = folder not in sys.path
    if added:
        sys.path.append(folder)
    sys.modules[module.__name__] = module  # Dataclasses look their module up while it runs.
    try:
        exec(code, vars(module))
    finally:
        del sys.modules[module.__name__]
        if added and folder in sys.path:
            sys.path.remove(folder)
    return module
