"""The console's main loop, one pass at a time."""

from collections.abc import Callable
from math import inf

from vgc_multiplayer.pipe.waiting.descriptors import Watch
from vgc_multiplayer.runtime import Screen

from .findings import Finding
from .machine import TICK_MS, Machine
from .packets import Packetiser
from .ports import Port

TICK = TICK_MS / 1000
FINDING_TIMEOUT = 2.0
"""How long a frame may stay unfinished, or output unread, before that is a finding."""

_MAX_LATE_TICKS = 50  # Beyond this, lost time is not made up for.
_PACKETS_PER_PASS = 64
_CHATTER_EVERY = 5
_PASSES_TO_EMPTY_A_PORT = 32
_BAUD_CHECK = 0.1


class Board:
    """Joins a machine to a port. ``Console`` supplies the thread, the lock and the time.

    A ``manual`` board ticks only in ``step``. Its caller cannot read the port meanwhile, so its
    output waits in memory and holds nothing up.
    """

    def __init__(
        self, machine: Machine, report: Callable[[Finding], None], *, paced: bool, manual: bool
    ) -> None:
        self.machine = machine
        self.hung = False
        self.suspended = False
        self.usb_stalled = False
        """C13: USB delivers nothing more until a replug."""
        self.chatter = False
        self.in_bootloader = False
        self._report = report
        self._paced, self._manual = paced, manual
        self._port: Port | None = None
        self._packets: Packetiser | None = None
        self._next_tick = self._next_baud_check = 0.0
        self._last_input = inf  # When an unfinished frame last grew. inf if there is none.
        self._last_output = inf  # When blocked output last shrank. inf if there is none.

    def plug(self, port: Port | None) -> None:
        self._port = port
        self._packets = Packetiser(port.read) if port else None
        self.suspended = self.usb_stalled = False
        self.machine.plugged_in = port is not None
        if port is None and self._last_input != inf:
            self.machine.firmware.forget_frame()  # Not modelled: a frame that the cable cut.
        self._last_input = inf
        self.disconnect()

    def disconnect(self) -> None:
        """Unlink the game and discard its unsent output, as losing USB does (C9)."""
        self.machine.firmware.peer_connected = False
        self.machine.output.clear()
        self._last_output = inf

    def run_pass(self, now: float, *, quiet: bool = False) -> tuple[Watch, float]:
        """Run the main loop once, and return what to wait for and for how long.

        ``quiet`` says that the last such wait found nothing to read, which saves looking again.
        """
        machine = self.machine
        port = None if self.suspended else self._port
        due = now >= self._next_tick
        if due:
            too_late = now - self._next_tick > _MAX_LATE_TICKS * TICK
            self._next_tick = (now if too_late else self._next_tick) + TICK
        if port and now >= self._next_baud_check:
            self._next_baud_check = now + _BAUD_CHECK  # It costs more than a whole idle tick.
            self.check_baud()

        ticked = due and not self._manual
        if ticked:
            self._tick(port, now, late=now >= self._next_tick)
        listening = self._listening
        idle = quiet and self._last_input == inf
        if port and listening and not idle and (ticked or not self._paced):
            self._receive(port, now)
        if due and self._port:
            self._port.refuse_others()

        rest = self._next_tick - now if self._next_tick > now else 0.0
        if machine.output and self._blocked(port, now) and port:
            return port.writable, rest
        if not (port and listening) or self._paced:
            return {}, rest
        if not idle and self._packets and self._packets.pending:
            return {}, 0.0
        return port.readable, rest

    def step(self, now: float, *, first: bool) -> None:
        """Tick a manual board. Before the ``first`` of a series, it takes all that has come."""
        port = None if self.suspended else self._port
        for _ in range(_PASSES_TO_EMPTY_A_PORT if first and not self._paced else 1):
            if not (port and self._listening and self._receive(port, now)):
                break
        self._tick(port, now, late=False)
        self._flush(port, now)

    @property
    def _listening(self) -> bool:
        machine = self.machine
        busy = machine.game is not None and machine.game.busy
        return self._running and not (machine.firmware.stalled or self.usb_stalled or busy)

    @property
    def _running(self) -> bool:
        machine = self.machine
        return not (self.hung or self.in_bootloader or machine.error or machine.firmware.panicked)

    def check_baud(self) -> None:
        if self._port and self._port.at_1200_baud():
            self.in_bootloader = True
            cause = "The PC opened the port at 1200 baud, which starts the bootloader."
            self._report(Finding("bootloader-baud", cause))

    def render(self) -> Screen:
        """Draw a frame. While the game is halted or blocked, return the last one."""
        blocked = bool(self.machine.output) and not self._manual
        return self.machine.render(running=self._running and not blocked)

    def _tick(self, port: Port | None, now: float, *, late: bool) -> None:
        machine = self.machine
        machine.freeze(not self._running)
        running = self._running and not self._blocked(port, now)
        ticks = machine.uptime_ms // TICK_MS + 1
        if running and self.chatter and ticks % _CHATTER_EVERY == 0:
            machine.firmware.print(b"chatter: tick %d, 32 blits drawn\r\n" % ticks)
        machine.tick(running=running, late=late)

    def _receive(self, port: Port, now: float) -> bool:
        """Parse some packets. True if more may be waiting."""
        assert self._packets
        firmware = self.machine.firmware
        for _ in range(1 if self._paced else _PACKETS_PER_PASS):
            if self._blocked(port, now) or firmware.stalled or not self._running:
                return False
            packet, whole = self._packets.next(now, mid_frame=firmware.mid_frame)
            if not packet:
                self._check_for_cut_frame(port, now)
                return False
            self._last_input = now
            firmware.receive(packet, whole=whole)
        return True

    def _check_for_cut_frame(self, port: Port, now: float) -> None:
        where = self.machine.firmware.unfinished
        if not where:
            self._last_input = inf
        elif self._last_input != inf:
            if not port.is_open:
                what = "closed the port"
            elif now - self._last_input >= FINDING_TIMEOUT:
                what = f"stopped writing for {FINDING_TIMEOUT:g} s"
            else:
                return
            self._last_input = inf
            cause = f"The PC {what} {where}; the console will take later bytes for the rest."
            self._report(Finding("cut-frame", cause))

    def _blocked(self, port: Port | None, now: float) -> bool:
        """C12: True while the port has not taken all the output, when nothing else may run."""
        self._flush(port, now)
        return bool(self.machine.output) and not self._manual

    def _flush(self, port: Port | None, now: float) -> None:
        output = self.machine.output
        if output:
            taken = port.write(bytes(output[:16384])) if port else len(output)
            del output[:taken]
            if taken or self._manual or self._last_output == inf:
                self._last_output = now
            elif now - self._last_output >= FINDING_TIMEOUT:
                self._last_output = now
                cause = f"The PC held the port open and read nothing for {FINDING_TIMEOUT:g} s."
                self._report(Finding("not-reading", f"{cause} The game is frozen in a write."))
        if not output:
            self._last_output = inf
