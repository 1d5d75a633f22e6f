"""``web:PAGE.html``: what it serves, and to whom. tests/link holds it to the pipe's contract."""

import http.client
import os
import re
import shutil
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import psutil
import pytest

from companion.endpoints import typed_endpoint
from firmware_sim import Console, GameError
from support import DATA, WINDOWS, Log, frame, settle, shake, until
from support.browsers import Browser
from vgc_multiplayer import Code, Link
from vgc_multiplayer.pipe.link.gated import GatedLink
from vgc_multiplayer.pipe.transports.web import server
from vgc_multiplayer.pipe.wire.gate import Gate

PAGE = b"<!doctype html>\n<html><head><script src=game.js></script></head></html>"


@pytest.fixture
def page(tmp_path):
    (folder := tmp_path / "build").mkdir()
    (page := folder / "my game.html").write_bytes(PAGE)
    return page


@pytest.fixture
def served(link, page):
    return link(f"web:{page}")


def host_of(link):
    return urlsplit(link.status.subject).netloc


def get(host, path, **headers):
    connection = http.client.HTTPConnection(host)
    try:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read(), response.headers
    finally:
        connection.close()


@pytest.fixture
def call(stack, dial):
    """Open a WebSocket as a page does, and wait for the answer."""

    def call(host, *links, query="", **options):
        options = {"origin": f"http://{host}", "subprotocols": ["binary"]} | options
        sock = dial(int(host.partition(":")[2])).socket
        game = stack.enter_context(Browser(sock, url=f"ws://{host}/{query}", **options))
        until(lambda: game.seen is not None and game.response, *links)
        return game

    return call


def shake_hands(game, link):
    game.expect(shake(1), link)
    game.write(shake(2))
    until(lambda: link.connected, link)
    game.forget()


def test_the_status_holds_the_pages_address_which_is_on_loopback_only(served):
    address = served.status.subject
    assert served.status.code is Code.LISTENING and address in served.status
    assert address.startswith("http://127.0.0.1:") and address.endswith("/my%20game.html")
    if sys.platform != "linux":
        return
    listening = [
        each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"
    ]
    assert [ip for ip, port in listening if port == urlsplit(address).port] == ["127.0.0.1"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"<!doctype html>", b"<html><script>1</script>"),
        (b"<!-- by <me> -->\r\n<!DOCTYPEhtml>", b"caf\xe9 \xff"),
        (b"\xef\xbb\xbf<!doctype html>", "café".encode()),
        (b"", b"<script>'<!doctype html>'</script>"),
    ],
)
def test_the_script_comes_first_and_the_page_is_otherwise_unchanged(served, page, before, after):
    page.write_bytes(before + after)
    status, body, headers = get(host_of(served), "/my%20game.html?controls=big")
    tag = body.removeprefix(before).removesuffix(after)
    assert status == 200 and tag.startswith(b'<script src="') and tag.endswith(b'"></script>')
    assert headers["Content-Type"] == "text/html" and headers["Cache-Control"] == "no-store"
    assert b"WebSocket" in get(host_of(served), tag.split(b'"')[1].decode())[1]


def test_a_page_that_was_saved_as_utf_16_gets_the_script_too(served, page):
    page.write_text("<!doctype html>café", "utf-16")
    text = get(host_of(served), "/")[1].decode("utf-8-sig")
    assert text.startswith("<!doctype html><script") and text.endswith("café")


def test_the_builds_files_are_served_as_they_are_with_the_types_that_browsers_need(served, page):
    (page.parent / "assets").mkdir()
    for name, kind in {"game.wasm": "application/wasm", "assets/a.js": "text/javascript"}.items():
        (page.parent / name).write_bytes(data := os.urandom(300_000))
        status, body, headers = get(host_of(served), f"/{name}")
        assert (status, body, headers["Content-Type"]) == (200, data, kind)


