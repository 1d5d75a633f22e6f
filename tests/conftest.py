import contextlib
import gc
import itertools
import os
import socket
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from hypothesis import given, settings, strategies

from firmware_sim import Console
from support import (
    RETIRED_PTYS,
    ROOT,
    Log,
    Process,
    RawPeer,
    SkippingClock,
    free_port,
    manager_of,
    shake,
    until,
    vgc_command,
    wired,
)
from support.relays import RunningRelay
from support.stand_in import program, spawn_on_port, stand_in_build, windowed_program  # noqa: F401
from vgc_multiplayer import Link
from vgc_multiplayer.pipe.transports.endpoint import socket_url_address
from vgc_multiplayer.runtime.display import open_window

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("quick")

# The tests start Python hundreds of times. Where bytecode is off, each would compile the project.
if os.environ.pop("PYTHONDONTWRITEBYTECODE", ""):
    os.environ.setdefault("PYTHONPYCACHEPREFIX", str(ROOT / ".cache" / "bytecode"))


def pytest_collection_finish():
    # On its first run Hypothesis looks for what refers to its random generator, and from Python
    # 3.13 cannot find a frozen referrer, so that run comes first.
    given(strategies.none())(lambda nothing: None)()
    gc.freeze()  # Or every full collection would walk all the tests and their imports again.


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch, tmp_path_factory):
    for name in ("VGC_ENDPOINT", "DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("VGC_RELAY", raising=False)
    monkeypatch.delenv("VGC_SITE", raising=False)
    monkeypatch.setenv("VGC_CONFIG_DIR", str(tmp_path_factory.getbasetemp() / "settings"))
    monkeypatch.setenv("VGC_MDNS", "0")  # Only a test with a network of its own may multicast.


@pytest.fixture(autouse=True)
def _release_ptys():
    yield
    while RETIRED_PTYS:
        os.close(RETIRED_PTYS.pop())


@pytest.fixture
def stack():
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        yield stack
        # Only Linux says when a peer has everything. Elsewhere each link would wait out the timeout
        # for a peer that nobody polls any more.
        if sys.platform != "linux":
            patch.setattr("vgc_multiplayer.pipe.wire.connection.CLOSE_TIMEOUT", 0.1)
        patch.setattr(
            "vgc_multiplayer.pipe.wire.probes.LONGEST_SILENCE", 0.5
        )  # For a hung console.


@pytest.fixture(autouse=True)  # So that it comes before the fixtures that start threads.
def new_threads():
    """List the names of the threads that this test has started, and that still run."""
    earlier = set(threading.enumerate())
    return lambda: [thread.name for thread in threading.enumerate() if thread not in earlier]


@pytest.fixture
def port():
    return free_port()


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """``once(name, make)`` is a path that ``make(path)`` made, once for all of a run's workers."""
    if sys.platform == "win32":
        pytest.skip("needs a POSIX C++ compiler")
    import fcntl

    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cpp"
    folder.mkdir(exist_ok=True)

    def once(name, make):
        with (folder / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / name).exists():
                make(folder / name)
        return folder / name

    return once


@pytest.fixture
def relay(stack):
    return stack.enter_context(RunningRelay())


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """A private authority, whose ``files`` are a server's for this computer."""
    from support.certificates import Authority

    authority = Authority(tmp_path_factory.mktemp("certificates"))
    authority.files = authority.issue()
    return authority


@pytest.fixture
def certificate(authority, monkeypatch):
    """A server's ``cert`` and ``key``, which this test and its children trust."""
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.path))
    return authority.files


@pytest.fixture
def link(stack, link_clock):
    """Make an enabled link."""
    return lambda endpoint, **more: stack.enter_context(Link(endpoint, clock=link_clock, **more))


@pytest.fixture
def console(stack):
    """Make a running console."""
    return lambda *args, **options: stack.enter_context(Console(*args, **options))


@pytest.fixture
def dial(stack):
    """Connect a raw socket to a loopback port."""

    def dial(port):
        peer = RawPeer.on_socket(socket.create_connection(("127.0.0.1", port)))
        stack.callback(peer.close)
        return peer

    return dial


