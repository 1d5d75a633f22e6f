"""Throwaway certificates, for benchmarks and tests. They need ``cryptography``.

files = throwaway(folder)
server = Server(games, cert=files.cert, key=files.key)
os.environ["SSL_CERT_FILE"] = str(files.authority)
"""

import ipaddress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from vgc_multiplayer.pipe.transports.endpoint import is_numeric

LOCAL = ("localhost", "127.0.0.1", "::1")

_PEM = serialization.Encoding.PEM
_SIGNING = x509.KeyUsage(
    *[False] * 5, key_cert_sign=True, crl_sign=True, encipher_only=False, decipher_only=False
)


class Files(NamedTuple):
    cert: Path
    key: Path
    authority: Path


class Authority:
    """A private authority. Its certificate is in ``folder``, and its key only in memory."""

    def __init__(self, folder: Path, name: str = "authority") -> None:
        self.path = folder / f"{name}.pem"
        self._name, self._key = _named(name), ec.generate_private_key(ec.SECP256R1())
        constraints = x509.BasicConstraints(ca=True, path_length=None)
        self.path.write_bytes(self._sign(self._name, self._key, (-30, 30), constraints, _SIGNING))

    def issue(
        self, stem: str = "server", names: tuple[str, ...] = LOCAL, days: tuple[int, int] = (-1, 7)
    ) -> Files:
        """Write a server's certificate and key. ``days``, from now, are its first and last."""
        key = ec.generate_private_key(ec.SECP256R1())
        listed = x509.SubjectAlternativeName(
            x509.IPAddress(ipaddress.ip_address(name)) if is_numeric(name) else x509.DNSName(name)
            for name in names
        )
        folder = self.path.parent
        files = Files(folder / f"{stem}.pem", folder / f"{stem}.key", self.path)
        files.cert.write_bytes(self._sign(_named(stem), key, days, listed))
        plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        files.key.write_bytes(key.private_bytes(_PEM, *plain))
        return files

    def _sign(
        self,
        subject: x509.Name,
        key: ec.EllipticCurvePrivateKey,
        days: tuple[int, int],
        *critical: x509.ExtensionType,
    ) -> bytes:
        first, last = (datetime.now(UTC) + timedelta(days=day) for day in days)
        builder = x509.CertificateBuilder(
            self._name, subject, key.public_key(), x509.random_serial_number(), first, last
        )
        for extension in critical:
            builder = builder.add_extension(extension, critical=True)
        for identifier in (  # Python's default checks require these from 3.13 on.
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ):
            builder = builder.add_extension(identifier, critical=False)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM)


def throwaway(folder: Path, names: tuple[str, ...] = LOCAL) -> Files:
    """Write a new authority's certificate, and a server's that it has signed, into ``folder``."""
    return Authority(folder).issue(names=names)


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
