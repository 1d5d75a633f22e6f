"""Telling apart two games with one seed, once they meet for a match.

On the manual clock they are alike in everything, which no two real consoles are, so no protocol
could make one of them player 0. Until they meet they must stay alike, as a seed promises.
"""

from vgc_multiplayer.match.protocol import Hello, parse

_running: list["Twin"] = []  # In the order of their launches.


class Twin:
    """One running game, among those of this process that may have the same seed."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._nonce: int | None = None
        _running.append(self)

    def note_sent(self, message: bytes) -> None:
        if isinstance(hello := parse(message), Hello):
            self._nonce = hello.nonce

    def draws_to_skip(self, received: bytes) -> int:
        """If this Hello has the game's own nonce, the count of older games with its seed."""
        if not (isinstance(hello := parse(received), Hello) and hello.nonce == self._nonce):
            return 0
        twins = [twin for twin in list(_running) if twin.seed == self.seed]
        return twins.index(self) if self in twins else 0

    def close(self) -> None:
        if self in _running:
            _running.remove(self)
