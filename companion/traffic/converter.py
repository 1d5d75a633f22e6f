"""``--convert``: rewriting each message from its sender's layout to its receiver's."""

from collections.abc import Callable

from vgc_multiplayer.targets import Target
from vgc_multiplayer.text import printable

from ..failures import failure_reporter
from .decode import Types

MAX_REPORTS = 100


class Converter:
    """A message that the receiver would misread is refused, and makes the command's status 1.

    One of no known type may be text or packed by hand, so it is reported and passed on as it is.
    """

    def __init__(self, types: Types, say: Callable[[str], None]) -> None:
        self._types, self._say = types, say
        self._fail_at_exit = failure_reporter()
        self._unknown = 0
        self._has_refused = False
        self._reported: set[str] = set()

    def convert(
        self, message: bytes, sender: str, source: Target | None, target: Target | None
    ) -> bytes:
        from vgc_multiplayer.messages.convert import ConvertError, UnknownTypeError

        source, target = self._types.target(source), self._types.target(target)
        if source == target:
            cure = "" if source == "console" else "; if one is a console, name it as usb:PORT"
            self._report(f"nothing to convert: both games have the {source} layout{cure}")
            return message
        try:
            return self._types.catalogue.convert(message, source, target)
        except UnknownTypeError as error:
            self._unknown += 1
            self._report(f"not converted: a message from {sender} was passed on unchanged: {error}")
            return message
        except ConvertError as error:
            if not self._has_refused:
                self._has_refused = True
                self._fail_at_exit(printable(f"{sender} was disconnected: {error}"))
            raise

    def summarise(self) -> None:
        if self._unknown:
            self._say(f"messages passed on unconverted: {self._unknown:,}")

    def _report(self, text: str) -> None:
        if text not in self._reported and len(self._reported) < MAX_REPORTS:
            self._reported.add(text)
            self._say(text)
            if len(self._reported) == MAX_REPORTS:
                self._say("further messages of no known type are only counted")
