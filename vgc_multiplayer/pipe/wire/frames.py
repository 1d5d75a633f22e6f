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

_HEADER = struct.Struct("<8sH")
pack_header = _HEADER.pack
unpack_header = _HEADER.unpack_from

SHORT = 1024
SHORT_HEADERS = [pack_header(MESSAGE_TAG, size) for size in range(SHORT + 1)]
"""By message size. Looking one up, rather than packing it, takes a tenth off a batched send."""


def handshake_frame(value: int) -> bytes:
    return HANDSHAKE_TAG + bytes((value,))


def message_frame(message: bytes) -> bytes:
    return pack_header(MESSAGE_TAG, len(message)) + message


def frame_size(frames: bytes | bytearray, start: int) -> int:
    """Measure the frame at ``start`` in bytes that we framed ourselves."""
    if frames.startswith(HANDSHAKE_TAG, start):
        return HANDSHAKE_SIZE
    length: int = unpack_header(frames, start)[1]
    return HEADER_SIZE + length
