"""Writing a screenshot."""

import os
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path


def write_png(path: str | os.PathLike[str], rows: Sequence[bytes | bytearray]) -> None:
    """Each row holds a byte of red, green and blue for each pixel."""

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", len(rows[0]) // 3, len(rows), 8, 2, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    chunks = map(chunk, (b"IHDR" + header, b"IDAT" + pixels, b"IEND"))
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
