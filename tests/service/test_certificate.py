"""Loading a server's certificate and key."""

import logging
import os
import ssl
import tempfile

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from vgc_multiplayer import Error
from vgc_multiplayer.server import Server
from vgc_multiplayer.server.log import log
from vgc_multiplayer.service.certificate import Certificate

PEM, FORMAT = serialization.Encoding.PEM, serialization.PrivateFormat

SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "indented": lambda text: ("  " + text.replace("\n", " \n\n  ")).encode(),
    "one line": lambda text: text.replace("\n", "").encode(),
    "comments": lambda text: f"# café\nsubject=x\n{text}the end".encode("cp1252"),
    "joined with boms": lambda text: text.replace("-----BEGIN", "\ufeff-----BEGIN").encode(),
}


@pytest.fixture
def files(authority):
    return authority.files


def der_of(path):
    return ssl.PEM_cert_to_DER_cert(path.read_text())


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("memory_files", [True, False])
def test_files_read_alike_however_they_were_saved(files, tmp_path, monkeypatch, form, memory_files):
    if not memory_files:
        monkeypatch.delattr("os.memfd_create", raising=False)
    chain, key = files.cert.read_text() + files.authority.read_text(), files.key.read_text()
    for name, text in {"chain": chain, "key": key, "both": key + chain}.items():
        (tmp_path / name).write_bytes(SAVED_AS[form](text))
    for cert, key in (("chain", "key"), ("both", "both")):
        assert Certificate(tmp_path / cert, tmp_path / key).der == der_of(files.cert)


@pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="this Python has no files in memory")
def test_an_untidy_key_is_never_written_to_a_disk(files, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    (tmp_path / "key").write_bytes(SAVED_AS["utf-16"](files.key.read_text()))
    assert Certificate(files.cert, tmp_path / "key").der == der_of(files.cert)


def test_with_no_files_in_memory_a_copy_of_the_key_is_encrypted(files, tmp_path, monkeypatch):
    monkeypatch.delattr("os.memfd_create", raising=False)
    (key := tmp_path / "key").write_bytes(SAVED_AS["utf-16"](files.key.read_text()))
    load, copies = ssl.SSLContext.load_cert_chain, []

    def spy(context, cert_file, key_file, password):
        copies.append(key_file.read_text())
        load(context, cert_file, key_file, password)

    monkeypatch.setattr(ssl.SSLContext, "load_cert_chain", spy)
    assert Certificate(files.cert, key).der == der_of(files.cert)
    assert [copy.split("-----")[1] for copy in copies] == ["BEGIN ENCRYPTED PRIVATE KEY"]
    monkeypatch.setattr("vgc_multiplayer.service.certificate.find_spec", lambda name: None)
    with pytest.raises(ValueError, match="save it as plain ASCII"):
        Certificate(files.cert, key)


def test_a_certificate_may_be_binary(files, tmp_path):
    (tmp_path / "server.cer").write_bytes(der_of(files.cert))
    assert Certificate(tmp_path / "server.cer", files.key).der == der_of(files.cert)


@pytest.mark.parametrize("given", ["cert", "key"])
def test_one_file_is_not_enough(files, given):
    with pytest.raises(ValueError, match="both a certificate and its key"):
        Server([], **{given: getattr(files, given)})


def test_each_bad_pair_is_refused_with_its_cause(files, authority, tmp_path):
    def saved(name, data):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    key = serialization.load_pem_private_key(files.key.read_bytes(), None)
    locked, plain = serialization.BestAvailableEncryption(b"x"), serialization.NoEncryption()
    other_kind = ed25519.Ed25519PrivateKey.generate().private_bytes(PEM, FORMAT.PKCS8, plain)
    cert = files.cert.read_bytes()
    bad_keys = {
        authority.issue("other").key: "does not belong",
        saved("ed", other_kind): "does not belong",
        saved("new", key.private_bytes(PEM, FORMAT.PKCS8, locked)): "encrypted",
        saved("old", key.private_bytes(PEM, FORMAT.TraditionalOpenSSL, locked)): "encrypted",
        files.cert: "no private key: it has only a certificate",
        tmp_path / "absent": "cannot read",
        tmp_path: "cannot read",
    }
    bad_certs = {
        files.key: "no certificate: it has only a private key",
        saved("backwards", files.authority.read_bytes() + cert): "the first certificate",
        saved("stray", cert.replace(b"\n", b"\n?", 1)): "damaged",
        saved("short", cert[:28] + cert[93:]): "cannot use",
        saved("huge", bytes(5 << 20)): "too large",
    }
    for role, bad in (("key", bad_keys), ("cert", bad_certs)):
        for path, words in bad.items():
            with pytest.raises(ValueError, match=words) as caught:
                Server([], **{"cert": files.cert, "key": files.key, role: path})
            assert isinstance(caught.value, Error) and str(path) in str(caught.value)


def test_an_expired_one_is_warned_of_at_the_start_and_refused_on_reloading(authority, caplog):
    files = authority.issue("lapsing", days=(-9, -1))
    (certificate := Certificate(files.cert, files.key)).report(log)
    assert caplog.records[-1].levelno == logging.WARNING and "has expired" in caplog.text
    authority.issue("lapsing")
    assert certificate.reload(log)
    good = certificate.der
    authority.issue("lapsing", days=(-9, -1))
    assert not certificate.reload(log) and certificate.der == good


def test_files_caught_half_written_never_replace_the_old_certificate(authority, caplog):
    files = authority.issue("renewed")
    certificate, old = Certificate(files.cert, files.key), der_of(files.cert)
    authority.issue("renewed")
    leaf, key = files.cert.read_bytes(), files.key.read_bytes()
    chain = leaf + files.authority.read_bytes()
    for path, whole in ((files.cert, chain), (files.key, key)):
        for size in {*range(0, len(whole) - 2, 37), len(leaf) + 3} - {len(leaf) - 1, len(leaf)}:
            if size < len(whole):
                path.write_bytes(whole[:size])
                assert not certificate.reload(log) and certificate.der == old
                assert "keeping the old certificate" in caplog.messages[-1]
        path.write_bytes(whole)
    assert certificate.reload(log) and certificate.der != old
