"""The same bytes from both languages: the golden ones in vectors.json, and then seeded ones."""

import json
import random
import struct
from dataclasses import replace
from pathlib import Path

import pytest

from tests.cpp import bazaar
from tests.cpp.bazaar import Spot, State, Trader
from vgc_multiplayer.messages import DecodeError
from vgc_multiplayer.messages.layout import layout_of
from vgc_multiplayer.netcode import protocol
from vgc_multiplayer.netcode.protocol import Join, Kind, Seated, hello
from vgc_multiplayer.netcode.protocol.delta import apply_delta, make_delta
from vgc_multiplayer.netcode.protocol.fingerprint import fingerprint
from vgc_multiplayer.netcode.protocol.join import optional_parts
from vgc_multiplayer.netcode.states import blend, decode_strictly


def unpacked(vector):
    """Hex, in which ``00*9`` is nine zeros."""
    runs = (word.partition("*") for word in vector.split())
    return b"".join(bytes.fromhex(digits) * int(count or 1) for digits, _, count in runs)


VECTORS = json.loads(Path(__file__).with_name("vectors.json").read_text("utf-8"))
GOLDEN = {name: unpacked(vector) for name, vector in VECTORS["messages"].items()}
DELTAS = [[each and unpacked(each) for each in case] for case in VECTORS["deltas"]]
STATE = replace(
    bazaar.start(0), traders=[Trader(2, Spot(-1.25, 1000), [0.5])], noise=[0xBEEF], total=7
)


def test_python_writes_the_golden_messages():
    rules, state = bazaar.RULES, STATE.encode()
    ours = hello.make_hello(rules, 0, host=False, name="ada", room="")
    written = {
        "state": state,
        "server_hello": hello.SERVER_HELLO,
        "hello": ours.encode(),
        "join": Join(
            2, 1, fingerprint(rules), 512, 512, 0, 0, b"", b"", optional_parts(rules)
        ).encode(),
        "seated": Seated(2, 1, 2, 1, 1, False, 0, 512, 30, b"t" * 16, 0, 0).encode(),
        "update": protocol.UPDATE.pack(Kind.UPDATE, 1, 1000, 0, 0, 0, 0, 1, 2, 0, 0)
        + make_delta(layout_of(State), b"", state),
        "command": protocol.COMMAND.pack(Kind.COMMAND, 1, 0) + bazaar.Buy(258).encode(),
        "controls": protocol.CONTROLS.pack(
            Kind.CONTROLS, 1, 1, 3, 1000, 0, VECTORS["received"], 1000
        )
        + protocol.RUN.pack(3, 16_000)
        + bazaar.Input(-1, True, 5).encode(),
    }
    assert written == GOLDEN


@pytest.mark.slow
def test_cpp_writes_and_reads_the_golden_messages(driver):
    ask = driver("bazaar").ask
    answer = ask("golden")
    assert (answer["state"], answer["member"]) == ([GOLDEN["state"]], [-5])
    assert answer["title"] == [bazaar.TITLE.encode()]
    ask("update", 0, bazaar.Input().encode())
    ask("link", 1)
    assert ask("receive", 0, GOLDEN["server_hello"])["send"] == [GOLDEN["hello"], GOLDEN["join"]]
    ask("receive", 0, GOLDEN["seated"])
    ask("receive", 0, GOLDEN["update"])
    assert ask("report")["state"] == [GOLDEN["state"]]
    ask("command", 0, bazaar.Buy(258).encode())
    sent = ask("update", 100, bazaar.Input(-1, True, 5).encode())["send"]
    assert sent == [GOLDEN["command"], GOLDEN["controls"]]


def test_python_applies_the_golden_deltas():
    for base, delta, state in DELTAS:
        if state is None:
            with pytest.raises(DecodeError):
                apply_delta(base or b"", delta)
        else:
            assert apply_delta(base or b"", delta) == state


def test_cpp_applies_the_golden_deltas(driver):
    ask = driver("bazaar").ask
    for base, delta, state in DELTAS:
        answer = ask("delta", len(state or b"four"), base or b"", delta)
        assert answer["state"] == ([state] if state else [])


def test_both_make_the_same_of_any_delta(driver):
    ask, dice, applied = driver("bazaar").ask, random.Random(4), 0
    for _ in range(1500):
        base, delta = dice.randbytes(dice.randrange(90)), dice.randbytes(dice.randrange(12))
        try:
            state = apply_delta(base, delta)
        except DecodeError:
            assert not ask("delta", dice.randrange(90), base, delta)["state"]
        else:
            applied += 1
            assert ask("delta", len(state), base, delta)["state"] == [state]
            assert not ask("delta", len(state) + 1, base, delta)["state"]
    assert 200 < applied < 1300


def test_both_accept_and_refuse_the_same_states(driver):
    ask, dice, refused = driver("bazaar").ask, random.Random(5), 0
    floats = [float("nan"), float("inf"), -0.1, -0.1000001, 1000.0001, 1e6, -1000001]
    for _ in range(1000):
        data, at = bytearray(GOLDEN["state"]), dice.randrange(130)
        new = dice.choice([dice.randbytes(1), b"\2", struct.pack("<f", dice.choice(floats))])
        data[at : at + len(new)] = new
        try:
            expected = [decode_strictly(State, bytes(data)).encode()]
        except DecodeError:
            expected, refused = [], refused + 1
        assert ask("decode", 0, bytes(data))["state"] == expected, (at, new)
    assert 100 < refused < 900


def test_both_blend_alike(driver):
    ask, dice = driver("bazaar").ask, random.Random(6)

    def state():
        numbers = (4.0 * dice.randrange(9) for _ in range(99))  # Some are further apart than leap.
        traders = [
            Trader(key, Spot(next(numbers), next(numbers)), [next(numbers)] * dice.randint(1, 2))
            for key in dice.sample(range(4), dice.randint(0, 3))
        ]
        return replace(STATE, traders=traders, total=dice.randrange(9))

    for _ in range(200):
        old, new, quarters = state(), state(), dice.randrange(4)
        expected = blend(old, new, quarters / 4, bazaar.RULES.leap)
        assert ask("blend", quarters, old.encode(), new.encode())["state"] == [expected.encode()]
