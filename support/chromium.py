"""Real Chromium and a static host, for benchmarks and tests. They need ``playwright``."""

import contextlib
import functools
import http.server
import json
import os
import shutil
import ssl
import subprocess
import threading
import time

import psutil

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")

_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
    "--ignore-certificate-errors",  # The tests' certificates come from an authority of their own.
    # A hidden tab's timers slow to one a minute at once, and not after five minutes.
    "--enable-features=IntensiveWakeUpThrottling:grace_period_seconds/1",
    "--remote-debugging-port=0",
]


@contextlib.contextmanager
def chromium(playwright, profile, *, wrapper=(), preferences=None):
    """Start a browser as a player has it. Playwright's own launch would stop tabs being hidden."""
    (profile / "Default").mkdir(parents=True)
    (profile / "Default" / "Preferences").write_text(json.dumps(preferences or {}))
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [*wrapper, CHROMIUM, *_FLAGS, *as_root, f"--user-data-dir={profile}", "about:blank"]
    with (profile / "log").open("wb") as log:
        process = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        announced = profile / "DevToolsActivePort"
        while not (announced.exists() and "\n" in announced.read_text()):
            assert process.poll() is None, (profile / "log").read_text()
            time.sleep(0.02)
        address = f"http://127.0.0.1:{announced.read_text().split()[0]}"
        with playwright.chromium.connect_over_cdp(address, no_defaults=True) as browser:
            yield browser
    finally:
        for each in [*process.children(recursive=True), process]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()


def new_window(context):
    """Open a page that hides no other, as a new tab would."""
    session = context.browser.new_browser_cdp_session()
    with context.expect_page() as opened:
        session.send("Target.createTarget", {"url": "about:blank", "newWindow": True})
    return opened.value


class _QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class _QuietServer(http.server.ThreadingHTTPServer):
    def handle_error(self, *_):
        pass  # A browser drops the connections that it opened ahead of need.


@contextlib.contextmanager
def static_host(folder, certificate=None):
    """Serve a folder on loopback, and give its address."""
    handler = functools.partial(_QuietHandler, directory=str(folder))
    with _QuietServer(("127.0.0.1", 0), handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate.cert, certificate.key)
            server.socket = context.wrap_socket(
                server.socket, server_side=True, do_handshake_on_connect=False
            )
        thread = threading.Thread(target=server.serve_forever, args=(0.05,))
        thread.start()
        try:
            yield f"{'https' if certificate else 'http'}://localhost:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()
