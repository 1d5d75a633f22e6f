"""Calling a relay as a page would, for ``vgc doctor``."""

import os
import ssl
from http import HTTPStatus
from importlib.util import find_spec
from typing import NamedTuple

from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.extras import missing_extra
from vgc_multiplayer.pipe.transports.base import describe
from vgc_multiplayer.pipe.transports.endpoint import Connect, join_address
from vgc_multiplayer.pipe.transports.online import protocol
from vgc_multiplayer.pipe.transports.tls import CertificateError, failures
from vgc_multiplayer.pipe.transports.tls.trust import client_context

_LEAST_TIMEOUT = 5.0  # A relay in a cluster may take 4 s over its first reply.


class Verdict(NamedTuple):
    ok: bool
    """A published page could reach it."""
    text: str


def check_for_browsers(relay: Connect, timeout: float) -> Verdict:
    """Wait at a random mailbox by ``wss``, and if there is no TLS, by ``ws``."""
    if not find_spec("websockets"):
        return Verdict(False, missing_extra("online", "checking that a browser can reach it"))
    address, timeout = join_address(*relay), max(timeout, _LEAST_TIMEOUT)
    try:
        problem = _call(f"wss://{address}/", client_context(), timeout)
    except ssl.SSLCertVerificationError as error:
        problem = str(failures.explain(error, address, relay.host))
    except CertificateError as error:
        return Verdict(False, f"cannot check that a browser can reach it: {error}")
    except (ssl.SSLError, ConnectionError):
        if not (problem := _call(f"ws://{address}/", None, timeout)):
            return Verdict(
                False,
                "it has no certificate, so a page that is published by https cannot reach it; "
                "for that, give the relay --cert and --key",
            )
    if problem:
        return Verdict(False, f"vgc join can use this relay, but a browser cannot: {problem}")
    return Verdict(True, f"a browser can reach it, at wss://{address}/")


def _call(url: str, context: ssl.SSLContext | None, timeout: float) -> str | None:
    """Return what went wrong, if anything. With a ``context``, a failure of TLS is raised."""
    from websockets.exceptions import InvalidStatus, WebSocketException
    from websockets.sync.client import connect

    from vgc_multiplayer.pipe.transports.websocket import QUIET

    mailbox, token = os.urandom(protocol.MAILBOX_SIZE), os.urandom(protocol.TOKEN_SIZE)
    try:
        with connect(
            url, ssl=context, proxy=None, open_timeout=timeout, close_timeout=1, logger=QUIET
        ) as socket:
            socket.send(protocol.RelayHello(protocol.Role.SHARE, mailbox, token).encode())
            received, deadline = b"", monotonic() + timeout
            while len(received) < protocol.REPLY_SIZE:
                received += socket.recv(max(0, deadline - monotonic()), decode=False)
    except InvalidStatus as error:
        if error.response.status_code == HTTPStatus.NOT_IMPLEMENTED:
            return missing_extra("online", "the relay's own Python", "python -m pip")
        return bytes(error.response.body or b"")[:300].decode(errors="replace").strip() or str(
            error
        )
    except (OSError, WebSocketException) as error:
        if context and isinstance(error, ssl.SSLError | ConnectionError):
            raise
        return describe(error)
    reply = protocol.parse_reply(received)
    return protocol.REFUSALS.get(reply) if reply is not None else "what answers is no relay"
