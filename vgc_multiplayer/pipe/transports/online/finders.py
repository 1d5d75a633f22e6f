"""Sharing and joining: which mailboxes to wait at, and when to stop trusting the short code."""

import secrets
from abc import abstractmethod
from math import inf

from ....reasons import Code, Reason, Status
from ...waiting.descriptors import Watch
from ..base import RETRY_INTERVAL, Channel, Finder
from ..endpoint import Connect, Invitation
from ..invitation import CODE_DIGITS
from .exchange import GUESSES, Exchange, GuessBudget, Outcome
from .keys import Credential, load_library
from .protocol import TOKEN_SIZE, RelayHello, Role, short_mailbox
from .routes import AnnouncedRoute, DiscoveredRoute, RelayRoute, Route

MAX_EXCHANGES = 4
"""At once, for each mailbox. One more pushes out the oldest that has cost no guess."""
SETTLING_TIME = 5.0
"""A visit shorter than this, such as ``vgc doctor``'s, does not displace the earlier friend."""

LOOKING = Status(Code.CONNECTING, "looking for the friend")
EXCHANGING = Status(Code.HANDSHAKING, "agreeing on keys with the other side")
WRONG_CODE = Status(
    Code.WRONG_CODE, "wrong code", "check the invitation, and join again", final=True
)
LOCKED = Status(
    Code.LOCKED,
    f"the invitation is void, after {GUESSES} tries that did not prove the code",
    "share again for a new one",
    final=True,
)


class _FriendFinder(Finder):
    """Keeps a route to each mailbox that is in use, and runs an exchange with each caller.

    A reunion is the long credential with which two who have met find each other again.
    The code, the guesses and the reunion outlive ``close``, so disabling a link forgets none.
    """

    is_online = True

    def __init__(self, role: Role, invitation: Invitation) -> None:
        self._role, self._relay, self._code = role, invitation.relay, _credential(invitation)
        self._token = secrets.token_bytes(TOKEN_SIZE)
        self._guesses = GuessBudget()
        self._reunion: Credential | None = None
        self._routes: dict[Credential, Route] = {}
        self._exchanges: list[Exchange] = []
        self._sealed: Channel | None = None  # Its keys are confirmed, but it has yet to link.
        self._rejected = False
        self._paused_until = 0.0
        self.deadline = 0.0
        self.status = LOOKING

    def watch(self) -> Watch:
        watch: Watch = {}
        for part in self._parts():
            watch |= part.watch()
        return watch

    def search(self, now: float, opened: list[Channel]) -> list[Channel]:
        if self._rejected:  # Do not spin on a relay that cuts every connection.
            self._rejected, self._paused_until = False, now + RETRY_INTERVAL
        if self._sealed and self._sealed not in opened:
            # An interrupt can keep it from reaching the link, and the friend would wait on it.
            self._sealed.close()
            self._sealed = None
        if self._sealed or now < self._paused_until:
            self.deadline = inf if self._sealed else self._paused_until
            return []
        for exchange in list(self._exchanges):
            outcome = exchange.advance(now)
            if outcome is Outcome.CONFIRMED:
                return [self._seal(exchange)]
            if outcome:
                exchange.close()
                self._exchanges.remove(exchange)
            if outcome is Outcome.WRONG and exchange.credential == self._code:
                self._on_wrong_code()
        self._follow_routes(now)
        self.deadline = self._next_deadline()
        self.status = self._describe()
        return []

    def found(self, channel: Channel) -> None:
        self.close()
        self._sealed = None
        self.status = LOOKING

    def rejected(self, channel: Channel, reason: Reason) -> None:
        self._rejected = True

    def close(self) -> None:
        for part in self._parts():
            part.close()
        self._routes, self._exchanges, self.deadline = {}, [], 0.0

    @abstractmethod
    def _credentials(self) -> list[Credential]:
        """Return the credentials at whose mailboxes to wait now."""

    @abstractmethod
    def _local_route(self, hello: RelayHello) -> Route: ...

    @abstractmethod
    def _on_confirmed(self, reunion: Credential) -> None:
        """Note where to meet this friend again."""

    @abstractmethod
    def _on_wrong_code(self) -> None: ...

    @abstractmethod
    def _describe(self) -> Status: ...

    def _parts(self) -> list[Route | Exchange]:
        return [*self._routes.values(), *self._exchanges]

    def _next_deadline(self) -> float:
        return min((part.deadline for part in self._parts()), default=inf)

    def _follow_routes(self, now: float) -> None:
        wanted = self._credentials()
        for credential in self._routes.keys() - wanted:
            self._routes[credential].close()
            del self._routes[credential]
        for credential in wanted:
            if credential not in self._routes:
                load_library()
                hello, relay = RelayHello(self._role, credential.mailbox, self._token), self._relay
                route = RelayRoute(relay, hello) if relay else self._local_route(hello)
                self._routes[credential] = route
            for channel in self._routes[credential].search(now):
                self._make_room(credential)
                guesses = self._guesses if credential == self._code else None
                self._exchanges.append(Exchange(channel, self._role, credential, guesses, now))

    def _make_room(self, credential: Credential) -> None:
        rivals = [exchange for exchange in self._exchanges if exchange.credential == credential]
        if len(rivals) >= MAX_EXCHANGES:
            oldest = min(rivals, key=lambda exchange: exchange.answered)
            oldest.close()
            self._exchanges.remove(oldest)

    def _seal(self, exchange: Exchange) -> Channel:
        assert exchange.keys
        by_code = exchange.credential == self._code
        self._on_confirmed(exchange.keys.reunion if by_code else exchange.credential)
        way = "through the relay at" if self._relay else "at"
        self._sealed = exchange.seal(f"a friend {way} {exchange.address}")
        self._exchanges.remove(exchange)
        self.close()
        self.status = EXCHANGING
        return self._sealed

    def _obstacle(self) -> Status | None:
        """What keeps us from every mailbox, if anything does."""
        obstacles = [route.obstacle for route in self._routes.values()]
        return obstacles[0] if obstacles and all(obstacles) else None


