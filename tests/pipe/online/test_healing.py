"""After any break, the two find each other again."""

import os

import pytest

from support import Log, channel_of, settle, until
from support.relays import GoBetween, RunningRelay
from vgc_multiplayer import Code
from vgc_multiplayer.pipe.transports.online import finders
from vgc_multiplayer.pipe.transports.online.protocol import HELLO_SIZE, MAGIC, is_short, parse_hello

pytestmark = pytest.mark.usefixtures("quick_retries")


def healed(friends):
    until(lambda: all(len(log.states) == 3 for log in friends.logs), *friends.links)
    for ours in friends.links:
        ours.send(b"again")
    until(lambda: all(b"again" in log.messages for log in friends.logs), *friends.links)
    assert [log.states for log in friends.logs] == 2 * [[True, False, True]]


def test_a_cut_is_one_disconnect_and_the_reunion_has_a_long_mailbox_and_fresh_keys(friends):
    invitation, seen = friends.sharer.invitation, friends.between.seen
    before = channel_of(friends.joiner)._encrypt(bytes(12), b"", None)
    seen.clear()
    friends.between.cut()
    healed(friends)
    assert [log.changes[1][1].code for log in friends.logs] == [Code.BROKEN, Code.BROKEN]
    assert not is_short(parse_hello(bytes(seen[seen.index(MAGIC) :][:HELLO_SIZE])).mailbox)
    assert channel_of(friends.joiner)._encrypt(bytes(12), b"", None) != before
    assert friends.sharer.invitation == invitation


def test_a_relay_that_restarts(friends, relay):
    relay.stop()
    until(lambda: friends.sharer.status.code is Code.NOT_LISTENING, *friends.links)
    relay.start()
    healed(friends)


def test_either_may_come_first_even_before_the_relay(relay, link):
    relay.stop()
    sharer = link(f"share:{relay.address}")
    joiner = link(f"join:{sharer.invitation}")
    relay.start()
    until(lambda: joiner.status.code is Code.NOT_SHARED, joiner)
    until(lambda: sharer.connected and joiner.connected, sharer, joiner)


def test_a_friend_who_restarts_uses_the_code_again_as_often_as_they_like(friends, link):
    sharer, joiner = friends.links
    for count in range(2, 6):
        joiner.disable()
        joiner = link(f"join:{sharer.invitation}")
        until(lambda count=count: sharer.stats.connections == count, sharer, joiner)
    until(lambda: joiner.connected, sharer, joiner)
    joiner.drop()
    until(lambda: joiner.stats.connections == 2, sharer, joiner)


@pytest.mark.parametrize("restarted", [False, True])
def test_brief_visits_do_not_strand_a_friend_who_is_away(friends, link, clock, restarted):
    """As when someone runs ``vgc doctor`` to see why the friend has gone."""
    sharer, joiner = friends.links

    def take_the_seat():
        count, guest = sharer.stats.connections, link(f"join:{sharer.invitation}")
        until(lambda: guest.connected and sharer.stats.connections > count, sharer, guest)
        return guest

    def leave(guest):
        guest.disable()
        until(lambda: sharer.status.code is Code.LISTENING, sharer)

    if restarted:
        leave(joiner)
        joiner = take_the_seat()
        clock.skip(finders.SETTLING_TIME)
    leave(joiner)
    for _ in range(2):
        leave(take_the_seat())
    joiner.enable()
    until(lambda: sharer.connected and joiner.connected, sharer, joiner)


def test_a_confirmation_that_is_lost_does_not_strand_the_joiner(stack, relay, link):
    between = stack.enter_context(GoBetween(relay.port))

    def lose_the_first_confirmation(data):
        allowed = data[: max(0, HELLO_SIZE + 33 - len(sent))]  # The hello and the offer.
        sent.extend(data)
        return allowed

    sent, between.up = bytearray(), lose_the_first_confirmation
    sharer = link(f"share:{relay.address}")
    joiner = link(f"join:{sharer.invitation[:13]}@{between.address}")
    until(lambda: joiner._manager.streams, sharer, joiner)
    between.up = between.down
    between.cut()
    until(lambda: sharer.connected and joiner.connected, sharer, joiner)


def test_waiting_outlasts_the_relays_patience(stack, link):
    relay = stack.enter_context(RunningRelay(wait=100))
    sharer = link(f"share:{relay.address}")
    invitation = sharer.invitation
    until(lambda: relay.load.waiting, sharer)
    relay.pass_time(101)
    until(lambda: sharer.status.code is Code.RELAY_REFUSED, sharer)
    joiner = link(f"join:{invitation}")
    until(lambda: sharer.connected, sharer, joiner)


def test_a_quiet_pair_sends_keep_alives(friends, clock):
    for _ in range(20):
        friends.between.seen.clear()
        clock.skip(2)
        until(lambda: len(friends.between.seen) >= 4 * 29, *friends.links)  # Pings and answers.
    assert [log.everything[1:] for log in friends.logs] == [[], []]


def test_a_relay_that_swallows_everything_is_left(friends, clock):
    friends.between.up = friends.between.down = lambda data: b""
    until(lambda: clock.skip(2) or not friends.joiner.connected, friends.joiner)
    assert friends.logs[1].reason.code is Code.TIMED_OUT


def test_our_own_pause_is_not_the_friends_silence(friends, clock):
    clock.skip(3600)
    settle(*friends.links)
    assert all(ours.connected for ours in friends.links)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_holds_no_place_at_the_relay(spawn, port, link):
    spawn("relay", f"listen:127.0.0.1:{port}")
    sharer = link(f"share:127.0.0.1:{port}")
    until(lambda: sharer.status.code is Code.LISTENING, sharer)
    (descriptor,) = sharer._manager.watch
    if not (child := os.fork()):
        os._exit(os.path.exists(f"/dev/fd/{descriptor}"))
    assert os.waitpid(child, 0)[1] == 0
    log, joiner = Log(sharer), link(f"join:{sharer.invitation}")
    until(lambda: log.states == [True], sharer, joiner)


def test_a_draining_relay_lets_a_pair_heal_and_takes_no_invitation(
    friends, relay, link, monkeypatch
):
    monkeypatch.setattr("vgc_multiplayer.relay.relay.HEALING_TIME", 600)
    waiting = link(f"share:{relay.address}")
    until(lambda: relay.load.waiting, waiting, *friends.links)
    with relay.lock:
        relay.relay.drain()
    until(lambda: relay.load.refusals >= 2, waiting, *friends.links)  # Told, and then refused.
    waiting.disable()
    friends.between.cut()
    healed(friends)
    friends.joiner.disable()
    until(lambda: not relay.load.pairs, friends.sharer)
    with relay.lock:
        assert not relay.relay.drained
        monkeypatch.setattr("vgc_multiplayer.relay.relay.HEALING_TIME", 0)
        assert relay.relay.drained
