"""The pipe inside TLS. The modules here import ``ssl``, which is slow, and this file does not.

``finder.py`` dials a ``tls`` endpoint, once ``trust.py`` has loaded the authorities. Both ends use
``channel.py``, and ``failures.py`` puts its errors into words.
"""

from ....errors import Error
from ....reasons import Code

DISTRUSTED = {
    Code.CERTIFICATE_EXPIRED,
    Code.WRONG_NAME,
    Code.UNKNOWN_AUTHORITY,
    Code.BAD_CERTIFICATE,
}
"""The codes that say that a server answered, and its certificate did not pass."""


class CertificateError(Error, ValueError):
    """A certificate's or a key's file cannot be used. The text names the file and the cause."""
