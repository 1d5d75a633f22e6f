"""The server's certificate and key, which can be replaced while it runs."""

import contextlib
import logging
import os
import secrets
import ssl
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from ..extras import missing_extra
from ..pipe.transports.base import describe
from ..pipe.transports.tls import CertificateError, pem
from ..pipe.transports.tls.failures import EXPIRED, NOT_YET_VALID, openssl_words
from ..pipe.transports.tls.trust import new_context

_MISMATCH = {"KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"}
_OPEN_FILES = Path("/proc/self/fd")
_OUT_OF_DATE = {EXPIRED: "has expired", NOT_YET_VALID: "is not valid yet"}


class _Loaded(NamedTuple):
    context: ssl.SSLContext
    der: bytes
    summary: str
    in_date: bool
    expires: float


class Certificate:
    """A chain of certificates, the server's own first, and its key. They may share one file.

    Raises:
        CertificateError: The files cannot be used. One that is out of date is only warned of.
    """

    def __init__(self, cert: str | os.PathLike[str], key: str | os.PathLike[str]) -> None:
        # Links are not resolved, since renewing may point them elsewhere.
        self._paths = Path(cert).absolute(), Path(key).absolute()
        self._loaded = _load(*self._paths)

    @property
    def context(self) -> ssl.SSLContext:
        """The context for the next connection."""
        return self._loaded.context

    @property
    def der(self) -> bytes:
        """The server's own certificate, as the next connection's peer will see it."""
        return self._loaded.der

    @property
    def expires(self) -> float:
        """The Unix time at which it ends, or 0 if it was out of date when it was loaded."""
        return self._loaded.expires

    def report(self, log: logging.Logger) -> None:
        """Log which certificate is in use."""
        (log.info if self._loaded.in_date else log.warning)("TLS: %s", self._loaded.summary)

    def reload(self, log: logging.Logger) -> bool:
        """Read the files again, and log the outcome. False if the old certificate stays."""
        try:
            loaded = _load(*self._paths)
            if not loaded.in_date:
                raise CertificateError(loaded.summary)
        except CertificateError as error:
            log.warning("keeping the old certificate: %s", error)
            return False
        self._loaded = loaded
        log.info("reloaded: %s", loaded.summary)
        return True


def _load(cert: Path, key: Path) -> _Loaded:
    cert_data = pem.read_file(cert)
    key_data = cert_data if key == cert else pem.read_file(key)
    chain, key_text = pem.certificates_in(cert_data, cert), pem.key_in(key_data, key)
    context = new_context(server_side=True)
    context.num_tickets = 0  # No client of ours resumes a session.
    password = secrets.token_hex().encode()
    try:
        with (
            _for_openssl(cert, cert_data, "".join(chain), password) as cert_file,
            _for_openssl(key, key_data, key_text, password) as key_file,
        ):
            context.load_cert_chain(cert_file, key_file, password)
    except ssl.SSLError as error:
        if error.reason in _MISMATCH:
            problem = f"the key in {key} does not belong to the first certificate in {cert}"
        elif error.reason is None:  # OpenSSL says only "PEM lib", and not of which file.
            problem = f"cannot use {cert} with {key}: one of them is damaged"
        else:
            problem = f"cannot use {cert} with {key}: {openssl_words(error)}"
        raise CertificateError(problem) from None
    except OSError as error:
        raise CertificateError(f"cannot load {cert} and {key}: {describe(error)}") from None
    der = ssl.PEM_cert_to_DER_cert(chain[0])
    try:
        fields = _as_a_client_sees(context, der)
        expires = ssl.cert_time_to_seconds(fields["notAfter"])
        summary, in_date = _summarize(fields, expires), True
    except ssl.SSLError as error:
        if not (problem_with_dates := _OUT_OF_DATE.get(getattr(error, "verify_code", 0))):
            words = getattr(error, "verify_message", None) or openssl_words(error)
            raise CertificateError(f"no client would accept {cert}: {words}") from None
        summary, in_date, expires = f"{problem_with_dates}, so clients will refuse it", False, 0
    return _Loaded(context, der, f"the certificate in {cert} {summary}", in_date, expires)


@contextlib.contextmanager
def _for_openssl(path: Path, data: bytes, tidy: str, password: bytes) -> Iterator[Path]:
    """Yield a file that holds ``tidy`` for OpenSSL: the user's own if it does, or else a copy.

    A copy stays in memory where the system allows. On a disk, its key is encrypted by ``password``.
    """
    text = tidy.encode()
    if path.is_file() and b"\n" + text in b"\n" + data.replace(b"\r\n", b"\n"):
        yield path
    elif hasattr(os, "memfd_create") and _OPEN_FILES.is_dir():
        with open(os.memfd_create("tidy.pem"), "wb", buffering=0) as memory:
            memory.write(text)
            yield _OPEN_FILES / str(memory.fileno())
    else:
        if "PRIVATE KEY-----" in tidy:
            text = _encrypted(text, password, path)
        with tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder, "tidy.pem")).write_bytes(text)
            yield copy


def _encrypted(key: bytes, password: bytes, path: Path) -> bytes:
    if not find_spec("cryptography"):
        cure = missing_extra("server", "reading it as it is")
        raise CertificateError(f"{path}: save it as plain ASCII with no indentation; {cure}")
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization

    try:
        return serialization.load_pem_private_key(key, None).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(password),
        )
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise CertificateError(f"the key in {path} is damaged, or of an unknown kind") from None


def _as_a_client_sees(context: ssl.SSLContext, der: bytes) -> dict[str, Any]:
    """Shake hands with ourselves, which proves the pair, and return the certificate's fields."""
    trusting = new_context()
    trusting.check_hostname = False
    trusting.load_verify_locations(cadata=der)
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client, server = trusting.wrap_bio(down, up), context.wrap_bio(up, down, server_side=True)
    for end in (client, server) * 3:
        with contextlib.suppress(ssl.SSLWantReadError):
            end.do_handshake()
    return client.getpeercert() or {}


def _summarize(fields: dict[str, Any], expires: float) -> str:
    names = ", ".join(name for _, name in fields.get("subjectAltName", ())[:8])
    until = time.gmtime(expires)
    return (
        f"is {f'for {names}, and ' if names else ''}valid until {time.strftime('%Y-%m-%d', until)}"
    )
