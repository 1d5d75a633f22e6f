"""The authority on a player's own computer: one room, with seats for local players too."""

from typing import Any, Generic

from ..messages.layout import layout_of
from ..reasons import Code
from ..wire.frames import HEADER_SIZE
from .authority.authority import Authority
from .authority.caller import Caller
from .authority.room import MAX_SNAPSHOT_RATE, Room
from .figures import Meters
from .guest.delta_guest import DeltaGuest
from .guest.guest import Guest
from .guest.replica import Replica
from .protocol import SNAPSHOT, Hello, hello
from .protocol.hello import RefusedError
from .rules import I, Rules, S

_BUDGET = 3200  # Bytes a second, above which a host sends fewer snapshots.


class Host(Authority, Generic[S, I]):
    def __init__(self, rules: Rules[S, I], seed: int | None) -> None:
        super().__init__([rules])
        self.error: Exception | None = None
        """What the rules last raised, until the program has been shown it."""
        layout = layout_of(rules.state)
        size = HEADER_SIZE + SNAPSHOT.size + layout.size
        within_budget = not layout.tail and size * rules.tick_rate <= _BUDGET
        rate = rules.tick_rate if within_budget else MAX_SNAPSHOT_RATE
        self.room = Room(rules, seed, self._on_error, max_snapshot_rate=rate)

    def room_for(self, rules: Rules[Any, Any], name: str, now: float) -> Room[Any, Any]:
        if rules.players < 2 and self.room.full:
            raise RefusedError(Code.REFUSED, f"{rules.name} is a game for one")
        return self.room

    def names_in(self, theirs: Hello) -> tuple[str, str]:
        """Released hosts shortened a long name instead of refusing it. There is only one room."""
        return hello.names_in(theirs)[0][: self.max_name], ""

    def seat_local(self, replica: Replica[S, I], name: str, now: float) -> Guest[S, I]:
        """Seat a player of this process, who sees the game exactly as any guest does."""
        rules, replica.local = replica.rules, True

        def deliver(data: bytes) -> None:
            guest.receive(data, guest.now)
            self.error, replica.error = self.error or replica.error, None

        def send(data: bytes) -> None:
            caller.receive(data, guest.now)

        caller = Caller(self, deliver, lambda reason: None, now, local=True)
        guest = DeltaGuest(replica, send, Meters(now), now)
        send(hello.make_hello(rules, 0, host=False, name=name[: self.max_name], room="").encode())
        guest.join()
        return guest

    def raise_error(self) -> None:
        if error := self.error:
            self.error = None
            raise error

    def _on_error(self, room: Room[S, I], error: BaseException) -> None:
        if not isinstance(error, Exception):  # The host's rules are its own program's.
            raise error
        self.error = self.error or error
