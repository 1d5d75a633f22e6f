"""Bytes that release 0.1.0 sent, with which consoles have been built. They must never change."""

from support import tally
from vgc_multiplayer.games import pong
from vgc_multiplayer.netcode import Session
from vgc_multiplayer.netcode.protocol.fingerprint import fingerprint, traits_of

HELLO = bytes.fromhex(
    "015647434e010073a9bef474616c6c79000000000000000000000001007000016164610044656e0002"
)
JOIN = bytes.fromhex("0c020c00aceb9a3100400080") + bytes(52)
COMMAND = bytes.fromhex("1101000002010000")
SERVER_HELLO = bytes.fromhex("015647434e0101") + bytes(27) + b"\2"
SEATED = bytes.fromhex("0d020c0001020100000000806400") + bytes(26)


def test_a_guest_sends_the_released_hello_and_command_and_only_adds_to_the_join():
    sent = []
    guest = Session(tally.RULES, sent.append, 0.0, name="ada", room="Den", seed=2)
    guest.receive(SERVER_HELLO, 0.0)
    guest.receive(SEATED, 0.0)
    guest.command(tally.Add(258))
    assert sent == [HELLO, JOIN + bytes(4) + traits_of(tally.RULES).encode(), COMMAND]


def test_a_host_seats_a_released_guest_and_runs_its_command():
    sent = []
    host = Session(tally.RULES, sent.append, 0.0, prefer_host=True, seed=1)
    for data in HELLO, JOIN, COMMAND:
        host.receive(data, 0.0)
    host.update(0.1, tally.still)
    assert sent[1] == SEATED and host.state.counters[1].commands == 1


def test_the_hashes_that_consoles_are_built_with_stay_the_same():
    assert fingerprint(pong.RULES) == 0xEB4174F7
    assert traits_of(pong.RULES).encode().hex() == "3a709fd4020003"
