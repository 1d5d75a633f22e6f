"""Pong over the cable, with the same rules as ``vgc play pong``. It plays itself until you do."""

from typing import Any

from firmware_sim.sdk import (
    debug,
    disable_multiplayer,
    enable_multiplayer,
    is_multiplayer_connected,
    pressed,
    send_message,
)
from vgc_multiplayer import Reason
from vgc_multiplayer.games import pong
from vgc_multiplayer.netcode import Phase
from vgc_multiplayer.netcode.guest.connection import CONSOLE_OPTIONS
from vgc_multiplayer.netcode.managed import ManagedSession
from vgc_multiplayer.netcode.pipe import SessionPipe
from vgc_multiplayer.runtime import Screen
from vgc_multiplayer.runtime.banners import draw_banner, draw_phase

AWAY_AFTER = 5.0

session: ManagedSession[Any, Any] | None = None
pipe: SessionPipe | None = None
now = retry_at = 0.0
touched_at = -AWAY_AFTER


def init() -> None:
    enable_multiplayer()


def update(time_ms: int) -> None:
    global now, touched_at, retry_at
    now = time_ms / 1000
    if now >= retry_at:
        enable_multiplayer()
    if any(map(pressed, ("up", "down", "a"))):
        touched_at = now
    if not (current := follow_connection()):
        return
    current.update(now, control)
    if current.phase is Phase.OVER and not current.rematch[0] and (pressed("a") or is_away()):
        current.ask_rematch()
    if current.ended:
        debug(current.ended)
        disable_multiplayer()  # A console has no other way to drop its peer.
        retry_at = now + 1
        follow_connection()


def message_received(data: bytes) -> None:
    if (current := follow_connection()) and pipe:
        current.receive_from(pipe, data, now)


def on_quit() -> None:
    """Free the seat at once. The console's OS would leave the connection up, and silent."""
    if session:
        session.leave()
    disable_multiplayer()


def render(screen: Screen) -> None:
    if session and session.state and session.player is not None:
        if view := session.view(now, control(session.state, session.player)):
            pong.draw(screen, view, session.player)
        draw_phase(screen, session)
    else:
        draw_banner(screen, "pong", "run: vgc play pong --serial")


def follow_connection() -> ManagedSession[Any, Any] | None:
    global session, pipe
    if not is_multiplayer_connected():
        session = None
    elif session is None:
        session = ManagedSession(pong.RULES, now, name="console", options=CONSOLE_OPTIONS)
        pipe = session.connect(send_message, end_session, now)
    return session


def end_session(reason: Reason) -> None:
    if session:
        session.ended = reason


def is_away() -> bool:
    return now - touched_at >= AWAY_AFTER


def control(state: Any, player: int) -> Any:
    if is_away():
        return pong.bot(state, player)
    return pong.control(frozenset(filter(pressed, ("up", "down"))))
