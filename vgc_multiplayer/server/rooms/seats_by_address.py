"""The seats that each address could rejoin, whether their players are here or away."""

from ...netcode.authority.authority import Authority
from ...netcode.authority.seat import Seat
from ...service.admission import origin_of


class Holdings:
    """A kept seat needs no connection, so without a limit one address could hold every room."""

    def __init__(self, authority: Authority, per_address: int) -> None:
        self._authority, self._per_address = authority, per_address
        self._origins: dict[Seat, str] = {}
        self._seats: dict[str, dict[Seat, None]] = {}
        authority.on_forget = self._remove

    def count(self, host: str) -> int:
        return len(self._seats.get(origin_of(host), ()))

    def add(self, seat: Seat, host: str) -> None:
        """Count a seat that was just taken. Past the limit, give up the oldest that is kept."""
        if not seat.token:
            return
        self._remove(seat)
        origin = self._origins[seat] = origin_of(host)
        seats = self._seats.setdefault(origin, {})
        seats[seat] = None
        if len(seats) > self._per_address:
            kept = (other for other in seats if other in self._authority.away)
            if oldest := next(kept, None):
                self._authority.free(oldest)

    def _remove(self, seat: Seat) -> None:
        if (origin := self._origins.pop(seat, None)) is not None:
            del self._seats[origin][seat]
            if not self._seats[origin]:
                del self._seats[origin]
