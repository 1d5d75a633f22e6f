"""Giving a desktop build's messages the console's struct layouts."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from vgc_multiplayer.targets import Target
from vgc_multiplayer.text import printable
from vgc_multiplayer.userfiles import SourceError

from ...errors import GameError
from ...findings import Finding

if TYPE_CHECKING:
    from vgc_multiplayer.messages.catalogue import Catalogue

TypesSource: TypeAlias = "str | os.PathLike[str] | Catalogue"

_MAX_REPORTS = 50  # Half of a console's findings, so that these cannot crowd out the others.


def load_types(types: TypesSource) -> "Catalogue":
    """Read a header or module. Raises ``GameError`` if it cannot be read."""
    from vgc_multiplayer.messages.catalogue import Catalogue

    try:
        return types if isinstance(types, Catalogue) else Catalogue(Path(types))
    except SourceError as error:
        raise GameError(str(error)) from None


class Layouts:
    """Converts each message. One of no known type is a finding, and passes unchanged.

    One that its receiver would misread raises ``GameError``, which halts the game.
    """

    def __init__(self, types: TypesSource, report: Callable[[Finding], None]) -> None:
        from vgc_multiplayer.messages.catalogue import NATIVE

        self._catalogue, self._native = load_types(types), NATIVE
        self._report = report
        self._reported: set[str] = set()

    def for_program(self, message: bytes) -> bytes:
        return self._convert(message, "console", self._native, "the PC")

    def for_pc(self, message: bytes) -> bytes:
        return self._convert(message, self._native, "console", "the game")

    def _convert(self, message: bytes, source: Target, target: Target, sender: str) -> bytes:
        from vgc_multiplayer.messages.convert import ConvertError, UnknownTypeError

        try:
            return self._catalogue.convert(message, source, target)
        except UnknownTypeError as error:
            cause = f"A message from {sender} was passed on unchanged: {printable(str(error))}."
            if len(self._reported) < _MAX_REPORTS:
                self._reported.add(cause)
                self._report(Finding("not-converted", cause))
            return message
        except ConvertError as error:
            problem = f"a message from {sender} cannot be converted: {error}"
            raise GameError(printable(problem)) from None
