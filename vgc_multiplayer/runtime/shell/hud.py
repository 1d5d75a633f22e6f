"""What is drawn over any game: the lobby, the countdown, the result, chat, events and figures."""

from typing import Any

from ...netcode import DRAW, Phase, Session
from ...netcode.managed import ManagedSession
from .. import Screen, palette
from ..gamefile import Game

_LOBBY_ROWS = 6


def draw_match(screen: Screen, game: Game, session: ManagedSession[Any, Any], view: Any) -> None:
    me = session.player or 0
    game.draw(screen, view, me)
    between_matches = session.phase in (Phase.WAITING, Phase.OPPONENT_LEFT)
    away = ", ".join(session.names.get(player, "?") for player in sorted(session.away))
    if me in session.away:
        banner(screen, "rejoining", "your seat is being kept")
    elif between_matches and game.rules.min_players:
        _draw_lobby(screen, session, game.rules.min_players)
    elif away and session.paused and session.phase is not Phase.OVER:
        banner(screen, "paused", f"away: {away}"[:31])
    elif session.phase is Phase.COUNTDOWN:
        screen.rect(52, 46, 24, 30, palette.PANEL)
        count = str(int(session.countdown + 0.95) or 1)
        screen.text(64, 51, count, palette.WHITE, size=4, align="centre")
    elif session.phase is Phase.WAITING:
        banner(screen, "waiting", f"{len(session.names)} of {game.rules.players} players are here")
    elif session.phase is Phase.OPPONENT_LEFT:
        banner(screen, "opponent left", "waiting for another")
    elif session.phase is Phase.OVER:
        asked, others = session.rematch
        hint = "waiting for the other side" if asked else "Z or Enter: rematch"
        title = {me: "you win!", DRAW: "a draw"}.get(session.winner or 0, "you lose")
        banner(screen, title, "they want a rematch! press Z" if others and not asked else hint)
    elif away:
        _draw_label(screen, 0, 40, f"away: {away}"[:31], palette.RED)


def _draw_lobby(screen: Screen, session: Session[Any, Any], least: int) -> None:
    names, ready = session.names, session.ready_players
    screen.rect(8, 26, 112, 78, palette.PANEL)
    screen.text(64, 31, "lobby", palette.GOLD, size=2, align="centre")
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
    elif len(names) < least:
        hint = f"waiting for {least - len(names)} more"
    else:
        hint = "waiting for the others"
    screen.text(64, 95, hint, palette.WHITE, align="centre")


def draw_feed(screen: Screen, lines: list[str]) -> None:
    """Draw the latest events with no panel behind them, so that the game stays in sight."""
    for row, line in enumerate(lines):
        screen.text(screen.width - 2, 18 + 7 * row, line[:31], palette.DIM, align="right")


def _draw_label(screen: Screen, x: int, y: int, text: str, colour: tuple[int, int, int]) -> None:
    screen.rect(x, y, 4 * len(text) + 3, 7, palette.PANEL)
    screen.text(x + 2, y + 1, text, colour)


def banner(screen: Screen, title: str, detail: str) -> None:
    screen.rect(0, 48, screen.width, 32, palette.PANEL)
    screen.text(64, 53, title, palette.GOLD, size=2, align="centre")
    screen.text(64, 69, detail, palette.WHITE, align="centre")


def draw_chat(screen: Screen, lines: list[tuple[str, str]], draft: str | None) -> None:
    rows = []
    for speaker, words in lines:
        text = f"{speaker}: {words}" if speaker else words
        colour = palette.WHITE if speaker else palette.GOLD
        rows += [(text[at : at + 31], colour) for at in range(0, len(text), 31)]
    if draft is not None:
        rows.append((f"> {draft[-28:]}_", palette.GREEN))
    for up, (text, colour) in enumerate(reversed(rows[-5:]), 1):
        _draw_label(screen, 0, 128 - 7 * up, text, colour)


def draw_network(screen: Screen, game: Game, session: Session[Any, Any], view: Any) -> None:
    figures, me = session.figures, session.player or 0
    for avatar, colour in (
        (game.rules.avatar(session.state, me), palette.RED),
        (session.predicted, palette.GREEN),
    ):
        if avatar and (box := game.locate(view, me, avatar)):
            screen.outline(box[0] - 1, box[1] - 1, box[2] + 2, box[3] + 2, colour)

    trip = "-" if figures.round_trip is None else f"{1000 * figures.round_trip:.0f}"
    way = "host" if session.is_host else "udp" if figures.udp else "pipe"
    lines = [
        f"rtt {trip} jit {1000 * figures.jitter:.0f} ms {way}",
        f"in  {figures.packets_in:3}/s {figures.bytes_in:5} b/s",
        f"out {figures.packets_out:3}/s {figures.bytes_out:5} b/s",
        f"fixes {figures.corrections} delay {1000 * figures.interpolation_delay:.0f} ms",
    ]
    for row, line in enumerate(lines):  # With no panel behind, so that the game stays in sight.
        screen.text(11, 18 + 6 * row, line, palette.DIM)
    screen.text(11, 42, "predicted", palette.GREEN)
    screen.text(53, 42, "host's", palette.RED)
    trips = figures.round_trips[-104:]
    peak = 1.2 * max((*trips, 0.02))
    screen.rect(12, 120, 104, 1, palette.LINE)
    for column, seconds in enumerate(trips, 116 - len(trips)):
        screen.rect(column, 119 - 16 * seconds / peak, 1, 1, palette.GOLD)
