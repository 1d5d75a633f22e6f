"""Picking certificates and keys out of PEM files, in a form that OpenSSL reads.

OpenSSL does the parsing, but it cannot read UTF-16, indented lines, or a block pasted as one line.
"""

import re
import ssl
from pathlib import Path

from ....userfiles import SourceError, decode, read_bytes
from . import CertificateError

_BLOCK = re.compile(r"-----BEGIN ([A-Z0-9 ]+)-----((?:(?!-----).)*)-----END \1-----", re.DOTALL)
_DER_START = b"\x30\x82"  # A sequence of 256 to 65,535 bytes, as every certificate is.


def read_file(path: Path) -> bytes:
    try:
        return read_bytes(path, "PEM")
    except SourceError as error:
        raise CertificateError(str(error)) from None


def certificates_in(data: bytes, path: Path) -> list[str]:
    """Every certificate, in order. The file may also be a single one in binary."""
    if data.startswith(_DER_START) and len(data) == 4 + int.from_bytes(data[2:4]):
        return [ssl.DER_cert_to_PEM_cert(data)]
    return [_tidy("CERTIFICATE", body) for _, body in _blocks(data, path, "CERTIFICATE")]


def key_in(data: bytes, path: Path) -> str:
    key = _tidy(*_blocks(data, path, "PRIVATE KEY")[0])
    if "ENCRYPTED" in key:
        raise CertificateError(
            f"the key in {path} is encrypted, and a server cannot ask for its passphrase; "
            f"make a plain copy with: openssl pkey -in {path} -out plain.key"
        )
    return key


def _blocks(data: bytes, path: Path, kind: str) -> list[tuple[str, str]]:
    """The label and body of each block of one kind. Raises ``CertificateError`` if it has none."""
    text = decode(data)
    # A file that is being renewed may be half written, and OpenSSL would take half of a chain.
    between = _BLOCK.sub("\n", text)
    last_line = between.strip().rpartition("\n")[2]
    if "-----BEGIN" in between or (last_line and "-----BEGIN".startswith(last_line)):
        raise CertificateError(f"{path} is cut short: a BEGIN line has no END line")
    blocks = _BLOCK.findall(text)
    if wanted := [block for block in blocks if block[0].endswith(kind)]:
        return wanted
    if blocks:
        cause = f"it has only a {blocks[0][0].lower()}"
    else:
        cause = "it is not a PEM file, with a -----BEGIN line" if text.strip() else "it is empty"
    raise CertificateError(f"{path} holds no {kind.lower()}: {cause}")


def _tidy(label: str, body: str) -> str:
    return "\n".join([f"-----BEGIN {label}-----", *body.split(), f"-----END {label}-----", ""])
