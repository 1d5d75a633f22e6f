"""One connection to the server, from its handshake to its seat."""

import contextlib
import socket
from typing import TYPE_CHECKING, Any, NamedTuple

from ...clock import Clock
from ...netcode.authority.connection import GuestConnection
from ...netcode.authority.handshake import JoinHandshake, JoinRequest
from ...netcode.authority.sender import Peer
from ...netcode.protocol import TIMEOUT, Can, Forward, LaneOffer, ListRooms
from ...netcode.protocol.goodbye import FINAL, RefusedError, make_goodbye
from ...netcode.protocol.hello import SERVER_HELLO
from ...pipe.link.pool import BYTES_PER_MESSAGE, Pool, PooledPeer
from ...pipe.transports.sockets import tcp_channel
from ...rate_limit import TokenBucket
from ...reasons import Code, Reason
from ...service.listener import Listener
from ...service.origins import origin_of
from ..limits import Limits
from ..log import log
from ..rooms.lobby import Lobby, room_of
from .admission import TOO_MANY_JOINS, Admission
from .lane import PlayerLane

if TYPE_CHECKING:
    from ...service.handshakes import AcceptedChannel

BURST_SECONDS = TIMEOUT + 1
"""A client may send this many seconds' worth of its rate at once. After a hiccup of the network, or
a stall of the server, TCP delivers together all that was sent before the client would time out."""

USE_TLS = Reason(Code.TLS_REQUIRED, "this server takes only TLS: dial it as tls:HOST")

_LISTED = Reason(Code.LEFT, "that is the whole answer")
_NOT_A_NODE = "this server is in no cluster, so it takes no forwarded connection"
_KERNEL_BUFFER = 16 * 1024  # Small, so that a client which stops reading is soon noticed.
_NEEDED_FOR_SEALED_LANE = Can.SEAL | Can.KEEP_HISTORY
_FAULTS = {Code.BAD_FRAME, Code.TLS_FAILED, Code.TAMPERED}


class Context(NamedTuple):
    """What a running server's players share."""

    pool: Pool
    listener: Listener
    admission: Admission
    lobby: Lobby
    limits: Limits
    clock: Clock
    """The stall-free one, as is every ``now`` that a player is given."""
    seated: set["Player"]
    lanes: dict[bytes, "Player"]
    """The seated players who have a lane, by its token."""


