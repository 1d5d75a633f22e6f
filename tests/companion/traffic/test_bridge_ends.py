"""A bridge's two ends never link to each other."""

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from companion.traffic.self_link import kept_apart
from support import Log, until
from vgc_multiplayer import Link


@pytest.mark.parametrize(
    "ends",
    [
        ("listen:127.0.0.1", "connect:localhost"),
        ("connect:127.0.0.1", "listen:127.0.0.1"),
        ("auto", "connect:127.0.0.1"),
        ("listen:127.0.0.1", "auto"),
    ],
    ids=" ".join,
)
def test_two_ends_on_one_port_find_the_games_and_not_each_other(ends, port, stack, link):
    a, b = map(Link, kept_apart(*(f"{end}:{port}" for end in ends)))
    stack.enter_context(a)
    stack.enter_context(b)
    until(lambda: any("both ends use one port" in end.status for end in (a, b)), a, b)
    assert a.stats.connections == b.stats.connections == 0
    first = link(f"auto:{port}")
    until(lambda: {a.status.code, b.status.code} == {"connected", "listening"}, a, b, first)
    second = link(f"auto:{port}")
    until(lambda: a.connected and b.connected and second.connected, a, b, first, second)
    logs = Log(a), Log(b)
    first.send(b"1")
    second.send(b"2")
    until(lambda: sorted(log.messages for log in logs) == [[b"1"], [b"2"]], a, b)


def test_one_port_cannot_be_both_ends():
    result = CliRunner().invoke(vgc, ["bridge", "usb:COM9", "COM9"])
    assert result.exit_code == 2 and "one port" in result.stderr
