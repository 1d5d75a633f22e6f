"""The authorities that a client believes."""

import contextlib
import os
import ssl
import sys
import time
from functools import lru_cache
from pathlib import Path

from . import CertificateError
from .pem import certificates_in, read_file

VARIABLE = "SSL_CERT_FILE"

_FOR_SERVERS = ssl.Purpose.SERVER_AUTH.oid


def client_context() -> ssl.SSLContext:
    """Trust what ``$SSL_CERT_FILE`` holds, or else the system's authorities.

    It reads files, and can take a tenth of a second, so it belongs on a ``Job``.

    Raises:
        CertificateError: That file cannot be used.
    """
    if name := os.environ.get(VARIABLE):
        return _trusting_file(read_file(Path(name)), Path(name))
    return _trusting_system()


def new_context(*, server_side: bool = False) -> ssl.SSLContext:
    """One with the settings that both ends share, and no certificates."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server_side else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.options |= ssl.OP_NO_RENEGOTIATION | ssl.OP_NO_TICKET
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # A leaf may be trusted directly.
    return context


@lru_cache(maxsize=1)
def _trusting_system() -> ssl.SSLContext:
    context = new_context()
    context.set_default_verify_paths()
    if sys.platform == "win32":
        listed = ssl.enum_certificates("ROOT") + ssl.enum_certificates("CA")
        for der, encoding, uses in listed:
            if encoding == "x509_asn" and (uses is True or _FOR_SERVERS in (uses or ())):
                _trust(context, der)
    return context


@lru_cache(maxsize=1)
def _trusting_file(data: bytes, path: Path) -> ssl.SSLContext:
    context = new_context()
    for certificate in certificates_in(data, path):
        _trust(context, certificate)
    if not context.cert_store_stats()["x509"]:
        raise CertificateError(f"the certificate in {path} is damaged")
    return context


def _trust(context: ssl.SSLContext, certificate: bytes | str) -> None:
    """Add one authority. OpenSSL holds the GIL as it loads, so a bundle would stall a frame."""
    with contextlib.suppress(ssl.SSLError, TypeError, ValueError):  # A bundle may hold a bad one.
        context.load_verify_locations(cadata=certificate)
    time.sleep(0)
