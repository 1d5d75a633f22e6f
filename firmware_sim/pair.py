"""Two programs on one computer, each with a link of its own to us, for a bridge to join."""

import contextlib
import os
from typing import Self

from vgc_multiplayer.pipe.link.base import CONSOLE_MAX_MESSAGE
from vgc_multiplayer.pipe.link.gated import GatedLink

from .console import Console
from .players import DesktopPlayer, Player, make_player
from .programs.desktop.listener import SharedListener
from .programs.desktop.process import Arguments, ScreenKind
from .programs.saves import Folder

# Of desktop builds' windows, or one would hide the other. A console's opens in the middle.
_POSITIONS = "40,80", "700,80"


class Pair:
    """Runs programs A and B for as long as its ``with`` block. The caller enables ``links``.

    The options are ``make_player``'s. Their files go in ``A`` and ``B`` under ``saves``, and B's
    seed is one more than A's, since no two consoles draw the same numbers.

    Raises:
        GameError: a program cannot be started, or the SDK's port is taken.
        ValueError: ``args`` or ``seed`` is of no use to either.
    """

    def __init__(
        self,
        a: str | os.PathLike[str],
        b: str | os.PathLike[str],
        args: Arguments = (),
        *,
        screen: ScreenKind,
        saves: Folder | None = None,
        seed: int | None = None,
        max_message: int = CONSOLE_MAX_MESSAGE,
        forwarded: bool = False,
    ) -> None:
        self.players: dict[str, Player] = {}
        listener = SharedListener()
        for index, (side, path) in enumerate((("A", a), ("B", b))):
            position = _POSITIONS[len(self.players) - len(self.consoles)]
            self.players[side] = make_player(
                path,
                ["--position", position, *args] if screen == "real" else args,
                screen=screen,
                saves=None if saves is None else os.path.join(saves, side),
                seed=None if seed is None else seed + index,
                max_message=max_message,
                forwarded=forwarded,
                listener=listener,
            )
        if args and not any(isinstance(each, DesktopPlayer) for each in self.players.values()):
            raise ValueError("arguments are for a desktop build, and neither program is one")
        if seed is not None and not self.consoles:
            raise ValueError("a seed is for a .blit, and neither program is one")
        self._cleanup = contextlib.ExitStack()

    @property
    def links(self) -> dict[str, GatedLink]:
        return {side: player.link for side, player in self.players.items()}

    @property
    def consoles(self) -> dict[str, Console]:
        return {side: each.console for side, each in self.players.items() if each.console}

    def why_not_linked(self) -> list[str]:
        """A sentence for each program that has not enabled multiplayer."""
        sentences = (player.not_enabled for player in self.players.values())
        return list(dict.fromkeys(filter(None, sentences)))

    def describe_links(self) -> str:
        return "; ".join(f"{side}: {link.status}" for side, link in self.links.items())

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            for player in self.players.values():
                cleanup.enter_context(player)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
