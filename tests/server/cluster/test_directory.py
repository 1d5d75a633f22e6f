"""The directory's contract, in memory and in Redis, and then what only Redis can do wrong."""

import contextlib
import json
import os
import signal
import socket
import threading
from functools import partial
from math import inf

import pytest

from support import PATIENCE, free_port, until
from support.redis_server import RedisServer
from tests.server.cluster.memory_directory import MemoryDirectory, MemoryTable
from vgc_multiplayer.service.cluster import directory as contract
from vgc_multiplayer.service.cluster.directory import (
    DirectoryError,
    Miss,
    key_for,
)
from vgc_multiplayer.service.cluster.member import directory_at
from vgc_multiplayer.service.cluster.node import Node, read_card

KEY, OTHER_KEY = key_for(b"one"), key_for(b"two")
IN_REDIS = "vgc_multiplayer.service.cluster.redis_directory"


class Handle:
    """A node and its directory, with calls that wait for their answers."""

    def __init__(self, directory, stack):
        self.node = Node(os.urandom(6), "127.0.0.1:1", os.urandom(32), 1.0)
        self.id, self.directory, self.closed = self.node.id, directory, False
        self.first_view = directory.open(self.node)
        stack.callback(self.close)

    def close(self):
        if not self.closed:
            self.closed = True
            self.directory.close()

    def start(self, request, *arguments, **options):
        answers = []
        getattr(self.directory, request)(*arguments, answers.append, **options)
        return lambda: until(lambda: self.directory.deliver() or answers)[0]

    def ask(self, *arguments, **options):
        """The id of the node that is the answer, or the miss."""
        answer = self.start(*arguments, **options)()
        return answer.id if isinstance(answer, Node) else answer

    def beat(self, **changes):
        return self.start("beat", self.node._replace(**changes))()

    def settled(self):
        until(lambda: self.beat() and self.ask("find", key_for(b"none")) is Miss.NOBODY)
        return self


@pytest.fixture
def in_redis(redis, stack):
    return lambda realm="test": Handle(directory_at(redis.url, realm), stack)


def silence_in(redis, handle):
    """Put a node's last heartbeat long in the past."""
    redis.call("ZADD", "vgc:1:test:alive", 0, handle.id)


@pytest.fixture(params=["memory", "redis"])
def node(request, stack):
    """Makes a ``Handle``. ``node.silence(handle)`` puts its last heartbeat long in the past."""
    if request.param == "memory":
        table = MemoryTable()

        def node():
            return Handle(MemoryDirectory(table), stack)

        node.silence = lambda old: table.nodes.update({old.id: old.node._replace(heard_at=-inf)})
    else:

        def node():
            return request.getfixturevalue("in_redis")().settled()

        node.silence = partial(silence_in, request.getfixturevalue("redis"))
    return node


def test_nodes_see_what_the_others_last_said(node):
    a, b = node(), node()
    assert a.first_view == (1, [], []) and b.first_view.nodes == 2
    said = {"fill": 0.5, "games": frozenset({"x"}), "pin": b"p" * 32, "listing": b"\0\xff"}
    a.beat(**said)
    [seen] = b.beat().others
    assert seen._replace(heard_at=0.0) == a.node._replace(**said)
    assert b.ask("find_node", a.id) == a.id and b.ask("find_node", bytes(6)) is Miss.NOBODY


def test_a_key_is_its_first_claimants_until_that_one_releases_it(node):
    a, b = node(), node()
    assert b.ask("find", KEY) is Miss.NOBODY
    assert [a.ask("claim", KEY), a.ask("claim", KEY), b.ask("claim", KEY)] == [a.id] * 3
    assert b.ask("claim", OTHER_KEY) == b.id
    b.directory.release(KEY)
    assert b.ask("find", KEY) == a.id
    a.directory.release(KEY)
    assert a.ask("find", KEY) is Miss.NOBODY and b.ask("claim", KEY) == b.id


def test_claims_in_the_same_instant_have_one_winner(node):
    handles, keys = [node() for _ in range(3)], [key_for(bytes([n])) for n in range(60)]
    races = [[handle.start("claim", key) for handle in handles] for key in keys]
    assert all(len({answer().id for answer in race}) == 1 for race in races)


def test_requests_take_effect_in_order(node):
    a = node()
    a.start("claim", KEY)
    a.directory.release(KEY)
    between = a.start("find", KEY)
    a.start("claim", KEY)
    assert between() is Miss.NOBODY and a.ask("find", KEY) == a.id


