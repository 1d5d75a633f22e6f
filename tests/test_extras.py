"""What a user who lacks an optional library is told."""

import re
import sys
import tomllib

import pytest

from support import ROOT
from vgc_multiplayer import Error
from vgc_multiplayer.extras import LIBRARIES, require

DECLARED = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
FOR_USERS = sorted(DECLARED.keys() - {"all", "bench", "dev", "test-web"})


@pytest.mark.parametrize("extra", FOR_USERS)
def test_the_advice_installs_what_the_extra_declares(extra):
    declared = sorted(re.match(r"[\w-]+", each)[0] for each in DECLARED[extra])
    assert LIBRARIES[extra].split() == declared


def test_all_has_every_extra_that_is_for_users():
    assert DECLARED["all"] == [f"vgc-multiplayer[{','.join(FOR_USERS)}]"]


def test_the_command_is_for_the_python_that_is_running(monkeypatch):
    require("headers", "reading", "json")
    monkeypatch.setattr(sys, "executable", "/my games/python")
    with pytest.raises(ImportError) as caught:
        require("headers", "reading", "json", "absent_library")
    command = '"/my games/python" -m pip install libclang'
    assert str(caught.value) == f"reading needs the headers extra: {command}"
    assert isinstance(caught.value, Error)
