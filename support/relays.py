"""A real relay on a thread, and a go-between that sees or spoils what passes through one."""

import contextlib
import select
import socket
import threading

from support import free_port
from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.relay import Relay, RelayLimits


class RunningRelay:
    """It can be stopped and started again on the same port. Hold ``lock`` to use ``relay``."""

    def __init__(self, files=None, **limits):
        self._tls = {"cert": files.cert, "key": files.key} if files else {}
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.lock = threading.Lock()
        self._limits = RelayLimits(**{"bytes": 10**9} | limits)
        self._thread = None
        self._skipped = 0.0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def load(self):
        with self.lock:
            return self.relay.load

    def pass_time(self, seconds):
        """Move the relay's clock on, in steps that are too short to count as stalls."""
        with self.lock:
            for _ in range(round(seconds / 0.2)):
                self._skipped += 0.2
                self.relay.poll(0)

    def stall(self, seconds):
        """Move the relay's clock on at once, as if it had been suspended."""
        with self.lock:
            self._skipped += seconds
            self.relay.poll(0)

    def start(self):
        self.relay = Relay(f"listen:{self.address}", self._limits, clock=self._clock, **self._tls)
        self.relay.start()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def stop(self):
        if self._thread:
            self._stopping.set()
            self._thread.join()
            self._thread = None
            self.relay.close()

    def _clock(self):
        return monotonic() + self._skipped

    def _run(self):
        while not self._stopping.wait(0.0001):
            with self.lock:
                self.relay.poll(0.01)


class GoBetween:
    """Carries each caller's bytes to a port and back, through ``up`` and ``down``.

    Each takes a read and returns what to pass on. ``seen`` holds everything that was read.
    """

    def __init__(self, port):
        self.seen = bytearray()
        self.up = self.down = lambda data: data
        self._port, self._listener = port, socket.create_server(("127.0.0.1", free_port()))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._routes, self._callers = {}, []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()
        for sock in (self._listener, *self._routes):
            sock.close()

    def inject(self, data):
        """Send this to the latest caller that is still there."""
        [caller for caller in self._callers if caller in self._routes][-1].sendall(data)

    def cut(self):
        for sock in list(self._routes):
            with contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def _run(self):
        while not self._stopping.is_set():
            for sock in select.select([self._listener, *self._routes], [], [], 0.01)[0]:
                if sock is self._listener:
                    self._accept()
                elif sock in self._routes:
                    self._carry(sock)

    def _accept(self):
        caller, onward = self._listener.accept()[0], socket.socket()
        onward.connect_ex(("127.0.0.1", self._port))
        for sock in (caller, onward):
            with contextlib.suppress(OSError):
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._callers.append(caller)
        self._routes |= {caller: onward, onward: caller}

    def _carry(self, sock):
        with contextlib.suppress(OSError):
            if data := sock.recv(1 << 16):
                self.seen += data
                self._routes[sock].sendall((self.up if sock in self._callers else self.down)(data))
                return
        for end in (self._routes.pop(sock), sock):
            self._routes.pop(end, None)
            end.close()
