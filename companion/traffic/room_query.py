"""Asking a server for its public rooms, without taking a seat and without blocking."""

from vgc_multiplayer.client.pipes import Handlers, LinkPipes, Pipe
from vgc_multiplayer.clock import Clock, monotonic
from vgc_multiplayer.netcode.protocol import TIMEOUT, Kind, ListRooms, Rooms, clean
from vgc_multiplayer.netcode.protocol.goodbye import RefusedError, is_goodbye, read_goodbye
from vgc_multiplayer.netcode.protocol.hello import read_hello
from vgc_multiplayer.netcode.protocol.listing import read_answer
from vgc_multiplayer.reasons import Code, Reason

_NO_SERVER = Reason(Code.NOT_NETCODE, "something answers there, but it is no game server")
_UNDER_WAY = (Code.CONNECTING, Code.HANDSHAKING, Code.CONNECTED)


class RoomQuery:
    """One connection and one question. Poll it until ``outcome`` is set, and then close it.

    It never sends a hello, so nothing at the other end can take it for a player.

    Args:
        endpoint: ``connect`` or ``tls``.
        game: Only this game's rooms, unless it is empty.
        patience: Seconds after which to give up.
    """

    def __init__(
        self, endpoint: str, game: str = "", patience: float = TIMEOUT, clock: Clock = monotonic
    ) -> None:
        self.outcome: Rooms | Reason | None = None
        """The answer, or why there is none."""
        self._game, self._patience = game, patience
        self._clock, self._began = clock, clock()
        self._pipe: Pipe | None = None
        self._asked = False
        self._pipes = LinkPipes(endpoint, self._on_open)
        self._pipes.start()

    def poll(self, timeout: float = 0.0) -> None:
        """Do what is due, after waiting this long at most."""
        self._pipes.poll(timeout, {})
        status = self._pipes.status
        if not self._pipe and status.code not in _UNDER_WAY:
            self._end(status)
        elif self._clock() - self._began > self._patience:
            silence = "the server sent no list" if self._asked else "no game server answered"
            self._end(Reason(Code.TIMED_OUT, f"{silence} in {self._patience:g} s"))

    def close(self) -> None:
        self._pipes.abort()

    def _on_open(self, pipe: Pipe) -> Handlers:
        self._pipe = pipe
        return Handlers(self._on_message, self._end)

    def _on_message(self, data: bytes) -> None:
        try:
            if not self._asked:
                self._on_hello(data)
            elif is_goodbye(data):
                self._end(read_goodbye(data))
            elif data.startswith(bytes([Kind.ROOMS])):
                self._end(read_answer(data))
        except RefusedError as error:
            self._end(_NO_SERVER if error.reason.code is Code.NOT_NETCODE else error.own_reason)

    def _on_hello(self, data: bytes) -> None:
        theirs = read_hello(data)
        if theirs.game:
            text = f"that is a player who hosts {clean(theirs.game)}, and only a server has rooms"
            self._end(Reason(Code.MISMATCH, text))
        elif self._pipe and self.outcome is None:
            self._asked = True
            self._pipe.send(ListRooms(self._game).encode())

    def _end(self, outcome: Rooms | Reason) -> None:
        if self.outcome is None:
            self.outcome = outcome