def test_a_node_that_closes_takes_its_keys_with_it(node):
    a, b = node(), node()
    a.ask("claim", KEY)
    a.close()
    until(lambda: b.ask("find", KEY) is Miss.NOBODY)
    assert b.beat() == (1, [], [])


def test_a_silent_node_loses_its_keys_and_gets_back_those_that_nobody_took(node):
    a, b = node(), node()
    assert a.ask("claim", KEY) == a.ask("claim", OTHER_KEY) == a.id
    node.silence(a)
    assert b.beat().nodes == 1 and b.ask("claim", KEY) == b.id
    assert not b.beat().others and b.ask("find_node", a.id) is Miss.NOBODY
    assert b.ask("find", OTHER_KEY) is Miss.NOBODY
    assert a.beat().lost == [KEY] and a.beat().lost == []
    assert (a.ask("find", KEY), b.ask("find", OTHER_KEY)) == (b.id, a.id)


def test_a_view_of_a_large_cluster_is_bounded(node, monkeypatch):
    monkeypatch.setattr(contract, "MAX_VIEW", 2)
    handles = [node() for _ in range(4)]
    if not isinstance(handles[0].directory, MemoryDirectory):
        monkeypatch.setattr(f"{IN_REDIS}.MAX_VIEW", 2)
    view = handles[0].beat()
    assert (view.nodes, len(view.others)) == (4, 2)


def test_realms_do_not_see_each_other(in_redis):
    a, b = in_redis("tls").settled(), in_redis("clear").settled()
    assert (a.ask("claim", KEY), b.ask("claim", KEY), a.beat().nodes) == (a.id, b.id, 1)


def test_a_dead_nodes_entries_are_deleted_and_every_key_expires(in_redis, redis):
    a, b = in_redis().settled(), in_redis().settled()
    a.ask("claim", KEY)
    assert all(redis.call("PTTL", key) != -1 for key in redis.call("KEYS", "*"))
    silence_in(redis, a)
    assert b.beat() and not redis.call("HLEN", "vgc:1:test:owners")
    assert redis.call("HKEYS", "vgc:1:test:cards") == [b.id]


@pytest.mark.parametrize("how", ["restart", "flush"])
def test_nothing_is_taken_twice_after_redis_has_lost_everything(in_redis, redis, monkeypatch, how):
    a, b = in_redis().settled(), in_redis().settled()
    a.ask("claim", KEY)
    a.ask("claim", OTHER_KEY)
    monkeypatch.setattr(f"{IN_REDIS}.SETTLE_TIME", 60)
    if how == "restart":
        redis.kill()
        assert a.ask("find", KEY) is Miss.DOWN and b.beat() is None and b.directory.trouble
        redis.start()
    else:
        redis.call("FLUSHALL")
        assert b.ask("claim", KEY) is Miss.SETTLING
    a.directory.release(OTHER_KEY)
    assert b.beat().nodes == 1 and b.ask("claim", KEY) is Miss.SETTLING
    assert a.beat().nodes == 2 and b.ask("claim", KEY) == a.id
    assert b.ask("claim", OTHER_KEY, cautious=False) == b.id


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="needs SIGSTOP")
def test_a_redis_that_hangs_holds_nobody_up_and_its_queue_is_bounded(in_redis, redis, monkeypatch):
    monkeypatch.setattr("vgc_multiplayer.service.cluster.redis_directory.MAX_REQUESTS", 10)
    a, answers = in_redis().settled(), []
    redis.process.send_signal(signal.SIGSTOP)
    try:
        for _ in range(300):
            a.directory.claim(KEY, answers.append)
        assert len(answers) > 100  # At once.
        redis.kill()
        until(lambda: a.directory.deliver() or len(answers) == 300)
        assert set(answers) == {Miss.DOWN}
    finally:
        redis.kill()


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="needs SIGSTOP")
def test_a_redis_that_hangs_is_given_up_on(redis, monkeypatch):
    monkeypatch.setattr(f"{IN_REDIS}.TIMEOUT", 0.05)
    redis.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(DirectoryError, match="Timeout"):
            Handle(directory_at(redis.url, "test"), None)
    finally:
        redis.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("loss", [("CLIENT", "KILL", "TYPE", "normal"), ("SCRIPT", "FLUSH")])
