"""Who is waiting at which mailbox, and at which relay."""

import hmac
from functools import partial
from typing import Generic, NamedTuple, Protocol, TypeVar

from ..service.cluster.directory import Miss, key_for
from ..service.cluster.member import Member
from ..service.cluster.node import Node
from ..transports.online.protocol import Hello, Reply, Role, is_short

C = TypeVar("C")
C_contra = TypeVar("C_contra", contravariant=True)


class Usher(Protocol[C_contra]):
    """Acts on what the table decides."""

    def keep_waiting(self, caller: C_contra) -> None: ...

    def pair(self, first: C_contra, second: C_contra) -> None: ...

    def refuse(self, caller: C_contra, reply: Reply) -> None: ...

    def forward(self, caller: C_contra, node: Node) -> None:
        """The mailbox is at that relay."""

    def ask_to_retry(self, caller: C_contra) -> None:
        """The directory does not answer, or the relay that has the mailbox."""


class _Place(NamedTuple, Generic[C]):
    caller: C
    token: bytes


def mailbox_key(mailbox: bytes) -> bytes:
    return key_for(b"mailbox", mailbox)


class Mailboxes(Generic[C]):
    """A table with one place for each role at each mailbox. Nothing lists it.

    A mailbox is at the relay that claimed it first, for as long as anyone waits there. The answer
    to ``enter`` comes through the usher, and later if the directory has to be asked.
    """

    def __init__(self, member: Member, usher: Usher[C]) -> None:
        self._member, self._usher = member, usher
        self._places: dict[tuple[bytes, Role], _Place[C]] = {}
        self._asking: set[C] = set()
        self._unclaimed: set[bytes] = set()  # Taken while the directory was down.

    def enter(self, caller: C, hello: Hello) -> None:
        """Pair the caller with whoever waits in the other role, keep it waiting, or send it on."""
        if self.uses(key := mailbox_key(hello.mailbox)):
            self._seat(caller, hello, key)
        else:
            self._asking.add(caller)
            self._member.claim(key, partial(self._on_answer, caller, hello, key))

    def leave(self, caller: C, hello: Hello) -> None:
        """Give up the caller's place, if it has one."""
        self._asking.discard(caller)
        key = mailbox_key(hello.mailbox)
        if (place := self._places.get((key, hello.role))) and place.caller is caller:
            del self._places[key, hello.role]
        if not self.uses(key):
            self._unclaimed.discard(key)
            self._member.review(key)

    def claim_the_rest(self) -> None:
        if self._unclaimed and self._member.load.directory_up:
            keys, self._unclaimed = self._unclaimed, set()
            for key in keys:
                self._member.claim(key, partial(self._on_late_answer, key))

    def describe(self, node: Node) -> Node:
        return node  # A mailbox stays where it is first asked for, so relays compare nothing.

    def uses(self, key: bytes) -> bool:
        return any((key, role) in self._places for role in Role)

    def lose(self, key: bytes) -> None:
        """Whoever waits there calls again at once, and is forwarded."""
        for role in Role:
            if place := self._places.get((key, role)):
                self._usher.refuse(place.caller, Reply.EXPIRED)

    def _on_answer(self, caller: C, hello: Hello, key: bytes, found: Node | Miss) -> None:
        if caller not in self._asking:
            return
        self._asking.remove(caller)
        owner = found if isinstance(found, Node) else None
        if self.uses(key) or (owner and owner.id == self._member.id):
            self._seat(caller, hello, key)
        elif owner and self._member.can_send_to(owner):
            self._usher.forward(caller, owner)
        elif owner or is_short(hello.mailbox):
            self._usher.ask_to_retry(caller)
        else:  # A pair that was cut off can still meet again, if both call here.
            self._unclaimed.add(key)
            self._seat(caller, hello, key)

    def _on_late_answer(self, key: bytes, found: Node | Miss) -> None:
        if isinstance(found, Node) and found.id != self._member.id:
            self.lose(key)
        elif isinstance(found, Miss) and self.uses(key):
            self._unclaimed.add(key)

    def _seat(self, caller: C, hello: Hello, key: bytes) -> None:
        usher, earlier = self._usher, self._places.get((key, hello.role))
        if partner := self._places.pop((key, hello.role.other), None):
            usher.pair(partner.caller, caller)
        elif earlier and not hmac.compare_digest(earlier.token, hello.token):
            usher.refuse(caller, Reply.TAKEN)
        else:
            self._places[key, hello.role] = _Place(caller, hello.token)
            if earlier:
                usher.refuse(earlier.caller, Reply.EXPIRED)
            usher.keep_waiting(caller)
