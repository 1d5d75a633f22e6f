"""The vectors to which ``web/test/vectors.test.ts`` holds the browser's end too."""

import functools
import json
import socket

import pytest
import spake2

from support import DATA
from support.sealing import seal
from vgc_multiplayer.pipe.transports.endpoint import join_address, parse_endpoint, parse_invitation
from vgc_multiplayer.pipe.transports.invitation import means_an_invitation
from vgc_multiplayer.pipe.transports.online.keys import Credential, KeyAgreement
from vgc_multiplayer.pipe.transports.online.protocol import (
    RelayHello,
    Role,
    parse_reply,
    short_mailbox,
)
from vgc_multiplayer.pipe.transports.sockets import tcp_channel

VECTORS = json.loads((DATA / "online-vectors.json").read_text())
unhex = bytes.fromhex


def agreement(exchange, role, monkeypatch):
    name = "SPAKE2_A" if role is Role.SHARE else "SPAKE2_B"
    entropy = unhex(exchange[role.name.lower()]["entropy"])
    side = functools.partial(getattr(spake2, name), entropy_f=lambda size: entropy)
    monkeypatch.setattr(spake2, name, side)
    return KeyAgreement(role, Credential(unhex(exchange["mailbox"]), unhex(exchange["secret"])))


def test_hellos_and_replies():
    for hello in VECTORS["hellos"]:
        role, mailbox = Role[hello["role"].upper()], short_mailbox(hello["digits"])
        assert RelayHello(role, mailbox, unhex(hello["token"])).encode().hex() == hello["bytes"]
    for data, name in VECTORS["replies"].items():
        reply = parse_reply(unhex(data))
        assert ("not-a-relay" if reply is None else reply.name.lower().replace("_", "-")) == name


@pytest.mark.parametrize("exchange", VECTORS["exchanges"])
@pytest.mark.parametrize("role", Role)
def test_key_exchanges(exchange, role, monkeypatch):
    ours, theirs = exchange[role.name.lower()], exchange[role.other.name.lower()]
    side = agreement(exchange, role, monkeypatch)
    *keys, reunion = side.finish(unhex(theirs["offer"]))
    assert side.offer.hex() == ours["offer"]
    assert [key.hex() for key in keys] == [
        each[key] for key in ("confirmation", "records") for each in (ours, theirs)
    ]
    assert {key: value.hex() for key, value in reunion._asdict().items()} == exchange["reunion"]


@pytest.mark.parametrize("name", VECTORS["bad_offers"])
def test_bad_offers(name, monkeypatch):
    side = agreement(VECTORS["exchanges"][0], Role.SHARE, monkeypatch)
    assert side.finish(unhex(VECTORS["bad_offers"][name])) is None


def test_records(stack):
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    near = stack.enter_context(socket.create_connection(listener.getsockname()))
    far = stack.enter_context(listener.accept()[0])
    key = unhex(VECTORS["records"]["key"])
    channel = seal(tcp_channel(near, near.getpeername()), key, key)
    for record in VECTORS["records"]["stream"]:
        channel.write(unhex(record["payload"]), record["kind"])
        assert far.recv(1024).hex() == record["sealed"]


@pytest.mark.parametrize("case", VECTORS["invitations"], ids=lambda case: ascii(case["text"]))
def test_invitations_and_links(case):
    if not case["code"]:
        with pytest.raises(ValueError, match="invitation") as error:
            parse_invitation(case["text"])
        assert "481516" not in str(error.value)
        return
    found = parse_invitation(case["text"])
    assert f"{found.mailbox}-{found.secret}" == case["code"]
    assert (found.relay and join_address(*found.relay).lower()) == case["relay"]
    assert means_an_invitation(case["text"])
    assert parse_endpoint(f"join:{case['text']}") == found


def test_a_link_is_never_taken_for_a_serial_ports_url():
    link = "https://ada.example.org/snake/#481516-234200@relay.example.org"
    with pytest.raises(ValueError, match="an invitation needs join: before it") as error:
        parse_endpoint(link)
    assert "234200" not in str(error.value)
