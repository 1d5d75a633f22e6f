"""What a link says through ``logging``: each thing once, not once per retry."""

import logging

from ...reasons import Code, Reason

log = logging.getLogger("vgc_multiplayer")

_ORDERLY_ENDS = {Code.LEFT, Code.MULTIPLAYER_OFF, Code.DROPPED, Code.DISABLED}
_ORDINARY_WAITS = {
    Code.LOOKING,
    Code.LISTENING,
    Code.CONNECTING,
    Code.HANDSHAKING,
    Code.WAITING,
    Code.UNPLUGGED,
    Code.NOT_LISTENING,
    Code.NOT_SHARED,
}
_MAX_REMEMBERED = 64


class Reporter:
    def __init__(self) -> None:
        self._said: set[Reason] = set()

    def looking(self, status: Reason, invitation: str | None) -> None:
        if invitation:  # Logs get passed around, and it holds a secret.
            status = Reason(status.code, status.replace(invitation, "not logged"))
        if status not in self._said and len(self._said) < _MAX_REMEMBERED:
            self._said.add(status)
            log.log(logging.INFO if status.code in _ORDINARY_WAITS else logging.WARNING, status)

    def connected(self, reason: Reason) -> None:
        self._said.clear()
        log.info(reason)

    def disconnected(self, reason: Reason) -> None:
        level = logging.INFO if reason.code in _ORDERLY_ENDS else logging.WARNING
        log.log(level, "disconnected: %s", reason)
