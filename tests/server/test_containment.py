"""Whatever a client sends, only that client suffers."""

import dataclasses
import random
import socket

import pytest

from support import frame, shake, tally
from support.servers import A_PING, context_of, join_messages, messages_in, metric, opening
from tests.server import fuzz
from vgc_multiplayer import Code
from vgc_multiplayer.netcode.authority import GuestConnection, JoinHandshake
from vgc_multiplayer.netcode.protocol import TOKEN, Can, Kind, Seated
from vgc_multiplayer.netcode.protocol.goodbye import read_goodbye

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_message_of_any_kind_harms_the_server_or_a_player(serve_in_steps, port, caplog, seed):
    s = serve_in_steps(fuzz.RULES, joins=10**6)
    bystanders = [s.join(fuzz, room=room) for room in ("", "shared")]
    sessions = [player.session for player in bystanders]
    fuzzer = fuzz.Fuzzer(random.Random(seed), [port], lambda: s.wait(lambda: True))
    fuzzer.run(20 if seed else 2)
    assert len(fuzzer.kinds) == 3 * (len(Kind) + 1) and s.server.load.refused_messages > 100

    s.wait(lambda: metric(s.server, "connections") == len(bystanders))
    for player, session in zip(bystanders, sessions, strict=True):
        s.flowing(player)
        assert player.session is session
    assert s.server.load[:2] == (2, 2) and len(context_of(s.server).lanes) == 2
    assert not metric(s.server, "rejoins_total")
    assert not [record for record in caplog.records if record.exc_info]


def test_a_games_name_that_is_not_utf_8_is_refused(serve, dial, port):
    s, raw, (hello, join) = serve(), dial(port), join_messages()
    raw.write(shake(1) + frame(hello.replace(b"pong", b"caf\xe9")) + frame(join))
    (goodbye,) = s.wait(lambda: messages_in(raw, Kind.GOODBYE))
    assert read_goodbye(goodbye).code is Code.MISMATCH and not s.join().ended


def test_a_command_that_fails_its_own_check_does_not_stop_the_next(serve):
    s = serve(fuzz.RULES)
    player, bad = s.join(fuzz), fuzz.Play(0, "bad")
    bad.slot = 9  # As a C++ guest, which has no such check, could send.
    player.session.command(bad)
    player.session.command(fuzz.Play(2, "good"))
    s.wait(lambda: player.session.state.words == "good")


def test_rules_that_raise_on_a_command_drop_its_sender_and_the_room_plays_on(serve, caplog):
    s = serve(dataclasses.replace(tally.RULES, command=lambda state, player, add: [][add.number]))
    bystander, sender = s.join(tally), s.join(tally)
    sender.session.command(tally.Add(1))
    assert s.wait(lambda: sender.ended).code is Code.RULES_FAILED and "IndexError" in caplog.text
    s.flowing(bystander)
    s.wait(lambda: list(bystander.session.names) == [0])
    assert s.server.load[:2] == (1, 1) and not metric(s.server, "away_players")


@pytest.mark.parametrize("where", ["handshake", "pipe", "lane", "check", "close"])
def test_an_exception_that_a_client_causes_drops_that_client_alone(
    serve, dial, port, stack, monkeypatch, caplog, where
):
    s, raw = serve(fuzz.RULES), dial(port)
    bystander = s.join(fuzz)
    owner, name = {
        "handshake": (JoinHandshake, "receive"),
        "check": (GuestConnection, "check"),
        "close": (GuestConnection, "close"),
    }.get(where, (GuestConnection, "receive"))
    sound = getattr(owner, name)

    def faulty(self, *arguments, **options):
        result = sound(self, *arguments, **options)
        guilty = {"handshake": True, "pipe": arguments[0] == A_PING, "lane": arguments[0] == A_PING}
        if guilty.get(where, True) and (owner is JoinHandshake or self.seat.name == "culprit"):
            raise ZeroDivisionError
        return result

    monkeypatch.setattr(owner, name, faulty)
    raw.write(opening(fuzz.RULES, name="culprit", capabilities=Can.KEEP_HISTORY))
    s.wait(lambda: messages_in(raw, Kind.SEATED) or raw.has_ended())
    if where == "lane":
        token = TOKEN.pack(Seated.decode(messages_in(raw, Kind.SEATED)[0]).lane_token)
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.sendto(token + A_PING, ("127.0.0.1", port))
    elif where in ("pipe", "close"):
        raw.write(frame(A_PING) if where == "pipe" else b"no frame at all")
    s.wait(raw.has_ended)
    s.wait(lambda: len(bystander.session.names) == 1 == metric(s.server, "connections"))
    s.flowing(bystander)
    assert "ZeroDivisionError" in caplog.text and not metric(s.server, "rejoins_total")
    assert where == "close" or b"could not be handled" in raw.seen
