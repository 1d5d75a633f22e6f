"""Telling messages apart, and handing each to its handler."""

from collections.abc import Callable
from typing import Any, TypeVar

from .codecs import DecodeError
from .message import Message
from .text import name_of

M = TypeVar("M", bound=Message)


class Router:
    """Set one as ``message_received``. It knows a type by its type byte, or else by its size."""

    def __init__(self, *types: type[Message]) -> None:
        self.undecoded = 0
        """Messages that were of no known type, or fitted two."""
        self.decode_failed: Callable[[bytes, DecodeError], object] | None = None
        self._handlers: dict[type[Message], Callable[[Any], object]] = {}
        self._types: dict[int | None, list[type[Message]]] = {None: []}
        for cls in types:
            self._learn(cls)

    def on(self, cls: type[M]) -> Callable[[Callable[[M], object]], Callable[[M], object]]:
        """Decorate the function that takes messages of this type."""

        def register(handler: Callable[[M], object]) -> Callable[[M], object]:
            self._learn(cls)
            self._handlers[cls] = handler
            return handler

        return register

    def decode(self, data: bytes) -> Message:
        """Return the message, or raise ``DecodeError`` unless exactly one type fits."""
        size = len(data)
        tagged = self._types.get(data[0], []) if data else []
        fitting = [cls for cls in tagged if cls._layout.fits(size)]
        fitting = fitting or [cls for cls in self._types[None] if cls._layout.fits(size)]
        if len(fitting) > 1:
            names = " and ".join(name_of(cls._layout) for cls in fitting)
            raise DecodeError(f"{size} bytes fit {names}; give them different type bytes")
        if fitting or tagged:
            return (fitting or tagged)[0].decode(data)
        first = f" or the type byte {data[0]}" if data and len(self._types) > 1 else ""
        raise DecodeError(f"no type has {size} bytes{first}")

    def __call__(self, data: bytes) -> None:
        try:
            message = self.decode(data)
        except DecodeError as error:
            self.undecoded += 1
            if self.decode_failed:
                self.decode_failed(data, error)
            return
        if handler := self._handlers.get(type(message)):
            handler(message)

    def _learn(self, cls: type[Message]) -> None:
        if not (isinstance(cls, type) and issubclass(cls, Message) and cls is not Message):
            raise TypeError(f"{cls!r} is not a subclass of Message")
        known = self._types.setdefault(cls._layout.type_byte, [])
        if cls not in known:
            known.append(cls)
