"""Reading and writing the few small messages that come before the records."""

from typing import Generic, TypeVar

from ..base import Channel, is_from_os

C_co = TypeVar("C_co", bound=Channel, covariant=True)


class Greeting(Generic[C_co]):
    """A new socket. It never reads past what is asked for, so the next stage misses nothing."""

    def __init__(self, channel: C_co, deadline: float) -> None:
        self.channel, self.deadline = channel, deadline
        self.received = b""
        self.ended = False
        """Nothing more will come."""

    def read_up_to(self, size: int) -> bool:
        """Add to ``received``, and return whether it holds ``size`` bytes."""
        try:
            while len(self.received) < size and not self.ended:
                data = self.channel.read(size - len(self.received))
                self.received, self.ended = self.received + data, not data
        except OSError as error:
            if not is_from_os(error):
                raise
            self.ended = not isinstance(error, BlockingIOError)
        return len(self.received) >= size

    def write(self, data: bytes) -> None:
        """A new socket always has room. If it has failed, reading shows that."""
        try:
            self.channel.write(data)
        except OSError as error:
            if not is_from_os(error):
                raise
