"""What a caller and a relay say before they are paired. It needs no extra, and does no I/O."""

import struct
from enum import IntEnum
from typing import NamedTuple

from ..invitation import CODE_DIGITS

MAGIC = b"VGCR"
VERSION = 1
MAILBOX_SIZE = TOKEN_SIZE = 16

_HELLO = struct.Struct(f"4sBB{MAILBOX_SIZE}s{TOKEN_SIZE}s")
HELLO_SIZE = _HELLO.size
REPLY_SIZE = len(MAGIC) + 2


class Role(IntEnum):
    SHARE = 0
    JOIN = 1

    @property
    def other(self) -> "Role":
        return Role(1 - self)


class Reply(IntEnum):
    """After any but the first two, the relay hangs up."""

    WAITING = 0
    PAIRED = 1
    TAKEN = 2
    FULL = 3
    ADDRESS_FULL = 4
    TOO_MANY_MAILBOXES = 5
    TOO_MANY_ATTEMPTS = 6
    EXPIRED = 7
    BAD_HELLO = 8
    BAD_VERSION = 9
    CLOSING = 10

    def encode(self) -> bytes:
        return MAGIC + bytes((VERSION, self))


REFUSALS = {
    Reply.TAKEN: "someone else is at that mailbox",
    Reply.FULL: "it is full",
    Reply.ADDRESS_FULL: "it has too many connections from this address",
    Reply.TOO_MANY_MAILBOXES: "this address is waiting at too many mailboxes",
    Reply.TOO_MANY_ATTEMPTS: "this address has tried too many invitations this minute",
    Reply.EXPIRED: "the wait was too long",
    Reply.BAD_HELLO: "it got no hello that it understood",
    Reply.BAD_VERSION: "it speaks another version of the protocol",
    Reply.CLOSING: "it is shutting down",
}


class RelayHello(NamedTuple):
    role: Role
    mailbox: bytes
    token: bytes
    """Random. A caller that shows it again takes over its own earlier, dead, connection's place."""

    def encode(self) -> bytes:
        return _HELLO.pack(MAGIC, VERSION, *self)


def short_mailbox(digits: str) -> bytes:
    """The mailbox of an invitation."""
    return digits.encode().ljust(MAILBOX_SIZE, b"\0")


def is_short(mailbox: bytes) -> bool:
    return not any(mailbox[CODE_DIGITS:])


def parse_hello(data: bytes) -> RelayHello | Reply | None:
    """Return the hello, or the refusal that it has earned, or None if more must come."""
    if not MAGIC.startswith(data[: len(MAGIC)]):
        return Reply.BAD_HELLO
    if len(data) > len(MAGIC) and data[len(MAGIC)] != VERSION:
        return Reply.BAD_VERSION
    if len(data) < HELLO_SIZE:
        return None
    _, _, role, mailbox, token = _HELLO.unpack_from(data)
    return RelayHello(Role(role), mailbox, token) if role <= max(Role) else Reply.BAD_HELLO


def parse_reply(data: bytes) -> Reply | None:
    """Read ``REPLY_SIZE`` bytes. None if they are not a relay's."""
    if len(data) != REPLY_SIZE or not data.startswith(MAGIC):
        return None
    version, reply = data[len(MAGIC) :]
    return Reply(reply) if version == VERSION and reply <= max(Reply) else Reply.BAD_VERSION
