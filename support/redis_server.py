"""A Redis or Valkey of our own on a loopback port, for the cluster's benchmark and tests."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time

PROGRAM = shutil.which(os.environ.get("VGC_REDIS_SERVER", "redis-server")) or shutil.which(
    "valkey-server"
)


class RedisServer:
    """It saves nothing, so it always starts empty."""

    def __init__(self, port, *options, password=None):
        self.port, self.url = port, f"redis://127.0.0.1:{port}"
        self._options = [*options, *(["--requirepass", password] if password else [])]
        self._password = password

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()

    def start(self):
        place = ["--bind", "127.0.0.1", "--port", self.port, "--dir", self._folder.name]
        command = [PROGRAM, *place, "--save", "", *self._options]
        self.process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
        give_up = time.monotonic() + 20
        while self.process.poll() is None and time.monotonic() < give_up:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.005)
        self.kill()
        raise RuntimeError(f"{PROGRAM} did not start")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def call(self, *command):
        import redis

        connection = redis.Connection(
            host="127.0.0.1", port=self.port, password=self._password, protocol=2
        )
        try:
            connection.send_command(*command)
            return connection.read_response()
        finally:
            connection.disconnect()

    def calls(self):
        """How often each command has run, by Redis's own count, which includes those in scripts."""
        lines = self.call("INFO", "commandstats").decode().split()
        counts = (line.removeprefix("cmdstat_").partition(":calls=") for line in lines)
        return {name: int(rest.partition(",")[0]) for name, _, rest in counts if rest}
