"""A float that wraps is blended alike in both languages."""

import random

import pytest

from companion.play.gamefile import load_globals
from support import builds
from vgc_multiplayer.games import SAMPLES
from vgc_multiplayer.netcode.states import blend

GAME = """
from typing import Annotated
from vgc_multiplayer.messages import Message, Size, Wraps, f32, u8
from vgc_multiplayer.netcode import Rules

class Input(Message):
    unused: u8 = 0

class State(Message):
    heading: Annotated[f32, Wraps(64)]
    x: f32
    dials: Annotated[list[Annotated[f32, Wraps(360)]], Size(2)]

RULES = Rules(name="dials", state=State, input=Input, start=print, move=print, step=print)
"""
PROGRAM = """
#include <cstdio>
#include "dials.hpp"

int main(int, char **paths) {
  FILE *file = std::fopen(paths[1], "rb");
  games::dials::State state, next;
  for (uint8_t bytes[33]; std::fread(bytes, sizeof bytes, 1, file);) {
    vgc::decode(bytes + 1, state), vgc::decode(bytes + 17, next);
    vgc::Blend{bytes[0] / 4.0f, games::dials::Rules::leap}.field(state, next);
    vgc::encode(state, bytes);
    for (int i = 0; i < 16; i++) std::printf("%02x", bytes[i]);
    std::printf("\\n");
  }
}
"""


@pytest.mark.slow
@pytest.mark.skipif(not builds.has("g++"), reason="needs g++")
def test_both_go_the_short_way_round(tmp_path):
    (tmp_path / "dials.py").write_text(GAME)
    (builds.generate(tmp_path / "dials.py", tmp_path) / "main.cpp").write_text(PROGRAM)
    builds.for_computer(tmp_path / "blend", "-DBLIT_API_VERSION_MINOR=2", tmp_path / "main.cpp")
    rules, dice = load_globals(str(tmp_path / "dials.py"), SAMPLES)["RULES"], random.Random(7)

    def state(signed):
        dials = [dice.randrange(-20, 20) % 360 for _ in range(2)]
        return rules.state(dice.randrange(64) - 32 * signed, dice.randrange(28), dials)

    cases = [(dice.randrange(4), state(n % 2), state(n % 2)) for n in range(400)]
    (tmp_path / "cases").write_bytes(
        b"".join(bytes([quarters]) + old.encode() + new.encode() for quarters, old, new in cases)
    )
    blended = builds.run(tmp_path / "blend", tmp_path / "cases").split()
    expected = [blend(old, new, quarters / 4, rules.leap) for quarters, old, new in cases]
    assert [rules.state.decode(bytes.fromhex(each)) for each in blended] == expected
