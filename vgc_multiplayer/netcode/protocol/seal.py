"""Encrypting a lane's datagrams. It needs ``cryptography``, so it is imported only where used."""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

WINDOW = 256
"""How far behind the newest a datagram may be, and still be accepted."""

_COUNTER, _NONCE, _TAG = 8, 12, 16  # Bytes.
_WHOLE_WINDOW = (1 << WINDOW) - 1


class Seal:
    """One end's keys and counters. Make only one from a pair of keys, or nonces would repeat.

    It uses AES-GCM, which of the ciphers in every ``cryptography`` costs the least for each call.
    """

    def __init__(self, sending: bytes, receiving: bytes) -> None:
        self._encrypt, self._decrypt = AESGCM(sending).encrypt, AESGCM(receiving).decrypt
        self._sent = self._newest = 0
        # Bit n is set if the counter ``_newest - n`` has come. Counter 0 is never sent.
        self._received = 1

    def encrypt(self, message: bytes) -> bytes:
        self._sent = counter = self._sent + 1  # First, so that no interrupt can repeat a nonce.
        nonce = counter.to_bytes(_NONCE, "little")
        return nonce[:_COUNTER] + self._encrypt(nonce, message, None)

    def decrypt(self, sealed: bytes) -> bytes | None:
        """Return the message, or None, changing nothing, if it is forged, repeated or too old."""
        counter = int.from_bytes(sealed[:_COUNTER], "little")
        age = self._newest - counter
        if len(sealed) < _COUNTER + _TAG or (
            age >= 0 and (age >= WINDOW or self._received >> age & 1)
        ):
            return None
        try:
            message = self._decrypt(counter.to_bytes(_NONCE, "little"), sealed[_COUNTER:], None)
        except InvalidTag:
            return None
        if age >= 0:
            self._received |= 1 << age
        else:
            self._newest = counter
            self._received = (self._received << -age | 1) & _WHOLE_WINDOW if -age < WINDOW else 1
        return message
