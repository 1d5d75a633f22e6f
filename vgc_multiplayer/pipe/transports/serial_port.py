"""Opening a serial port as a channel. pyserial sets the port up; its own I/O can block or spin."""

import contextlib
import errno
import io
import os
import sys
from functools import partial
from itertools import repeat

import serial

from ...errors import Error
from ...reasons import Code, Status
from ..waiting.forking import closed_in_child
from ..waiting.job import Job
from ..wire.connection import Medium
from . import ports
from .base import READ_SIZE, Channel, describe
from .threaded_port import ThreadedPort

BAUD = 115200  # C8: never 1200, which reboots a console into its bootloader.


class PortError(Error):
    """A port would not open."""

    def __init__(self, code: Code, problem: str, advice: str = "", subject: str = "") -> None:
        self.status = Status(code, problem, advice, subject)
        super().__init__(self.status)


def open_port(device: str, *, console: bool, baud: int | None = None) -> Channel:
    """Open a port or URL. Anything but a pty may block."""
    local = "://" not in device
    # A pty's maker usually keeps it open, so there only pyserial's lock shows another user.
    # Any other port's user may be flashing a game.
    shared = not local or ports.is_pty(device)
    if not shared and (holder := ports.holder_of(device)):
        problem = f"{device} is in use by {holder.name} (process {holder.pid})"
        raise PortError(Code.PORT_IN_USE, problem, "close that program", holder.name)
    try:
        # pyserial raises DTR as it opens (C8). inter_byte_timeout=0 makes an empty read raise
        # rather than look like the end of the stream.
        port = serial.serial_for_url(
            device, baud or BAUD, exclusive=local or None, inter_byte_timeout=0
        )
        channel: Channel
        if sys.platform != "win32" and local:
            channel = PosixPort(closed_in_child(port), exclusive=not shared)
        else:
            channel = ThreadedPort(port)
    except Exception as error:  # termios.error, ValueError and more, besides OSError.
        raise _explain(device, error) from error
    channel.name, channel.medium = device, Medium.CONSOLE if console else Medium.SERIAL
    return channel


def _explain(device: str, error: Exception) -> PortError:
    code = getattr(error, "errno", None)
    # On Windows pyserial keeps only the text of the error, where "denied" means "in use".
    if code == errno.ENOENT or "FileNotFoundError" in str(error):
        return PortError(Code.UNPLUGGED, f"waiting for {device} to be plugged in")
    if code in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):
        problem = f"{device} is in use by another program"
        return PortError(Code.PORT_IN_USE, problem, "close that program")
    if code in (errno.EACCES, errno.EPERM):
        fix = "join the dialout group (sudo usermod -aG dialout $USER) and log in again"
        return PortError(Code.NO_PERMISSION, f"no permission to open {device}", fix)
    reason = os.strerror(code).lower() if code and sys.platform != "win32" else describe(error)
    return PortError(Code.PORT_FAILED, f"cannot open {device} as a serial port: {reason}")


if sys.platform != "win32":
    import fcntl
    import termios

    from .sockets import output_queue

    def _take_over(port: serial.Serial) -> io.FileIO:
        """Move the descriptor to an object whose ``close`` cannot be interrupted half-way.

        pyserial's can. It then closes the same number again when it is collected, by which time
        that may be another file's.
        """
        try:
            return io.FileIO(os.dup(port.fileno()), "r+")
        finally:
            try:
                port.close()
            finally:
                port.is_open = False

    class PosixPort(Channel):
        """A port with a descriptor, read and written directly."""

        direct = True

        def __init__(self, port: serial.Serial, *, exclusive: bool) -> None:
            self._port = closed_in_child(_take_over(port))
            self._exclusive = exclusive
            self._closing: Job[None] | None = None
            self.fd = self._port.fileno()
            self.read = partial(os.read, self.fd)
            self.write = partial(os.write, self.fd)
            self.reads = map(self.read, repeat(READ_SIZE))
            if exclusive:
                with contextlib.suppress(OSError):
                    fcntl.ioctl(self.fd, termios.TIOCEXCL)

        def unsent(self) -> int:
            return output_queue(self.fd)

        def close(self) -> None:
            if self._closing or self._port.closed:
                return
            with contextlib.suppress(OSError, termios.error):
                if self.unsent():  # Or closing would wait up to 30 s for it.
                    termios.tcflush(self.fd, termios.TCOFLUSH)
                if self._exclusive:
                    fcntl.ioctl(self.fd, termios.TIOCNXCL)
            if not self.unsent():
                self._close_port()
                return
            # Up to Linux 6.1 a USB port discards nothing, so leave the waiting to a thread. Exit
            # does not wait for it: the kill signal that ends the thread also ends the wait.
            self._closing = Job(self._close_port)

        def _close_port(self) -> None:
            with contextlib.suppress(OSError):
                self._port.close()
