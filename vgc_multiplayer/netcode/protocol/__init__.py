"""The netcode's messages. ``docs/protocols/netcode.md`` describes them byte by byte.

The modules of this package hold what both ends need in order to write and read them.
"""

import struct
from collections.abc import Callable
from enum import IntEnum
from typing import Annotated, NamedTuple

from ...messages import Message, Size, u8, u16, u32, u64
from ..rules import MAX_GAME_NAME

Send = Callable[[bytes], object]

PROTOCOL = 2
"""The protocol that we speak. A hello gives it after its names."""
HELLO_FORMAT = 1
"""A hello's ``protocol`` field. It never changes, so that peers of any age can read a hello."""
MAGIC = b"VGCN"
NOBODY = 255
"""In place of a player: the winner of a draw, or the author of the host's own notices."""

TIMEOUT = 5.0
"""Seconds of silence after which either side ends the session."""

MAX_DATAGRAM = 1200
LANE_MESSAGE = 1160
"""The largest message in a datagram. It leaves room for the token, and for encryption."""
MAX_RUNS = 16
"""The most runs of equal inputs that one message may carry."""
MAX_BATCH = 128
"""The most inputs in all the runs of one message."""
MAX_FALLBACKS = 8
MAX_TEXT = 500
"""Bytes of a name, a line of chat or a reason."""

HEARTBEAT = 0.5
"""Seconds between messages while nothing changes."""
HISTORY = 64
"""Snapshots that a guest with ``Can.KEEP_HISTORY`` keeps."""
LARGEST, WINDOW = 16_384, 32_768
"""A computer's largest message, and the unconfirmed bytes at which its pipe counts as full."""
CONSOLE_LARGEST = CONSOLE_WINDOW = 512
CABLE_WINDOW = 128
"""For a console on our own port. With no network to fill, more would only queue, and add lag."""


class Kind(IntEnum):
    """A message's first byte. 3, 6 and 7 belong to protocol 1, and must not be reused."""

    HELLO = 1
    GOODBYE = 2
    JOINED = 4
    LEFT = 5
    PING = 8
    PONG = 9
    REMATCH = 10
    CHAT = 11
    JOIN = 12
    SEATED = 13
    CONTROLS = 14
    UPDATE = 15
    PIECE = 16
    COMMAND = 17
    EVENT = 18
    READY = 19
    PRESENCE = 20
    REDIRECT = 21
    FALLBACKS = 22
    LIST_ROOMS = 23
    ROOMS = 24
    LANE_KEYS = 25
    FORWARD = 26


LAST_KIND = max(Kind)
"""Any later one is from a newer protocol, and is skipped."""


class Can:
    """The bits of a guest's capabilities."""

    REJOIN = 1
    REDIAL = 2
    KEEP_HISTORY = 4
    INFLATE = 8
    SEAL = 16
    TLS = 32
    ALL = 63


class Phase(IntEnum):
    """Where a match stands. The values are those of a snapshot's ``phase`` byte."""

    WAITING = 0
    """The room has too few players to start."""
    COUNTDOWN = 1
    """The match starts in ``Session.countdown`` seconds. Inputs move nothing yet."""
    PLAYING = 2
    """The rules are running."""
    OVER = 3
    """``Session.winner`` is decided. A new match starts when everyone has asked for a rematch."""
    OPPONENT_LEFT = 4
    """A player left a game that has no ``join``. A new match starts when the room is full again."""


IN_MATCH = Phase.COUNTDOWN, Phase.PLAYING
BETWEEN_MATCHES = Phase.WAITING, Phase.OPPONENT_LEFT
MATCH_ENDED = Phase.OVER, Phase.OPPONENT_LEFT


class LaneOffer(NamedTuple):
    """Where a guest may send datagrams, and what they must begin with. Port 0 means no lane."""

    port: int = 0
    token: int = 0


class Hello(Message, type_byte=Kind.HELLO, packed=True):
    magic: Annotated[bytes, Size(4)]
    protocol: u8
    prefers_host: bool
    nonce: u32
    game: Annotated[str, Size(MAX_GAME_NAME)]
    version: u16
    state_size: u16
    input_size: u8
    names: bytes
    """The player's name, a zero, the room's, a zero, and the sender's ``PROTOCOL``."""


class Joined(Message, type_byte=Kind.JOINED, packed=True):
    player: u8
    name: str


class Left(Message, type_byte=Kind.LEFT, packed=True):
    player: u8


