"""Writing a game's C++ files into a folder."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any

from vgc_multiplayer.netcode import Rules

from .guest import guest_header
from .header import MARK, game_header
from .model import GenerateError, Model
from .names import Scope
from .starter import starter

GUEST_HEADER, MAIN = "vgc_guest.hpp", "main.cpp"

# Windows allows no file of these names, whatever its extension.
_DEVICES = ["con", "prn", "aux", "nul", *(f"{p}{n}" for p in ("com", "lpt") for n in range(10))]


class FileOutcome(StrEnum):
    WROTE = "wrote"
    UNCHANGED = "unchanged"
    KEPT = "kept"
    """A ``main.cpp`` was there already, and is never replaced."""


def write_project(
    rules: Rules[Any, Any], variables: Mapping[str, object], folder: Path
) -> dict[Path, FileOutcome]:
    """Write the two headers, and ``main.cpp`` if there is none.

    Args:
        rules: The game.
        variables: The globals of its file, for the constants.
        folder: It is made if need be.

    Returns:
        Each file's path, and what became of it.

    Raises:
        GenerateError: A console cannot hold the game, or a header would replace a file that we did
            not write. Nothing has been written.
        OSError: A file cannot be read or written.
    """
    model = Model(rules, variables)
    name = Scope([Path(GUEST_HEADER).stem, *_DEVICES]).claim(model.namespace) + ".hpp"
    headers = {
        folder / GUEST_HEADER: guest_header(),
        folder / name: game_header(model),
    }
    present = {path: _read(path) for path in headers}
    for path, text in present.items():
        if text.strip() and not text.lstrip().startswith(MARK):
            raise GenerateError(f"{path} was not written by vgc cpp: move it, or use another DIR")

    folder.mkdir(parents=True, exist_ok=True)
    outcomes = dict.fromkeys(headers, FileOutcome.UNCHANGED)
    for path, text in headers.items():
        if text != present[path]:  # Writing the same text would make the game build again.
            path.write_text(text, "utf-8", newline="\n")
            outcomes[path] = FileOutcome.WROTE
    program = starter(model, name)
    try:
        with (folder / MAIN).open("x", encoding="utf-8", newline="\n") as file:
            file.write(program)
    except FileExistsError:
        return outcomes | {folder / MAIN: FileOutcome.KEPT}
    return outcomes | {folder / MAIN: FileOutcome.WROTE}


def _read(path: Path) -> str:
    """A file's text, however an editor or Git has saved it since, or nothing if it is missing."""
    return path.read_text("utf-8-sig", "replace") if path.exists() else ""
