"""Whatever arrives, a game does not crash. Real matches, damaged, run under the sanitizers."""

import random
import struct
import subprocess

import pytest

from support import builds
from support.match.rig import HERE, INCLUDES, Command, Fault
from vgc_multiplayer.match.protocol import Hello, key_of, parse, seal
from vgc_multiplayer.match.words import decode

pytestmark = pytest.mark.slow


def first_tick_of(data, key):
    messages = (parse(data, key, due) for due in range(0, 256, 64))
    return next(filter(None, messages)).first_tick if data[3] >= 8 else 0


def damage(data, key, dice):
    """Most results have a right seal, or nothing behind it would be tried."""
    body = bytearray(data[: -2 if len(data) <= 8 else -4])
    for _ in range(dice.choice([1, 1, 1, 3])):
        at = dice.randrange(3, max(4, len(body)))
        if (how := dice.random()) < 0.6:
            values = [0, 1, 0x7F, 0xFF, dice.randrange(16), dice.randrange(256)]
            body[at : at + 1] = [dice.choice(values)]
        else:
            body[at:] = dice.randbytes(0 if how < 0.8 else dice.choice([1, 5, 70, 600]))
    if dice.random() < 0.1:
        return bytes(body)
    return seal(bytes(body), key if body[3:4] > b"\1" else 0, first_tick_of(data, key))


@pytest.mark.parametrize("rollback", [False, True])
def test_damaged_messages_crash_nothing(world, compiled, rollback):
    flags = *INCLUDES, *builds.SANITIZERS, "-DSCRIPTED", HERE / "machine.cpp"
    program = compiled("sanitized", lambda path: builds.for_computer(path, *flags))
    net = world(0, 20, 10)
    a, b = net.pair({"rollback": rollback}, {})
    b.fail(Fault.Nudge, 60)
    net.run(0.5)
    net.cut(a, b)
    net.link(a, b)
    net.run(1.5)
    assert a.phase == "Desync"
    b.do(Command.End)
    net.run(0.1)

    hello = [each for _, data in a.sent if isinstance(each := parse(data), Hello)][-1]
    key = key_of(hello.nonce, hello.echo)
    dice, script = random.Random(1), bytearray()
    for _ in range(100):
        share = dice.choice([0.02, 0.1, 0.5])
        for command, now, number, data in [*a.script, (Command.Destroy, 0, 0, b"")]:
            messages = [data]
            if command == Command.Deliver and dice.random() < (share if data[3] >= 8 else 0.4):
                messages = [damage(data, key, dice), data][: dice.choice([1, 2])]
                try:
                    assert decode(messages[0]).text.startswith("Match")
                except ValueError as error:
                    assert "damaged" in str(error)  # noqa: PT017
            for each in messages:
                script += struct.pack("4I", command, now, number, len(each)) + each
    done = subprocess.run(program, input=script, capture_output=True)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    assert int(done.stdout) > 2000