def test_nothing_outside_the_folder_or_hidden_in_it_is_served(served, page):
    (secret := page.parent.parent / "secret.txt").write_text("secret")
    (page.parent / ".env").write_text("secret")
    (page.parent / "assets").mkdir()
    paths = ["/../secret.txt", "/%2e%2e/secret.txt", "/..%2fsecret.txt", "/..%5csecret.txt"]
    paths += ["/.env", "/assets/", "/%00", f"/{secret.as_posix()}", "/" + "x" * 5000]
    if not WINDOWS:
        (page.parent / "link.txt").symlink_to(secret)
        (page.parent / "loop").symlink_to("loop")
        paths += ["/link.txt", "/loop"]
    assert {get(host_of(served), path)[0] for path in paths} == {404}


def test_another_site_gets_no_file_and_no_websocket(served, call):
    host = host_of(served)
    assert get(host, "/", Host=f"other.example:{host.partition(':')[2]}")[0] == 403
    assert get(host, "/")[2]["Cross-Origin-Resource-Policy"] == "same-origin"
    for origin in (None, "null", "https://other.example", "http://127.0.0.1", f"https://{host}"):
        assert call(host, served, origin=origin).response.status_code == 403
    assert call(host, served).protocol.subprotocol == "binary"


def test_a_tab_from_an_earlier_run_is_refused(served, call):
    assert call(host_of(served), served, query="?0123").response.status_code == 410


def test_a_web_build_gets_whole_frames_in_each_message_and_no_empty_one(served, call):
    game = call(host_of(served), served)
    shake_hands(game, served)
    assert served.status == "connected to my game.html in a browser"
    with pytest.raises(ValueError, match="empty"):
        served.send(b"")
    del game.messages[:]
    messages = [bytes([number]) * (1 + number * 651) for number in range(100)] * 3
    for message in messages:  # More than the sockets hold, so that most must queue.
        served.send(message)
    expected = b"".join(map(frame, messages))
    until(lambda: len(game.seen) == len(expected), served)
    assert game.seen == expected
    assert all(piece.startswith(b"32BLUSER") for piece in game.messages)


def test_a_reload_links_again_and_a_second_tab_is_refused(served, call, monkeypatch):
    monkeypatch.setattr(server, "RELOAD_TIME", 0.01)
    host, log = host_of(served), Log(served)
    shake_hands(first := call(host, served), served)
    assert call(host, served).response.status_code == 409 and get(host, "/")[0] == 200
    monkeypatch.setattr(server, "RELOAD_TIME", 60)
    first.write(frame(b"last"))
    first.shut_down()
    second = call(host, served)  # Before the link has seen the first one go.
    until(lambda: log.states == [True, False], served)
    shake_hands(second, served)
    assert log.messages == [b"last"] and log.changes[1][1].code is Code.LEFT


def test_behind_a_shut_gate_it_is_not_told_that_it_is_connected(stack, page, call):
    gated = stack.enter_context(GatedLink(f"web:{page}"))
    gated.set_gate(Gate.SHUT)
    game = call(host_of(gated), gated)
    game.expect(shake(0), gated)
    settle(gated)
    assert game.seen == shake(0)


def test_a_page_keeps_its_port_and_so_its_saves_and_a_second_copy_gets_another(link, page):
    first = link(f"web:{page}")
    host = host_of(first)
    assert host_of(link(f"web:{page}")) != host
    first.disable()
    assert host_of(link(f"web:{page}")) == host


def test_idle_connections_keep_no_browser_out(served, stack):
    address = urlsplit(served.status.subject)
    for _ in range(server.MAX_REQUESTS + 8):
        stack.enter_context(socket.create_connection((address.hostname, address.port)))
    assert get(address.netloc, "/")[0] == 200


