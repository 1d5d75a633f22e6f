"""What a relay allows, and what each address has used of it."""

from dataclasses import dataclass

from ..pipe.transports.online.protocol import Role
from ..rate_limit import TokenBucket

MAX_IDLE_ACCOUNTS = 65_536
ACCOUNT_LIFE = 60.0
"""Seconds after its last connection by which an address has earned all its allowances back."""


@dataclass(frozen=True, kw_only=True)
class RelayLimits:
    """Raises ``ValueError`` for a limit that is not above 0."""

    connections: int = 4096
    """Connections in all. A pair has two."""
    per_address: int = 256
    """Connections from one address, which a whole classroom may share."""
    mailboxes: int = 128
    """Mailboxes at which one address is waiting."""
    attempts: int = 60
    """Invitations that one address may try in a minute, and as many that it may offer."""
    bytes: int = 2_000_000
    """Bytes a second that are read from one address. Up to two seconds' worth may come at once."""
    wait: float = 600.0
    """Seconds at a mailbox with nobody coming, or in a pair that sends nothing."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value > 0:
                raise ValueError(f"the limit on {name} must be above 0")


class Account:
    """One address's use of the relay."""

    def __init__(self, origin: str, limits: RelayLimits) -> None:
        self.origin = origin
        self.connections = self.mailboxes = 0
        self.attempts = {role: TokenBucket(limits.attempts / 60, limits.attempts) for role in Role}
        """Sharers are limited too, since the reply to either role shows if a mailbox is in use."""
        self.bytes = TokenBucket(limits.bytes, 2 * limits.bytes)


class Accounts:
    """An account outlives its connections, so that hanging up earns no fresh allowance."""

    def __init__(self, limits: RelayLimits) -> None:
        self._limits = limits
        self._accounts: dict[str, Account] = {}
        self._idle_since: dict[str, float] = {}  # Oldest first.

    def __len__(self) -> int:
        return len(self._accounts)

    def open(self, origin: str) -> Account:
        """Count a connection from an address, until ``close``."""
        if origin not in self._accounts:
            self._accounts[origin] = Account(origin, self._limits)
        self._idle_since.pop(origin, None)
        account = self._accounts[origin]
        account.connections += 1
        return account

    def close(self, account: Account, now: float) -> None:
        account.connections -= 1
        if not account.connections:
            self._idle_since[account.origin] = now

    def expire(self, now: float) -> None:
        """Forget the addresses that left long ago, and the oldest if there are too many."""
        while self._idle_since:
            origin, since = next(iter(self._idle_since.items()))
            if now < since + ACCOUNT_LIFE and len(self._idle_since) <= MAX_IDLE_ACCOUNTS:
                return
            del self._idle_since[origin], self._accounts[origin]
