"""``Console``: a simulated console running on its own thread, and its faults."""

import contextlib
import math
import os
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal, Self

from vgc_multiplayer.clock import Clock, StallFreeClock
from vgc_multiplayer.pipe.waiting.descriptors import READ, Watch, countdown, waiter
from vgc_multiplayer.runtime import Screen
from vgc_multiplayer.runtime.buttons import check_button

from . import ports
from .board import TICK, Board
from .errors import GameError
from .findings import Finding
from .machine import TICK_MS, Machine
from .port_link import claim_link, make_link, remove_link
from .programs.base import Game, Program, Usage
from .programs.blit.program import BlitProgram
from .programs.desktop.layouts import Layouts, TypesSource
from .programs.desktop.process import Arguments, ScreenKind
from .programs.desktop.program import DesktopProgram
from .programs.kinds import Kind, kind_of
from .programs.python import PythonProgram
from .programs.saves import Folder

if TYPE_CHECKING:
    from vgc_multiplayer.pipe.link.base import Sendable

RECEIVED_MESSAGES = 10_000
RECEIVED_BYTES = 2 << 20
MAX_FINDINGS = 100

_GAME_TIMEOUT = 5.0
_BLIT_TIMEOUT = 120.0  # Its emulator ends an endless call, and then takes a while to explain it.
_PROGRAM_START_TIME = 2.0
_LONGEST_PASS = 0.6  # More than the board makes up for, so the game's time is not affected.
_TURN_TIME = 0.001
_RELEASE_TIME = 0.05  # A game samples its buttons each tick, and must see one up between presses.


