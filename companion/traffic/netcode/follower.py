"""Recognising the netcode in a stream of records. Until it does, it loads none of the netcode."""

import contextlib
from typing import TYPE_CHECKING

from ..capture import Record
from ..decode import NETCODE, Types

if TYPE_CHECKING:
    from .rebuilder import Rebuilder

_HELLO = b"\x01VGCN"  # How a hello starts in every protocol.


class Follower:
    """Give it every record in order. It adds the key ``NETCODE`` to those of the netcode."""

    def __init__(self, types: Types | None) -> None:
        self._types = types
        self._has_rules = bool(types and types.rules)
        self._rebuilders: dict[str, Rebuilder] = {}  # By direction, while the netcode is talking.

    def follow(self, record: Record) -> Record:
        if record.kind == "disconnected":
            self._rebuilders = {}
        if not record.data:
            return record
        if not self._rebuilders:
            if not ((self._has_rules or record.data.startswith(_HELLO)) and self._begins(record)):
                return record
            from .rebuilder import Rebuilder

            self._rebuilders = {"in": Rebuilder(), "out": Rebuilder()}
        extra = record.extra or {}
        if self._has_rules and (whole := self._rebuilders[record.direction].rebuild(record.data)):
            return record._replace(extra=extra | {NETCODE: whole.hex()})
        # A mark that is there already stays: a filtered capture keeps states without their bases.
        return record._replace(extra={NETCODE: True} | extra)

    def _begins(self, record: Record) -> bool:
        """A hello starts it, or with rules any message, since a capture may have missed that."""
        from vgc_multiplayer.messages import Message
        from vgc_multiplayer.messages.layout import layout_of

        from .headings import HEADINGS

        data, types = record.data, self._types
        hello = data.startswith(_HELLO)
        if not types or (hello and self._has_rules):
            return True
        with contextlib.suppress(ValueError):
            own = types.decode_as(data, types.sender(record)).message
            # The user's own types come first, but a state with no fixed size fits anything.
            if hello or not (isinstance(own, Message) and layout_of(own).tail):
                return False
        return data[0] in HEADINGS
