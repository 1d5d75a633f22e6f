"""The scene in which a game is played, and its screen while there is no connection."""

import contextlib
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vgc_multiplayer.client import Client
from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.extras import MissingExtraError
from vgc_multiplayer.netcode import Phase
from vgc_multiplayer.netcode.authority.chat import MAX_CHAT
from vgc_multiplayer.netcode.host import Host
from vgc_multiplayer.netcode.managed import ManagedSession
from vgc_multiplayer.pipe.transports.endpoint import (
    Connect,
    Invitation,
    Listen,
    Tls,
    parse_endpoint,
    split_address,
)
from vgc_multiplayer.pipe.transports.online.mdns import Announcement
from vgc_multiplayer.pipe.transports.online.nearby import announce_games
from vgc_multiplayer.pipe.transports.tls import DISTRUSTED
from vgc_multiplayer.reasons import Code
from vgc_multiplayer.runtime import Key, Menu, Scene, Screen, Typed, palette
from vgc_multiplayer.runtime.banners import draw_phase
from vgc_multiplayer.runtime.buttons import BUTTON_OF_KEY
from vgc_multiplayer.runtime.events import Event

from . import hud
from .gamefile import GameFile
from .invitation import InvitationScreen, asks_to_copy

_CHAT_TIME = 8.0
_FEED_TIME = 4.0
_REMATCH_PAUSE_MS = 1500
_BOT_COMMAND_MS = 500
_DROP_IN_BOTS = 7  # In a single-player game whose rules let players come and go.


@dataclass
class PlayOptions:
    """How a game was started. ``MatchScene`` fills in the fields from ``failure`` on."""

    game: GameFile
    name: str = ""
    room: str = ""
    relay: str = ""
    bot: bool = False
    udp: bool = True
    unattended: bool = False
    """Nobody is watching, so exit when refused instead of showing the reason."""
    timeout: float | None = None
    should_stop: Callable[[], object] = lambda: False
    narrate: Callable[[str], object] = lambda status: None
    invite: Callable[[str], object] = lambda invitation: None

    failure: str = ""
    """Why no game was played, or why it ended."""
    players: int = 0
    """The most that were in the room at once."""
    udp_lead: int = 0
    """How many more updates have found the UDP lane in use than have not."""
    earlier_snapshots: int = 0
    """Snapshots received in the sessions before ``last_session``."""
    last_session: ManagedSession[Any, Any] | None = None
    """The latest session in which anything was played."""

    def __post_init__(self) -> None:
        self.own_room = self.room
        """The room that we host. The menu changes ``room`` only for the games that we join."""

    @property
    def mostly_udp(self) -> bool:
        """Whether UDP carried most of the play. A hiccup at the end turns ``Figures.udp`` off."""
        return self.udp_lead > 0


