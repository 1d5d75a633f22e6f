"""Dialling ``tls:``: what is checked, what is said when it fails, and reading PEM files."""

import socket
import ssl
import threading
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization

from support import Log, channel_of, manager_of, run_python, settle, until
from support.certificates import Authority
from support.layered import listen_with_tls
from vgc_multiplayer import Code, Link
from vgc_multiplayer.pipe.transports.endpoint import Tls, endpoint_to_dial, parse_endpoint
from vgc_multiplayer.pipe.transports.tls import finder, trust
from vgc_multiplayer.pipe.transports.tls.finder import FIRST_PAUSE, LONGEST_PAUSE, TlsFinder
from vgc_multiplayer.service.certificate import Certificate


@pytest.fixture
def dial_tls(link, port, monkeypatch, certificate):
    """Make a link that shows these files, and one that dials it."""

    def dial_tls(files=certificate):
        listen_with_tls(monkeypatch, files)
        return link(f"listen:127.0.0.1:{port}"), link(f"tls:127.0.0.1:{port}")

    return dial_tls


def status_after(code, *links):
    until(lambda: links[-1].status.code is code, *links)
    assert not links[-1].stats.connections
    return links[-1].status


def test_the_endpoints_forms():
    assert type(parse_endpoint("tls:example.org")) is Tls
    assert parse_endpoint("tls:[::1]") == ("::1", 12977)
    for bad in ("tls", "tls:", "tls:a:0", "tls://example.org"):
        with pytest.raises(ValueError, match="tls:HOST"):
            parse_endpoint(bad)
    dialled = [endpoint_to_dial(text) for text in ("tls:a", "tls:a:1", "a", "tls", "tls:80")]
    assert dialled == ["tls:a", "tls:a:1", "connect:a", "connect:tls", "connect:tls:80"]


def test_only_those_who_use_tls_import_it():
    modules = "vgc_multiplayer, vgc_multiplayer.client, vgc_multiplayer.server"
    code = f"import sys, {modules}; print({{'ssl', 'cryptography'}} & set(sys.modules))"
    assert run_python(code).strip() == "set()"


@pytest.mark.parametrize(
    ("flaw", "code", "words"),
    [
        ({"days": (-9, -1)}, Code.CERTIFICATE_EXPIRED, "has expired; its owner must renew"),
        ({"days": (1, 9)}, Code.CERTIFICATE_EXPIRED, "not valid yet; check this computer's clock"),
        ({"names": ("example.org",)}, Code.WRONG_NAME, "is not for 127.0.0.1"),
        ({"names": ("127.0.0.2",)}, Code.WRONG_NAME, "is not for 127.0.0.1"),
    ],
)
def test_a_bad_certificate_is_explained(dial_tls, authority, flaw, code, words):
    assert words in status_after(code, *dial_tls(authority.issue("flawed", **flaw)))


def test_a_certificate_that_is_not_for_a_server_is_explained(dial_tls, authority, monkeypatch):
    files = authority.issue("pupil")
    key = serialization.load_pem_private_key(files.key.read_bytes(), None)
    subject = x509.load_pem_x509_certificate(files.cert.read_bytes()).subject
    use = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CLIENT_AUTH])
    files.cert.write_bytes(authority._sign(subject, key, (-1, 7), use))
    with pytest.raises(ValueError, match="no client would accept"):  # So it is not our server.
        Certificate(files.cert, files.key)
    (context := trust.new_context(server_side=True)).load_cert_chain(files.cert, files.key)
    monkeypatch.setattr("support.layered.Certificate", lambda *_: SimpleNamespace(context=context))
    host, guest = dial_tls(files)
    manager_of(guest).finder.expect_name("pupil")  # It lists no names, so its subject counts.
    assert "its owner must replace it" in status_after(Code.BAD_CERTIFICATE, host, guest)


@pytest.mark.parametrize("name", ["authority", "another"])
def test_an_unknown_authority_is_explained_even_if_it_has_the_name_of_ours(
    dial_tls, tmp_path, name
):
    files = Authority(tmp_path, name).issue()
    assert "$SSL_CERT_FILE" in status_after(Code.UNKNOWN_AUTHORITY, *dial_tls(files))


def test_with_no_file_named_only_the_systems_authorities_are_trusted(dial_tls, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "")
    status_after(Code.UNKNOWN_AUTHORITY, *dial_tls())


