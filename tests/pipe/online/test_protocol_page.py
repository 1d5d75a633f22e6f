"""docs/protocols/relay.md, held against the product by a joiner that shares no code with it."""

import struct

import spake2
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from support import frame, shake, until
from vgc_multiplayer import Code

PREFIX = b"vgc-multiplayer 1 "


def join(peer, sharer, mailbox, password):
    """Link, trade a message, hang up, and return the mailbox and password for next time."""

    def take(size):
        until(lambda: len(peer.seen) >= size, sharer)
        return bytes(peer.seen.pop(0) for _ in range(size))

    def derive(info, size=32):
        return HKDF(SHA256(), size, None, PREFIX + info).derive(key)

    peer.write(b"VGCR\x01\x01" + mailbox + bytes(16))
    while (reply := take(6)) != b"VGCR\x01\x01":
        assert reply == b"VGCR\x01\x00"
    ours = spake2.SPAKE2_B(password, PREFIX + b"share " + mailbox, PREFIX + b"join " + mailbox)
    peer.write(ours.start())
    key = ours.finish(take(33))
    peer.write(derive(b"join confirmation"))
    assert take(32) == derive(b"share confirmation")

    sending, receiving = (
        ChaCha20Poly1305(derive(who + b" records")) for who in (b"join", b"share")
    )
    for number, (kind, payload) in enumerate([(9, b"new"), (0, shake(2) + frame(b"hello"))]):
        header = struct.pack("<BHH", kind, len(payload) + 16, ~(len(payload) + 16) & 0xFFFF)
        peer.write(header + sending.encrypt(number.to_bytes(12, "little"), payload, header))
    assert until(lambda: sharer.receive(0.01)) == b"hello"
    header = take(5)
    assert receiving.decrypt(bytes(12), take(header[1]), header) == shake(1)
    peer.close()
    until(lambda: sharer.status.code is Code.LISTENING, sharer)
    return derive(b"mailbox", 16), derive(b"secret")


def test_a_joiner_written_from_the_page_links_and_meets_again(relay, link, dial):
    sharer = link(f"share:{relay.address}")
    mailbox, secret = sharer.invitation[:13].encode().split(b"-")
    reunion = join(dial(relay.port), sharer, mailbox + bytes(10), secret)
    join(dial(relay.port), sharer, *reunion)
    assert sharer.stats.connections == 2
