"""Why TLS failed, in plain words, with the cure."""

import ssl

from ....reasons import Code, Reason, Status
from ...wire.frames import PREFIX

CUT = Reason(Code.BROKEN, "the connection was cut")
HUNG_UP = Reason(Code.BROKEN, "the other side hung up during the TLS handshake")
TAMPERED = Reason(Code.TAMPERED, "a TLS record was changed, dropped or repeated on its way")

# OpenSSL's X509_V_ERR numbers.
NOT_YET_VALID, EXPIRED = 9, 10
_WRONG_NAME = {62, 64}
_UNKNOWN_AUTHORITY = {2, 7, 18, 19, 20, 21}  # 7: another authority of the same name signed it.


def explain(error: ssl.SSLError, peer: str, server_name: str | None) -> Status:
    """For a handshake that failed."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return _explain_certificate(error, peer, server_name)
    return Status(Code.TLS_FAILED, f"TLS with {peer} failed: {openssl_words(error)}")


def explain_record(error: ssl.SSLError, peer: str) -> Reason:
    """For a later failure. Each OpenSSL has its own name, or none, for a record that is false."""
    name = error.reason or ""
    peer_gave_up = "_ALERT_" in name and not name.endswith("BAD_RECORD_MAC")
    return explain(error, peer, None) if peer_gave_up else TAMPERED


def openssl_words(error: ssl.SSLError) -> str:
    """OpenSSL's name for an error, without its numbers and its place in the source."""
    return (getattr(error, "reason", None) or "malformed data").lower().replace("_", " ")


def not_tls(peer: str, received: bytes) -> Status:
    """For a peer whose first bytes are no TLS record."""
    if received.startswith(PREFIX):
        advice = "start its server with --cert and --key, or use connect: to play unencrypted"
        return Status(Code.NOT_TLS, f"{peer} answers without TLS", advice)
    return Status(Code.NOT_TLS, f"something that is not TLS answers at {peer}", "check the port")


def _explain_certificate(
    error: ssl.SSLCertVerificationError, peer: str, server_name: str | None
) -> Status:
    subject, number = f"the certificate of {peer}", error.verify_code
    if number == EXPIRED:
        advice = "its owner must renew it, unless this computer's clock is wrong"
        return Status(Code.CERTIFICATE_EXPIRED, f"{subject} has expired", advice)
    if number == NOT_YET_VALID:
        advice = "check this computer's clock"
        return Status(Code.CERTIFICATE_EXPIRED, f"{subject} is not valid yet", advice)
    if number in _WRONG_NAME:
        advice = "dial the name that it was made for"
        return Status(Code.WRONG_NAME, f"{subject} is not for {server_name}", advice)
    if number in _UNKNOWN_AUTHORITY:
        advice = "for a private one, set $SSL_CERT_FILE to its certificate"
        return Status(Code.UNKNOWN_AUTHORITY, f"{subject} is from an unknown authority", advice)
    problem = f"{subject} is not acceptable ({error.verify_message})"
    return Status(Code.BAD_CERTIFICATE, problem, "its owner must replace it")