class Chat(Message, type_byte=Kind.CHAT, packed=True):
    player: u8
    text: str


class Join(Message, type_byte=Kind.JOIN, packed=True):
    protocol: u8
    capabilities: u16
    layouts: u32
    largest: u16
    window: u16
    input: u16
    event: u16
    token: Annotated[bytes, Size(16)]
    ticket: Annotated[bytes, Size(32)]
    later: bytes = b""
    """Optional parts, which ``join.py`` reads and writes."""


class Seated(Message, type_byte=Kind.SEATED, packed=True):
    protocol: u8
    capabilities: u16
    player: u8
    ticks_per_snapshot: u8
    epoch: u8
    resumed: bool
    command: u16
    window: u16
    grace: u16
    token: Annotated[bytes, Size(16)]
    udp_port: u16
    lane_token: u64
    later: bytes = b""


class Presence(Message, type_byte=Kind.PRESENCE, packed=True):
    player: u8
    away: bool
    ready: bool
    later: bytes = b""


class Redirect(Message, type_byte=Kind.REDIRECT, packed=True):
    ticket: Annotated[bytes, Size(32)]
    address: str


class Fallbacks(Message, type_byte=Kind.FALLBACKS, packed=True):
    addresses: str


class Forward(Message, type_byte=Kind.FORWARD, packed=True):
    """From one node of a cluster to another, before the hello of the client that it carries."""

    ticket: Annotated[bytes, Size(32)]
    room: Annotated[bytes, Size(16)]
    host: str


class ListRooms(Message, type_byte=Kind.LIST_ROOMS, packed=True):
    game: Annotated[str, Size(MAX_GAME_NAME)]
    """Empty for every game."""
    later: bytes = b""


class ListedRoom(Message, packed=True):
    id: u32
    """Random and never 0. A room's number would give away how many private ones there are."""
    game: Annotated[str, Size(MAX_GAME_NAME)]
    players: u8
    seats: u8
    phase: u8
    open: bool
    """Whether another player could be seated now."""


class Rooms(Message, type_byte=Kind.ROOMS, packed=True):
    total: u32
    """How many there are, of which ``rooms`` may be only the first."""
    rooms: list[ListedRoom]


REMATCH = bytes([Kind.REMATCH])
READY = bytes([Kind.READY])

# The frequent messages are plain structs, for speed. All but the last two have bytes after them.
CONTROLS = struct.Struct("<BBBHHHIH")  # Kind, epoch, flags, input, seen, event, received, stamp.
RUN = struct.Struct("<BH")  # How many equal inputs, and the moment on the screen at the last.
# Kind, epoch, tick, the base's age, input applied, command run, echo, match, phase, detail, flags.
UPDATE = struct.Struct("<BBIHHHHBBBB")
PIECE = struct.Struct("<BBHH")  # Kind, the whole's serial number, index, count.
COMMAND = struct.Struct("<BHB")  # Kind, number, type.
EVENT = struct.Struct("<BHIB")  # Kind, number, tick, type.
PING = struct.Struct("<BI")  # Kind, and a stamp that the pong repeats.
TOKEN = struct.Struct("<Q")

LANE_KEYS = struct.Struct("<BHQ")  # Kind, port, token. Then the guest's key, and the server's.
KEY_SIZE = 32

# An update's flags.
VOTED, OTHERS_VOTED, PAUSED, RESTING, ECHOED, TOO_LARGE, DEFLATED = 1, 2, 4, 8, 16, 32, 64
HAS_SEEN, LOST_STATE = 1, 2  # The flags of controls.

STAMPS_A_SECOND = 10_000
MOMENTS_A_TICK = 16
"""A moment is a point between ticks: it says what was on a player's screen."""


def ahead(number: int, of: int) -> int:
    """How far one 16-bit counter is past another, across wrap-around. Negative if behind."""
    return (number - of + 0x8000) % 0x10000 - 0x8000


def ahead32(tick: int, of: int) -> int:
    """The same for ticks, which are sent as 32 bits."""
    return (tick - of + 0x80000000) % 0x100000000 - 0x80000000


def pong(ping: bytes) -> bytes:
    return bytes([Kind.PONG]) + ping[1:]


def clean(text: str) -> str:
    """A peer's text on one line, without the control characters that a terminal could act on."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def fitted(text: str) -> str:
    """As much of the text as ``MAX_TEXT`` bytes hold."""
    return text.encode(errors="replace")[:MAX_TEXT].decode(errors="ignore")
