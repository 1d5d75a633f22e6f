"""The names, arguments and flags that users' programs depend on: tests/data/contract.txt."""

import dataclasses
import inspect
import pkgutil
import re

import click
import pytest

from companion.cli import vgc
from support import ROOT

TEXT = re.sub(r"\n +", " ", (ROOT / "tests/data/contract.txt").read_text("utf-8"))
OWNERS = dict(re.findall(r"^([\w. ]+):(.*)", TEXT, re.MULTILINE))
COMMANDS = [owner for owner in OWNERS if owner.startswith("vgc ")]


def has_member(owner, name):
    """True also of an attribute that only a class's instances have."""
    if hasattr(owner, name) or not inspect.isclass(owner):
        return hasattr(owner, name)
    if dataclasses.is_dataclass(owner) and name in {f.name for f in dataclasses.fields(owner)}:
        return True
    sources = [inspect.getsource(base) for base in owner.__mro__ if base.__module__ != "builtins"]
    return any(re.search(rf"self\.{name}\b[^(\n]*=", source) for source in sources)


def assert_accepts(function, arguments):
    """Check the calls that ``a, b=, *, c=`` allows: with every argument, and with the fewest."""
    signature = inspect.signature(function)
    parameters = [p for p in signature.parameters.values() if p.name != "self"]
    signature = signature.replace(parameters=parameters)
    positional, _, named = (re.findall(r"\w+=?", part) for part in arguments.partition("*"))
    required = {name: None for name in positional + named if not name.endswith("=")}
    positional, named = ([name.rstrip("=") for name in names] for names in (positional, named))

    bound = signature.bind(*positional, **{name: name for name in named})
    assert list(bound.arguments)[: len(positional)] == positional
    signature.bind(**required)


@pytest.mark.parametrize("path", [owner for owner in OWNERS if owner not in COMMANDS])
def test_names_and_arguments(path):
    owner = pkgutil.resolve_name(path)
    for name, call, arguments in re.findall(r"(\w+)(\((.*?)\))?", OWNERS[path]):
        assert has_member(owner, name), f"{path}.{name} has gone"
        if call:
            assert_accepts(getattr(owner, name), arguments)


@pytest.mark.parametrize("line", COMMANDS)
def test_flags(line):
    command = vgc.get_command(click.Context(vgc), line.removeprefix("vgc "))
    flags = {flag for option in command.params for flag in option.opts + option.secondary_opts}
    assert set(OWNERS[line].split()) <= flags
