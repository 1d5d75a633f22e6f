"""The rigs of the tests and the benchmarks, which both import from here and never from each other.

This module has what nearly every test needs: waiting on conditions, free ports, and peers that
speak raw bytes.
"""

import contextlib
import ctypes
import itertools
import os
import socket
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import pytest

from vgc_multiplayer import poll_all
from vgc_multiplayer.clock import monotonic

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
PATIENCE = 60 if sys.platform == "win32" else 20  # Under Wine, programs start slowly.

WINDOWS = sys.platform == "win32"
COM_SERVICE = int(os.environ.get("WINE_COM_SERVICE", 0))
"""Under Wine, the loopback port on which tests/wine hands out COM ports."""

needs_pty = pytest.mark.skipif(WINDOWS, reason="needs a Unix pty or terminal")
needs_device = pytest.mark.skipif(WINDOWS and not COM_SERVICE, reason="needs a pty or a COM port")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def shake(value):
    return b"32BLMLTI" + bytes([value])


def frame(payload):
    return b"32BLUSER" + len(payload).to_bytes(2, "little") + payload


def padded(data):
    return data + bytes(len(data) % 2)


def until(condition, *links, timeout=PATIENCE):
    """Poll the links until the condition holds, and return its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out; {[link.status for link in links]}"
        poll_all(links, 0.002)
    return value


def settle(*links):
    """Let the links act on everything that has already reached them."""
    for _ in range(5):
        poll_all(links, 0.002)


# Below the ephemeral range, and apart for each worker, so no other socket takes one in between.
# A port rests for a minute after a connection, so each worker needs as many as it can have.
_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_share = 16000 // int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
_first = 14000 + _share * _worker
_numbers = itertools.count(os.getpid() * 397)


def free_port():
    for number in itertools.islice(_numbers, _share):
        port = _first + number % _share
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind(("", port))
            return port
    raise AssertionError("every port is taken")


def manager_of(link):
    """The tests' one way inside a link, to set socket options and to inject faults."""
    return link._manager


def channel_of(link):
    return manager_of(link).active.channel


class SkippingClock:
    """Real time, which a test can jump forward or hold still."""

    offset = 0.0
    held_at = None

    def __call__(self):
        return (self.held_at or monotonic()) + self.offset

    def skip(self, seconds):
        self.offset += seconds

    def hold(self):
        self.held_at = monotonic()


def open_descriptors():
    if WINDOWS:  # Sockets, ports and files are all handles, whose numbers are multiples of 4.
        kind_of = ctypes.windll.kernel32.GetFileType
        return sum(kind_of(handle) != 0 for handle in range(4, 4096, 4))
    return len(os.listdir("/dev/fd"))


def colour_at(window, x, y):
    """Read back what has been drawn in a window."""
    from vgc_multiplayer.runtime.sdl import sdl2

    pixel, box = ctypes.c_int(), sdl2.SDL_Rect(int(x * window.scale), int(y * window.scale), 1, 1)
    form = sdl2.SDL_PIXELFORMAT_RGB888
    sdl2.SDL_RenderReadPixels(window._renderer, box, form, ctypes.byref(pixel), 4)
    return tuple((pixel.value & 0xFFFFFF).to_bytes(3))


class Log:
    """Everything that a link's callbacks were given."""

    def __init__(self, link):
        self.messages, self.text, self.changes, self.everything = [], [], [], []
        link.message_received = self._keeper(self.messages)
        link.text_received = self._keeper(self.text)
        link.connection_changed = lambda *change: self._keeper(self.changes)(change)

    def _keeper(self, kept):
        return lambda item: (kept.append(item), self.everything.append(item))

    @property
    def states(self):
        return [connected for connected, _ in self.changes]

    @property
    def reason(self):
        return self.changes[-1][1]


def narrow_socket():
    """One that, like a serial port, holds only kilobytes."""
    sock = socket.socket()
    for option in (socket.SO_RCVBUF, socket.SO_SNDBUF):
        sock.setsockopt(socket.SOL_SOCKET, option, 8192)
    return sock


RETIRED_PTYS = []
"""The slaves of closed ptys, which keep their numbers taken until the test ends. A link that waits
for its port to come back would otherwise open another worker's pty, and steal its bytes."""


