"""The console's main loop, one pass at a time."""

from collections.abc import Callable
from math import inf

from vgc_multiplayer.pipe.waiting.descriptors import Watch
from vgc_multiplayer.runtime import Screen

from .findings import Finding
from .machine import Machine
from .packets import Packetiser
from .ports import Port

TICK = 0.01
FINDING_TIMEOUT = 2.0
"""How long a frame may stay unfinished, or output unread, before that is a finding."""

_MAX_LATE_TICKS = 5
_PACKETS_PER_PASS = 64
_CHATTER_EVERY = 5
_BAUD_CHECK = 0.1


class Board:
    """Joins a machine to a port. ``Console`` supplies the thread, the lock and the time."""

    def __init__(self, machine: Machine, report: Callable[[Finding], None], *, paced: bool) -> None:
        self.machine = machine
        self.hung = False
        self.suspended = False
        self.usb_stalled = False
        """C13: USB delivers nothing more until a replug."""
        self.chatter = False
        self.in_bootloader = False
        self._report = report
        self._paced = paced
        self._port: Port | None = None
        self._packets: Packetiser | None = None
        self._screen = Screen()
        self._ticks = 0
        self._next_tick = self._next_baud_check = 0.0
        self._last_input = inf  # When an unfinished frame last grew. inf if there is none.
        self._last_output = inf  # When blocked output last shrank. inf if there is none.

    def plug(self, port: Port | None) -> None:
        self._port = port
        self._packets = Packetiser(port.read) if port else None
        self.suspended = self.usb_stalled = False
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
        ticked = now >= self._next_tick
        if ticked:
            late = now - self._next_tick > _MAX_LATE_TICKS * TICK
            self._next_tick = (now if late else self._next_tick) + TICK
        if port and now >= self._next_baud_check:
            self._next_baud_check = now + _BAUD_CHECK  # It costs more than a whole idle tick.
            self.check_baud()

        running = self._running
        if ticked:
            machine.freeze(not running)
        if ticked and running and (not machine.output or self._flush(port, now)):
            self._update()
        busy = machine.game is not None and machine.game.busy
        listening = running and not (machine.firmware.stalled or self.usb_stalled or busy)
        idle = quiet and self._last_input == inf
        if port and listening and not idle and (ticked or not self._paced):
            self._receive(port, now)
        if ticked and self._port:
            self._port.refuse_others()

        rest = self._next_tick - now if self._next_tick > now else 0.0
        if machine.output and not self._flush(port, now) and port:
            return port.writable, rest
        if not (port and listening) or self._paced:
            return {}, rest
        if not idle and self._packets and self._packets.pending:
            return {}, 0.0
        return port.readable, rest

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
        if self._running and not self.machine.output:
            self._screen = Screen()
            self.machine.render(self._screen)
        return self._screen

    def _update(self) -> None:
        self._ticks += 1
        if self.chatter and self._ticks % _CHATTER_EVERY == 0:
            self.machine.debug(f"chatter: tick {self._ticks}, 32 blits drawn\r\n")
        self.machine.update(self._ticks * 10)

    def _receive(self, port: Port, now: float) -> None:
        assert self._packets
        firmware = self.machine.firmware
        for _ in range(1 if self._paced else _PACKETS_PER_PASS):
            if not self._flush(port, now) or firmware.stalled or not self._running:
                return
            packet, whole = self._packets.next(now, mid_frame=firmware.mid_frame)
            if not packet:
                self._check_for_cut_frame(port, now)
                return
            self._last_input = now
            firmware.receive(packet, whole=whole)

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

    def _flush(self, port: Port | None, now: float) -> bool:
        """Write what the port takes. True when nothing is left, and the main loop may go on."""
        output = self.machine.output
        if output:
            taken = port.write(bytes(output[:16384])) if port else len(output)
            del output[:taken]
            if taken or self._last_output == inf:
                self._last_output = now
            elif now - self._last_output >= FINDING_TIMEOUT:
                self._last_output = now
                cause = f"The PC held the port open and read nothing for {FINDING_TIMEOUT:g} s."
                self._report(Finding("not-reading", f"{cause} The game is frozen in a write."))
        if not output:
            self._last_output = inf
        return not output
