"""From a shared secret to a connection's keys: SPAKE2, then HKDF. No I/O."""

import sys
from functools import partial
from importlib import import_module
from typing import NamedTuple

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from ...waiting.job import Job
from .protocol import MAILBOX_SIZE, VERSION, Role

OFFER_SIZE = 33
KEY_SIZE = CONFIRMATION_SIZE = 32

_CONTEXT = b"vgc-multiplayer %d " % VERSION


class Credential(NamedTuple):
    """Where two sides meet, and the secret by which they know each other."""

    mailbox: bytes
    secret: bytes


class Keys(NamedTuple):
    """What one side derives. The two sides' agree only if their secrets did."""

    our_confirmation: bytes
    their_confirmation: bytes
    sending: bytes
    receiving: bytes
    reunion: Credential
    """For meeting again. Neither half can be guessed."""


def load_library() -> None:
    """Begin to import SPAKE2 on a thread, so that it is ready by the time the friend is."""
    if "spake2" not in sys.modules:
        Job(partial(import_module, "spake2"))


class KeyAgreement:
    """One side of one exchange. Making it and ``finish`` each take milliseconds."""

    def __init__(self, role: Role, credential: Credential) -> None:
        import spake2  # Here, since importing it takes longer than a frame.

        side = spake2.SPAKE2_A if role is Role.SHARE else spake2.SPAKE2_B
        sharer, joiner = (_label(each) + credential.mailbox for each in Role)
        self._role, self._spake = role, side(credential.secret, idA=sharer, idB=joiner)
        self.offer: bytes = self._spake.start()

    def finish(self, their_offer: bytes) -> Keys | None:
        """Return None if the offer is no valid one from the other role."""
        try:
            shared = self._spake.finish(their_offer)
        except Exception:  # What it raises for a bad point shares no narrower base.
            return None

        def derive(info: bytes, size: int = KEY_SIZE) -> bytes:
            return HKDF(SHA256(), size, None, info).derive(shared)

        ours, theirs = _label(self._role), _label(self._role.other)
        return Keys(
            derive(ours + b"confirmation"),
            derive(theirs + b"confirmation"),
            derive(ours + b"records"),
            derive(theirs + b"records"),
            Credential(derive(_CONTEXT + b"mailbox", MAILBOX_SIZE), derive(_CONTEXT + b"secret")),
        )


def _label(role: Role) -> bytes:
    return _CONTEXT + (b"share " if role is Role.SHARE else b"join ")