class RawPeer:
    """The far end of a socket or a serial port, written and read by hand."""

    def __init__(self, read, write, close):
        self._read, self._write, self.close = read, write, close
        self._seen = bytearray()
        self.ended = False

    @classmethod
    def on_socket(cls, sock):
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        peer = cls(sock.recv, sock.send, sock.close)
        peer.socket, peer.shut_down = sock, partial(sock.shutdown, socket.SHUT_WR)
        return peer

    @classmethod
    def on_serial_port(cls, com=True):
        """A pty; under Wine a COM port; else a ``socket://`` port. Its name is ``path``."""
        if not WINDOWS:
            return cls.on_pty()
        return cls.on_com_port() if com and COM_SERVICE else cls.on_socket_port()

    @classmethod
    def on_com_port(cls):
        sock = narrow_socket()
        sock.connect(("127.0.0.1", COM_SERVICE))
        with sock.makefile() as lines:
            path = lines.readline().strip()
        peer = cls.on_socket(sock)
        peer.path = path
        return peer

    @classmethod
    def on_socket_port(cls):
        listener, callers = narrow_socket(), []
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        listener.setblocking(False)

        def caller():
            with contextlib.suppress(BlockingIOError):
                callers.append(cls.on_socket(listener.accept()[0]).socket)
                if len(callers) > 1:
                    callers.pop(0).close()
            if not callers:
                raise BlockingIOError
            return callers[-1]

        def write(data):
            with contextlib.suppress(ConnectionError):
                return caller().send(data)
            return len(data)  # Lost, as on any port that nobody has open.

        def close():
            for sock in (listener, *callers):
                sock.close()

        peer = cls(lambda size: caller().recv(size), write, close)
        peer.path = f"socket://127.0.0.1:{listener.getsockname()[1]}"
        return peer

    @classmethod
    def on_pty(cls):
        import tty

        master, slave = os.openpty()
        tty.setraw(slave)
        os.set_blocking(master, False)
        masters = [master]

        def close():
            if masters:
                os.close(masters.pop())
                RETIRED_PTYS.append(slave)
            if len(RETIRED_PTYS) > 16:
                os.close(RETIRED_PTYS.pop(0))

        peer = cls(lambda size: os.read(master, size), lambda data: os.write(master, data), close)
        peer.path, peer.slave = os.ttyname(slave), slave
        return peer

    @property
    def seen(self):
        """Everything that has arrived since the last ``forget``."""
        try:
            while data := self._read(1 << 20):
                self._seen += data
            self.ended = True
        except BlockingIOError:
            pass
        except ConnectionError:
            self.ended = True
        return self._seen

    def has_ended(self):
        return self.seen is not None and self.ended

    def take(self):
        """Return what has arrived, and forget just that."""
        seen = self.seen
        data, seen[:] = bytes(seen), b""
        return data

    def forget(self):
        self.seen.clear()

    def offer(self, data):
        """Write what fits, and return how much that was."""
        try:
            return self._write(data)
        except BlockingIOError:
            return 0

    def write(self, data, *links):
        view = memoryview(data)
        while view:
            view = view[until(partial(self.offer, view), *links) :]

    def expect(self, data, *links):
        until(lambda: data in self.seen, *links)


@contextlib.contextmanager
def wired(*ends):
    """Run a thread that carries the bytes between two raw peers."""
    stop = threading.Event()

    def carry():
        pending, moved = [b"", b""], 0
        while not stop.wait(0 if moved else 0.005 if WINDOWS else 0.0005):
            moved = 0
            for index, source in enumerate(ends):
                if not pending[index]:
                    seen = source.seen
                    pending[index] = bytes(seen)
                    seen.clear()
                if pending[index]:
                    moved += (count := ends[1 - index].offer(pending[index]))
                    pending[index] = pending[index][count:]

    thread = threading.Thread(target=carry)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


# On Windows, Ctrl-C goes to everything on a console, so each program gets a hidden one of its own.
OWN_CONSOLE = subprocess.CREATE_NO_WINDOW if WINDOWS else 0

PRESS_CTRL_C = """if True:
    import ctypes, sys
    kernel = ctypes.windll.kernel32
    kernel.FreeConsole()
    assert kernel.AttachConsole(int(sys.argv[1])) and kernel.SetConsoleCtrlHandler(None, True)
    assert kernel.GenerateConsoleCtrlEvent(0, 0)
"""


class Process(subprocess.Popen):
    """A program that can be asked to stop. Windows has only Ctrl-C for that, whatever is asked."""

    def __init__(self, command, **options):
        if WINDOWS:  # A runner may ignore Ctrl-C, and its children would inherit that.
            ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
        super().__init__(command, **{"creationflags": OWN_CONSOLE} | options)

    if WINDOWS:

        def terminate(self):
            if self.poll() is None:
                run_python(PRESS_CTRL_C, self.pid)

        def send_signal(self, number):
            self.terminate()


def vgc_command(*arguments):
    return [sys.executable, "-m", "companion", *map(str, arguments)]


def run_vgc(*arguments, **options):
    return subprocess.run(
        vgc_command(*arguments),
        capture_output=True,
        encoding="utf-8",
        timeout=60,
        **{"stdin": subprocess.DEVNULL} | options,
    )


def run_python(source, *arguments, **options):
    done = subprocess.run(
        [sys.executable, "-c", source, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=60,
        **options,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
