"""The commands, with a certificate and with ``tls:``."""

import signal

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from support import WINDOWS, until
from vgc_multiplayer import Code


def run(*arguments):
    return CliRunner().invoke(vgc, list(map(str, arguments)))


def test_a_console_and_vgc_play_have_a_match_that_outlasts_reloading(
    doctor, spawn, console, port, authority, certificate, monkeypatch
):
    files, address = authority.issue("served"), f"tls:localhost:{port}"
    server = spawn("serve", f"listen:127.0.0.1:{port}", "--cert", files.cert, "--key", files.key)
    until(lambda: "serving" in server.err())
    sim = console("pong")
    spawn("bridge", sim.endpoint, address)
    bot = spawn("play", "pong", "--connect", address, "--bot", "--headless")
    until(lambda: "countdown" in bot.err() or "playing" in bot.err(), timeout=60)

    if not WINDOWS:
        files.key.write_text("")
        server.send_signal(signal.SIGHUP)
        until(lambda: "keeping the old certificate" in server.err())
        authority.issue("served")
        server.send_signal(signal.SIGHUP)
        until(lambda: "reloaded" in server.err())
    heard = len(sim.received)
    until(lambda: len(sim.received) > heard + 2)
    assert "left" not in server.err() and sim.findings == []
    assert "pong" in run("rooms", address).stdout

    monkeypatch.setenv("SSL_CERT_FILE", str(files.key))
    done = doctor(address, finds=[Code.BAD_AUTHORITY_FILE])
    assert done.exit_code == 1 and "Fix: set $SSL_CERT_FILE" in done.stderr


@pytest.mark.parametrize("flag", ["--cert", "--key"])
def test_one_flag_needs_the_other(certificate, flag):
    done = run("serve", flag, certificate.cert)
    assert done.exit_code == 2 and "--cert and --key go together" in done.stderr


def test_a_bad_pair_is_one_sentence(certificate):
    done = run("serve", "--cert", certificate.authority, "--key", certificate.key)
    assert done.exit_code == 1 and "does not belong" in done.stderr
    assert len(done.stderr.splitlines()) == 1
