"""The messages with which a connection opens, up to its request for a seat."""

from ...messages import DecodeError
from ...reasons import Code
from ..protocol import Can, Forward, Hello, Join, Kind, ListRooms
from ..protocol.goodbye import RefusedError, is_goodbye, read_goodbye
from ..protocol.hello import is_leftover, names_in, normalise_room, read_hello
from ..protocol.join import chosen_room


class JoinRequest:
    """What a guest asks for, in its ``Hello`` and its ``Join``. None of it has been checked."""

    def __init__(self, hello: Hello, join: Join) -> None:
        self.hello, self.join = hello, join
        self.name, self.typed_room = names_in(hello)
        self.room = normalise_room(self.typed_room)
        """The private room's name, in its normal spelling. Empty for a public room."""
        self.chosen = 0 if self.room else chosen_room(join)
        """The id of the listed room that the guest would like, or 0."""

    def redials(self, *, tls: bool) -> bool:
        """Whether the guest could dial another server, and be as safe there.

        Args:
            tls: Our end of the connection is in TLS. If a bridge added that for the guest, the
                guest would dial another server in the clear.
        """
        needed = Can.REDIAL | (Can.TLS if tls else 0)
        return self.join.capabilities & needed == needed

    def messages(self) -> tuple[bytes, bytes]:
        """Return the two messages, for sending on to another server."""
        return self.hello.encode(), self.join.encode()


class JoinHandshake:
    """Reads one connection's first messages."""

    __slots__ = ("hello",)

    def __init__(self, hello: Hello | None = None) -> None:
        self.hello = hello
        """The guest's, once it has been read."""

    def receive(self, data: bytes) -> JoinRequest | ListRooms | Forward | None:
        """Take a message. Return what the peer asks for, or None if more must come first.

        Raises:
            RefusedError: The peer is no guest that we can speak with, or has said goodbye.
        """
        kind = data[0] if data else None
        try:
            if self.hello is None:
                if kind == Kind.LIST_ROOMS:
                    return ListRooms.decode(data)
                if kind == Kind.FORWARD:
                    return Forward.decode(data)
                if not is_leftover(data):
                    self.hello = read_hello(data)
            elif kind == Kind.JOIN:
                return JoinRequest(self.hello, Join.decode(data))
            elif is_goodbye(data):
                raise RefusedError(Code.LEFT, "said goodbye", read_goodbye(data))
        except DecodeError:
            raise RefusedError(Code.REFUSED, "the request is malformed") from None
        return None
