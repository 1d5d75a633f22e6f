"""Looking after two running programs: their bridge, their debug text and their ends."""

import time
from collections.abc import Callable
from math import inf

from firmware_sim.errors import GameError, ProgramQuitError
from firmware_sim.pair import Pair
from firmware_sim.programs.desktop.process import ENABLE_PATIENCE
from vgc_multiplayer import poll_all
from vgc_multiplayer.pipe.link.bridge import Bridge

from .pages import open_page
from .tap import Tap

_CHECK_INTERVAL = 0.02
_LONGEST_LINE = 4096
_LAST_MESSAGES_TIME = 1.0
_CONSOLE_LAST_MESSAGES_TIME = 0.2


class PairWatch:
    def __init__(
        self,
        pair: Pair,
        bridge: Bridge,
        tap: Tap,
        say: Callable[[str], None],
        timeout: float,
        seconds: float | None,
    ) -> None:
        """Give the games ``timeout`` seconds to link, and then ``seconds`` to play, if given."""
        self.ended = False
        """A game has quit, or the time is up."""
        self._linked_at = inf
        self._seconds = inf if seconds is None else seconds
        self._pair, self._bridge, self._tap, self._say = pair, bridge, tap, say
        self._timeout = timeout
        self._began = self._next_check = time.perf_counter()
        self._unfinished = dict.fromkeys(pair.players, b"")
        self._hinted = False
        for side in pair.consoles:  # Its port repeats what ``take_text`` gives, less the start.
            pair.links[side].text_received = None

    def poll(self, timeout: float = _CHECK_INTERVAL) -> None:
        """Raises ``GameError`` if a game has crashed, or they have not linked in time."""
        links = self._pair.links.values()
        poll_all(links, min(timeout, _CHECK_INTERVAL, self._bridge.forward()))
        if self.ended or (now := time.perf_counter()) < self._next_check:
            return
        self._next_check = now + _CHECK_INTERVAL
        for side, player in self._pair.players.items():
            if address := open_page(player.link):
                self._say(f"{side}: opening {address}; a browser pauses a game that is hidden")
            ending = player.ending()
            self._show_text(side, player.take_text(), last=ending is not None)
            if ending:
                self._end(side, ending)
                return
        if self._linked_at == inf:
            if all(link.stats.connections for link in links):
                self._linked_at = now
            else:
                self._check_wait(now - self._began)
        self.ended = now - self._linked_at >= self._seconds

    def _show_text(self, side: str, data: bytes, *, last: bool) -> None:
        *lines, rest = (self._unfinished[side] + data).split(b"\n")
        if last or len(rest) > _LONGEST_LINE:
            lines, rest = [*lines, rest], b""
        self._unfinished[side] = rest
        for line in lines:
            if text := line.decode(errors="replace").rstrip("\r"):
                self._tap.text(text, side=side)

    def _end(self, side: str, ending: GameError) -> None:
        """Show and record what the game sent last, which may be what explains a crash."""
        link, give_up = self._pair.links[side], time.perf_counter() + _LAST_MESSAGES_TIME
        if self._pair.players[side].console:  # Its port stays open, so nothing marks the end.
            give_up = time.perf_counter() + _CONSOLE_LAST_MESSAGES_TIME
        while link.connected and time.perf_counter() < give_up:
            poll_all(self._pair.links.values(), min(_CHECK_INTERVAL, self._bridge.forward()))
        if not isinstance(ending, ProgramQuitError):
            raise GameError(f"{side}: {ending}")
        self._say(f"{side}: {ending}")
        self.ended = True

    def _check_wait(self, waited: float) -> None:
        silent = self._pair.why_not_linked()
        if waited >= self._timeout:
            cause = "; ".join(silent) or self._pair.describe_links()
            raise GameError(f"no link after {self._timeout:g} s: {cause}.")
        if waited >= ENABLE_PATIENCE and not self._hinted:
            self._hinted = True
            for sentence in silent:
                self._say(sentence)