def test_a_node_registers_again_when_redis_may_have_gone_back_in_time(in_redis, redis, loss):
    a = in_redis().settled()
    a.ask("claim", KEY)
    redis.call("DEL", "vgc:1:test:owners")  # As if it had loaded a snapshot from before the claim.
    redis.call(*loss)
    assert a.ask("find", KEY) is Miss.DOWN
    assert a.beat() and a.ask("find", KEY) == a.id


def test_what_redis_returns_is_not_trusted(in_redis, redis):
    a, b = in_redis().settled(), in_redis().settled()
    a.ask("claim", KEY)
    redis.call("HSET", "vgc:1:test:listings", a.id, bytes(20_000))
    assert b.beat().others[0].listing == b""
    redis.call("HSET", "vgc:1:test:cards", a.id, b"\xff{")
    assert b.beat().others == [] and b.ask("find", KEY) is Miss.DOWN
    assert b.ask("claim", OTHER_KEY) == b.id
    redis.call("SET", "vgc:1:test:alive", "of another type")
    assert b.beat() is None and "WRONGTYPE" in b.directory.trouble


@pytest.mark.parametrize(
    "change",
    [
        *({"address": bad} for bad in ("a b:1", "x:1\x1b[2J", "x", "0.0.0.0:1", "x" * 300, 7)),
        *({"fill": bad} for bad in (float("nan"), -1, 2, None, 10**400)),
        *({"id": "00"}, {"secret": ""}, {"clock": float("inf")}, {"games": [[]]}, {"pin": 1}),
    ],
)
def test_a_malformed_card_is_no_node(change):
    fields = json.loads(Node(bytes(6), "x:1", bytes(32), 0.0).card())
    assert read_card(json.dumps(fields | {"later": 1}).encode(), 0.0)
    assert read_card(json.dumps(fields | change).encode(), 0.0) is None


@pytest.mark.parametrize("card", [b"", b"[]", b"null", b"[" * 5000, b"{}" + b" " * 9000])
def test_what_is_no_card_is_no_node(card):
    assert read_card(card, 0.0) is None


def test_passwords_sockets_and_tls_work_and_no_error_shows_a_password(
    redis, stack, authority, monkeypatch, tmp_path_factory
):
    path, secure, files = tmp_path_factory.mktemp("r") / "s", free_port(), authority.files
    options = ["--unixsocket", path, "--tls-port", secure, "--tls-auth-clients", "no"]
    options += ["--tls-cert-file", files.cert, "--tls-key-file", files.key]
    try:
        server = stack.enter_context(RedisServer(free_port(), *options, password="se/cr@et"))
    except RuntimeError:
        pytest.skip("this Redis was built without TLS")
    until(path.exists)

    def opened(url):
        return Handle(directory_at(url, "test"), stack).first_view.nodes

    place, trusting = f"127.0.0.1:{server.port}", f"?ssl_ca_certs={authority.path}"
    assert opened(f"redis://:se%2Fcr%40et@{place}/") == 1
    assert opened(f"redis://default:se%2Fcr%40et@{place}/3") == 1
    for password, cause in [("", "VGC_REDIS_PASSWORD"), (":sesame@", "pass")]:
        with pytest.raises(DirectoryError, match=f"cannot use Redis at {place}: .*{cause}") as info:
            opened(f"redis://{password}{place}")
        assert "sesame" not in str(info.value)
    monkeypatch.setenv("VGC_REDIS_PASSWORD", "se/cr@et\n")
    assert opened(f"unix://{path}") == 2
    assert opened(f"rediss://127.0.0.1:{secure}{trusting}") == 3
    with pytest.raises(DirectoryError, match="certificate"):
        opened(f"rediss://127.0.0.1:{secure}")


@pytest.mark.parametrize(
    "reply", [b"-ERR you said hunter2 \x1b[2J\r\n", b"HTTP/1.1 400\r\n", b":x\r\n"]
)
def test_a_server_that_is_no_redis_gets_a_plain_error(stack, reply):
    pytest.importorskip("redis")
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))

    def answer():
        with contextlib.suppress(OSError), listener.accept()[0] as sock:
            while sock.recv(1 << 16):
                sock.sendall(reply)

    (thread := threading.Thread(target=answer, daemon=True)).start()
    with pytest.raises(DirectoryError, match="cannot use Redis") as info:
        Handle(directory_at(f"redis://:hunter2@127.0.0.1:{listener.getsockname()[1]}", ""), stack)
    assert "hunter2" not in str(info.value) and str(info.value).isprintable()
    thread.join(PATIENCE)
    assert info.value.__context__ is None and not thread.is_alive()
