"""``except vgc_multiplayer.Error`` catches whatever the library defines."""

import ast
import builtins

from support import ROOT
from vgc_multiplayer import Error
from vgc_multiplayer.messages import DecodeError


def test_no_exception_derives_from_built_in_ones_alone():
    built_in = {name for name, cls in vars(builtins).items() if is_exception(cls)}
    strays = [
        node.name
        for path in (ROOT / "vgc_multiplayer").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ClassDef) and node.bases
        if set(map(ast.unparse, node.bases)) <= built_in
    ]
    assert set(strays) == {"Error", "Overrun"}  # That one must get past `except Exception`.


def test_a_decode_error_is_still_a_value_error():
    assert issubclass(DecodeError, Error) and issubclass(DecodeError, ValueError)


def is_exception(value):
    return isinstance(value, type) and issubclass(value, BaseException)
