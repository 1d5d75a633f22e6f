"""Two players, each behind a router of their own. This network is the internet between them.

``$VGC_TEST_ECHO_GAME`` may name an SDK desktop build that echoes every message. Otherwise
``vgc echo`` stands in for one.
"""

import os
import shutil
import socket

import pytest

from support import until, vgc_command
from support.namespaces import Host

pytestmark = pytest.mark.skipif(not shutil.which("nft"), reason="needs nft, for the routers")

RELAY = "198.51.100.1"
QUIET_GAME = """
from firmware_sim import sdk

def init():
    sdk.enable_multiplayer()

def update(time_ms):
    pass
"""
ROUTER = """
    echo 1 > /proc/sys/net/ipv4/ip_forward
    ip route add default via {gateway}
    nft 'add table ip home
        add chain ip home out {{ type nat hook postrouting priority 100; }}
        add rule ip home out oifname wan{number} masquerade
        add chain ip home through {{ type filter hook forward priority 0; }}
        add rule ip home through iifname wan{number} ct state new drop'
"""


def home(stack, number):
    """Both homes use the same private addresses, as real ones do."""
    router, computer, gateway = Host(stack), Host(stack), f"203.0.113.{4 * number + 1}"
    router.cable(f"wan{number}", f"203.0.113.{4 * number + 2}/30", None, f"{gateway}/30")
    computer.cable("lan", "192.168.1.2/24", router, "192.168.1.1/24")
    router.run(ROUTER.format(gateway=gateway, number=number))
    computer.run("ip route add default via 192.168.1.1")
    return computer


def capture(stack, interface):
    """Return a function that gives every packet that has crossed the interface."""
    sock = stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3)))
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
    sock.bind((interface, 0))
    sock.setblocking(False)
    seen = bytearray()

    def packets():
        try:
            while True:
                seen.extend(sock.recv(1 << 16))
        except BlockingIOError:
            return bytes(seen)

    return packets


def test_a_console_plays_a_desktop_build_and_the_wire_shows_none_of_it(
    stack, spawn, console, monkeypatch, tmp_path
):
    assert os.system(f"ip address add {RELAY}/32 dev lo") == 0
    ada, ben = home(stack, 0), home(stack, 1)
    taps = [capture(stack, f"wan{number}") for number in range(2)]
    monkeypatch.setenv("SDL_VIDEODRIVER", "offscreen")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")

    relay = spawn("relay", "--report", 0.1)
    build = os.environ.get("VGC_TEST_ECHO_GAME")
    spawn(command=[*ben.prefix, *([build, "--listen"] if build else vgc_command("echo", "listen"))])
    (tmp_path / "quiet.py").write_text(QUIET_GAME)
    sim = console(tmp_path / "quiet.py")
    until(lambda: "relaying" in relay.err())
    share = spawn(command=[*ada.prefix, *vgc_command("share", sim.endpoint, "--relay", RELAY)])
    invitation = share.first_line()
    join = spawn(command=[*ben.prefix, *vgc_command("join", invitation, "auto")])
    until(
        lambda: sim.connected and all(f"{n}: connected" in join.out() for n in ("game", "friend"))
    )

    moves = [b"secret move %d " % number + os.urandom(number) for number in range(20)]
    for count, move in enumerate(moves, 1):
        sim.send(move)
        until(lambda count=count: [tap() for tap in taps] and len(sim.received) == count)
    assert (sim.received, sim.findings) == (moves, [])
    until(lambda: "1 pairs" in relay.err())
    for packets in (tap() for tap in taps):
        assert b"VGCR" in packets and len(packets) > 2 * len(b"".join(moves))
        assert socket.inet_aton("192.168.1.2") not in packets
        for hidden in (b"secret move", b"32BL", invitation[7:13].encode()):
            assert hidden not in packets
