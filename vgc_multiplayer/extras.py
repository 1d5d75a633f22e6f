"""The optional libraries, and what to tell a user who lacks one."""

import sys
from importlib.util import find_spec

from .errors import Error

LIBRARIES = {
    "emulator": "pyelftools unicorn",
    "headers": "libclang",
    "online": "cryptography ifaddr spake2 websockets zeroconf",
    "server": "cryptography prometheus-client redis",
}
"""What each extra in ``pyproject.toml`` installs."""


class MissingExtraError(Error, ImportError):
    """A library of an extra is not installed."""


def missing_extra(extra: str, purpose: str, pip: str | None = None) -> str:
    """Say that ``purpose`` needs an extra, and how to install it.

    The command names the libraries and not this project, so it works from any folder, whether the
    project came from a wheel, a git URL or a clone. ``pip`` defaults to the running Python's.
    """
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    pip = pip or f"{python} -m pip"
    return f"{purpose} needs the {extra} extra: {pip} install {LIBRARIES[extra]}"


def require(extra: str, purpose: str, *modules: str) -> None:
    """Raise ``MissingExtraError`` unless ``modules`` are installed. It does not import them."""
    if not all(map(find_spec, modules)):
        raise MissingExtraError(missing_extra(extra, purpose))
