"""The modules beside a game's file, kept apart from those beside another game's.

Python has one table of modules. So whichever game is about to run has its own put in that table,
and its folder on the path. Any way of importing then works, and every module keeps its plain name.
"""

import dataclasses
import functools
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from vgc_multiplayer.netcode.rules import Rules, hooks_of


class HelperModules:
    """What the games in one folder have imported from it, or from below it."""

    _all: ClassVar[dict[Path, "HelperModules"]] = {}
    current: ClassVar["HelperModules | None"] = None

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._modules: dict[str, ModuleType] = {}
        self._hidden: dict[str, ModuleType] = {}  # Other modules of the same names, set aside.
        self._added: list[str] = []  # What the game has put on the path, within its own folder.
        self._outer_path: list[str] = []
        self._our_path: list[str] = []
        self._known: set[str] = set()  # The names in ``sys.modules`` when it was last examined.
        self._count = 0  # Its length then, which is a cheap sign of a new import.

    @classmethod
    def beside(cls, file: Path) -> "HelperModules":
        folder = file.resolve().parent
        return cls._all.setdefault(folder, cls(folder))

    def enter(self) -> None:
        """Make imports find this folder's modules, until another folder is entered."""
        if (current := HelperModules.current) is self:
            return
        if current:
            current.leave()
        HelperModules.current, modules = self, sys.modules
        self._hidden = {name: modules[name] for name in self._modules if name in modules}
        modules.update(self._modules)
        if len(modules) != self._count:
            self._known, self._count = set(modules), len(modules)
        if sys.path != self._outer_path:
            self._outer_path = list(sys.path)
            self._our_path = self._path_from(self._outer_path)
        sys.path[:] = self._our_path

    def bind(self, rules: Rules[Any, Any]) -> Rules[Any, Any]:
        """Wrap each function of the rules, so that it enters this folder before it runs."""
        bound: dict[str, Any] = {name: self._bound(hook) for name, hook in hooks_of(rules).items()}
        return dataclasses.replace(rules, **bound)

    def _bound(self, hook: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(hook)
        def with_helpers(*arguments: Any) -> Any:
            if HelperModules.current is not self:
                self.enter()
            return hook(*arguments)

        return with_helpers

    def _path_from(self, outer: list[str]) -> list[str]:
        """Insert this folder in a path: after what is installed, but before any other game's."""
        others = set(HelperModules._all) - {self._folder}
        place = next((n for n, entry in enumerate(outer) if Path(entry).resolve() in others), None)
        place = len(outer) if place is None else place
        return [*self._added, *outer[:place], str(self._folder), *outer[place:]]

    def leave(self) -> None:
        """Hide this folder's modules from imports. Entering another folder calls this."""
        if sys.path != self._our_path:
            self._note_path()
        modules = sys.modules
        if len(modules) != self._count:
            self._note_modules()
        sys.path[:] = self._outer_path
        for name in self._modules:
            modules.pop(name, None)
        modules.update(self._hidden)

    def _note_path(self) -> None:
        """Note what the game added to ``sys.path``. Entries outside its folder stay for all."""
        outer = self._outer_path
        added = [entry for entry in sys.path if entry not in outer]
        own = [entry for entry in added if Path(entry).resolve().is_relative_to(self._folder)]
        self._added = [entry for entry in own if entry != str(self._folder)]
        self._outer_path = [entry for entry in sys.path if entry not in own]
        self._our_path = list(sys.path)

    def _note_modules(self) -> None:
        roots = {self._folder, *(Path(entry).resolve() for entry in self._added)}
        modules = sys.modules.copy()  # Another thread may be importing.
        for name in sorted(set(modules) - self._known):  # Each package before its modules.
            top, module = name.partition(".")[0], modules[name]
            if top in self._modules or (top == name and roots & _folders_holding(module)):
                self._modules[name] = module
        self._known, self._count = set(modules), len(modules)


def _folders_holding(module: ModuleType) -> set[Path]:
    if not (spec := getattr(module, "__spec__", None)):
        return set()
    places = spec.submodule_search_locations or [spec.origin] * spec.has_location
    return {Path(place).parent.resolve() for place in places}
