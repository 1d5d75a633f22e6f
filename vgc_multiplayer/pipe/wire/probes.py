"""Keeping count of our announcements on a serial port, which a console answers in order."""

from collections import deque
from math import inf

SILENCE_LIMIT = 5.0
LONGEST_SILENCE = 14.0
SPACING = 256
"""Bytes of messages to a silent console after which a probe goes in between."""

_SLOWEST_RATE = 128  # Bytes a second: one USB packet for each pass of a 500 ms loop.
_TALKER_INTERVAL = 0.25
_PACKET_SIZE = 64


class Probes:
    """Counts probes: the announcements that ask a connected console whether it is alive (C9).

    The OS accepts kilobytes that a console needs many seconds to take, and a probe behind them all
    would be answered too late. Probes spread among them are answered as the console reaches each,
    and so show that it is slow and not dead.
    """

    def __init__(self) -> None:
        self.allowed = True
        """No frame is arriving, for whose rest an answer could be mistaken."""
        self.ignored = 0
        """Announcements since the last handshake of any kind."""
        self._unanswered: deque[int] = deque(maxlen=4096)  # Message bytes before each probe.
        self._buried = 0  # Unanswered probes that a message has followed.
        self._since_probe = self._since_frame = 0
        self._rest_until = -inf

    @property
    def unanswered(self) -> int:
        return len(self._unanswered)

    @property
    def wanted(self) -> bool:
        """True if a probe should go before the next message."""
        return self._since_frame >= SPACING and self.allowed

    @property
    def behind(self) -> bool:
        """True if the console may still have more than a packet of our messages to read."""
        return self._buried > 0 or self._since_probe > _PACKET_SIZE

    @property
    def patience(self) -> float:
        """Seconds to allow for the next answer, given how much the console must read first."""
        ahead = self._unanswered[0] if self._unanswered else self._since_probe
        return min(max(SILENCE_LIMIT, ahead / _SLOWEST_RATE), LONGEST_SILENCE)

    def sent(self) -> None:
        self._unanswered.append(self._since_probe)
        self.ignored += 1
        self._since_probe = self._since_frame = 0
        self._rest_until = inf

    def withdraw(self) -> None:
        """Forget the last probe, which was discarded before the OS took it."""
        if len(self._unanswered) > self._buried:
            self._since_probe += self._unanswered.pop()

    def mark_end(self) -> bool:
        """Count a probe before our 0, if one is needed to show when the console gets there.

        It need not be ``allowed``: a frame that is arriving now will be discarded anyway.
        """
        if self._since_probe <= _PACKET_SIZE:
            return False
        self.sent()
        self._buried = len(self._unanswered)
        return True

    def message_sent(self, size: int) -> None:
        self._since_probe += size
        self._since_frame += size
        self._buried = len(self._unanswered)

    def frame_heard(self, now: float) -> None:
        """Probe less often: a console that sends frames is alive, so four a second will do."""
        if self._rest_until == inf:
            self._rest_until = now + _TALKER_INTERVAL
        if now < self._rest_until:
            self._since_frame = 0

    def answered(self) -> bool:
        """Count an answer. True if messages, or the 0 that ends them, came after its probe."""
        if self._unanswered:
            self._unanswered.popleft()
        buried, self._buried = self._buried > 0, max(0, self._buried - 1)
        return buried

    def clear(self) -> None:
        self._unanswered.clear()
        self._buried = self._since_probe = self._since_frame = 0
