"""What Tab offers at ``vgc monitor``'s prompt."""

import re
from collections.abc import Iterable, Iterator, Mapping

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from vgc_multiplayer.messages.codecs import Array, Codec, EnumCodec
from vgc_multiplayer.messages.layout import Compound, Layout
from vgc_multiplayer.messages.text import name_of

from ..traffic.decode import Types, schema_of
from ..traffic.filter import WORDS, column_name

_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_COMPARED = re.compile(r"([\w.\[\]]+)\s*(?:[=!<>]=|[<>]|\scontains\s)\s*$")
_CALL_PART = re.compile(r"(\w+)\s*=|(\w*)\(|(\))")
_LOOK_BACK = 2000  # Only this much of a line is looked at, however much was pasted.


class PromptCompleter(Completer):
    """Commands; the names in a filter; and a typed message's type, fields and enumerators."""

    def __init__(self, commands: Mapping[str, str], types: Types | None) -> None:
        self._commands, self._types = commands, types
        self._schema = schema_of(types)

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterator[Completion]:
        line = _STRING.sub("0", document.text_before_cursor[:_LOOK_BACK])
        if document.cursor_position > _LOOK_BACK or "'" in line or '"' in line:
            return
        if line.startswith("/") and " " not in line:
            word, choices = line, list(self._commands)
        elif line.startswith("/filter "):
            word = re.split(r"[^\w.\[\]]", line)[-1]
            choices = list(self._in_filter(line.removesuffix(word).removeprefix("/filter")))
        elif not line.startswith("/"):
            word = re.split(r"[^\w.]", line)[-1]
            choices = list(self._in_message(line.removesuffix(word)))
        else:
            return
        for choice in dict.fromkeys(choices):
            if choice.lower().startswith(word.lower()):
                yield Completion(choice, -len(word), display_meta=self._commands.get(choice))

    def _in_filter(self, before: str) -> Iterable[str]:
        if compared := _COMPARED.search(before):
            if compared[1] == "type":
                return self._schema.offered
            if compared[1] == "dir":
                return ["in", "out"]
            shapes = self._schema.shapes(compared[1].removeprefix("fields."))
            return [name for shape in shapes for name in shape.enumerators]
        if re.search(r"(^|[(!&|]|\b(and|or|not))\s*$", before):
            paths = self._schema.paths
            values = [path for path in paths if paths[path][0].holds != "struct"]
            return [*WORDS, *map(column_name, values), *self._schema.offered, "not"]
        return ["and", "or", "contains"]

    def _in_message(self, before: str) -> Iterable[str]:
        if not self._types:
            return []
        layouts = self._types.catalogue.layouts(self._types.target())
        if not before.strip():
            return [f"{name}(" for name in layouts]
        # For each bracket still open: its struct, and the fields given so far, the last one last.
        calls: list[tuple[Codec | None, list[str]]] = []
        for field, name, closing in _CALL_PART.findall(before):
            if closing:
                del calls[-1:]
            elif field and calls:
                calls[-1][1].append(field)
            elif not field:
                calls.append((_last_field(*calls[-1]) if calls else layouts.get(name), []))
        if not calls or not isinstance(struct := calls[-1][0], Compound):
            return []
        given = calls[-1][1]
        in_list = before.count("[") > before.count("]") and not re.search(r"\([^()\[]*$", before)
        if not in_list and before.rstrip().endswith(("(", ",")):
            return [f"{name}=" for name in struct.named if name not in given]
        codec = _last_field(struct, given)
        if isinstance(codec, EnumCodec):
            return codec.enum.__members__
        return [f"{name_of(codec)}("] if isinstance(codec, Layout) else []


def _last_field(struct: Codec | None, given: list[str]) -> Codec | None:
    """What the field being written holds, or for a list, what its items do."""
    if not (isinstance(struct, Compound) and given and given[-1] in struct.named):
        return None
    codec = struct.named[given[-1]].codec
    while isinstance(codec, Array):
        codec = codec.item
    return codec