def test_a_servers_own_certificate_may_be_what_is_trusted(dial_tls, certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate.cert))
    links = dial_tls()
    until(lambda: links[1].connected, *links)


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (None, "cannot read"),
        ("", "it is empty"),
        ("<html>404</html>", "not a PEM file"),
        ("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----", "damaged"),
    ],
)
def test_a_bad_authority_file_is_explained_and_may_be_mended(
    dial_tls, certificate, tmp_path, monkeypatch, clock, contents, words
):
    monkeypatch.setenv("SSL_CERT_FILE", str(path := tmp_path / "ours.pem"))
    if contents is not None:
        path.write_text(contents)
    links = dial_tls()
    status = status_after(Code.BAD_AUTHORITY_FILE, *links)
    assert words in status and str(path) in status and "$SSL_CERT_FILE" in status
    path.write_text(certificate.authority.read_text(), "utf-16")
    clock.skip(FIRST_PAUSE)
    until(lambda: links[1].connected, *links)


def test_a_server_without_tls_is_explained(link, port, certificate):
    clear = link(f"listen:127.0.0.1:{port}")
    assert "use connect:" in status_after(Code.NOT_TLS, clear, link(f"tls:127.0.0.1:{port}"))
    assert not clear.stats.connections


def test_so_is_a_port_that_speaks_something_else(link, port, certificate, stack):
    server = stack.enter_context(socket.create_server(("127.0.0.1", port)))
    ours = link(f"tls:127.0.0.1:{port}")
    until(lambda: ours.status.code is Code.HANDSHAKING, ours)
    stack.enter_context(server.accept()[0]).send(b"\x1b[31mHTTP/1.1 400")
    assert "\x1b" not in status_after(Code.NOT_TLS, ours)


def test_a_bad_certificate_is_tried_ever_more_rarely(dial_tls, authority, clock, monkeypatch):
    failures, rejected = [], TlsFinder.rejected
    monkeypatch.setattr(TlsFinder, "rejected", lambda *a: failures.append(clock()) or rejected(*a))
    clock.hold()
    links = dial_tls(authority.issue("flawed", days=(-9, -1)))
    for count, pause in enumerate([2, 4, 8, 16, LONGEST_PAUSE, LONGEST_PAUSE], 1):
        until(lambda count=count: len(failures) == count or clock.skip(0.005), *links)
        settle(*links)
        clock.skip(pause - 0.1)
        settle(*links)
        assert not manager_of(links[1]).streams
        assert links[1].status.code is Code.CERTIFICATE_EXPIRED
        clock.skip(0.2)


def test_no_poll_waits_for_the_authorities(dial_tls, monkeypatch):
    loaded = threading.Event()
    monkeypatch.setattr(finder, "client_context", lambda: loaded.wait() and trust.client_context())
    links = dial_tls()
    settle(*links)
    assert links[1].status.code is Code.CONNECTING
    loaded.set()
    until(lambda: links[1].connected, *links)


def test_a_finder_may_bring_its_own_context_and_read_the_certificate(
    link, port, authority, monkeypatch, stack
):
    listen_with_tls(monkeypatch, authority.files)
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    ours = Link(TlsFinder("127.0.0.1", port, context=context))
    until(lambda: ours.connected, link(f"listen:127.0.0.1:{port}"), stack.enter_context(ours))
    expected = ssl.PEM_cert_to_DER_cert(authority.files.cert.read_text())
    assert channel_of(ours).peer_certificate == expected


@pytest.fixture
def joined(dial_tls):
    theirs, ours = dial_tls()
    until(lambda: theirs.connected and ours.connected, theirs, ours)
    settle(theirs, ours)
    return SimpleNamespace(theirs=theirs, ours=ours, log=Log(ours), channel=channel_of(theirs))


def test_a_repeated_record_ends_the_connection_after_what_was_genuine(joined, monkeypatch):
    inner, records = joined.channel._inner, []
    write = inner.write
    monkeypatch.setattr(inner, "write", lambda data: records.append(data) or write(2 * data) // 2)
    joined.theirs.send(b"a secret")
    until(lambda: joined.log.changes, joined.ours)
    assert joined.log.messages == [b"a secret"] and b"secret" not in records[0]
    assert joined.log.changes[0][1].code is Code.TAMPERED


def test_a_cut_is_not_taken_for_leaving(joined):
    joined.channel.socket.shutdown(socket.SHUT_WR)
    until(lambda: joined.log.changes, joined.ours)
    assert joined.log.changes[0][1].code is Code.BROKEN