class ShareFinder(_FriendFinder):
    is_host = True

    def __init__(self, relay: Connect | None) -> None:
        invitation = Invitation(_draw_digits(), _draw_digits(), relay)
        super().__init__(Role.SHARE, invitation)
        self.invitation = str(invitation)
        self._mailbox_is_ours = False
        self._heard_wrong_code = False
        self._settled: Credential | None = None  # The reunion of the last friend who stayed.
        self._seat_was_taken = False
        self._searched_at = 0.0

    def search(self, now: float, opened: list[Channel]) -> list[Channel]:
        # There is no search while the seat is taken, so the gap is the length of the stay.
        if self._seat_was_taken and (not self._settled or now >= self._searched_at + SETTLING_TIME):
            self._settled = self._reunion
        self._seat_was_taken, self._searched_at = False, now
        return super().search(now, opened)

    def found(self, channel: Channel) -> None:
        self._seat_was_taken = True
        super().found(channel)

    def _credentials(self) -> list[Credential]:
        code = self._code if self._guesses.left > 0 else None
        return [each for each in dict.fromkeys((self._reunion, self._settled, code)) if each]

    def _follow_routes(self, now: float) -> None:
        super()._follow_routes(now)
        if not (route := self._routes.get(self._code)) or self._mailbox_is_ours:
            return
        self._mailbox_is_ours = route.obstacle is None
        if route.taken:  # Another sharer drew the same mailbox first.
            invitation = Invitation(_draw_digits(), _draw_digits(), self._relay)
            self.invitation, self._code = str(invitation), _credential(invitation)
            route.deadline = self._paused_until = now + RETRY_INTERVAL
            route.obstacle = LOOKING

    def _local_route(self, hello: RelayHello) -> Route:
        return AnnouncedRoute(hello)

    def _on_confirmed(self, reunion: Credential) -> None:
        self._reunion, self._mailbox_is_ours, self._heard_wrong_code = reunion, True, False

    def _on_wrong_code(self) -> None:
        self._heard_wrong_code = True

    def _describe(self) -> Status:
        left, tell = self._guesses.left, f"the invitation is {self.invitation}"
        if not self._parts():
            return LOCKED
        if obstacle := self._obstacle():
            return obstacle
        if any(exchange.answered for exchange in self._exchanges):
            return EXCHANGING
        if not left:
            problem = "waiting for the friend to come back"
            return Status(Code.LISTENING, problem, f"{LOCKED.problem}, so nobody else can")
        if self._heard_wrong_code:
            problem = f"someone came with a wrong code ({left} of {GUESSES} tries left)"
            return Status(Code.WRONG_CODE, problem, tell)
        whom = "the friend to come back" if self._reunion else "a friend"
        where = "" if self._relay else " on this network"
        return Status(Code.LISTENING, f"waiting for {whom}{where}", tell)


class JoinFinder(_FriendFinder):
    def __init__(self, invitation: Invitation) -> None:
        super().__init__(Role.JOIN, invitation)
        self._wrong = False
        self._unproven_reunion: Credential | None = None

    def found(self, channel: Channel) -> None:
        # The sharer's first record proves that it got our confirmation, and so has the reunion.
        self._reunion = self._reunion or self._unproven_reunion
        super().found(channel)

    def _credentials(self) -> list[Credential]:
        if self._reunion:
            return [self._reunion]
        return [self._code] if self._guesses.left > 0 and not self._wrong else []

    def _follow_routes(self, now: float) -> None:
        if not self._exchanges:  # One at a time: a second call would only meet the same sharer.
            super()._follow_routes(now)

    def _next_deadline(self) -> float:
        return self._exchanges[0].deadline if self._exchanges else super()._next_deadline()

    def _local_route(self, hello: RelayHello) -> Route:
        return DiscoveredRoute(hello)

    def _on_confirmed(self, reunion: Credential) -> None:
        self._unproven_reunion = reunion

    def _on_wrong_code(self) -> None:
        self._wrong = True

    def _describe(self) -> Status:
        if not self._parts():
            return WRONG_CODE if self._wrong else LOCKED
        if self._exchanges:
            return EXCHANGING
        if obstacle := self._obstacle():
            return obstacle
        if self._reunion:
            advice = "if they have shared afresh, join with the new invitation"
            return Status(Code.NOT_SHARED, "waiting for the friend to come back", advice)
        where = "at that relay" if self._relay else "on this network"
        problem = f"nobody is waiting with that invitation {where}"
        return Status(Code.NOT_SHARED, problem, "check it, and that the friend is still sharing")


def _credential(invitation: Invitation) -> Credential:
    return Credential(short_mailbox(invitation.mailbox), invitation.secret.encode())


def _draw_digits() -> str:
    return str(secrets.randbelow(10**CODE_DIGITS)).zfill(CODE_DIGITS)
