"""What ``vgc play`` draws around the edges of any game: events, chat and the network's figures."""

from typing import Any

from vgc_multiplayer.netcode import Session
from vgc_multiplayer.runtime import Screen, palette
from vgc_multiplayer.runtime.banners import draw_label

from .gamefile import GameFile


def draw_feed(screen: Screen, lines: list[str]) -> None:
    """Draw the latest events with no panel behind them, so that the game stays in sight."""
    for row, line in enumerate(lines):
        screen.text(screen.width - 2, 18 + 7 * row, line[:31], palette.DIM, align="right")


def draw_chat(screen: Screen, lines: list[tuple[str, str]], draft: str | None) -> None:
    """Draw each speaker's line, and under them the one that is being typed."""
    rows = []
    for speaker, words in lines:
        text = f"{speaker}: {words}" if speaker else words
        colour = palette.WHITE if speaker else palette.GOLD
        rows += [(text[at : at + 31], colour) for at in range(0, len(text), 31)]
    if draft is not None:
        rows.append((f"> {draft[-28:]}_", palette.GREEN))
    for row, (text, colour) in enumerate(reversed(rows[-5:]), 1):
        draw_label(screen, 0, 128 - 7 * row, text, colour)


def draw_network(screen: Screen, game: GameFile, session: Session[Any, Any], view: Any) -> None:
    """Draw the figures, a graph of round trips, and our avatar as confirmed and as predicted."""
    figures, me = session.figures, session.player or 0
    for avatar, colour in (
        (game.rules.avatar(session.state, me), palette.RED),
        (session.predicted, palette.GREEN),
    ):
        if avatar and (box := game.locate(view, me, avatar)):
            screen.outline(box[0] - 1, box[1] - 1, box[2] + 2, box[3] + 2, colour)

    trip = "-" if figures.round_trip is None else f"{1000 * figures.round_trip:.0f}"
    route = "host" if session.is_host else "udp" if figures.udp else "pipe"
    lines = [
        f"rtt {trip} jit {1000 * figures.jitter:.0f} ms {route}",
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
