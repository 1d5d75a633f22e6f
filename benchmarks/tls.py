"""What TLS costs: sealing a datagram, taking a connection, and a crowd of handshakes."""

import contextlib
import gc
import os
import selectors
import socket
import ssl
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import psutil
from cryptography.hazmat.primitives.ciphers import aead

from support.certificates import throwaway
from vgc_multiplayer.client import Client
from vgc_multiplayer.games import pong
from vgc_multiplayer.pipe.transports.tls.trust import client_context
from vgc_multiplayer.pipe.wire.frames import ANNOUNCE, handshake_frame
from vgc_multiplayer.server import Limits, Server

from .harness import free_port, helper, on_core, seconds_each, table

CONNECTIONS = 400
AT_ONCE = 200
PLAYERS = 20


def ciphers(settings):
    kinds = {
        "AES-256-GCM": aead.AESGCM,
        "AES-256-OCB": aead.AESOCB3,
        "ChaCha20-Poly1305": aead.ChaCha20Poly1305,
    }
    count, nonce, sizes = settings.count(20_000), bytes(12), (40, 1160)

    def seal(encrypt, message):
        for _ in range(count):
            encrypt(nonce, message, None)

    def trial(kind, size):
        return lambda: seconds_each(count, seal, kind(os.urandom(32)).encrypt, bytes(size))

    times = settings.medians({(n, size): trial(kinds[n], size) for n in kinds for size in sizes})
    rows = [[name, *(f"{1e6 * times[name, size]:.2f}" for size in sizes)] for name in kinds]
    table("Sealing a datagram, µs", ["Cipher", *(f"{size} bytes" for size in sizes)], rows)


def serve(pipe, port, files):
    """Answers each message with its processor time, its memory and its load."""
    tls = {"cert": files.cert, "key": files.key} if files else {}
    limits = Limits(per_address=2048, joins=100_000)
    with on_core(1), Server([pong.RULES], f"listen:127.0.0.1:{port}", limits, **tls) as server:
        gc.freeze()  # As vgc serve does.
        while True:
            pipe.send((time.process_time(), psutil.Process().memory_info().rss, server.load))
            while not pipe.poll():
                server.poll(0.02)
            pipe.recv()


@contextlib.contextmanager
def running(files):
    """Yields a server's port, and a function that returns its counters."""
    with helper(serve, port := free_port(), files) as pipe:
        pipe.recv()
        yield port, lambda: pipe.send(None) or pipe.recv()


def client_hello():
    out = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        client_context().wrap_bio(ssl.MemoryBIO(), out, server_hostname="localhost").do_handshake()
    return out.read()


def connections(files):
    def greeted(sock):
        sock.sendall(handshake_frame(ANNOUNCE))
        while b"VGCN" not in sock.recv(4096):
            pass
        return sock

    def secured(sock):
        return greeted(client_context().wrap_socket(sock, server_hostname="localhost"))

    def stalled(sock):
        sock.sendall(hello)
        sock.recv(4096)
        return sock

    rows, hello = [], client_hello()
    for name, prepare in {"Clear": greeted, "TLS": secured, "TLS, stalled": stalled}.items():
        with running(files if prepare is not greeted else None) as (port, ask):
            with contextlib.ExitStack() as stack, on_core(0):
                before = ask()
                for _ in range(CONNECTIONS):
                    stack.enter_context(prepare(socket.create_connection(("127.0.0.1", port))))
                after = ask()
            seconds, size = ((after[i] - before[i]) / CONNECTIONS for i in (0, 1))
            rows.append([name, f"{1e3 * seconds:.2f}", f"{size / 1024:.0f}"])
    table("Each of a server's connections", ["Kind", "Processor, ms", "Memory, KiB"], rows)


def crowd(pipe, port, seconds):
    """Begins handshakes from one address as fast as they are answered, and reports how many."""
    hello, selector, answered = client_hello(), selectors.DefaultSelector(), 0
    pipe.send(None)
    end = time.monotonic() + seconds
    with on_core(0):
        while time.monotonic() < end:
            while len(selector.get_map()) < AT_ONCE:
                sock = socket.create_connection(("127.0.0.1", port), None, ("127.0.0.2", 0))
                sock.sendall(hello)
                selector.register(sock, selectors.EVENT_READ)
            for key, _ in selector.select(0.1):
                selector.unregister(key.fileobj)
                key.fileobj.close()
                answered += 1
    pipe.send(answered)


def play_beside(crowded, seconds, files):
    players = []

    def play(done):
        with on_core(0):
            while not done():
                time.sleep(0.002)
                for player in players:
                    player.update(pong.bot)

    def join():
        players.append(new := stack.enter_context(Client(pong.RULES, f"tls:127.0.0.1:{port}")))
        play(lambda: new.session and new.session.state)

    with running(files) as (port, ask), contextlib.ExitStack() as stack:
        for _ in range(PLAYERS):
            join()
        if crowded:
            pipe = stack.enter_context(helper(crowd, port, seconds))
            play(pipe.poll)
            pipe.recv()
        before, began = ask()[2], time.monotonic()
        play(lambda: time.monotonic() > began + seconds / 2)
        joining = seconds_each(1, join)
        play(lambda: time.monotonic() > began + seconds)
        after, handshakes = ask()[2], pipe.recv() / seconds if crowded else 0
    late = f"{after.late_ticks - before.late_ticks} of {after.ticks - before.ticks}"
    return [f"{handshakes:.0f}", late, f"{1e3 * joining:.0f}"]


def under_a_crowd(settings, files):
    rows = [play_beside(crowded, max(1.0, 5 * settings.scale), files) for crowded in (False, True)]
    header = ["Handshakes a second", "Late ticks", "A newcomer is seated in, ms"]
    table(f"{PLAYERS} Pong players, while one address begins handshakes", header, rows)


def run(settings):
    if sys.platform != "linux":
        return
    ciphers(settings)
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ):
        files = throwaway(Path(folder))
        os.environ["SSL_CERT_FILE"] = str(files.authority)
        connections(files)
        under_a_crowd(settings, files)
