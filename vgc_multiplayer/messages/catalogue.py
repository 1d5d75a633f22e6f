"""The message types of a header or a Python module, for tools that show and send any of them."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from ..prefix import PREFIX
from ..targets import Target
from ..userfiles import SourceError, compile_file, run_module
from .codecs import DecodeError
from .convert import ConvertError, UnknownTypeError, convert, needs_converting
from .decoded import Decoded, source_name
from .headers import read_header
from .headers.model import HeaderError
from .headers.writer import write_module
from .layout import Layout, compounds_in, layout_of
from .matcher import Matcher
from .message import Message
from .parser import parse
from .text import identity_of, name_of

NATIVE: Target = "windows" if sys.platform == "win32" else "desktop"
"""The layout of a desktop build on the system that we run on."""

_MAX_MESSAGE = 0xFFFF


class Catalogue:
    """The types that a C++ file or a ``.py`` file declares, in each machine's layout.

    Args:
        path: The file.
        flags: For a header, a compiler's -I, -D and -U.
        module: A module that is loaded already, to use in place of the file.

    Raises:
        SourceError: The file cannot be read, or declares no message types.
    """

    def __init__(
        self, path: Path, flags: Sequence[str] = (), module: ModuleType | None = None
    ) -> None:
        self.left_out: dict[str, str] = {}
        """Why each of a header's other structs cannot be a message, by name."""
        names = vars(module) if module else self._run(path, flags)
        self.rules: object = names.get("RULES")
        """The file's ``RULES``, if it is a netcode game."""
        hook = names.get("decode")
        self._hook = hook if callable(hook) and not isinstance(hook, type) else None
        self.has_hook = self._hook is not None
        """A module's ``decode`` may return types and fields that nothing declares."""
        declared = {
            value: layout_of(value)
            for value in names.values()
            if isinstance(value, type) and issubclass(value, Message) and value is not Message
        }
        if not (declared or self._hook or self.rules):
            reasons = "".join(f"; {name} is left out: {why}" for name, why in self.left_out.items())
            advice = reasons or "; a game that sends text or plain bytes needs no --types"
            raise SourceError(f"{path} declares no message types{advice}")

        def listed(variable: str, otherwise: list[Layout]) -> list[Layout]:
            if not isinstance(classes := names.get(variable), list):
                return otherwise
            wanted = {cls for cls in classes if isinstance(cls, type)}
            return [layout for cls, layout in declared.items() if cls in wanted]

        everything, parts = list(declared.values()), listed("PARTS", [])
        console, desktop = listed("CONSOLE", everything), listed("DESKTOP", everything)
        self._matchers = {
            "console": Matcher(console, parts),
            "desktop": Matcher(desktop, parts),
            "windows": Matcher(listed("WINDOWS", desktop), parts),
            # A web build has the console's long and a desktop's enum. So with no list of its own,
            # it is known to have only the structs that are alike on both.
            "web": Matcher(listed("WEB", [each for each in desktop if each in console]), parts),
        }
        self._identities = {
            target: {identity_of(layout): layout for layout in matcher.layouts}
            for target, matcher in self._matchers.items()
        }

    def layouts(self, target: Target) -> dict[str, Layout]:
        """Every type, by the name that ``encode`` and ``decode`` use."""
        # Where a payload may also come bare, its form with a header is declared later, and wins.
        return {name_of(layout): layout for layout in self._matchers[target].layouts}

    def differing(self, one: Target, other: Target) -> list[str]:
        """The names of the types that these two machines lay out differently, or may."""
        if one == other:
            return []
        theirs = self._identities[other]
        names = (
            name_of(layout)
            for identity, layout in self._identities[one].items()
            if identity in theirs and needs_converting(layout, theirs[identity])
        )
        return list(dict.fromkeys([*names, *self.lacking(one), *self.lacking(other)]))

    def lacking(self, target: Target) -> list[str]:
        """The names of the types that a console and a desktop have, with no layout for this one."""
        console, desktop = self._identities["console"], self._identities["desktop"]
        names = (
            name_of(layout)
            for identity, layout in console.items()
            if identity in desktop and identity not in self._identities[target]
        )
        return list(dict.fromkeys(names))

    def field_names(self) -> set[str] | None:
        """Every name that a type, or a step of a field's path, can have. None with a hook."""
        if self._hook:
            return None
        layouts = [layout for matcher in self._matchers.values() for layout in matcher.layouts]
        compounds = [*layouts, *(inner for layout in layouts for inner in compounds_in(layout))]
        fields = {source_name(field.name) for each in compounds for field in each.fields}
        return fields | set(map(name_of, layouts))

    def decode(self, data: bytes, target: Target) -> Decoded:
        """Decode one message.

        Raises:
            DecodeError: No type fits, or several do, or the module's ``decode`` failed.
        """
        failure = None
        try:
            if self._hook and (decoded := self._call_hook(data)):
                return decoded
        except DecodeError as error:
            failure = error
        try:
            return Decoded(self._matchers[target].decode(data), len(data), data=data)
        except DecodeError as error:
            raise failure or error from None

    def encode(self, text: str, target: Target) -> bytes:
        """Encode ``Name(field=value, ...)``. Raises ``ValueError``, saying what is wrong."""
        message: Message = parse(text, self._matchers[target].layouts)
        return message.encode()

    def convert(self, data: bytes, source: Target, target: Target) -> bytes:
        """Rewrite a message from the sender's layout to the receiver's.

        What a module's ``decode`` recognises is packed by hand, and so is returned as it is. So is
        a message of the C++ library.

        Raises:
            UnknownTypeError: Its type is unknown, or the receiver has no such type.
            ConvertError: The receiver would misread it: a value does not fit, or its type or a
                union's member is in doubt.
        """
        if data.startswith(PREFIX):
            return data
        best = self._matchers[source].best(data)
        failure = None
        try:
            if self._hook and (hooked := self._call_hook(data)):
                # A hook may just be choosing among the module's own structs.
                best = [each for each in best if each.cls is type(hooked.message)]
                if not best:
                    return data
        except DecodeError as error:
            failure = error
        results = set()
        for layout in best:
            if not (other := self._identities[target].get(identity_of(layout))):
                raise UnknownTypeError(f"{name_of(layout)} does not exist in the {target} layout")
            if layout.tail and needs_converting(layout, other):
                _require_hints(layout, data)
            results.add(convert(data, layout, other))
        if len(results) != 1:  # Types that cannot be told apart may still convert alike.
            problem = str(failure or self._matchers[source].explain_mismatch(data, best))
            raise ConvertError(problem) if results else UnknownTypeError(problem)
        if len(result := results.pop()) > _MAX_MESSAGE:
            raise ConvertError(f"it would grow to {len(result):,} bytes, and the limit is 65,535")
        return result

    def _call_hook(self, data: bytes) -> Decoded | None:
        assert self._hook
        try:
            result = self._hook(data)
            if result is None:
                return None
            if not isinstance(result, Message | Mapping):
                raise TypeError(f"it returned {type(result).__name__}, not a message, dict or None")
            decoded = Decoded(result, len(data), hand_packed=True)
            _ = decoded.fields, decoded.text  # Whatever is wrong with the result shows up here.
        except Exception as error:
            raise DecodeError(f"decode() failed: {type(error).__name__}: {error}") from None
        return decoded

    def _run(self, path: Path, flags: Sequence[str]) -> dict[str, Any]:
        if path.suffix.lower() != ".py":
            try:
                header = read_header(path, flags)
            except HeaderError as error:
                raise SourceError(str(error)) from None
            self.left_out = header.left_out
            code = compile(write_module(header), "<header>", "exec")
        else:
            code = compile_file(path)
        try:
            return vars(run_module(code, path))
        except Exception as error:
            raise SourceError(f"{path} failed to load: {type(error).__name__}: {error}") from None


def _require_hints(layout: Layout, data: bytes) -> None:
    """Refuse to convert if a hint fails: a flexible array makes a struct fit almost any size."""
    for hint in layout.hints:
        if not hint.passes(data):
            expected = getattr(hint.value, "name", hint.value)
            raise UnknownTypeError(
                f"only {name_of(layout)} fits {len(data)} bytes, and {hint.path} is not {expected}"
            )
