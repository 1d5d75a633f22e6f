"""Colyseus, a game server for Node.js, as a contender: the same Pong, under its own clients."""

import contextlib
import json
import re
import shutil
import subprocess
from pathlib import Path

from support.recording import record

from ..crowd import Contender
from ..harness import allow_descriptors, on_core

PACKAGES = {"core": "0.18.17", "schema": "5.0.34", "sdk": "0.18.4", "ws-transport": "0.18.4"}
OLDEST_NODE = 22

_HERE = Path(__file__).parent
_CACHE = _HERE.parents[1] / ".cache" / f"colyseus-{PACKAGES['core']}"


class UnavailableError(Exception):
    """Says why Colyseus cannot be run here."""


class _Lines:
    """The pipe to a Node.js helper, which answers each line with a line of JSON."""

    def __init__(self, process):
        self._process = process

    def send(self, message):
        self._process.stdin.write(b"\n")

    def recv(self):
        if not (line := self._process.stdout.readline()):
            raise EOFError
        return json.loads(line)


@contextlib.contextmanager
def _node(core, script, *arguments):
    command = ["env", "NODE_ENV=production", "node", _CACHE / script, *map(str, arguments)]
    with on_core(core):  # Which it inherits.
        process = subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with process:
        try:
            yield _Lines(process)
        finally:
            process.kill()


def _install():
    if not (shutil.which("node") and shutil.which("npm")):
        raise UnavailableError("node and npm are not on the PATH")
    version = subprocess.check_output(["node", "--version"], text=True).strip()
    if int(re.findall(r"\d+", version)[0]) < OLDEST_NODE:
        raise UnavailableError(f"it needs Node.js {OLDEST_NODE} or later, and this is {version}")
    if not (done := _CACHE / "installed").exists():
        wanted = [f"@colyseus/{name}@{number}" for name, number in PACKAGES.items()]
        _CACHE.mkdir(parents=True, exist_ok=True)
        command = ["npm", "install", "--prefix", _CACHE, "--ignore-scripts", *wanted]
        if (result := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise UnavailableError(f"npm could not install it: {result.stderr.strip()[:200]}")
        done.touch()


def contender():
    """Install it under ``.cache`` if need be. Raises ``UnavailableError``."""
    _install()
    allow_descriptors()
    for script in _HERE.glob("*.mjs"):  # Node.js looks for packages beside the script.
        shutil.copy(script, _CACHE)
    moves = [int.from_bytes(move, signed=True) for move in record(2).moves]
    (_CACHE / "moves.json").write_text(json.dumps(moves))
    return Contender(
        f"Colyseus {PACKAGES['core']}",
        lambda port: _node(1, "server.mjs", port),
        lambda port, size: _node(0, "swarm.mjs", port, size),
    )
