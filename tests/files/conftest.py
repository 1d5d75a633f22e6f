import ctypes
import shutil
import threading

import pytest

from support import ROOT, builds, free_port
from support.match.rig import INCLUDES
from vgc_multiplayer import Link

SOURCES = ROOT / "support" / "files"
_SENDER = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint16)


class Game:
    """The compiled game.cpp, on a thread, at the far end of ``endpoint``.

    Each message to it first goes through ``meddle``, and each from it through ``meddle_back``.
    """

    def __init__(self, library):
        self.meddle = self.meddle_back = lambda data: data
        self.received, port = [], free_port()
        self.endpoint, self.link = f"connect:127.0.0.1:{port}", Link(f"listen:127.0.0.1:{port}")
        self._library, self._sender = ctypes.CDLL(str(library)), _SENDER(self._send)
        self._library.start(self._sender)
        self.link.message_received = self._on_message
        self._stopping, self._thread = False, threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping = True
        self.link.call_soon(lambda: None)
        self._thread.join()

    def deliver(self, data):
        self._library.deliver(data, len(data))

    def _run(self):
        with self.link:
            while not self._stopping:
                self.link.poll(0.1)

    def _on_message(self, data):
        self.received.append(data)
        if data := self.meddle(data):
            self.deliver(data)

    def _send(self, pointer, size):
        self.link.send(self.meddle_back(ctypes.string_at(pointer, size)))


@pytest.fixture
def game(once, stack, tmp_path):
    if not builds.has("g++"):
        pytest.skip("needs g++")
    flags = "-shared", "-fPIC", "-fvisibility=hidden", "-fno-gnu-unique", "-Wconversion"
    built = once(
        "files.so", lambda to: builds.for_computer(to, *INCLUDES, *flags, SOURCES / "rig.cpp")
    )
    # A library is loaded once for each path, and each test needs globals of its own.
    (tmp_path / "game").mkdir()
    return stack.enter_context(Game(shutil.copy(built, tmp_path / "game" / "files.so")))


@pytest.fixture
def blit(once):
    pytest.importorskip("unicorn")
    if not builds.has(builds.ARM):
        pytest.skip(f"needs {builds.ARM}")
    return once("files.blit", lambda to: builds.blit(to, *INCLUDES, SOURCES / "game.cpp"))
