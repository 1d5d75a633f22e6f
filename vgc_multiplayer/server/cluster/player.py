"""A player at a node of a cluster, who may be seated, redirected or forwarded."""

import ipaddress
import socket
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ...netcode import protocol
from ...netcode.authority.handshake import JoinRequest
from ...netcode.authority.room import Seat
from ...netcode.protocol.goodbye import RefusedError
from ...reasons import Code, Reason
from ...service.cluster import tickets
from ...service.cluster.directory import Miss
from ...service.cluster.member import ClusterMember
from ...service.cluster.node import Node
from ...service.origins import origin_of
from ..players.player import Context, Player
from .neighbours import Neighbours
from .router import (
    NO_DIRECTORY,
    NO_NODE,
    NO_SEAT,
    Ask,
    ClusterRequest,
    ForwardTo,
    JoinRouter,
    RedirectTo,
    Refuse,
    SeatHere,
)
from .tunnel import Tunnel, TunnelPlan, Tunnels

MAX_HELD = 512
"""Messages from a client that may wait while its room is found."""

_MOVING = Reason(Code.TRY_AGAIN, "other players are waiting at another server")
_TOO_MANY_HELD = Reason(Code.TRY_AGAIN, "too fast: the client sent too much before it had a seat")
_CLIENT_LEFT = Reason(Code.LEFT, "the client left")
_BAD_FORWARD = "the server did not accept a forwarded connection"


class ClusterContext(NamedTuple):
    """What a node's players share, beyond what a lone server's do."""

    router: JoinRouter
    member: ClusterMember
    neighbours: Neighbours
    tunnels: Tunnels
    on_seated: Callable[["ClusterPlayer", Seat, ClusterRequest], None]
    on_unseated: Callable[["ClusterPlayer", Seat], None]


