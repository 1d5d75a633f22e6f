"""Getting hold of byte streams: endpoints, TCP, TLS, serial ports, invitations and memory."""

from .base import Finder
from .endpoint import Auto, Connect, Endpoint, Join, Listen, Share, Tls
from .tcp import AutoFinder, ConnectFinder, ListenFinder


def finder_for(endpoint: Endpoint) -> Finder:
    if isinstance(endpoint, Auto):
        return AutoFinder(endpoint.port)
    if isinstance(endpoint, Listen):
        return ListenFinder(endpoint.host, endpoint.port)
    if isinstance(endpoint, Connect):
        return ConnectFinder(endpoint.host, endpoint.port)
    if isinstance(endpoint, Tls):
        from .tls.finder import TlsFinder

        return TlsFinder(endpoint.host, endpoint.port)
    if isinstance(endpoint, Share | Join):
        from .online import online_finder

        return online_finder(endpoint)

    from .serial_finder import serial_finder  # Only a serial link pays for importing pyserial.

    return serial_finder(endpoint)