class Console:
    """A simulated console, which runs from ``start`` (or ``with``) to ``stop``.

    Any thread may call its methods. Each has taken effect by the time it returns.

    Args:
        game: "echo", "player", "pong", or the path of a Python file, a ``.blit`` or a desktop
            build.
        args: a desktop build's own arguments.
        types: a desktop build's message types, as a C++ header or a Python module. The PC then
            sees the console's struct layouts, not this computer's. A ``.blit`` has them anyway.
        screen: where a desktop build draws. "virtual" is Xvfb, which ``press`` and ``screenshot``
            need, or nowhere if that is missing; "real" is a window; "none" is nowhere.
        saves: the folder in which a ``.blit``, or on Linux a desktop build, keeps its files. By
            default it is a temporary one, which lasts from ``start`` to ``stop``.
        seed: what a ``.blit``'s ``blit::random()`` starts from. By default each run differs.
        clock: "manual" lets a ``.blit``'s or a Python game's time pass only in ``advance``. A
            function that returns seconds takes the place of the "real" clock.
        link: a path to keep pointing at the pty, across replugs.
        socket: serve on a loopback ``socket://`` port, as it does anyway where there is no pty.
        heap: the largest message that it can hold, as in a standalone build. By default it has
            the real board's: 3,688 bytes, and less after a message of over 1,024.
        lenient: lift the split-length stall, and the heap limit unless ``heap`` is given.
        paced: take one 64-byte packet per 10 ms tick, like a real main loop.
        sandbox: act like the console's optional sandbox, which drops messages over 512 bytes.

    Raises:
        GameError: the game's file cannot be read, compiled or run, or ``types`` cannot be read.
            Also from any method that has waited 5 s for the game to return from a call.
        ValueError: ``link`` was given for a ``socket://`` port, ``heap`` is negative, or
            an argument was given that this kind of game has no use for.
    """

    def __init__(
        self,
        game: str | os.PathLike[str] = "echo",
        *,
        args: Arguments = (),
        types: "TypesSource | None" = None,
        screen: ScreenKind = "virtual",
        saves: Folder | None = None,
        seed: int | None = None,
        clock: Literal["real", "manual"] | Clock = "real",
        link: str | os.PathLike[str] | None = None,
        socket: bool = False,
        heap: int | None = None,
        lenient: bool = False,
        paced: bool = False,
        sandbox: bool = False,
    ) -> None:
        self.finding_recorded: Callable[[Finding], object] | None = None
        """Called on the console's thread with each new finding."""
        self.text_printed: Callable[[bytes], object] | None = None
        """Called with each piece of debug text, even while no program has the port open."""
        if not (callable(clock) or clock in ("real", "manual")):
            raise ValueError(f'clock is "real", "manual" or a function, not {clock!r}')
        self._manual = clock == "manual"
        # A stall of this computer, such as a breakpoint, must not count towards a finding.
        self._clock = clock if callable(clock) else StallFreeClock(time.perf_counter, _LONGEST_PASS)
        kind = kind_of(game)
        if kind is Kind.PAGE:
            raise GameError(f"{game} runs in a browser, not a console: use the endpoint web:{game}")
        self._program: Program
        if kind is Kind.BLIT:
            self._program = BlitProgram(game, seed=seed, manual=self._manual, sandbox=sandbox)
        elif kind is Kind.DESKTOP:
            layouts = Layouts(types, self._report) if types else None
            self._program = DesktopProgram(game, args, screen, layouts)
        else:
            self._program = PythonProgram(game)
        for option, given, kinds in [
            ("arguments are", args, [Kind.DESKTOP]),
            ("types are", types, [Kind.DESKTOP, Kind.BLIT]),
            ("saves are", saves is not None, [Kind.DESKTOP, Kind.BLIT]),
            ("a seed is", seed is not None, [Kind.BLIT]),
            ("the manual clock is", self._manual, [Kind.BLIT, Kind.PYTHON]),
        ]:
            if given and kind not in kinds:
                wanted = " or ".join(each.value for each in kinds)
                raise ValueError(f"{option} for {wanted}, and {game} is {kind.value}")
        self._call_timeout = _BLIT_TIMEOUT if kind is Kind.BLIT else _GAME_TIMEOUT
        self._on_socket = socket or not ports.HAS_PTY
        if link is not None and self._on_socket:
            raise ValueError("a link needs a pty; a socket:// port keeps its name without one")
        if heap is not None and heap < 0:
            raise ValueError(f"heap is a number of bytes, and cannot be {heap}")
        self._heap, self._chosen_saves = heap, saves
        self._saves: str | None = None
        self._link = None if link is None else os.path.abspath(link)
        self._lenient, self._paced, self._sandbox = lenient, paced, sandbox

        self._lock = threading.RLock()
        self._waiting: set[int] = set()  # The threads that want the lock.
        self._cleanup = contextlib.ExitStack()
        self._thread: threading.Thread | None = None
        self._port: ports.Port | None = None
        self._path = ""  # What the endpoint names: a link to the pty, or the socket's URL.
        self._received: deque[bytes] = deque()
        self._received_size = 0
        self._unspent = 0.0  # Seconds given to ``advance`` that did not make up a tick.
        self._findings: list[Finding] = []
        self._board = self._new_board()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Plug in and boot. Does nothing if it is running.

        A desktop build is given up to 2 s to enable multiplayer, and then left to take its time.

        Raises:
            GameError: the game raised an exception, or ended, as it started.
            OSError: the port cannot be made, the path given as ``link`` is taken, or the folder
                given as ``saves`` cannot be used.
        """
        if self._thread:
            return
        with contextlib.ExitStack() as cleanup:
            if self._link:
                cleanup.enter_context(claim_link(self._link))
                self._path = self._link
            elif not self._on_socket:
                folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="vgc-sim-"))
                self._path = os.path.join(folder, "console")
            self._saves = cleanup.enter_context(self._program.open_saves(self._chosen_saves))
            cleanup.callback(self._unplug)
            cleanup.callback(lambda: self._board.machine.switch_off())
            self.reboot()
            self._await_start()
            if self.error:
                raise self.error
            self._thread = threading.Thread(target=self._run, name="vgc-console", daemon=True)
            self._thread.start()
            self._cleanup = cleanup.pop_all()

    def stop(self) -> None:
        """Switch off, which removes the port. Does nothing if it is not running."""
        thread, self._thread = self._thread, None
        if thread:
            thread.join(_GAME_TIMEOUT)
            self._cleanup.close()

    @property
    def endpoint(self) -> str:
        """Once started, what to give ``Link`` or ``vgc``. It stays the same across replugs."""
        return f"usb:{self._path}"

    @property
    def port(self) -> str | None:
        """The port's own path or URL, which a replug may change. None while unplugged."""
        port = self._port
        return port.name if port else None

    @property
    def connected(self) -> bool:
        """What the game's ``is_multiplayer_connected()`` says."""
        return self._board.machine.firmware.connected

    @property
    def multiplayer_enabled(self) -> bool:
        """Whether multiplayer is on, with or without a PC."""
        return self._board.machine.firmware.enabled

    @property
    def received(self) -> list[bytes]:
        """The messages that reached the game, oldest first: the last 10,000, or 2 MiB."""
        with self._paused():
            return list(self._received)

    @property
    def findings(self) -> list[Finding]:
        """The PC's first 100 distinct mistakes."""
        return list(self._findings)

    @property
    def error(self) -> GameError | None:
        """The exception, or the program's end, that halted the game. Until the next launch."""
        return self._board.machine.error

    @property
    def variables(self) -> dict[str, Any]:
        """A Python game's globals by name, read between two calls. The values are not copied.

        Raises:
            GameError: it is not a Python game, or has not started.
        """
        with self._paused():
            return self._game.variables()

    @property
    def output(self) -> str:
        """The last 4,000 bytes that a ``.blit`` or a desktop build printed."""
        return game.output if (game := self._board.machine.game) else ""

    @property
    def usage(self) -> Usage | None:
        """The most ``heap`` and ``stack`` that a ``.blit`` has used. None for any other game."""
        with self._paused() as board:
            return game.usage if (game := board.machine.game) else None

    def advance(self, seconds: float) -> None:
        """On the manual clock, run the game for this much of its time, as fast as possible.

        The messages that the PC has written reach the game first. A crash is left in ``error``.

        Args:
            seconds: what does not make up a 10 ms tick is carried over to the next call.

        Raises:
            ValueError: the clock is not manual, or ``seconds`` is negative.
            GameError: the game has not started.
        """
        if not self._manual:
            raise ValueError('advance() needs a console with clock="manual"')
        _check_duration(seconds)
        with self._paused():
            self._require_started()
            # The epsilon stops floor() from giving one tick less, such as 28 for 0.29 s.
            ticks = math.floor((self._unspent + seconds) / TICK + 1e-6)
            self._unspent += seconds - ticks * TICK
        for tick in range(ticks):
            with self._paused() as board:
                board.step(self._clock(), first=tick == 0)

    def quit(self) -> None:
        """Call the game's ``on_quit``, and go to the home screen.

        As on a console, multiplayer stays enabled and connected unless the game disables it, and
        messages are then discarded.
        """
        with self._paused() as board:
            board.machine.quit()

    def launch(self) -> None:
        """Quit the game if it is running, and start it afresh. It inherits the connection.

        A failure of the game as it starts is not raised; it is in ``error``.

        Raises:
            GameError: the console has not started, or is halted until a reboot.
        """
        with self._paused() as board:
            self._require_started()
            if board.machine.firmware.panicked or board.in_bootloader:
                raise GameError("the console is halted, and launches nothing until a reboot")
            board.machine.quit()
            board.hung = False
            board.machine.launch(self._program, self._saves)

    def menu(self, open: bool) -> None:
        """Open or close the system menu, which stops ``update``. Messages still arrive.

        Args:
            open: True to open it. At the home screen there is none.
        """
        with self._paused() as board:
            board.machine.in_menu = open and board.machine.playing
            if open:
                board.machine.freeze(True)

    def send(self, message: "Sendable") -> None:
        """Call ``send_message`` as the game would. With no PC connected, nothing is sent.

        Args:
            message: any bytes-like object, or a typed message.

        Raises:
            ValueError: it is longer than 65,535 bytes.
            OverflowError: over 16 MiB are waiting for the PC to read them.
        """
        with self._paused() as board:
            board.machine.send(message)

    def debug(self, line: str, *, end: str = "\n") -> None:
        """Print debug text as the game would. The firmware turns each LF into CR LF.

        Args:
            line: the text.
            end: printed after it. Give "" to act like C++'s ``blit::debug``, which adds nothing.
        """
        with self._paused() as board:
            board.machine.firmware.print((line + end).encode(errors="replace"))

    def set_multiplayer(self, enabled: bool) -> None:
        """Call ``enable_multiplayer`` if ``enabled``, or else ``disable_multiplayer``."""
        with self._paused() as board:
            board.machine.firmware.set_enabled(enabled)

    def hold(self, *buttons: str) -> None:
        """Hold down these buttons, and release the others.

        Args:
            buttons: any of left, right, up, down, a, b, x, y and menu.

        Raises:
            ValueError: there is no such button.
            GameError: the game is a desktop build that has ended, or has no virtual screen.
        """
        machine = self._board.machine
        machine.buttons = frozenset(map(check_button, buttons))
        if (game := machine.game) and machine.playing and not machine.in_menu:
            # A test that has seen the link expects the game to know of it when a button goes down.
            self._wait(lambda: not game.lags, _PROGRAM_START_TIME)
            game.hold(machine.buttons)

    def press(self, button: str, seconds: float = 0.05) -> None:
        """Hold one button down, and then release them all.

        Args:
            button: as for ``hold``, whose exceptions this shares.
            seconds: how long to hold it. The manual clock advances by this, and 0.05 more.
        """
        press(self.hold, self._let_pass, button, seconds)

    def screenshot(self, path: str | os.PathLike[str]) -> None:
        """Save a ``.blit``'s last frame, or a desktop build's window, as a PNG.

        Args:
            path: the file to write.

        Raises:
            GameError: a desktop build has ended or has no virtual screen, or the game is Python.
            OSError: the file cannot be written.
        """
        self._game.screenshot(path)

    def render(self) -> Screen:
        """Have a Python game draw its screen, or fetch a ``.blit``'s.

        Returns:
            The new frame or, while the game is halted or blocked, the last one.
        """
        with self._paused() as board:
            return board.render()

    def unplug(self) -> None:
        """Pull the cable: the port vanishes, and the game runs on unlinked."""
        with self._paused():
            self._unplug()

    def replug(self) -> None:
        """Unplug if need be, and plug in. A console in its bootloader reboots."""
        with self._paused() as board:
            if board.in_bootloader:
                self.reboot()
                return
            self._unplug()
            if sys.platform != "win32" and not self._on_socket:
                self._port = ports.PtyPort()
                make_link(self._path, self._port.name)
            else:
                self._port = ports.SocketPort(self._path)
                self._path = self._port.name
            board.plug(self._port)

    def reboot(self) -> None:
        """Restart the firmware and the game, which ends every fault, and replug.

        An exception in the game's ``init``, or a program's failure to start, is not raised; it is
        in ``error``.
        """
        with self._paused() as board:
            board.machine.switch_off()
            self._board = self._new_board()
            self.replug()
            self._board.machine.launch(self._program, self._saves)

    def suspend(self) -> None:
        """Suspend USB until ``resume``: the port stays, the game is unlinked, no data moves."""
        with self._paused() as board:
            board.suspended = True
            board.disconnect()

    def stall_usb(self) -> None:
        """Suspend USB with a packet unread, and resume: nothing is received until a replug.

        The game runs on unlinked. Reopening the port does not help.
        """
        with self._paused() as board:
            board.usb_stalled = True
            board.disconnect()

    def hang(self) -> None:
        """Stop the main loop until ``resume``, as a game stuck in ``update`` does."""
        with self._paused() as board:
            board.hung = True
            board.machine.freeze(True)

    def resume(self) -> None:
        """End a suspend or a hang."""
        with self._paused() as board:
            board.suspended = board.hung = False

    def chatter(self, enabled: bool = True) -> None:
        """Print twenty debug lines a second, or with False stop."""
        with self._paused() as board:
            board.chatter = enabled

    def cut_frame(self) -> None:
        """Write the first half of a 32-byte message, and never the rest."""
        with self._paused() as board:
            board.machine.firmware.send_half_a_frame()

    @property
    def _game(self) -> Game:
        if (game := self._board.machine.game) is None:
            raise GameError("the game has not started")
        return game

    def _require_started(self) -> None:
        if self._thread is None:
            raise GameError("the console is not running; call start() first")

    def _await_start(self) -> None:
        """Run the main loop until a desktop build is up, so that one which dies at once raises."""

        def has_started() -> bool:
            if self.error or not self._game.starting:
                return True
            with self._paused() as board:
                board.run_pass(self._clock())
            return False

        self._wait(has_started, _PROGRAM_START_TIME)

    def _let_pass(self, seconds: float) -> None:
        """Return when this much of the game's time has passed, however busy the computer is."""
        if self._manual:
            self.advance(max(seconds, TICK))
            return
        machine = self._board.machine
        # The tick that is under way may have read the buttons already, so it does not count.
        goal = machine.uptime_ms + TICK_MS + max(1000 * seconds, TICK_MS)
        time.sleep(seconds)
        self._wait(lambda: machine.uptime_ms >= goal or not self._thread, self._call_timeout)

    @staticmethod
    def _wait(condition: Callable[[], bool], timeout: float) -> None:
        for left in countdown(timeout):
            if condition():
                return
            time.sleep(min(left, TICK / 2))

    def _new_board(self) -> Board:
        machine = Machine(
            self._keep, self._report, heap=self._heap, lenient=self._lenient, sandbox=self._sandbox
        )
        machine.firmware.printed = lambda text: self.text_printed and self.text_printed(text)
        return Board(machine, self._report, paced=self._paced, manual=self._manual)

    @contextlib.contextmanager
    def _paused(self) -> Iterator[Board]:
        """Hold the main loop between two passes."""
        self._waiting.add(threading.get_ident())
        try:
            acquired = self._lock.acquire(timeout=self._call_timeout)
        finally:
            self._waiting.discard(threading.get_ident())
        if not acquired:
            raise GameError(f"the game has not returned from a call for {self._call_timeout:g} s")
        try:
            yield self._board
        finally:
            self._lock.release()

    def _unplug(self) -> None:
        port, self._port = self._port, None
        self._board.plug(None)
        if port:
            if not self._on_socket:
                remove_link(self._path, port.name)
            port.close()

    def _run(self) -> None:
        thread = threading.current_thread()
        watched: Watch = {}
        wait, reading, quiet = waiter(watched), False, False
        while self._thread is thread:
            if self._waiting:  # The lock is not fair, and a heavy game leaves no pause.
                time.sleep(_TURN_TIME)
            with self._lock:
                watch, seconds = self._board.run_pass(self._clock(), quiet=quiet)
                if self._board.in_bootloader:
                    self._unplug()
            if watch != watched:
                watched, wait, reading = watch, waiter(watch), READ in watch.values()
            try:
                quiet = not wait(seconds * 1000) and reading
            except OSError:  # Another thread closed the port.
                quiet = False

    def _keep(self, message: bytes) -> None:
        self._received.append(message)
        self._received_size += len(message)
        while len(self._received) > RECEIVED_MESSAGES or self._received_size > RECEIVED_BYTES:
            self._received_size -= len(self._received.popleft())

    def _report(self, finding: Finding) -> None:
        if finding not in self._findings and len(self._findings) < MAX_FINDINGS:
            self._findings.append(finding)
            if self.finding_recorded:
                self.finding_recorded(finding)


def press(
    hold: Callable[..., None], wait: Callable[[float], None], button: str, seconds: float
) -> None:
    """Tap a button, given a function that holds down exactly the buttons that it is passed."""
    _check_duration(seconds)
    hold(button)
    try:
        wait(seconds)
    finally:
        hold()
    wait(_RELEASE_TIME)


def _check_duration(seconds: float) -> None:
    if not 0 <= seconds < math.inf:
        raise ValueError(f"a time must be finite and not negative, and {seconds} is not")
