"""One boot of the console: the firmware, the game, and their unsent output."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from vgc_multiplayer.pipe.link.base import as_bytes
from vgc_multiplayer.runtime import Screen

from .context import current_machine
from .errors import GameError
from .findings import Finding
from .firmware import Firmware
from .programs.python import Game, GameFile, describe_crash

if TYPE_CHECKING:
    from vgc_multiplayer.pipe.link.base import Sendable

    from .programs.desktop.on_console import ProgramFile

OUTPUT_LIMIT = 16 << 20


class Machine:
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
            self.write, self._on_message, report, heap=heap, lenient=lenient, sandbox=sandbox
        )
        self.output = bytearray()
        """C12: until the port has taken all of this, nothing else runs."""
        self.error: GameError | None = None
        self.buttons: frozenset[str] = frozenset()
        self.game: Game | None = None
        self._deliver = deliver

    @property
    def connected(self) -> bool:
        return self.firmware.enabled and self.firmware.peer_connected

    def boot(self, file: "GameFile | ProgramFile") -> None:
        def load() -> None:
            self.game = file.boot(self)
            self.game.init()

        self._call_game(load)

    def update(self, time_ms: int) -> None:
        if self.game:
            self._call_game(self.game.update, time_ms)

    def render(self, screen: Screen) -> None:
        if self.game:
            self._call_game(self.game.render, screen)

    def freeze(self, frozen: bool) -> None:
        """A desktop build has a main loop of its own, which must stop whenever ours does."""
        if self.game and self.game.program:
            self.game.program.freeze(frozen)

    def switch_off(self) -> None:
        if self.game:
            self.game.close()

    def set_multiplayer(self, enabled: bool) -> None:
        self.firmware.set_enabled(enabled)

    def send(self, message: "Sendable") -> None:
        data = as_bytes(message)
        if len(data) > 0xFFFF:
            raise ValueError(f"a message holds at most 65,535 bytes, not {len(data):,}")
        self.firmware.send(data)

    def debug(self, text: str) -> None:
        self.firmware.print(text.encode(errors="replace"))

    def write(self, data: bytes) -> None:
        if len(self.output) > OUTPUT_LIMIT:
            raise OverflowError("over 16 MiB were written without a pause for the PC to read")
        self.output += data

    def _on_message(self, message: bytes) -> None:
        self._deliver(message)
        if self.game and self.error is None:
            self._call_game(self.game.receive, message)

    def _call_game(self, function: Callable[..., object], *arguments: object) -> None:
        token = current_machine.set(self)
        try:
            function(*arguments)
        except BaseException as error:  # Even sys.exit() and pytest.fail() only halt the game.
            if isinstance(error, KeyboardInterrupt):
                raise
            self.error = describe_crash(error)
        finally:
            current_machine.reset(token)
