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
_BOTS_IN_AN_OPEN_GAME = 7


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
    players: int = 0
    earlier_snapshots: int = 0
    last: ManagedSession[Any, Any] | None = None
    """The latest session in which anything was played."""

    def __post_init__(self) -> None:
        self.own_room = self.room
        """The room that we host. The menu changes ``room`` only for the games that we join."""


class MatchScene(Scene):
    def __init__(
        self,
        options: PlayOptions,
        endpoint: str | None,
        back: Scene | None,
        *,
        announce: bool = False,
        chosen: int = 0,
    ) -> None:
        """With no endpoint, play against the computer. ``back`` is where leaving leads.

        With ``announce``, a host appears on the local network, if the extra is installed.
        ``chosen`` is the id of the room that was picked from a server's list.
        """
        self._options, self._game = options, options.game
        self._client = None
        self._alone: ManagedSession[Any, Any] | None = None
        if endpoint:
            is_joining = isinstance(parse_endpoint(endpoint), Connect | Tls | Invitation)
            self._client = Client(
                options.game.rules,
                endpoint,
                name=options.name,
                room=options.room if is_joining else options.own_room,
                udp=options.udp,
                listed_room=chosen,
            )
        self._back = back
        self._to_announce = announce
        self._announcement: Announcement | None = None
        self._inviting: InvitationScreen | None = None
        self._leave: dict[str, Callable[[], object]] = {
            "back" if back else "quit": lambda: self.go(back)
        }
        self._menu = Menu(self._leave, top=110)
        self._overlay = False
        self._draft: str | None = None
        self._chat: list[tuple[str, str]] = []
        self._chat_until = 0.0
        self._feed: deque[tuple[float, str]] = deque(maxlen=3)
        self._over_at = 0
        self._status = ""
        self._began = 0.0
        self._has_played = False

    @property
    def session(self) -> ManagedSession[Any, Any] | None:
        return self._client.session if self._client else self._alone

    def init(self) -> None:
        self._began, rules = monotonic(), self._game.rules
        if self._client:
            self._client.poll()
        else:
            bots = [self._game.bot] * (_BOTS_IN_AN_OPEN_GAME if rules.join else rules.players)
            self._alone = ManagedSession.alone(rules, self._began, bots, name=self._options.name)

    def close(self) -> None:
        if self._announcement:
            self._announcement.close()
        if self._client:
            if self._options.last is None:
                self._options.failure = self._options.failure or self._looking()[1]
            self._client.close()

    def poll(self, timeout: float) -> None:
        if self._client:
            self._client.poll(timeout)
        else:
            time.sleep(timeout)

    def update(self, time_ms: int) -> None:
        options = self._options
        self._advance()
        if session := self.session:
            self._record_results(session)
            if session.phase is not Phase.OVER:
                self._over_at = time_ms
            elif options.bot and time_ms - self._over_at > _REMATCH_PAUSE_MS:
                self._over_at = time_ms
                session.ask_rematch()
            if time_ms % _BOT_COMMAND_MS == 0:
                self._run_bots(session)
        if time_ms % 100 == 0:
            self._tell_others()
            self._watch_connection()
        if options.should_stop():
            self.go(None)

    def handle(self, event: Event) -> None:
        session = self._playing
        key = event.name if isinstance(event, Key) and event.down else None
        if self._inviting and asks_to_copy(event):
            self._feed.append((monotonic() + _FEED_TIME, self._inviting.copy()))
        elif not session:
            inviting = self._invitation_on_show()
            (inviting.menu if inviting else self._menu).handle(event)
            if BUTTON_OF_KEY.get(key or "") == "menu":
                self.go(self._back)
        elif self._draft is not None:
            self._type(session, event, key)
        elif isinstance(event, Key) and key and not event.repeat:
            if BUTTON_OF_KEY.get(key) == "menu":
                self.go(self._back)
            elif key in ("n", "pad back"):
                self._overlay = not self._overlay
            elif session.phase is Phase.OVER and (key == "return" or BUTTON_OF_KEY.get(key) == "a"):
                session.ask_rematch()
            elif key == "return":
                self._draft = ""
            elif button := BUTTON_OF_KEY.get(key):
                self._press(session, button)

    def render(self, screen: Screen) -> None:
        self._advance()
        session, now = self._playing, monotonic()
        view = None
        if session and session.state and session.player is not None:
            view = session.view(now, self._control(session.state, session.player))
        if not (session and view):
            self._draw_looking(screen)
            return
        self._game.draw(screen, view, session.player or 0)
        draw_phase(screen, session)
        self._take_events(session)
        hud.draw_feed(screen, [text for until, text in self._feed if now < until])
        if (chat := session.chat) != self._chat:
            self._chat, self._chat_until = chat, now + _CHAT_TIME
        recent = now < self._chat_until or self._draft is not None
        hud.draw_chat(screen, chat[-4:] if recent else [], self._draft)
        if self._overlay:
            hud.draw_network(screen, self._game, session, view)

    @property
    def _playing(self) -> ManagedSession[Any, Any] | None:
        """The session, if it has a game to show."""
        session = self.session
        return session if session and session.state is not None and not session.ended else None

    def _advance(self) -> None:
        if self._client:
            self._client.update(self._control)
        elif self._alone:
            self._alone.update(monotonic(), self._control)

    def _control(self, state: Any, player: int) -> Any:
        if self._options.bot:
            return self._game.bot(state, player)
        return self._game.control(self.buttons if self._draft is None else frozenset())

    def _press(self, session: ManagedSession[Any, Any], button: str) -> None:
        if session.phase is Phase.PLAYING and session.player is not None:
            if (command := self._game.press(button, session.state, session.player)) is not None:
                session.command(command)
        elif button == "a":
            session.ready()

    def _run_bots(self, session: ManagedSession[Any, Any]) -> None:
        """Do for the computer's players what is not an input."""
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

    def _type(self, session: ManagedSession[Any, Any], event: Event, key: str | None) -> None:
        draft = self._draft or ""
        if isinstance(event, Typed):
            self._draft = (draft + event.text)[:MAX_CHAT]
        elif key == "backspace":
            self._draft = draft[:-1]
        elif key in ("return", "escape"):
            self._draft = None
            if key == "return" and draft.strip():
                session.say(draft)

    def _record_results(self, session: ManagedSession[Any, Any]) -> None:
        options = self._options
        if session.state is not None and session is not options.last:
            options.earlier_snapshots += options.last.figures.snapshots if options.last else 0
            options.last, options.failure, self._has_played = session, "", True
        options.players = max(options.players, len(session.names))

    def _tell_others(self) -> None:
        """Announce the port once it is ours, and pass on the invitation once it has settled."""
        if not (client := self._client):
            return
        if self._to_announce and (address := client.listening_on):
            self._to_announce, port = False, split_address(address)[1]
            with contextlib.suppress(MissingExtraError):
                self._announcement = announce_games(Listen(None, port), [self._game.rules.name])
        invitation, known = client.invitation, self._inviting and self._inviting.invitation
        if invitation and invitation != known and client.status.code is not Code.CONNECTING:
            self._inviting = InvitationScreen(invitation, self._leave)
            self._options.invite(invitation)

    def _watch_connection(self) -> None:
        options, connection, session = self._options, self._client, self._playing
        if session and session.player is not None and session.player not in session.away:
            status = f"player {session.player + 1}: {session.phase.name.lower().replace('_', ' ')}"
            status += "".join(f"; player {player + 1} is away" for player in sorted(session.away))
        else:
            status = self._looking()[1]
        if status != self._status:
            self._status = status
            options.narrate(status)
        waited = monotonic() - self._began
        overdue = options.last is None and options.timeout is not None and waited > options.timeout
        if connection and (overdue or (connection.ended and options.unattended)):
            options.failure = status
            self.go(None)

    def _looking(self) -> tuple[str, str]:
        """A headline, and the detail under it."""
        client = self._client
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

    def _invitation_on_show(self) -> InvitationScreen | None:
        """The status names the invitation for as long as a friend can use it."""
        inviting = self._inviting
        return inviting if inviting and inviting.invitation in self._looking()[1] else None

    def _draw_looking(self, screen: Screen) -> None:
        title, detail = self._looking()
        if inviting := self._invitation_on_show():
            inviting.render(screen, detail)
            return
        screen.clear(palette.NIGHT)
        screen.text(64, 22, title, palette.GOLD, size=2, align="centre")
        screen.text(64, 44, detail[:240], palette.WHITE, align="centre")
        self._menu.render(screen)
