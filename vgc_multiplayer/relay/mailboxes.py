"""Who is waiting at which of this relay's mailboxes."""

import hmac

from ..pipe.transports.online.protocol import RelayHello, Reply, Role
from .client import RelayClient
from .clients import Clients, RelayTotals


class Mailboxes:
    """Each mailbox has one place for each role, and two who take both are paired.

    Args:
        per_address: At how many mailboxes one address may wait.
    """

    def __init__(self, clients: Clients, totals: RelayTotals, per_address: int) -> None:
        self._clients, self._totals, self._per_address = clients, totals, per_address
        self._places: dict[tuple[bytes, Role], RelayClient] = {}

    def waiting_at(self, mailbox: bytes) -> RelayClient | None:
        return self._places.get((mailbox, Role.SHARE)) or self._places.get((mailbox, Role.JOIN))

    def has_place_for(self, hello: RelayHello) -> bool:
        """Return whether an earlier connection with this hello's token is waiting in its place."""
        earlier = self._places.get((hello.mailbox, hello.role))
        return earlier is not None and hmac.compare_digest(earlier.hello.token, hello.token)

    def enter(self, client: RelayClient, now: float) -> None:
        """Pair a client with whoever waits in the other role, or have it wait, or refuse it."""
        hello, refuse = client.hello, self._clients.refuse
        earlier = self._places.get(place := (hello.mailbox, hello.role))
        if partner := self._places.get((hello.mailbox, hello.role.other)):
            self._pair(partner, client, now)
        elif earlier and not self.has_place_for(hello):
            refuse(client, Reply.TAKEN, now)
        else:
            # Take the place first, so that the cluster never sees the mailbox empty.
            self._places[place] = client
            client.account.mailboxes += 1
            if earlier:
                earlier.account.mailboxes -= 1
                refuse(earlier, Reply.EXPIRED, now)
            if client.account.mailboxes > self._per_address:
                refuse(client, Reply.TOO_MANY_MAILBOXES, now)
            else:
                client.greeting.write(Reply.WAITING.encode())

    def leave(self, client: RelayClient) -> None:
        """Give up a client's place, if it has one."""
        if self._places.get(place := (client.hello.mailbox, client.hello.role)) is client:
            del self._places[place]
            client.account.mailboxes -= 1

    def _pair(self, waiter: RelayClient, newcomer: RelayClient, now: float) -> None:
        self.leave(waiter)
        self._totals.pairings += 1
        waiter.pair_with(newcomer, now)
        newcomer.pair_with(waiter, now)
        for client in (waiter, newcomer):
            client.greeting.write(Reply.PAIRED.encode())
