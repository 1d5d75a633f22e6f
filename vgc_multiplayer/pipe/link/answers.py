"""Keeping an ``AsyncLink``'s answer to one peer from going to the next."""

import asyncio
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(slots=True)
class _Place:
    """The connection from which a task last received. The tasks that it starts inherit this."""

    guard: "AnswerGuard | None"
    """None once the place binds nobody."""
    connection: int
    task: object


_place: ContextVar[_Place | None] = ContextVar("place", default=None)


class AnswerGuard:
    """Follows which connection each task is answering, for one link."""

    def __init__(self) -> None:
        self._connection = 0  # How many connections have been received to their end.
        self._begun = False  # The program is part-way through the next one.
        self._receiver: asyncio.Task[object] | None = None

    def on_message(self) -> None:
        """The current task has received a message."""
        self._begun = True
        place = _place.get()
        if not (place and place.guard is self and place.connection == self._connection):
            self._receiver = asyncio.current_task()
            _place.set(_Place(self, self._connection, self._receiver))

    def on_end(self) -> None:
        """The current task has received a connection's end, or has disabled the link."""
        self._connection += 1
        self._begun = False
        place = _place.get()
        if place and place.guard is self and place.task is not asyncio.current_task():
            place.guard = None  # This task acts for its parent, as under wait_for: free that too.
        self._move_on()

    def on_wait_connected(self, *, led_to_next: bool) -> None:
        """The current task has moved on, to the next connection in the inbox or to the present."""
        if self._may_be_answering():
            self._begun = led_to_next
            self._move_on()

    def refuses(self, ends_waiting: int) -> bool:
        """True if a send by the current task may be meant for a connection that has ended."""
        if ends_waiting and self._begun and self._may_be_answering():
            return True
        place = _place.get()
        if not place or place.connection == self._connection or place.guard is not self:
            return False
        return place.task is not asyncio.current_task()

    def _may_be_answering(self) -> bool:
        # A receiver that has finished, as under wait_for, may have handed its message to any task.
        return bool(_place.get() or (self._receiver and self._receiver.done()))

    def _move_on(self) -> None:
        if (place := _place.get()) and place.guard is self:
            _place.set(_Place(None, 0, None))
