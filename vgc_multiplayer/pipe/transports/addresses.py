"""This computer's own addresses."""

import contextlib
import socket
import struct
import sys


def lan_address() -> str:
    """This computer's address as another on its network would dial it. Sends nothing."""
    with contextlib.suppress(OSError, UnicodeError):
        for address in _own_addresses():
            if not address.startswith(("127.", "169.254.")):
                return address
    return "127.0.0.1"


if sys.platform == "win32":

    def _own_addresses() -> list[str]:
        return socket.gethostbyname_ex(socket.gethostname())[2]  # Answered without the network.

else:
    import fcntl

    _SIOCGIFADDR = 0x8915 if sys.platform == "linux" else 0xC0206921

    def _own_addresses() -> list[str]:
        names = [name for _, name in socket.if_nameindex()]
        with contextlib.suppress(OSError), open("/proc/net/route", encoding="latin-1") as routes:
            names[:0] = [row[0] for row in map(str.split, routes) if row[1:2] == ["00000000"]]
        addresses = []
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sock:
            for name in names:
                with contextlib.suppress(OSError):
                    answer = fcntl.ioctl(sock, _SIOCGIFADDR, struct.pack("40s", name.encode()))
                    addresses.append(socket.inet_ntoa(answer[20:24]))
        return addresses
