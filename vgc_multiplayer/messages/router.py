"""Telling messages apart, and handing each to its handler."""

from collections.abc import Callable
from typing import Any, TypeVar

from .codecs import DecodeError
from .layout import Layout, layout_of
from .matcher import Matcher
from .message import Message

M = TypeVar("M", bound=Message)


class Router:
    """Decodes each message and calls its type's handler. Set one as ``message_received``.

    It knows a type by its size, its type byte, its tags and its kind. If several fit, hints choose,
    and one that is a part of another gives way.

    Args:
        types: ``Message`` subclasses to recognise, besides those that are given a handler.

    Raises:
        TypeError: One of them is not a subclass of ``Message``.
    """

    def __init__(self, *types: type[Message]) -> None:
        self.undecoded = 0
        """How many messages passed to the router did not decode."""
        self.decode_failed: Callable[[bytes, DecodeError], object] | None = None
        """If set, it is called with the bytes and the error for each of those."""
        self._handlers: dict[type[Message], Callable[[Any], object]] = {}
        self._layouts: dict[Layout, None] = {}
        self._matcher: Matcher | None = None
        for cls in types:
            self._add_type(cls)

    def on(self, cls: type[M]) -> Callable[[Callable[[M], object]], Callable[[M], object]]:
        """Register a type's handler, replacing any earlier one: ``@router.on(Move)``.

        Args:
            cls: The ``Message`` subclass that the handler takes.

        Returns:
            A decorator, which returns the handler unchanged. It raises ``TypeError`` if ``cls`` is
            not a subclass of ``Message``.
        """

        def register(handler: Callable[[M], object]) -> Callable[[M], object]:
            self._add_type(cls)
            self._handlers[cls] = handler
            return handler

        return register

    def decode(self, data: bytes) -> Message:
        """Decode a message without calling a handler.

        Args:
            data: One whole message.

        Returns:
            An instance of the one known type that fits.

        Raises:
            DecodeError: No type fits, several do, or a value is outside its ``Range``.
        """
        matcher = self._matcher = self._matcher or Matcher(self._layouts)
        return matcher.decode(data)

    def __call__(self, data: bytes) -> None:
        """Decode a message and call its handler, if it has one.

        A message that does not decode is counted in ``undecoded`` and never raises. An exception
        from a handler propagates.

        Args:
            data: One whole message.
        """
        try:
            message = self.decode(data)
        except DecodeError as error:
            self.undecoded += 1
            if self.decode_failed:
                self.decode_failed(data, error)
            return
        if handler := self._handlers.get(type(message)):
            handler(message)

    def _add_type(self, cls: type[Message]) -> None:
        if not (isinstance(cls, type) and issubclass(cls, Message) and cls is not Message):
            raise TypeError(f"{cls!r} is not a subclass of Message")
        self._layouts[layout_of(cls)] = None
        self._matcher = None
