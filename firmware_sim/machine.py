"""One boot of the console: the firmware, the OS with its game, and their unsent output."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from vgc_multiplayer.pipe.link.base import as_bytes
from vgc_multiplayer.runtime import Screen

from .errors import GameError
from .findings import Finding
from .firmware import Firmware
from .programs.base import Game, Program, notice
from .programs.python import describe_exception
from .sdk import current_host

if TYPE_CHECKING:
    from vgc_multiplayer.pipe.link.base import Sendable

OUTPUT_LIMIT = 16 << 20
TICK_MS = 10


class Machine:
    """The ``Host`` of a game. Whatever the game raises halts it, and is kept in ``error``."""

    def __init__(
        self,
        deliver: Callable[[bytes], None],
        report: Callable[[Finding], None],
        *,
        heap: int | None,
        lenient: bool,
        sandbox: bool,
    ) -> None:
        self.firmware = Firmware(
            self._write, self._on_message, report, heap=heap, lenient=lenient, sandbox=sandbox
        )
        self.output = bytearray()
        """What the port has not taken yet."""
        self.error: GameError | None = None
        self.buttons: frozenset[str] = frozenset()
        self.plugged_in = False
        self.uptime_ms = 0
        self.game: Game | None = None
        """The last one launched. It stays after it has ended, to be asked about."""
        self.playing = False
        """The game has been launched, and has not been quit."""
        self.in_menu = False
        self._screen = Screen()
        self._deliver = deliver

    def launch(self, program: Program, saves: str | None) -> None:
        def load() -> None:
            self.game = program.launch(self, saves)
            self.playing = True
            self.game.init()

        self.error = None
        self._call_game(load)

    def quit(self) -> None:
        """Go to the home screen. Multiplayer stays as the game leaves it."""
        if self.game and self.playing and not (self.error or self.firmware.panicked):
            self._call_game(self.game.quit)
        self.switch_off()

    def switch_off(self) -> None:
        was_playing, self.playing, self.in_menu = self.playing, False, False
        if self.game and was_playing:
            self.game.close()

    def tick(self, *, running: bool, late: bool) -> None:
        """Let 10 ms pass. The game is updated if the main loop is ``running`` and it is in play."""
        self.uptime_ms += TICK_MS
        if running and self.game and self.playing and not self.in_menu:
            self._call_game(lambda game: game.update(late=late), self.game)

    def freeze(self, frozen: bool) -> None:
        if self.game and self.playing:
            self.game.freeze(frozen or self.in_menu)

    def render(self, *, running: bool) -> Screen:
        """Draw a frame. Unless the main loop is ``running``, return the last one."""

        def draw(game: Game) -> None:
            self._screen = game.render()

        if self.in_menu or not (self.playing or self.error):
            return notice("system menu" if self.in_menu else "home screen")
        if running and self.game:
            self._call_game(draw, self.game)
        return self._screen

    def send(self, message: "Sendable") -> None:
        data = as_bytes(message)
        if len(data) > 0xFFFF:
            raise ValueError(f"a message holds at most 65,535 bytes, not {len(data):,}")
        self.firmware.send(data)

    def _write(self, data: bytes) -> None:
        if len(self.output) > OUTPUT_LIMIT:
            raise OverflowError("over 16 MiB were written without a pause for the PC to read")
        self.output += data

    def _on_message(self, message: bytes) -> None:
        if self.game and self.playing:
            self._deliver(message)
            if self.error is None:
                self._call_game(self.game.receive, message)

    def _call_game(self, function: Callable[..., object], *arguments: object) -> None:
        token = current_host.set(self)
        try:
            function(*arguments)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # Even sys.exit() and pytest.fail() only halt the game.
            self.error = describe_exception(error)
        finally:
            current_host.reset(token)