def test_a_page_may_be_named_bare_or_by_its_folder_and_a_mistake_is_named(page, link):
    assert typed_endpoint(str(page)) == f"web:{page}"
    assert link(f"web:{page.parent}").status.subject.endswith("game.html")
    (page.parent / "other.html").touch()
    for path, words in [
        (page.parent, "has 2 pages"),
        (page.with_suffix(".wasm"), "name the web build's .html"),
        (page.with_name("absent.html"), "there is no page at"),
    ]:
        for use in (Link, typed_endpoint):
            with pytest.raises(ValueError, match=words):
                use(f"web:{path}")


@pytest.mark.slow
@pytest.mark.skipif(WINDOWS, reason="its browser is a shell script")
def test_a_command_opens_the_page_once_and_the_browser_prints_nothing(page, spawn, tmp_path):
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" | tee -a {tmp_path}/opened')
    browser.chmod(0o755)
    monitor = spawn("monitor", page, "--json", env=os.environ | {"BROWSER": str(browser)})
    until(lambda: "serving http" in monitor.err() and (tmp_path / "opened").exists())
    [address] = until((tmp_path / "opened").read_text).split()
    assert address in monitor.err() and not monitor.out()


@pytest.mark.slow
@pytest.mark.skipif(WINDOWS, reason="its browser is a shell command")
def test_vgc_pair_takes_pages_and_a_simulated_console_does_not(page, spawn, call):
    pair = spawn("pair", page, env=os.environ | {"BROWSER": "true"})
    hosts = until(lambda: (found := re.findall(r"http://([^/]*)", pair.err()))[1:] and found)
    a, b = map(call, hosts)
    waiting = {a, b}

    def answer():
        for game in [game for game in waiting if shake(1) in game.seen]:
            game.write(shake(2))
            waiting.remove(game)
        return not waiting

    until(answer)
    a.write(frame(b"across"))
    b.expect(frame(b"across"))
    until(lambda: "across" in pair.out())
    with pytest.raises(GameError, match="use the endpoint web:"):
        Console(page)


@pytest.mark.slow
@pytest.mark.browser
@pytest.mark.skipif(
    sys.platform != "linux" or not all(map(shutil.which, ("emcc", "chromium"))),
    reason="needs Emscripten and Chromium",
)
def test_a_real_web_build_links_comes_back_and_is_dropped_once_it_crashes(stack, link, tmp_path):
    build = ["emcc", DATA / "web_echo.c", "-sENVIRONMENT=web", "-o", tmp_path / "echo.js"]
    subprocess.run(build, check=True)
    (page := tmp_path / "echo.html").write_text("<!doctype html><script src=echo.js></script>")
    log = Log(served := link(f"web:{page}"))
    flags = ["headless", "disable-gpu", "no-first-run", f"user-data-dir={tmp_path / 'profile'}"]
    flags += [f"disable-{each}" for each in ("background-networking", "component-update", "sync")]
    flags += ["host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    flags += ["no-sandbox"] * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags), served.status.subject]
    browser = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
    stack.callback(browser.terminate)
    for _ in range(2):
        until(lambda: served.connected and log.messages == [b"hello"], served, timeout=90)
        messages = [os.urandom(size) for size in (1, 2, 65535, 9, 40_000) * 10]
        for message in messages:
            served.send(message)
        until(lambda: log.messages[1:] == messages, served)  # noqa: B023
        served.drop()
        log.messages.clear()

    def send_a_quarter_of_what_a_page_holds():
        for _ in range(256):
            served.send(b"keep".ljust(65535))
            until(lambda: not served.stats.queued_bytes, served, timeout=90)

    until(lambda: served.connected and log.messages == [b"hello"], served, timeout=90)
    for mark in (b"1", b"2", b"3", b"4", b"5"):
        send_a_quarter_of_what_a_page_holds()
        served.send(mark)
        until(lambda: log.messages[-1] == mark, served, timeout=90)  # noqa: B023
    served.send(b"stop")
    for _ in range(5):
        send_a_quarter_of_what_a_page_holds()
    until(lambda: not served.connected, served, timeout=90)
    assert log.changes[-1][1].code is Code.STALLED and "has crashed" in log.changes[-1][1]
