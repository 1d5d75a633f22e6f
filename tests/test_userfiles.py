"""Running a user's own file."""

import sys

import pytest

from vgc_multiplayer.userfiles import SourceError, compile_file, run_module


@pytest.mark.parametrize("already_first", [False, True])
def test_the_import_path_is_left_as_it_was(tmp_path, monkeypatch, already_first):
    path = tmp_path.resolve() / "game.py"
    path.write_text("import sys\nseen = list(sys.path)\n")
    if already_first:
        monkeypatch.syspath_prepend(path.parent)
    before = list(sys.path)
    assert str(path.parent) in run_module(compile_file(path), path).seen
    assert sys.path == before


@pytest.mark.parametrize(
    ("first_line", "encoding"), [("", "utf-8"), ("", "utf-8-sig"), ("# coding: koi8-r", "koi8-r")]
)
def test_a_python_file_is_read_as_python_reads_it(tmp_path, first_line, encoding):
    (path := tmp_path / "game.py").write_bytes(f'{first_line}\r\nword = "Щит"'.encode(encoding))
    assert run_module(compile_file(path), path).word == "Щит"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ('word = "é"'.encode("utf-16"), "save it as UTF-8 .*-o FILE"),
        ('word = "e"'.encode("utf-16-le"), "save it as UTF-8"),
        ('\n\nword = "é"'.encode("cp1252"), "save it as UTF-8"),
        (b"# coding: unheard-of\n", "save it as UTF-8"),
        ('\nword = "é'.encode(), "line 2: unterminated string"),
    ],
)
def test_one_that_python_refuses_is_explained(tmp_path, source, words):
    (path := tmp_path / "game.py").write_bytes(source)
    with pytest.raises(SourceError, match=words):
        compile_file(path)
