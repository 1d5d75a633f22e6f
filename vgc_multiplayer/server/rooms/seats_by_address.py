"""The seats that each address could rejoin, whether their players are here or away."""

from ...netcode.authority.room import Seat


class SeatsByAddress:
    """A kept seat needs no connection, so without a limit one address could hold every room."""

    def __init__(self) -> None:
        self._addresses: dict[Seat, str] = {}
        self._seats: dict[str, dict[Seat, None]] = {}

    def count(self, address: str) -> int:
        return len(self._seats.get(address, ()))

    def add(self, seat: Seat, address: str) -> list[Seat]:
        """Count a seat against this address alone. Return the address's seats, oldest first."""
        self.remove(seat)
        self._addresses[seat] = address
        seats = self._seats.setdefault(address, {})
        seats[seat] = None
        return list(seats)

    def remove(self, seat: Seat) -> None:
        if (address := self._addresses.pop(seat, None)) is not None:
            del self._seats[address][seat]
            if not self._seats[address]:
                del self._seats[address]
