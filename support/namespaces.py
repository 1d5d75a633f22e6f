"""Private networks on Linux, for tests that multicast or need routers."""

import functools
import os
import shutil
import subprocess
import sys

import pytest

from support import until

OUTER = "VGC_TEST_OUTER_NETWORK"
"""Names the network that a process has left, and so shows that it is in one made for it."""

_ENTER = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def _this_network():
    return os.readlink("/proc/self/ns/net")


@functools.cache
def can_make_networks():
    tools = sys.platform == "linux" and all(map(shutil.which, ["unshare", "nsenter", "ip"]))
    return tools and not subprocess.run([*_ENTER, "true"], capture_output=True).returncode


def in_own_network():
    return OUTER in os.environ and os.environ[OUTER] != _this_network()


def run_in_own_network(*command, **options):
    """Run a command with nothing but a loopback interface of its own, where mDNS is allowed."""
    environment = {**os.environ, OUTER: _this_network(), "VGC_MDNS": "1"}
    return subprocess.run([*_ENTER, *map(str, command)], env=environment, text=True, **options)


def pytest_in_own_network(path):
    if not can_make_networks():
        pytest.skip("needs Linux network namespaces, with unshare, nsenter and ip")
    command = [sys.executable, "-m", "pytest", "-q", "-rs", "-p", "no:cacheprovider", path]
    done = run_in_own_network(*command, capture_output=True, timeout=110)
    assert done.returncode == 0, done.stdout + done.stderr
    if " passed" not in done.stdout:
        pytest.skip(done.stdout.strip())


class Host:
    """Another computer: a network namespace that lasts as long as ``stack``."""

    def __init__(self, stack):
        assert in_own_network()
        holder = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        stack.enter_context(holder)
        until(lambda: os.readlink(f"/proc/{holder.pid}/ns/net") != _this_network())
        self.pid, self.prefix = holder.pid, ["nsenter", "--target", str(holder.pid), "--net"]
        self.run("ip link set lo up")

    def run(self, script):
        subprocess.run([*self.prefix, "sh", "-ec", script], check=True)

    def cable(self, name, address, other, other_address):
        """Join this host to another, or with None to ours. Both ends are called ``name``."""
        pid, prefix = (other.pid, other.prefix) if other else (os.getpid(), [])
        self.run(f"ip link add name {name} type veth peer name {name} netns {pid}")
        for where, own in ((self.prefix, address), (prefix, other_address)):
            script = f"ip address add {own} dev {name} && ip link set {name} up"
            subprocess.run([*where, "sh", "-ec", script], check=True)
