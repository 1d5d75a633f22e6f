"""What a match's phase puts over any game: the lobby, the countdown, a pause and the result."""

from typing import Any

from ..netcode import DRAW, Phase, Session
from ..netcode.managed import ManagedSession
from . import palette
from .geometry import Colour
from .screen import Screen

_LOBBY_ROWS = 6


def draw_phase(screen: Screen, session: ManagedSession[Any, Any]) -> None:
    """Draw whatever the phase calls for, over a game that has been drawn."""
    me, rules = session.player or 0, session.rules
    between_matches = session.phase in (Phase.WAITING, Phase.OPPONENT_LEFT)
    away = ", ".join(session.names.get(player, "?") for player in sorted(session.away))
    if me in session.away:
        draw_banner(screen, "rejoining", "your seat is being kept")
    elif between_matches and rules.min_players:
        _draw_lobby(screen, session, rules.min_players)
    elif away and session.paused and session.phase is not Phase.OVER:
        draw_banner(screen, "paused", f"away: {away}"[:31])
    elif session.phase is Phase.COUNTDOWN:
        screen.rect(52, 46, 24, 30, palette.PANEL)
        count = str(int(session.countdown + 0.95) or 1)
        screen.text(64, 51, count, palette.WHITE, size=4, align="centre")
    elif session.phase is Phase.WAITING:
        draw_banner(screen, "waiting", f"{len(session.names)} of {rules.players} players are here")
    elif session.phase is Phase.OPPONENT_LEFT:
        draw_banner(screen, "opponent left", "waiting for another")
    elif session.phase is Phase.OVER:
        asked, others = session.rematch
        hint = "waiting for the other side" if asked else "Z or Enter: rematch"
        title = {me: "you win!", DRAW: "a draw"}.get(session.winner or 0, "you lose")
        draw_banner(screen, title, "they want a rematch! press Z" if others and not asked else hint)
    elif away:
        draw_label(screen, 0, 40, f"away: {away}"[:31], palette.RED)


def _draw_lobby(screen: Screen, session: Session[Any, Any], min_players: int) -> None:
    names, ready = session.names, session.ready_players
    screen.rect(8, 26, 112, 78, palette.PANEL)
    screen.text(64, 31, "lobby", palette.GOLD, size=2, align="centre")
    # If there are too many to list, those who are not ready come first.
    listed = sorted(names, key=lambda player: player in ready and len(names) > _LOBBY_ROWS)
    for row, player in enumerate(listed[:_LOBBY_ROWS]):
        colour = palette.PLAYERS[player % len(palette.PLAYERS)]
        screen.text(13, 47 + 7 * row, names[player][:18], colour)
        if player in session.away:
            screen.text(115, 47 + 7 * row, "away", palette.RED, align="right")
        elif player in ready:
            screen.text(115, 47 + 7 * row, "ready", palette.GREEN, align="right")
    if session.player not in ready:
        hint = "press Z when you are ready"
    elif len(names) < min_players:
        hint = f"waiting for {min_players - len(names)} more"
    else:
        hint = "waiting for the others"
    screen.text(64, 95, hint, palette.WHITE, align="centre")


def draw_label(screen: Screen, x: int, y: int, text: str, colour: Colour) -> None:
    screen.rect(x, y, 4 * len(text) + 3, 7, palette.PANEL)
    screen.text(x + 2, y + 1, text, colour)


def draw_banner(screen: Screen, title: str, detail: str) -> None:
    screen.rect(0, 48, screen.width, 32, palette.PANEL)
    screen.text(64, 53, title, palette.GOLD, size=2, align="centre")
    screen.text(64, 69, detail, palette.WHITE, align="centre")
