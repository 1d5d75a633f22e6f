"""The messages that have passed between the two games of a pair."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, overload

from vgc_multiplayer.match import words
from vgc_multiplayer.match.protocol import is_of_match
from vgc_multiplayer.targets import Target
from vgc_multiplayer.text import printable

from ..errors import GameError
from .link import TIMEOUT, describe_message, wait_until

if TYPE_CHECKING:
    from vgc_multiplayer.messages.catalogue import Catalogue

T = TypeVar("T")

KEPT_LIMIT = 64 << 20
"""Bytes of messages that one test may gather, each counting 200 more than its length."""

_MESSAGE_OVERHEAD = 200
_SHOWN = 20


class Sent(NamedTuple):
    """One message.

    Attributes:
        t: seconds since the pair started.
        dir: "in" from A to B and "out" from B to A, as in a bridge's capture.
        data: its bytes.
        type: its struct's name. None without ``types``, or if it does not decode.
        fields: its fields as ``--json`` gives them, or else empty.
    """

    t: float
    dir: str
    data: bytes
    type: str | None
    fields: dict[str, Any]


class Traffic(Sequence[Sent]):
    """Every message so far, oldest first. It grows while the test runs."""

    def __init__(
        self,
        types: "Catalogue | None",
        check: Callable[[], None],
        report: Callable[[], str],
        cut: Callable[[float], None],
    ) -> None:
        self._types, self._check, self._report, self._cut = types, check, report, cut
        self._sent: list[Sent] = []
        self._size = 0

    def __len__(self) -> int:
        return len(self._sent)

    @overload
    def __getitem__(self, index: int) -> Sent: ...
    @overload
    def __getitem__(self, index: slice) -> list[Sent]: ...
    def __getitem__(self, index: int | slice) -> Sent | list[Sent]:
        return self._sent[index]

    def __repr__(self) -> str:
        lines = [
            f"  {sent.t:7.3f}  {sent.dir:3} "
            + (
                printable(f"{sent.type} {sent.fields}")
                if sent.type
                else describe_message(sent.data)
            )
            for sent in self._sent[-_SHOWN:]
        ]
        return "last traffic:\n" + ("\n".join(lines) or "  (none)")

    @property
    def from_a(self) -> list[Sent]:
        """What A has sent to B."""
        return [sent for sent in self._sent if sent.dir == "in"]

    @property
    def from_b(self) -> list[Sent]:
        """What B has sent to A."""
        return [sent for sent in self._sent if sent.dir == "out"]

    def wait_until(self, condition: Callable[[], T], timeout: float = TIMEOUT) -> T:
        """Wait for a condition to hold.

        Args:
            condition: called again and again.
            timeout: seconds to wait.

        Returns:
            Its first true result.

        Raises:
            AssertionError: the time ran out, a game crashed, or their match had a desync. The
                test's report has both games' output and the last traffic.
        """
        __tracebackhide__ = True

        def checked() -> T:
            __tracebackhide__ = True
            if not (value := condition()):
                self._check()
            return value

        return wait_until(checked, [], timeout, self._report)

    def cut(self, seconds: float) -> None:
        """Disconnect both games, and lose the messages that are on their way. It does not wait.

        Args:
            seconds: how long until they may connect again.

        Raises:
            ValueError: it is negative.
        """
        if not 0 <= seconds <= math.inf:
            raise ValueError(f"a cut cannot last {seconds} seconds")
        self._cut(seconds)

    def add(self, t: float, direction: str, data: bytes, layout: Target | None) -> None:
        """For the fixture: note a message. Raises ``GameError`` past the limit."""
        self._size += len(data) + _MESSAGE_OVERHEAD
        if self._size > KEPT_LIMIT:
            raise GameError("the games sent over 64 MiB, which is more than a test keeps")
        self._sent.append(Sent(t, direction, data, *self._decode(data, layout)))

    def _decode(self, data: bytes, layout: Target | None) -> tuple[str | None, dict[str, Any]]:
        try:
            if is_of_match(data):
                decoded = words.decode(data)
            elif self._types is None or layout is None:
                return None, {}
            else:
                decoded = self._types.decode(data, layout)
        except ValueError:
            return None, {}
        return decoded.name, decoded.fields
