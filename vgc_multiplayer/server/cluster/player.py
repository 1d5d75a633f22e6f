"""One client's stay at a node, and the ways in which it can be seated or sent on."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ...netcode.authority.caller import Caller
from ...netcode.authority.seat import Seat
from ...netcode.protocol import Can, Forward, Hello, goodbye, hello
from ...netcode.protocol.hello import RefusedError
from ...reasons import Code, Reason
from ...service.cluster import tickets
from ...service.cluster.member import MAX_HOPS
from ...service.cluster.node import Node
from ...transports.endpoint import is_numeric
from ..log import log
from ..players.player import Client
from .keys import game_asked_for, room_key
from .renumbering import Renumbering
from .tunnel import Tunnel

if TYPE_CHECKING:
    from .router import Router

MAX_HELD = 512
"""Messages from a client that may wait while its room is found."""
FORWARD_BACKLOG = 16 * 1024
"""Bytes that may wait for the other node, before a forwarded client is no longer read."""

NO_DIRECTORY = Reason(Code.TRY_AGAIN, "the server cannot look up its rooms just now")
NO_NODE = Reason(Code.TRY_AGAIN, "the server that has the room does not answer")
NO_SEAT = Reason(Code.TRY_AGAIN, "the servers have no seat just now")
_MOVING = Reason(Code.TRY_AGAIN, "other players are waiting at another server")
_NOT_VOUCHED_FOR = Reason(Code.TRY_AGAIN, "the server did not accept a forwarded connection")
_TALKATIVE = Reason(Code.REFUSED, "too fast: the client sent too much before it had a seat")


class Visit:
    """A ``Caller``'s gate, and its tunnel's passenger.

    Args:
        on_seat_change: Called when the caller has gained or lost a seat between its messages.
    """

    hello: Hello
    game: str
    room: str
    key: bytes

    def __init__(
        self, router: "Router", client: Client, caller: Caller, on_seat_change: Callable[[], None]
    ) -> None:
        self.client, self.caller = client, caller
        self.hops = 0
        """How many nodes have sent it on."""
        self.seat: Seat | None = None
        self.sent_on = False
        self._router, self._member, self._on_seat_change = router, router.member, on_seat_change
        self._vouched_key: bytes | None = None
        self._held: list[bytes] = []
        self._tunnel: Tunnel | None = None
        self._renumbering: Renumbering | None = None

    @property
    def redials(self) -> bool:
        return self.caller.redials and self._vouched_key is None

    @property
    def can_move(self) -> bool:
        """Whether it would survive losing its seat here for one at another node."""
        if join := self.caller.join:
            return self.redials or bool(join.capabilities & Can.REJOIN)
        return self.hops < MAX_HOPS

    def is_played_elsewhere(self, theirs: Hello) -> bool:
        game = game_asked_for(theirs)
        return any(game in node.games for node in self._member.others.values())

    def vouch(self, forward: Forward, now: float) -> None:
        subject = forward.room + forward.host.encode()
        hops = self._member.take_ticket(forward.ticket, subject, now)
        if self.hops or not (hops and is_numeric(forward.host.partition("%")[0])):
            raise RefusedError(_NOT_VOUCHED_FOR.code, _NOT_VOUCHED_FOR)
        self.hops, self._vouched_key = hops, forward.room
        self._router.neighbours.note_call(self.client.host)
        if refusal := self._router.pool.entrance.reassign(self.client, forward.host, now):
            raise RefusedError(refusal.code, refusal)
        self.caller.no_new_seat = self.client.no_new_seat

    def route(self, theirs: Hello, room: str, now: float) -> None:
        self.hello, self.game, self.room = theirs, game_asked_for(theirs), room
        self.key, join = room_key(self.game, room), self.caller.join
        if self._vouched_key not in (None, self.key):
            raise RefusedError(_NOT_VOUCHED_FOR.code, _NOT_VOUCHED_FOR)
        if join and any(join.ticket) and self._vouched_key is None:
            # A bad one counts for nothing. A client may well show it to the wrong node, when the
            # right one did not answer.
            self.hops = self._member.take_ticket(join.ticket, self.key, now)
            if self.hops:
                # It paid where it first dialled.
                self._router.pool.entrance.joins.refund(self.client.host)
        self.caller.divert = self._hold
        self._router.route(self, now)

    def close(self, now: float) -> None:
        self.caller.divert = None
        self._router.forget(self)
        self._leave_tunnel(now)

    def sit(self, now: float) -> None:
        """Take a seat on this node, or be told by the lobby why not."""
        caller, held, self._held = self.caller, self._held, []
        caller.divert = None
        caller.admit(now)
        if seat := caller.seat:
            self.seat = seat
            self._router.welcome(self, seat)
            self._on_seat_change()
        for message in held:
            caller.receive(message, now)

    def ask_to_retry(self, reason: Reason) -> None:
        self._member.retries += 1
        self.caller.dismiss(reason)

    def send_to(self, node: Node, now: float) -> None:
        """Redirect it, or else forward it."""
        if self.hops >= MAX_HOPS:
            self.ask_to_retry(NO_SEAT)
        elif self.redials:
            self._member.redirects += 1
            self.sent_on = True
            self.caller.redirect(node.address, tickets.issue(node, self.key, self.hops + 1, now))
            self.caller.dismiss(Reason(Code.REDIRECTED, f"sent to {node.address}"))
        else:
            host = self.client.host
            ticket = tickets.issue(node, self.key + host.encode(), self.hops + 1, now)
            introduction = Forward(ticket, self.key, host).encode()
            self._tunnel = self._router.dig(node, introduction, self, now)
            self._tunnel.advance(now)

    def move_to(self, node: Node, now: float) -> None:
        """Give up a seat in a waiting room for one at that node, if the guest can survive that."""
        if not (seat := self.caller.seat) or self._tunnel or not self.can_move:
            return
        if self.redials:
            self.hops = 0
            self.send_to(node, now)
            self._router.lobby.free(seat)
        elif self.caller.join:
            self.caller.dismiss(_MOVING)
            self._router.lobby.free(seat)
        else:  # A protocol 1 guest keeps this seat until the tunnel is open.
            self.send_to(node, now)

    @property
    def is_behind(self) -> bool:
        return self.client.connection.outbox.pending

    def on_open(self, now: float) -> None:
        assert self._tunnel
        caller, seat = self.caller, self.caller.seat
        self._member.forwards += 1
        self._member.forwarding += 1
        if caller.closed or (seat and not self._router.lobby.is_waiting(seat.room)):
            self._leave_tunnel(now)  # It has been given an opponent here in the meantime.
            return
        if seat:
            self._renumbering = Renumbering(seat.inputs.applied, seat.room.tick)
            self._router.forget(self)
            caller.unseat()
            self._on_seat_change()
        self.sent_on = True
        self._tunnel.send(self.hello.encode())
        if caller.join:
            self._tunnel.send(caller.join.encode())
        caller.divert, held, self._held = self._pass_on, self._held, []
        for message in held:
            self._pass_on(message)

    def on_message(self, message: bytes) -> None:
        if goodbye.is_goodbye(message):
            reason = goodbye.read_goodbye(message)
            if reason.code is Code.SHUTTING_DOWN:  # It has no fallbacks, but this node goes on.
                reason = Reason(Code.TRY_AGAIN, reason)
            self.caller.dismiss(reason)
        elif not (self.caller.closed or message.startswith(hello.SERVER_HELLO[:5])):
            renumbering = self._renumbering
            self.client.send(renumbering.to_guest(message) if renumbering else message)

    def on_room(self) -> None:
        if self.client.paused:
            self._router.pool.pause(self.client, paused=False)

    def on_lost(self, now: float) -> None:
        tunnel = self._tunnel
        assert tunnel
        self._leave_tunnel(now)
        if not tunnel.opened:
            log.info("cannot forward to %s: %s", tunnel.node.address, tunnel.trouble)
        if self.caller.closed or self.caller.seat:
            return
        if tunnel.opened:
            self.ask_to_retry(NO_NODE)
        else:
            self._router.do_without(self, now)

    def _hold(self, message: bytes) -> None:
        self._held.append(message)
        if len(self._held) > MAX_HELD:
            self.caller.dismiss(_TALKATIVE)

    def _pass_on(self, message: bytes) -> None:
        if tunnel := self._tunnel:
            tunnel.send(self._renumbering.from_guest(message) if self._renumbering else message)
            if tunnel.backlog > FORWARD_BACKLOG:
                self._router.pool.pause(self.client, paused=True)

    def _leave_tunnel(self, now: float) -> None:
        tunnel, self._tunnel = self._tunnel, None
        if tunnel:
            self._member.forwarding -= tunnel.opened
            tunnel.close(now)
            self.on_room()
