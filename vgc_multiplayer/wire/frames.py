"""The two frames that exist on the wire."""

import struct

PREFIX = b"32BL"
HANDSHAKE_TAG = b"32BLMLTI"
MESSAGE_TAG = b"32BLUSER"

TAG_SIZE = 8
HANDSHAKE_SIZE = 9
HEADER_SIZE = 10
MAX_MESSAGE = 0xFFFF

LEAVE = 0
ANNOUNCE = 1
REPLY = 2

HEADER = struct.Struct("<8sH")


def handshake_frame(value: int) -> bytes:
    return HANDSHAKE_TAG + bytes((value,))


def message_frame(payload: bytes) -> bytes:
    return HEADER.pack(MESSAGE_TAG, len(payload)) + payload


def frame_size(frames: bytes | bytearray, start: int) -> int:
    """Measure the frame at ``start`` in bytes that we framed ourselves."""
    if frames.startswith(HANDSHAKE_TAG, start):
        return HANDSHAKE_SIZE
    length: int = HEADER.unpack_from(frames, start)[1]
    return HEADER_SIZE + length
