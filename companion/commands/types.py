import json
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from vgc_multiplayer.messages import Measure
from vgc_multiplayer.messages.headers import portability, read_header
from vgc_multiplayer.messages.headers.model import (
    DataMember,
    Enumeration,
    Header,
    HeaderError,
    Labels,
    Struct,
    Union,
    Values,
    flattened,
)
from vgc_multiplayer.messages.headers.writer import write_module
from vgc_multiplayer.text import printable

from ..terminal.output import say, styled
from .options import UserPath, compiler_flags, compiler_options

_SHOWN = ("console", "desktop")


@click.command("types")
@click.argument("path", metavar="HEADER", type=UserPath(click.Path(path_type=Path)))
@click.option("--json", "as_json", is_flag=True, help="Print sizes and offsets as JSON.")
@click.option("--python", is_flag=True, help="Print a Python module of the messages.")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=UserPath(click.Path(dir_okay=False, path_type=Path), wildcards=False),
    help="Write the Python module to FILE, or with --json, the JSON.",
)
@click.option(
    "--check", is_flag=True, help="Exit 1 if a layout differs between machines, or is unknown."
)
@compiler_options
def command(
    path: Path, as_json: bool, python: bool, output: Path | None, check: bool, **compiler: list[str]
) -> None:
    """Show how the console and a 64-bit desktop lay out the structs of a C++ file.

    It needs no compiler, system headers or SDK. Warnings, and the structs that were left out, go
    to stderr.

    Example: vgc types messages.hpp -o messages.py
    """
    if as_json and python:
        raise click.UsageError("give --json or --python, not both.")
    if output and output.exists() and path.exists() and output.samefile(path):
        raise click.UsageError(f"-o {output} would overwrite the header.")
    try:
        header = read_header(path, compiler_flags(**compiler))
    except HeaderError as error:
        raise click.ClickException(printable(str(error))) from None

    if as_json or python or output:
        data = (_as_json(header) if as_json else write_module(header)).encode()
        if output:
            output.write_bytes(data)
        else:
            click.echo(data, nl=False)
    else:
        for name in header.structs["console"] | header.structs["desktop"]:
            _show(name, header)

    for name, reason in header.left_out.items():
        say(f"left out: {name}: {reason}")
    if not (header.left_out or any(header.structs.values())):
        say(f"{path} defines no structs")
    warnings = portability.warnings(header)
    for warning in warnings:
        click.echo(f"{styled('warning', sys.stderr, fg='yellow')}: {printable(warning)}", err=True)
    if check and header.unreadable:
        unread = ", ".join(name for name in header.left_out if name in header.unreadable)
        raise click.ClickException(printable(f"could not read, and so not check: {unread[:400]}."))
    if check and warnings:
        raise click.ClickException("some messages would be misread on another machine.")


def _as_json(header: Header) -> str:
    layouts = {
        target: {
            name: {
                "size": struct.size,
                "offsets": {m.name: bit // 8 for m, bit in flattened(struct)},
            }
            for name, struct in header.structs[target].items()
        }
        for target in _SHOWN
    }
    return json.dumps(layouts, indent=1) + "\n"


def _show(name: str, header: Header) -> None:
    structs = [header.structs[target].get(name) for target in _SHOWN]
    sizes = [f"{struct.size} bytes" if struct else "absent" for struct in structs]
    rows: dict[str, list[str]] = {}
    for column, struct in enumerate(structs):
        for field, spelling, extent in _rows(struct) if struct else ():
            rows.setdefault(field, [spelling, "-", "-"])[1 + column] = extent
    width = max(len(name) - 2, *(len(field) + 1 + len(row[0]) for field, row in rows.items()), 24)
    title = f"{name:<{width + 2}}  {'console: ' + sizes[0]:<20}  desktop: {sizes[1]}"
    click.echo(styled(printable(title), sys.stdout, bold=True))
    for field, (spelling, console, desktop) in rows.items():
        line = printable(f"  {f'{spelling} {field}':<{width}}  {console:<20}  {desktop}")
        click.echo(line if console == desktop else styled(line, sys.stdout, fg="yellow"))
    target, known = next((t, struct) for t, struct in zip(_SHOWN, structs, strict=True) if struct)
    for note in _notes(known, header.labels[target]):
        click.echo(printable(f"  ({note})"))
    click.echo()


def _rows(struct: Struct) -> Iterator[tuple[str, str, str]]:
    """Each field's name, type and place. A union's members are indented under it."""
    for member in struct.members:
        name = member.name if struct.member(member.name) is member else f"{member.name} (hidden)"
        yield name, member.spelling, _extent(member, 0)
        if isinstance(union := member.type, Union):
            prefix = "" if union.anonymous else f"{member.name}."
            for inner in union.members:
                yield prefix + inner.name, f"  {inner.spelling}", _extent(inner, member.offset)


def _extent(member: DataMember, start: int) -> str:
    if member.bits:
        return f"at {start + member.offset}.{member.bit_offset % 8}, {member.bits} bits"
    return f"at {start + member.offset}, size {member.type.size or 'varies'}"


def _notes(struct: Struct, everything: dict[str, Labels]) -> Iterator[str]:
    """How this struct's messages are told from others."""
    labels = everything[struct.name]
    if labels.type_byte is not None:
        yield f"{struct.members[0].name} is its type byte: {labels.type_byte}"
    if labels.tags:
        yield f"tag: {_values(struct, labels.tags)}"
    for path, value in labels.hints.items():
        choices = [value, *labels.further_hints.get(path, ())]
        either = " or ".join(_values(struct, {path: choice}) for choice in choices)
        yield f"{'kind' if path in labels.strict else 'hint'}: {either}"
    for path, measures in labels.measures.items():
        yield f"{'.'.join(path)} {_measured(struct, measures)}"
    for selector in labels.selectors:
        yield f"{selector.member} is in use when {_values(struct, selector.values)}"
    if framed := labels.framed:
        values = everything[framed.name].tags
        yield f"follows {framed.bases[0]} when {_values(framed, values)}"


def _measured(struct: Struct, measures: list[Measure]) -> str:
    """What a field holds, such as ``measures 2 + 4n, with n of steps in use``."""
    rules = []
    for each in measures:
        per_item = "n" if each.per_item == 1 else f"{each.per_item}n"
        terms = [str(each.base)] * bool(each.base) + [per_item] * bool(each.per_item)
        rules.append(" + ".join(terms) or "0")
    verb = "may measure" if all(each.hint for each in measures) else "measures"
    counted = any(each.per_item for each in measures)
    rest = f", with n of {struct.members[-1].name} in use" if counted else " bytes"
    return f"{verb} {' or '.join(dict.fromkeys(rules))}{rest}"


def _values(struct: Struct, values: Values) -> str:
    words = []
    for path, value in values.items():
        kind: object = struct
        for step in path:
            assert isinstance(kind, Struct | Union)
            kind = kind.members[kind.places[step]].type
        named = kind.by_value.get(int(value)) if isinstance(kind, Enumeration) else None
        words.append(f"{'.'.join(path)} is {named[0] if named else repr(value)}")
    return " and ".join(words)