class ClusterPlayer(Player):
    """Does what ``JoinRouter.decide`` says."""

    __slots__ = ("_cluster", "_forwarded", "_held", "_request", "_tunnel")

    def __init__(
        self,
        cluster: ClusterContext,
        context: Context,
        sock: socket.socket,
        address: tuple[Any, ...],
        now: float,
    ) -> None:
        super().__init__(context, sock, address, now)
        self._cluster = cluster
        self._request: ClusterRequest | None = None
        self._forwarded: tuple[bytes, int] | None = None
        """If another node carries it to us: the key of the room that it may join, and its hops."""
        self._held: list[bytes] | None = None
        """Its messages, while its place is being found."""
        self._tunnel: Tunnel | None = None

    @property
    def can_move(self) -> bool:
        """Whether it would come back after losing its seat here, for one at another node."""
        request, guest = self._request, self.guest
        return bool(request and guest and (request.can_redial or guest.seat.token))

    def move_to(self, node: Node) -> None:
        """Give up its seat for one at that node. If it cannot redial, it is told to try again."""
        request, guest = self._request, self.guest
        if not (request and guest) or guest.closed:
            return
        if request.can_redial:
            request.hops = 0
            guest.dismiss(self._redirect(request, node, guest.send_now))
        else:
            guest.dismiss(_MOVING)
        self.context.lobby.free(guest.seat)

    def offer_fallbacks(self, *, even_if_none: bool) -> None:
        """Name the nodes that it should try if this one is lost."""
        request, guest = self._request, self.guest
        if request and request.can_redial and guest and not guest.closed:
            addresses = self._cluster.neighbours.fallbacks(request.game)
            if addresses or even_if_none:
                guest.send_now(protocol.Fallbacks(" ".join(addresses)).encode())

    def on_message(self, message: bytes, now: float) -> None:
        if self._tunnel:
            self._tunnel.send(message)
        elif self._held is None:
            super().on_message(message, now)
        elif len(self._held) < MAX_HELD:
            self._held.append(message)
        else:
            self.drop(_TOO_MANY_HELD, now)

    def on_forward(self, forward: protocol.Forward, now: float) -> None:
        """Check another node's claim to carry a client, who then counts against its own address."""
        host, admission = forward.host.partition("%")[0], self.context.admission
        subject = forward.room + forward.host.encode(errors="replace")
        hops = self._take_ticket(forward.ticket, subject)
        if self._forwarded or not (hops and _is_address(host)):
            raise RefusedError(Code.TRY_AGAIN, _BAD_FORWARD)
        self._forwarded = forward.room, hops
        self._cluster.neighbours.note_call(self.host)
        admission.leave(self.host)
        admission.joins.refund(self.host)
        self.host, self.name = host, f"{host.removeprefix('::ffff:')} through {self.name}"
        refusal = admission.enter(host, now, forwarded=True)
        if refusal and refusal.at_once:
            raise RefusedError(refusal.reason.code, refusal.reason)
        self.no_new_seat = refusal.reason if refusal else None

    def on_join_request(self, request: JoinRequest, now: float) -> None:
        can_redial = request.redials(tls=self.tls is not None) and not self._forwarded
        request = ClusterRequest(
            request, origin_of(self.host), can_redial=can_redial, no_new_seat=self.no_new_seat
        )
        if self._forwarded:
            key, request.hops = self._forwarded
            if key != request.key:
                raise RefusedError(Code.TRY_AGAIN, _BAD_FORWARD)
        elif any(request.join.ticket):
            # A bad ticket counts as none. A client may well show it to the wrong node, when the
            # right one did not answer.
            request.hops = self._take_ticket(request.join.ticket, request.key)
            if request.hops:  # The first node already counted this join against the rate limit.
                self.context.admission.joins.refund(self.host)
        self._request, self._held = request, []
        self._follow_decision(request, now)

    def end_join(self, reason: Reason, now: float) -> None:
        self._request = self._forwarded = self._held = None
        if tunnel := self._leave_tunnel():
            tunnel.drop(_CLIENT_LEFT, now)
        if self.guest:
            self._cluster.on_unseated(self, self.guest.seat)
        super().end_join(reason, now)

    def _follow_decision(self, request: ClusterRequest, now: float) -> None:
        if request is not self._request:
            return  # The client left while we waited for the directory, or for a node.
        member = self._cluster.member
        match self._cluster.router.decide(request, now):
            case SeatHere():
                self._take_seat(request, now)
            case RedirectTo(node):
                self.drop(self._redirect(request, node, self.send), now)
            case ForwardTo(node):
                self._open_tunnel(request, node, now)
            case Refuse(reason, own_reason):
                member.retries += reason in (NO_DIRECTORY, NO_NODE, NO_SEAT)
                self.refuse(RefusedError(reason.code, reason, own_reason), now)
            case Ask.FIND_SEAT:
                member.find_node(request.seated_by or b"", partial(self._on_seat_owner, request))
            case question:
                ask = member.claim if question is Ask.CLAIM_ROOM else member.find
                ask(request.key, partial(self._on_room_owner, request), cautious=bool(request.room))

    def _on_seat_owner(self, request: ClusterRequest, owner: Node | Miss) -> None:
        request.seat_owner = owner
        self.contain(self._follow_decision, request, self.context.clock())

    def _on_room_owner(self, request: ClusterRequest, owner: Node | Miss) -> None:
        request.room_owner = owner
        self.contain(self._follow_decision, request, self.context.clock())

    def _take_seat(self, request: ClusterRequest, now: float) -> None:
        held, self._held = self._held or [], None
        try:
            guest = self.seat_here(request, now)
        except RefusedError as refusal:
            self.refuse(refusal, now)
            return
        self._cluster.on_seated(self, guest.seat, request)
        for message in held:
            self.on_message(message, now)

    def _redirect(self, request: ClusterRequest, node: Node, send: protocol.Send) -> Reason:
        """Send the redirect, and return the reason with which to hang up."""
        self._cluster.member.redirects += 1
        self.sent_on = True
        ticket = self._issue_ticket(node, request.key, request.hops + 1)
        send(protocol.Redirect(ticket, node.address).encode())
        return Reason(Code.REDIRECTED, f"sent to {node.address}")

    def _open_tunnel(self, request: ClusterRequest, node: Node, now: float) -> None:
        ticket = self._issue_ticket(node, request.key + self.host.encode(), request.hops + 1)
        plan = TunnelPlan(
            node,
            protocol.Forward(ticket, request.key, self.host).encode(),
            partial(self._on_tunnel_open, request),
            lambda goodbye, now: self.contain(self._on_tunnel_end, request, goodbye, now),
        )
        self._cluster.tunnels.open(plan, now)

    def _on_tunnel_open(self, request: ClusterRequest, tunnel: Tunnel, now: float) -> None:
        if request is not self._request:
            tunnel.drop(_CLIENT_LEFT, now)
            return
        self._cluster.member.forwards += 1
        self._cluster.member.forwarding += 1
        held, self._held, self._tunnel, self.sent_on = self._held or [], None, tunnel, True
        self.pair_with(tunnel)
        for message in (*request.messages(), *held):
            tunnel.send(message)

    def _on_tunnel_end(self, request: ClusterRequest, goodbye: Reason | None, now: float) -> None:
        if request is not self._request:
            return
        if not self._leave_tunnel():
            request.forward_failed = True
            self._follow_decision(request, now)
        elif not goodbye:
            self._cluster.member.retries += 1
            self.drop(NO_NODE, now)
        elif goodbye.code is Code.SHUTTING_DOWN:  # The client would give up, yet we can seat it.
            self.drop(Reason(Code.TRY_AGAIN, goodbye), now)
        else:
            self.drop(goodbye, now)

    def _leave_tunnel(self) -> Tunnel | None:
        tunnel, self._tunnel = self._tunnel, None
        self._cluster.member.forwarding -= tunnel is not None
        return tunnel

    def _issue_ticket(self, node: Node, subject: bytes, hops: int) -> bytes:
        return tickets.issue(node, subject, hops, self._cluster.member.clock())

    def _take_ticket(self, ticket: bytes, subject: bytes) -> int:
        member = self._cluster.member
        return member.take_ticket(ticket, subject, member.clock())


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True
