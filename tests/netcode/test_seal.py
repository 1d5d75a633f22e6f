"""The sealing of a lane's datagrams."""

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from hypothesis import given
from hypothesis import strategies as st

from vgc_multiplayer.netcode.guest.lane import GuestLane
from vgc_multiplayer.netcode.protocol import LANE_MESSAGE, MAX_DATAGRAM
from vgc_multiplayer.netcode.protocol.seal import WINDOW, Seal

UP, DOWN = b"u" * 32, b"d" * 32
_sender = Seal(UP, DOWN)
SEALED = [_sender.encrypt(b"%d" % number) for number in range(3 * WINDOW)]


def test_a_datagram_is_as_the_manual_says_and_fits():
    sent = []
    lane = GuestLane(7, sent.append, Seal(UP, DOWN))
    lane.send(b"first")
    lane.send(bytes(LANE_MESSAGE))
    one = (1).to_bytes(8, "little")
    assert sent[0] == b"\7" + bytes(7) + one + AESGCM(UP).encrypt(one + bytes(4), b"first", None)
    assert len(sent[1]) <= MAX_DATAGRAM


@given(st.lists(st.sampled_from([0, 1, 2, 100, 255, 256, 257, 258, 511, 512, 513, 767])))
def test_each_is_taken_once_in_any_order_within_the_window(numbers):
    seal, taken = Seal(DOWN, UP), set()
    for number in numbers:
        fresh = number not in taken and number > max(taken, default=0) - WINDOW
        assert seal.decrypt(SEALED[number]) == (b"%d" % number if fresh else None)
        taken |= {number} if fresh else set()


def test_one_that_is_changed_cut_or_reflected_is_refused_and_changes_nothing():
    seal, good = Seal(DOWN, UP), SEALED[0]
    changed = [good[:at] + bytes([good[at] ^ 128]) + good[at + 1 :] for at in range(len(good))]
    cut = [good[:size] for size in range(len(good))]
    assert {seal.decrypt(bad) for bad in [*changed, *cut, good + b"\0", seal.encrypt(b"0")]} == {
        None
    }
    assert seal.decrypt(good) == b"0"
