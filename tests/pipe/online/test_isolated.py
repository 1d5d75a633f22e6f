"""Runs each file of ``isolated/`` in a network of its own."""

from pathlib import Path

import pytest

from support.namespaces import pytest_in_own_network

FILES = sorted(Path(__file__).with_name("isolated").glob("inside_*.py"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
@pytest.mark.slow
def test_in_a_network_of_its_own(path):
    pytest_in_own_network(path)