class MatchScene(Scene):
    """Plays a game, and shows the state of its connection whenever there is nothing to play."""

    def __init__(
        self,
        options: PlayOptions,
        endpoint: str | None,
        back: Scene | None,
        *,
        announce: bool = False,
        listed_room: int = 0,
    ) -> None:
        """With no endpoint, play against the computer. ``back`` is where leaving leads.

        With ``announce``, a host appears on the local network, if the extra is installed.
        ``listed_room`` is the id of the room that was picked from a server's list, or 0.
        """
        self._options, self._game = options, options.game
        self.client = None
        self._solo_session: ManagedSession[Any, Any] | None = None
        if endpoint:
            is_joining = isinstance(parse_endpoint(endpoint), Connect | Tls | Invitation)
            self.client = Client(
                options.game.rules,
                endpoint,
                name=options.name,
                room=options.room if is_joining else options.own_room,
                udp=options.udp,
                listed_room=listed_room,
            )
        self._back = back
        self._should_announce = announce
        self._announcement: Announcement | None = None
        self._invitation_screen: InvitationScreen | None = None
        self._leave_button: dict[str, Callable[[], object]] = {
            "back" if back else "quit": lambda: self.go(back)
        }
        self._menu = Menu(self._leave_button, top=110)
        self._shows_network = False
        self._chat_draft: str | None = None
        self._chat: list[tuple[str, str]] = []
        self._chat_until = 0.0
        self._feed: deque[tuple[float, str]] = deque(maxlen=3)
        self._rematch_timer_ms = 0
        self._status = ""
        self._started_at = 0.0
        self._has_played = False

    @property
    def session(self) -> ManagedSession[Any, Any] | None:
        return self.client.session if self.client else self._solo_session

    def init(self) -> None:
        self._started_at, rules = monotonic(), self._game.rules
        if self.client:
            self.client.poll()
        else:
            bots = [self._game.bot] * (_DROP_IN_BOTS if rules.join else rules.players)
            self._solo_session = ManagedSession.alone(
                rules, self._started_at, bots, name=self._options.name
            )

    def close(self) -> None:
        if self._announcement:
            self._announcement.close()
        if self.client:
            if self._options.last_session is None:
                self._options.failure = self._options.failure or self._describe_connection()[1]
            self.client.close()

    def poll(self, timeout: float) -> None:
        if self.client:
            self.client.poll(timeout)
        else:
            time.sleep(timeout)

    def update(self, time_ms: int) -> None:
        options = self._options
        self._advance()
        if session := self.session:
            self._record_figures(session)
            if session.phase is not Phase.OVER:
                self._rematch_timer_ms = time_ms
            elif options.bot and time_ms - self._rematch_timer_ms > _REMATCH_PAUSE_MS:
                self._rematch_timer_ms = time_ms
                session.ask_rematch()
            if time_ms % _BOT_COMMAND_MS == 0:
                self._run_bots(session)
        if time_ms % 100 == 0:
            self._announce_and_invite()
            self._watch_connection()
        if options.should_stop():
            self.go(None)

    def handle(self, event: Event) -> None:
        session = self._shown_session
        key = event.name if isinstance(event, Key) and event.down else None
        if self._invitation_screen and asks_to_copy(event):
            self._feed.append((monotonic() + _FEED_TIME, self._invitation_screen.copy()))
        elif not session:
            inviting = self._current_invitation()
            (inviting.menu if inviting else self._menu).handle(event)
            if BUTTON_OF_KEY.get(key or "") == "menu":
                self.go(self._back)
        elif self._chat_draft is not None:
            self._edit_chat(session, event, key)
        elif isinstance(event, Key) and key and not event.repeat:
            if BUTTON_OF_KEY.get(key) == "menu":
                self.go(self._back)
            elif key in ("n", "pad back"):
                self._shows_network = not self._shows_network
            elif session.phase is Phase.OVER and (key == "return" or BUTTON_OF_KEY.get(key) == "a"):
                session.ask_rematch()
            elif key == "return":
                self._chat_draft = ""
            elif button := BUTTON_OF_KEY.get(key):
                self._press(session, button)

    def render(self, screen: Screen) -> None:
        self._advance()
        session, now = self._shown_session, monotonic()
        view = None
        if session and session.state and session.player is not None:
            view = session.view(now, self._control(session.state, session.player))
        if not (session and view):
            self._draw_connection_screen(screen)
            return
        self._game.draw(screen, view, session.player or 0)
        draw_phase(screen, session)
        self._take_events(session)
        hud.draw_feed(screen, [text for until, text in self._feed if now < until])
        if (chat := session.chat) != self._chat:
            self._chat, self._chat_until = chat, now + _CHAT_TIME
        recent = now < self._chat_until or self._chat_draft is not None
        hud.draw_chat(screen, chat[-4:] if recent else [], self._chat_draft)
        if self._shows_network:
            hud.draw_network(screen, self._game, session, view)

    @property
    def _shown_session(self) -> ManagedSession[Any, Any] | None:
        """The session, if it has a game to show."""
        session = self.session
        return session if session and session.state is not None and not session.ended else None

    def _advance(self) -> None:
        if self.client:
            self.client.update(self._control)
        elif self._solo_session:
            self._solo_session.update(monotonic(), self._control)

    def _control(self, state: Any, player: int) -> Any:
        if self._options.bot:
            return self._game.bot(state, player)
        return self._game.control(self.buttons if self._chat_draft is None else frozenset())

    def _press(self, session: ManagedSession[Any, Any], button: str) -> None:
        if session.phase is Phase.PLAYING and session.player is not None:
            if (command := self._game.press(button, session.state, session.player)) is not None:
                session.command(command)
        elif button == "a":
            session.ready()

    def _run_bots(self, session: ManagedSession[Any, Any]) -> None:
        """Send the bots' commands, and with ``--bot`` our own. The session makes their inputs."""
        role = session.role
        replicas = [bot.connection.replica for bot in role.bots] if isinstance(role, Host) else []
        if self._options.bot and not session.away:
            session.ready()
            replicas.append(role.replica)
        for replica in replicas:
            if replica.header.playing and replica.player is not None:
                command = self._game.bot_command(replica.state, replica.player)
                if command is not None:
                    replica.add_command(command)
        if self._options.unattended:
            self._take_events(session)

    def _take_events(self, session: ManagedSession[Any, Any]) -> None:
        for event in session.take_events():
            if text := self._game.announce(event, session.names):
                self._feed.append((monotonic() + _FEED_TIME, text))

    def _edit_chat(self, session: ManagedSession[Any, Any], event: Event, key: str | None) -> None:
        draft = self._chat_draft or ""
        if isinstance(event, Typed):
            self._chat_draft = (draft + event.text)[:MAX_CHAT]
        elif key == "backspace":
            self._chat_draft = draft[:-1]
        elif key in ("return", "escape"):
            self._chat_draft = None
            if key == "return" and draft.strip():
                session.say(draft)

    def _record_figures(self, session: ManagedSession[Any, Any]) -> None:
        options = self._options
        if session.state is not None and session is not options.last_session:
            options.earlier_snapshots += (
                options.last_session.figures.snapshots if options.last_session else 0
            )
            options.last_session, options.failure, self._has_played = session, "", True
        if session.state is not None and (connection := session.role.connection):
            options.udp_lead += 1 if connection.uses_udp else -1
        options.players = max(options.players, len(session.names))

    def _announce_and_invite(self) -> None:
        """Announce our port once we listen on it, and show the invitation once it is final."""
        if not (client := self.client):
            return
        if self._should_announce and (address := client.listening_on):
            self._should_announce, port = False, split_address(address)[1]
            with contextlib.suppress(MissingExtraError):
                self._announcement = announce_games(Listen(None, port), [self._game.rules.name])
        invitation, known = (
            client.invitation,
            self._invitation_screen and self._invitation_screen.invitation,
        )
        if invitation and invitation != known and client.status.code is not Code.CONNECTING:
            self._invitation_screen = InvitationScreen(invitation, self._leave_button)
            self._options.invite(invitation)

    def _watch_connection(self) -> None:
        """Report each change of status, and exit on a timeout or an unattended refusal."""
        options, client, session = self._options, self.client, self._shown_session
        if session and session.player is not None and session.player not in session.away:
            status = f"player {session.player + 1}: {session.phase.name.lower().replace('_', ' ')}"
            status += "".join(f"; player {player + 1} is away" for player in sorted(session.away))
        else:
            status = self._describe_connection()[1]
        if status != self._status:
            self._status = status
            options.narrate(status)
        waited = monotonic() - self._started_at
        overdue = (
            options.last_session is None
            and options.timeout is not None
            and waited > options.timeout
        )
        if client and (overdue or (client.ended and options.unattended)):
            options.failure = status
            self.go(None)

    def _describe_connection(self) -> tuple[str, str]:
        """Return a title for the state of the connection, and the detail to show under it."""
        client = self.client
        if client is None:
            return "", "starting"
        status = client.status
        if client.ended:
            return "kicked" if status.code is Code.KICKED else "cannot play", status
        if status.code is Code.CONNECTED:
            return "linked", "waiting for the other game"
        if client.invitation:
            return "inviting", status
        if address := client.listening_on:
            return "hosting", f"waiting for a player to join {address}"
        if status.code in (Code.TRY_AGAIN, Code.NOT_SHARED, Code.WAITING):
            return "waiting", status
        if status.code in DISTRUSTED:
            return "not trusted", status
        if self._has_played:
            return "host lost", status
        looking = status.code in (Code.LISTENING, Code.CONNECTING, Code.HANDSHAKING)
        return "looking" if looking else "not found", status

    def _current_invitation(self) -> InvitationScreen | None:
        """Return the invitation's screen while the status names it, and so it can be used."""
        inviting = self._invitation_screen
        return (
            inviting if inviting and inviting.invitation in self._describe_connection()[1] else None
        )

    def _draw_connection_screen(self, screen: Screen) -> None:
        title, detail = self._describe_connection()
        if inviting := self._current_invitation():
            inviting.render(screen, detail)
            return
        screen.clear(palette.NIGHT)
        screen.text(64, 22, title, palette.GOLD, size=2, align="centre")
        screen.text(64, 44, detail[:240], palette.WHITE, align="centre")
        self._menu.render(screen)
