"""A room's chat, and its limits.

An allowance is kept as the tick until which lines have been paid for.
"""

from ..protocol import NOBODY, Chat, clean, fitted
from .seat import Seat

MAX_CHAT = 80
CHAT_BURST = 5
"""Lines that one player may say at once. One more is allowed each second."""
ROOM_BURST, ROOM_RATE = 100, 20
"""Lines at once, and then lines a second, beyond which a room's players must take turns."""

_LONGEST_CLEANED = 1000  # What a ``Session`` may send. Cleaning far more would cost a tick.


def say(seat: Seat, text: str, longest: int) -> bool:
    """Pass a line on to the whole room, or tell its author why not and return False."""
    room = seat.room
    second, owed = room.rules.tick_rate, seat.chat_due - room.tick
    busy = room.chat_due - room.tick > ROOM_BURST / ROOM_RATE * second
    turn = len(room.seats) / ROOM_RATE * second
    if len(text) > max(longest, _LONGEST_CLEANED) or len(text := clean(text)) > longest:
        refusal = f"not sent: a line holds at most {longest} characters"
    elif owed > (CHAT_BURST - 1) * second:
        refusal = "not sent: wait a second between lines"
    elif busy and owed > second - turn:
        refusal = "not sent: the chat is busy, so wait a moment"
    else:
        seat.chat_due = max(seat.chat_due, room.tick) + second
        if not busy:
            room.chat_due = max(room.chat_due, room.tick) + second / ROOM_RATE
        if text:
            room.roster.send_now(seat.player)  # Or the line could bear the last player's name.
            room.broadcast(Chat(seat.player, fitted(text)).encode())
        return bool(text)
    seat.send(Chat(NOBODY, refusal).encode())
    return False
