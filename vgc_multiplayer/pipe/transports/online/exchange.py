"""One key exchange with whoever came to a mailbox, without ever blocking."""

import hmac
from enum import Enum, auto
from functools import partial

from ...waiting.descriptors import READ, Watch
from ...waiting.job import CHECK_INTERVAL, Job
from ..sockets import SocketChannel
from .channel import SealedChannel
from .greeting import Greeting
from .keys import CONFIRMATION_SIZE, OFFER_SIZE, Credential, KeyAgreement, Keys
from .protocol import Role

EXCHANGE_TIMEOUT = 10.0
GUESSES = 3


class Outcome(Enum):
    CONFIRMED = auto()
    WRONG = auto()
    ABANDONED = auto()  # The other side hung up, said nothing or sent no valid offer.


class GuessBudget:
    """How many more exchanges may test a secret that is short enough to guess.

    Our confirmation lets the other side test one guess, whether or not it then says anything. So
    each is paid for before it is sent, and only a valid confirmation in return pays it back.
    """

    def __init__(self) -> None:
        self.left = GUESSES


class Exchange:
    """Both sides send an offer, then a confirmation. The arithmetic runs on a ``Job``.

    Args:
        guesses: None for a secret that cannot be guessed.
    """

    def __init__(
        self,
        channel: SocketChannel,
        role: Role,
        credential: Credential,
        guesses: GuessBudget | None,
        now: float,
    ) -> None:
        self.credential = credential
        self.answered = False
        """We have taken the other side's offer, which has cost a guess if they are counted."""
        self.keys: Keys | None = None
        self.deadline = now
        self._greeting, self._guesses = Greeting(channel, now + EXCHANGE_TIMEOUT), guesses
        self._starting = Job(partial(KeyAgreement, role, credential))
        self._agreement: KeyAgreement | None = None
        self._finishing: Job[Keys | None] | None = None

    def watch(self) -> Watch:
        wanted = len(self._greeting.received) < OFFER_SIZE + CONFIRMATION_SIZE
        return {self._greeting.channel.fd: READ} if wanted else {}

    def advance(self, now: float) -> Outcome | None:
        """Return None while it goes on. Afterwards call ``seal`` or ``close``."""
        greeting = self._greeting
        complete = greeting.read_up_to(OFFER_SIZE + CONFIRMATION_SIZE)
        if not complete and (greeting.ended or now >= greeting.deadline):
            return Outcome.ABANDONED
        if self._starting.failed or (self._finishing and self._finishing.failed):
            return Outcome.ABANDONED
        working = self._offer() or self._answer()
        self.deadline = now + CHECK_INTERVAL if working else greeting.deadline
        if self.answered and not self.keys:
            return Outcome.ABANDONED
        if not (self.keys and complete):
            return Outcome.ABANDONED if now >= greeting.deadline and not working else None
        if not hmac.compare_digest(greeting.received[OFFER_SIZE:], self.keys.their_confirmation):
            return Outcome.WRONG
        if self._guesses:
            self._guesses.left += 1
        return Outcome.CONFIRMED

    def seal(self, name: str) -> SealedChannel:
        assert self.keys
        return SealedChannel(self._greeting.channel, name, self.keys.sending, self.keys.receiving)

    def close(self) -> None:
        self._greeting.channel.close()

    @property
    def address(self) -> str:
        return self._greeting.channel.name

    def _offer(self) -> bool:
        """Send our offer, once it is ready. True while it is not."""
        if not self._agreement and self._starting.done:
            self._agreement = self._starting.result()
            self._greeting.write(self._agreement.offer)
        return not self._agreement

    def _answer(self) -> bool:
        """Confirm the key that their offer gives. True while that is being worked out."""
        offer = self._greeting.received[:OFFER_SIZE]
        if self.answered or len(offer) < OFFER_SIZE or not self._agreement:
            return False
        if not self._finishing:
            self._finishing = Job(partial(self._agreement.finish, offer))
            return True
        if not self._finishing.done:
            return True
        if self._guesses:
            if self._guesses.left <= 0:  # Another exchange holds the last guess, for now.
                return False
            self._guesses.left -= 1
        self.answered, self.keys = True, self._finishing.result()
        if self.keys:
            self._greeting.write(self.keys.our_confirmation)
        return False
