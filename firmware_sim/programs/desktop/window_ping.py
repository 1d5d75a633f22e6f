"""Waiting until a window's program has read its events, with X11's ``_NET_WM_PING``.

The SDK samples its buttons once a tick. A key that goes down and up while its window is busy, as
when Mesa prepares the first frame, is never seen. xdotool cannot ping, and Xlib would end our
process on a broken connection, so the four requests are written out here.
"""

import contextlib
import socket
import struct
import sys

_TIMEOUT = 2.0
_CHANGE_WINDOW_ATTRIBUTES, _INTERN_ATOM, _GET_PROPERTY, _SEND_EVENT = 2, 16, 20, 25
_ERROR, _REPLY, _CLIENT_MESSAGE, _SENT_BY_CLIENT = 0, 1, 33, 0x80
_EVENT_MASK, _SUBSTRUCTURE_NOTIFY = 1 << 11, 1 << 19


def ping_window(display: str, window: int) -> None:
    """Return when the window answers, or after 2 s, or at once if it takes no pings."""
    if sys.platform != "win32":
        path = f"/tmp/.X11-unix/X{display.removeprefix(':')}"
        with socket.socket(socket.AF_UNIX) as server, contextlib.suppress(OSError):
            server.settimeout(_TIMEOUT)
            server.connect(f"\0{path}" if sys.platform == "linux" else path)
            _ping(server, window)


def _ping(server: socket.socket, window: int) -> None:
    root = _greet(server)
    protocols, ping = _atom(server, b"WM_PROTOCOLS"), _atom(server, b"_NET_WM_PING")
    _request(server, _GET_PROPERTY, struct.pack("<5I", window, protocols, 0, 0, 32))
    if (ping,) not in struct.iter_unpack("<I", _read_until(server, _REPLY)[32:]):
        return
    listen = struct.pack("<3I", root, _EVENT_MASK, _SUBSTRUCTURE_NOTIFY)
    _request(server, _CHANGE_WINDOW_ATTRIBUTES, listen)  # The answer goes to the root window.
    event = struct.pack("<BB2x5I8x", _CLIENT_MESSAGE, 32, window, protocols, ping, 0, window)
    _request(server, _SEND_EVENT, struct.pack("<2I", window, 0) + event)
    _read_until(server, _CLIENT_MESSAGE | _SENT_BY_CLIENT)


def _greet(server: socket.socket) -> int:
    """Open the connection as little-endian version 11, and return the root window."""
    server.sendall(struct.pack("<cxH8x", b"l", 11))
    accepted, words = struct.unpack("<B5xH", _read(server, 8))
    if accepted != 1:
        raise ConnectionRefusedError
    setup = _read(server, 4 * words)
    vendor_size, formats = struct.unpack_from("<H3xB", setup, 16)
    first_screen = 32 + vendor_size + -vendor_size % 4 + 8 * formats
    return int.from_bytes(setup[first_screen : first_screen + 4], "little")


def _atom(server: socket.socket, name: bytes) -> int:
    _request(server, _INTERN_ATOM, struct.pack("<H2x", len(name)) + name + bytes(-len(name) % 4))
    return int.from_bytes(_read_until(server, _REPLY)[8:12], "little")


def _request(server: socket.socket, opcode: int, body: bytes) -> None:
    server.sendall(struct.pack("<BxH", opcode, 1 + len(body) // 4) + body)


def _read_until(server: socket.socket, kind: int) -> bytes:
    while (packet := _read(server, 32))[0] != kind:
        if packet[0] == _ERROR:
            raise ConnectionError("the window has gone")
    extra = 4 * int.from_bytes(packet[4:8], "little") if kind == _REPLY else 0
    return packet + _read(server, extra)


def _read(server: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (piece := server.recv(size - len(data))):
            raise ConnectionError("the X server has gone")
        data += piece
    return data
