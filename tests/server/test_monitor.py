"""The metrics port: its figures, its health check, and clients that misbehave."""

import logging
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from companion.commands.serve import command as serve_command
from companion.monitor import http_server as http
from support import PATIENCE, ROOT, free_port, needs_linux, tally, until
from support.relays import RunningRelay
from support.scraping import get, scrape
from support.servers import cut
from vgc_multiplayer.games import maze, pong
from vgc_multiplayer.pipe.transports.endpoint import Listen
from vgc_multiplayer.relay import Relay
from vgc_multiplayer.server import Server

pytest.importorskip("prometheus_client")

from companion.monitor import monitor


@pytest.fixture
def time_():
    """The monitor's time, which moves only when a test moves it."""
    return SimpleNamespace(now=0.0)


@pytest.fixture
def watch(stack, time_):
    def watch(node, more=tuple):
        port = free_port()
        watch.monitor = monitor.Monitor(Listen("127.0.0.1", port), node, more, lambda: time_.now)
        stack.enter_context(closing(watch.monitor)).start()
        return port

    return watch


@pytest.fixture
def idle():
    return Server([pong.RULES])


def test_the_figures_follow_the_players_and_hold_nothing_that_a_peer_said(serve, watch):
    s = serve(pong.RULES, tally.RULES)
    port = watch(s.server)
    before = scrape(port)
    on_lane, _ = s.join(tally, name="peername"), s.join(tally, udp=False)
    s.leave(s.join(room="password"))
    s.join(room="password")
    assert s.join(maze).ended
    s.wait(lambda: scrape(port)['vgc_lane_players{game="tally"}'] == 1)
    s.flowing(on_lane)
    after = scrape(port)
    expected = {
        "vgc_connections": 3,
        'vgc_rooms{game="tally"}': 1,
        'vgc_players{game="tally"}': 2,
        'vgc_players{game="pong"}': 1,
        'vgc_joins_total{game="pong"}': 2,
        'vgc_refusals_total{code="mismatch"}': 1,
        'vgc_drops_total{code="left"}': 1,
        "vgc_ticks_total": s.server.load.ticks,
    }
    assert 0 < after["vgc_tick_duration_seconds_count"] < s.server.load.ticks
    assert {name: after[name] for name in expected} == expected
    assert after.keys() == before.keys() and after["process_resident_memory_bytes"] > 1e6
    assert not re.search("password|peername|maze|127", " ".join(after))

    cut(on_lane)
    until(lambda: s.server.poll(0.01) or scrape(port)['vgc_away_players{game="tally"}'] == 1)
    s.wait(lambda: scrape(port)['vgc_rejoins_total{game="tally"}'] == 1)


def test_the_certificates_end_follows_a_reload(watch, authority):
    files = authority.issue("renewed", days=(-1, 3))
    server = Server([pong.RULES], cert=files.cert, key=files.key)
    port = watch(server)
    for days in (3, 9):
        expiry = scrape(port)["vgc_certificate_expiry_timestamp_seconds"]
        assert round((expiry - time.time()) / 86400) == days
        authority.issue("renewed", days=(-1, 9))
        server.reload_certificate()


def test_a_relays_figures(watch, stack, link, dial):
    relay = stack.enter_context(RunningRelay())
    port, sharer = watch(relay.relay), link(f"share:{relay.address}")
    until(lambda: scrape(port)["vgc_waiting_callers"] == 1, sharer)
    joiner = link(f"join:{sharer.invitation}")
    dial(relay.port).write(b"hello?")
    until(lambda: scrape(port)["vgc_pairs"] == 1, sharer, joiner)
    until(lambda: scrape(port)['vgc_refusals_total{code="bad_hello"}'] == 1)
    assert scrape(port)["vgc_pairings_total"] == 1


def test_the_manual_names_every_figure_and_promtool_accepts_them(watch, authority):
    files, cluster = authority.files, {"cluster": "redis://127.0.0.1", "advertise": "127.0.0.1"}
    nodes = Server([pong.RULES], cert=files.cert, key=files.key, **cluster), Relay()  # Not started.
    pages = [get(watch(node), "/metrics")[1] for node in nodes]
    manual = (ROOT / "docs/reference/server.md").read_text("utf-8")
    names = re.findall(r"# TYPE (\w+)", "".join(pages))
    assert len(names) > 20 and not [name for name in names if f"`{name}" not in manual]
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    for page in pages:
        subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)


