"""Whatever a client sends a lone relay, only that client suffers."""

import itertools
import random

import pytest

from support import until
from support.relay_fuzz import Fuzzer
from vgc_multiplayer.pipe.transports.online.protocol import RelayHello, Reply, Role
from vgc_multiplayer.relay import Relay, RelayLimits

ROOMY = RelayLimits(attempts=10**6)
TIGHT = RelayLimits(connections=11, mailboxes=2, attempts=30, bytes=20_000, wait=20)
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))]


@pytest.mark.parametrize("limits", [ROOMY, TIGHT], ids=["roomy", "tight"])
@pytest.mark.parametrize("seed", SEEDS)
def test_no_message_raises_harms_a_pair_or_is_left_behind(
    stack, port, dial, caplog, authority, seed, limits
):
    readings, browsers = itertools.count(), set()
    tls = {"cert": authority.files.cert, "key": authority.files.key}
    relay = Relay(f"listen:127.0.0.1:{port}", limits, clock=lambda: next(readings) / 100, **tls)
    stack.enter_context(relay)

    def wait(condition):
        return until(lambda: [relay.poll(0) for _ in range(20)] and condition())

    def pair_up(mailbox):
        peers = [dial(port) for _ in Role]
        for peer, role in zip(peers, Role, strict=True):
            peer.write(RelayHello(role, mailbox, bytes(16)).encode())
        wait(lambda: all(peer.seen.endswith(Reply.PAIRED.encode()) for peer in peers))
        return peers

    def turn():
        first.write(b".")
        sent.append(b".")
        relay.poll(0)
        browsers.update(each for each in relay._clients if each.is_browser and each.heard_at > 0)

    (first, second), sent = pair_up(b"bystanders' own!"), []
    del second.seen[:]
    Fuzzer(random.Random(seed), [port], turn, authority=authority).run(5000 if seed else 1000)
    wait(lambda: second.seen == b"".join(sent))
    wait(lambda: turn() or relay.load[:2] == (1, 0))
    assert relay.load.pairings > 3 and relay.load.refusals > 50
    assert browsers or not seed  # Some got as far as sending to a partner.
    assert not [record for record in caplog.records if record.exc_info]
    pair_up(b"newcomers' own!!")
