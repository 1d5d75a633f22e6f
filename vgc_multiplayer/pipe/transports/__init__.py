"""Getting hold of byte streams: TCP, TLS, serial ports, web pages, invitations and memory."""

from .base import Finder
from .endpoint import Auto, Connect, Endpoint, Invitation, Listen, Share, Tls, Web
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
    if isinstance(endpoint, Web):
        from .web import web_finder

        return web_finder(endpoint.page)
    if isinstance(endpoint, Share | Invitation):
        from .online import online_finder

        return online_finder(endpoint)

    from .serial_finder import serial_finder  # Only a serial link pays for importing pyserial.

    return serial_finder(endpoint)