def test_health_fails_while_draining_and_while_the_loop_is_stuck(watch, idle, time_, monkeypatch):
    port = watch(idle)
    assert get(port, "/healthz") == (200, "ok\n")
    time_.now += 3
    assert get(port, "/healthz") == (503, "stalled: the loop has not turned for 3 s\n")
    assert scrape(port)["vgc_loop_age_seconds"] == 3
    watch.monitor.beat()
    assert get(port, "/healthz?probe=1", "HEAD") == (200, "")
    monkeypatch.setattr(Server, "cluster_load", idle.cluster_load._replace(directory_up=False))
    assert get(port, "/healthz") == (200, "ok, but Redis is down\n")
    idle.drain()
    assert get(port, "/healthz") == (503, "draining\n")


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        (b"GET /healthz HTTP/1.0\n\n", 200),
        (b"GET / HTTP/1.1\r\n\r\n", 404),
        (b"POST /metrics HTTP/1.1\r\n\r\n", 501),
        (b"\xff\x00\r\n\r\n", 400),
        (b"GET /metrics HTTP/9.9\r\n\r\n", 505),
        (b"GET / HTTP/1.1\r\nA: ".ljust(http.MAX_REQUEST + 1, b"x"), 431),
    ],
    ids=range(6),
)
def test_any_request_gets_one_answer(watch, idle, dial, request_, status):
    peer = dial(watch(idle))
    peer.write(request_[:3])
    peer.write(request_[3:])
    until(peer.has_ended)
    assert peer.seen.startswith(b"HTTP/1.0 %d " % status)


def test_idle_clients_are_bounded_and_keep_nobody_out(watch, idle, dial):
    port = watch(idle)
    peers = [dial(port) for _ in range(http.MAX_CONNECTIONS + 10)]
    assert get(port, "/healthz")[0] == 200
    until(lambda: sum(peer.has_ended() for peer in peers) == 11)


def test_a_client_that_never_finishes_its_request_is_dropped(watch, idle, dial, time_):
    peer = dial(watch(idle))
    peer.write(b"GET /metr")

    def has_ended_a_second_later():
        time_.now += 1
        return peer.has_ended()

    until(has_ended_a_second_later)
    assert not peer.seen


def test_a_page_larger_than_the_sockets_buffers_arrives_whole(stack, port):
    text = "x" * (8 << 20)
    pages = {"/": lambda: http.text_page(http.HTTPStatus.OK, text)}
    server = http.MetricsServer(Listen("127.0.0.1", port), pages, logging.getLogger(), lambda: 0)
    stack.enter_context(closing(server)).start()
    assert len(get(port, "/")[1]) == len(text) + 1


def test_a_fault_in_the_figures_leaves_the_health_check(watch, idle):
    port = watch(idle)
    idle.collect = lambda: 1 / 0
    assert get(port, "/metrics")[0] == 500 and get(port, "/healthz")[0] == 200


def test_many_scrapers_at_once_share_a_few_renderings(watch, idle, dial):
    renderings, released = [], threading.Event()

    def more():
        renderings.append(not renderings or released.wait(PATIENCE))
        return []

    port = watch(idle, more)
    peers = [dial(port) for _ in range(20)]
    for peer in peers:
        peer.write(b"GET /metrics HTTP/1.1\r\n\r\n")
    assert get(port, "/healthz")[0] == 200  # Which does not wait for a rendering.
    released.set()
    until(lambda: all(peer.has_ended() for peer in peers))
    assert all(b"vgc_rooms" in peer.seen for peer in peers) and len(renderings) < 10


OUT_OF_DESCRIPTORS = """
import contextlib, os, resource, sys
from vgc_multiplayer.relay import Relay
from companion.monitor.monitor import Monitor
from vgc_multiplayer.pipe.transports.endpoint import Listen

Monitor(Listen("127.0.0.1", int(sys.argv[1])), Relay(), clock=lambda: 0).start()
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
with contextlib.suppress(OSError):
    while True:
        os.dup(0)
print(flush=True)
input()
"""


@needs_linux
def test_both_pages_answer_when_descriptors_have_run_out(port):
    command = [sys.executable, "-c", OUT_OF_DESCRIPTORS, str(port)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            for _ in range(2):
                figures = scrape(port)
                assert figures["process_open_fds"] == figures["process_max_fds"] == 64
                assert get(port, "/healthz") == (200, "ok\n")
        finally:
            process.kill()


@pytest.mark.parametrize("value", ["", "0", "70000", "localhost", ":9100", "[::1]", "::1:9100"])
def test_a_bad_address_is_a_usage_error(value):
    result = CliRunner().invoke(vgc, ["relay", "--metrics", value])
    assert result.exit_code == 2 and "is not PORT or HOST:PORT" in result.output


def test_a_port_that_is_taken_is_named(spawn, stack, port):
    taken = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    relay = spawn("relay", f"listen:127.0.0.1:{port}", "--metrics", taken)
    until(relay.ended)
    assert relay.returncode == 1 and re.search(f"--metrics: .*port {taken}", relay.err())


def test_the_hosting_pages_unit_and_alerts_use_only_what_exists():
    page, manual = (
        (ROOT / "docs" / name).read_text("utf-8")
        for name in ("guide/hosting.md", "reference/server.md")
    )
    line = re.search(r"ExecStart=\S+ serve (.*)", page.replace("\\\n", ""))[1]
    line = line.replace("$CLUSTER", re.search(r'CLUSTER=(.*)"', page)[1]).replace("%i", "77")
    flags = serve_command.make_context("serve", line.split()).params
    assert flags["metrics"] == Listen("127.0.0.1", 9977)
    assert flags["drain"] < int(re.search(r"TimeoutStopSec=(\d+)", page)[1])
    names = set(re.findall(r"\b(?:vgc|process)_\w+", page))
    assert len(names) > 5 and not [name for name in names if f"`{name}" not in manual]