@pytest.fixture
def pty(stack, request):
    """Make a pty, or on Windows the nearest thing, and be its far end."""
    light = not request.node.get_closest_marker("megabytes")

    def pty(com=True):
        return stack.enter_context(contextlib.closing(RawPeer.on_serial_port(com and light)))

    return pty


@pytest.fixture
def device_of(stack, pty):
    """Give a console a name that pyserial opens as a device: its pty, or a COM port wired to it."""

    def device_of(sim):
        if not sim.port.startswith("socket://"):
            return sim.port
        com, cable = pty(), socket.create_connection(socket_url_address(sim.port))
        stack.enter_context(
            wired(com, stack.enter_context(contextlib.closing(RawPeer.on_socket(cable))))
        )
        return com.path

    return device_of


@pytest.fixture
def tcp(link, dial, port):
    """A listening link that a raw socket has shaken hands with."""
    ours = link(f"listen:127.0.0.1:{port}")
    log, peer = Log(ours), dial(port)
    peer.expect(shake(1), ours)
    peer.write(shake(2))
    until(lambda: ours.connected, ours)
    peer.forget()
    return SimpleNamespace(link=ours, log=log, peer=peer, port=port)


@pytest.fixture
def serial(pty, link, stack):
    """Make a link on a pty whose far end we play. It has announced; ``answer`` may link it."""

    def serial(kind="usb", answer=2):
        peer = pty()
        ours = link(f"{kind}:{peer.path}", max_message=65535)
        stack.callback(peer.close)  # First, so that disabling never waits for a reader.
        log = Log(ours)
        peer.expect(shake(1), ours)
        if answer is not None:
            peer.write(shake(answer))
            until(lambda: ours.connected or (not answer and "off" in ours.status), ours)
        [stream] = manager_of(ours).streams
        outbox = stream.connection.outbox  # A later announcement may still be on its way.
        until(lambda: not outbox.pending and len(peer.seen) >= outbox.written, ours)
        peer.forget()
        return SimpleNamespace(link=ours, log=log, peer=peer)

    return serial


@pytest.fixture
def link_clock(stack):
    """The clock of every link that the ``link`` fixture makes."""
    clock = SkippingClock()
    yield clock
    clock.held_at = None  # Before the stack closes them.


@pytest.fixture
def clock(link_clock):
    return link_clock


@pytest.fixture
def spawn(stack, tmp_path):
    """Start a ``vgc`` command, whose output so far is in ``.out()`` and ``.err()``."""
    numbers = itertools.count()

    def spawn(*arguments, command=None, **options):
        number = next(numbers)
        out, err = tmp_path / f"out{number}", tmp_path / f"err{number}"
        with out.open("wb") as stdout, err.open("wb") as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            process = Process(command or vgc_command(*arguments), **streams | options)
        stack.enter_context(process)
        stack.callback(process.kill)
        process.out = lambda: out.read_text("utf-8", "replace")
        process.err = lambda: err.read_text("utf-8", "replace")
        process.ended = lambda: process.poll() is not None
        process.first_line = lambda: (
            until(lambda: "\n" in process.out()) and process.out().split()[0]
        )
        return process

    return spawn


@pytest.fixture
def usb(monkeypatch):
    """The USB bus as pyserial lists it: ``usb.plug(path, ...)`` puts any port on it."""
    from serial.tools import list_ports, list_ports_common

    class Bus(dict):
        def plug(self, device, serial_number="A1", usb_id=(0xCAFE, 0x4003)):
            info = list_ports_common.ListPortInfo(device, skip_link_detection=True)
            (info.vid, info.pid), info.serial_number = usb_id, serial_number
            self[serial_number] = info

    bus = Bus()
    monkeypatch.setattr(list_ports, "comports", lambda: list(bus.values()))
    return bus


@pytest.fixture
def window(stack, monkeypatch):
    """Open a real SDL window, on no screen."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    return lambda size: stack.enter_context(open_window("test", size, minimum=(1, 1)))
