"""The game server's limits on connections and joins, and their exceptions."""

from collections.abc import Callable

from ...reasons import Code, Reason
from ...service.admission import Admission, JoinLimit, Verdict
from ..limits import Limits
from .player import Client

TOO_MANY_JOINS = Reason(Code.TRY_AGAIN, "too many joins have come from this address")


class Entrance:
    """Counts each client until it leaves. A method that returns a reason refuses the client.

    Args:
        may_rejoin: Says how many from an address could come back on a new connection.
    """

    def __init__(self, limits: Limits, may_rejoin: Callable[[str], int]) -> None:
        self.joins = JoinLimit(limits.joins, max(2 * limits.per_address, limits.joins))
        self.is_node: Callable[[str], bool] = lambda host: False
        """Whether another node of our cluster calls from this address."""
        self._admission = Admission(limits.connections, limits.per_address)
        self._per_address, self._may_rejoin = limits.per_address, may_rejoin
        text = f"this server takes {limits.per_address} connections from one address"
        self._address_full = Reason(Code.FULL, text)

    def enter(self, client: Client, now: float, others: int, *, has_room: bool) -> Reason | None:
        """Count a new connection, given how many ``others`` there are."""
        verdict = self._admission.enter(client.host)
        if not has_room or verdict is Verdict.FULL:
            return Reason(Code.FULL, f"this server is full, with {others} connections")
        refusal = self._check_address(client, verdict, now)
        if refusal and self.is_node(client.host):  # It may yet show that it carries someone else.
            client.no_new_seat = refusal
            return None
        return refusal

    def join_again(self, client: Client, now: float) -> Reason | None:
        """Count a join on a connection that has had one."""
        return None if self.joins.allows(client.host, now) else TOO_MANY_JOINS

    def reassign(self, client: Client, host: str, now: float) -> Reason | None:
        """Count a forwarded client against its own address."""
        self.leave(client)
        self.joins.refund(client.host)
        client.host, client.name = host, f"{host.removeprefix('::ffff:')} through {client.name}"
        client.no_new_seat = None
        return self._check_address(client, self._admission.enter(host), now)

    def leave(self, client: Client) -> None:
        self._admission.leave(client.host)

    def _check_address(self, client: Client, verdict: Verdict, now: float) -> Reason | None:
        if verdict is Verdict.ADDRESS_FULL:
            # When a router restarts, its old connections count against it until they time out.
            spare = min(self._may_rejoin(client.host), self._per_address)
            if self._admission.excess(client.host) > spare:
                return self._address_full
            client.no_new_seat = self._address_full
        return None if self.joins.allows(client.host, now) else TOO_MANY_JOINS