class Player(PooledPeer):
    """A client's pipe and lane. Once it is seated, its messages go to ``guest``."""

    __slots__ = (
        "_dialled", "_handshake", "_has_connected", "_refused_for", "context", "guest", "host",
        "lane", "name", "no_new_seat", "send_on_lane", "sent_on", "tls",
    )  # fmt: skip

    budget: TokenBucket

    def __init__(
        self, context: Context, sock: socket.socket, address: tuple[Any, ...], now: float
    ) -> None:
        self.context = context
        self._dialled = ""
        with contextlib.suppress(OSError):
            self._dialled = sock.getsockname()[0]
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _KERNEL_BUFFER)
        channel = tcp_channel(sock, address)
        self.host: str = address[0]
        """The address whose limits it counts against."""
        self.name = channel.name
        self.tls: AcceptedChannel | None = None
        if handshakes := context.listener.handshakes:
            origin = origin_of(self.host)
            self.tls = handshakes.wrap(channel, origin, self._on_tls_step, self._charge_for_tls)
        self.guest: GuestConnection | None = None
        self.lane: PlayerLane | None = None
        self.no_new_seat: Reason | None = None
        """Set if it was let in past its address's limit, in case it has come to rejoin."""
        self.sent_on = False
        """It has been redirected or forwarded, so its going is no refusal."""
        self._handshake = JoinHandshake()
        self._has_connected = False
        self._refused_for: Reason | None = None  # In the log's words, which are not the client's.
        rate = context.limits.rate
        budget = TokenBucket(rate, rate * BURST_SECONDS)
        super().__init__(context.pool, self.tls or channel, now, budget)

    def turn_away(self, reason: Reason, now: float, *, linger: bool) -> None:
        """Refuse a connection that has only just been accepted."""
        self.send(SERVER_HELLO)
        self.drop(reason, now, linger=linger)

    def refuse(self, refusal: RefusedError, now: float) -> None:
        """Refuse what it asked for."""
        self._refused_for = refusal.own_reason
        self.drop(refusal.reason, now)

    def on_connect(self, now: float) -> None:
        self.send(SERVER_HELLO)
        # The first join was counted when the socket was accepted.
        if self._has_connected and not self.context.admission.joins.allows(self.host, now):
            self.drop(TOO_MANY_JOINS, now)
        self._has_connected = True

    def on_message(self, message: bytes, now: float) -> None:
        if self.guest:
            if not self.guest.receive(message, now):
                self.context.lobby.totals.refused_messages += 1
            return
        try:
            match self._handshake.receive(message):
                case JoinRequest() as request:
                    self.settle()
                    self.on_join_request(request, now)
                case ListRooms() as request:
                    self.send(self.context.lobby.list_rooms(request.game, now))
                    self.drop(_LISTED, now)
                case Forward() as forward:
                    self.on_forward(forward, now)
        except RefusedError as refusal:
            self.refuse(refusal, now)

    def on_disconnect(self, reason: Reason, now: float) -> None:
        self.end_join(reason, now)

    def on_close(self, reason: Reason, now: float) -> None:
        self.context.admission.leave(self.host)
        if self.tls and self.tls.is_clear(timed_out=reason.code is Code.TIMED_OUT):
            self.send(SERVER_HELLO)
            reason = USE_TLS
        if self._is_refusal(reason):
            self.context.lobby.totals.refusals[reason.code] += 1
            log.info("refused %s: %s", self.name, self._refused_for or reason)
        if reason.code is not Code.REDIRECTED:  # The redirect was the last word.
            self.send(make_goodbye(reason))
        self.end_join(reason, now)

    def on_join_request(self, request: JoinRequest, now: float) -> None:
        """A lone server has only one place to offer. May raise ``RefusedError``."""
        self.seat_here(request, now)

    def on_forward(self, forward: Forward, now: float) -> None:
        """The connection says that it is another node's. May raise ``RefusedError``."""
        raise RefusedError(Code.TRY_AGAIN, _NOT_A_NODE)

    def seat_here(self, request: JoinRequest, now: float) -> GuestConnection:
        """Give it a seat on this node, or raise ``RefusedError``."""
        context, udp = self.context, self.context.listener.udp
        lane = PlayerLane(udp, self._dialled) if udp else None
        # Inside TLS, a lane is offered only together with its keys.
        offer = lane.offer if lane and not self.tls else LaneOffer()
        peer = Peer(self.send, self.drop_later, origin_of(self.host), offer)
        guest = self.guest = context.lobby.admit(request, peer, now, self.no_new_seat)
        context.seated.add(self)
        verb, seat = "rejoined" if guest.resumed else "joined", guest.seat
        title = room_of(seat).title
        log.info("%r from %s %s %s, in seat %d", seat.name, self.name, verb, title, seat.player)
        can_seal = request.join.capabilities & _NEEDED_FOR_SEALED_LANE == _NEEDED_FOR_SEALED_LANE
        if lane and (can_seal or not self.tls):
            if self.tls:
                guest.send_now(lane.make_keys())
            self.lane, self.send_on_lane, context.lanes[lane.token] = lane, lane.send, self
        return guest

    def end_join(self, reason: Reason, now: float) -> None:
        """Forget its join. Its seat is kept if ``reason`` lets it come back."""
        context, guest = self.context, self.guest
        if self.lane:
            del context.lanes[self.lane.token]
        self.guest, self.lane, self._handshake = None, None, JoinHandshake()
        if guest:
            context.seated.remove(self)
            context.lobby.totals.drops[reason.code] += 1
            log.info("%r left %s: %s", guest.seat.name, room_of(guest.seat).title, reason)
            guest.close(now, keep_seat=reason.code not in FINAL)

    def _is_refusal(self, reason: Reason) -> bool:
        """Whether this end of the connection counts, and is logged, as turning the client away."""
        if self.guest or self.sent_on or reason.code is Code.LEFT:
            return False
        client_hung_up = self.connection.closing and reason.code not in _FAULTS
        return not client_hung_up

    def _on_tls_step(self) -> None:
        now = self.context.clock()
        if self.tls and self.tls.is_clear() and self.open:
            self.drop(USE_TLS, now)
        else:
            self.serve(now)

    def _charge_for_tls(self, size: int) -> None:
        self.budget.charge(self.context.clock(), size / BYTES_PER_MESSAGE)
