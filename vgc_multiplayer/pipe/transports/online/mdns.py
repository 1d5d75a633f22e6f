"""Announcing and finding things on the local network. The work is done on threads."""

import contextlib
import os
import secrets
import threading
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from ipaddress import IPv4Address, IPv4Interface
from typing import TYPE_CHECKING, NamedTuple

from ....reasons import Code, Status
from ....text import printable
from ...waiting import forking
from ..base import describe

if TYPE_CHECKING:
    from zeroconf import ServiceStateChange, Zeroconf

INVITATIONS = "_vgc-share._tcp.local."
GAMES = "_vgc._tcp.local."

SWITCH = "VGC_MDNS"
"""Set to 0, this environment variable keeps every packet of mDNS off the network."""
MAX_SERVICES = 64
"""Announcements that are kept, since anyone on the network can make any number."""
MAX_HOSTS = 8

STARTING = Status(Code.CONNECTING, "joining the local network")

_INTERFACE_CHECK = 2.0
_CLOSE_CHECK = 0.1
_GOODBYE_PAUSES = (0, 0.125, 0.125)  # It is repeated, since multicast is easily lost.
_MAX_LABEL = 54  # Bytes of a DNS label's 63 that our suffix leaves.
_MAX_NOTE = 200


class Service(NamedTuple):
    """Its words are a stranger's, made safe to show."""

    name: str
    hosts: tuple[str, ...]
    """The addresses to try, best first. There is at least one."""
    port: int
    note: str


class _Session(ABC):
    """Runs zeroconf on a thread until ``close``, and starts afresh when the interfaces change."""

    def __init__(self) -> None:
        self.obstacle: Status | None = STARTING
        """Why it is not running. None once it is."""
        self._started, self._closing = threading.Event(), threading.Event()
        self._descriptors: list[int] = []
        self._thread = threading.Thread(target=self._run, name="vgc-mdns", daemon=True)
        forking.in_child(self, _Session._forget_parent)
        if os.environ.get(SWITCH) == "0":
            self._fail(f"${SWITCH} is 0")
            return
        try:
            self._thread.start()
        except RuntimeError as error:
            self._fail(describe(error))

    def wait_started(self, timeout: float) -> None:
        """For a command with nothing else to do yet: wait until it runs, or has failed."""
        self._started.wait(timeout)

    def close(self, wait: float = 0.0) -> None:
        """Stop. A program that is about to end should ``wait`` for the goodbye to be sent."""
        self._closing.set()
        if wait and self._thread.is_alive():
            self._thread.join(wait)

    @abstractmethod
    async def _begin(self, zeroconf: "Zeroconf", interfaces: list[IPv4Interface]) -> None:
        """Start the work, which closing ``zeroconf`` ends."""

    def _run(self) -> None:
        import asyncio

        while not self._closing.is_set():
            try:
                asyncio.run(self._serve())
            except Exception as error:  # No interface, a blocked port, or zeroconf's own errors.
                self._fail(describe(error))
                self._closing.wait(_INTERFACE_CHECK)

    async def _serve(self) -> None:
        import asyncio

        interfaces = _interfaces()
        async with _open_zeroconf(interfaces) as zeroconf:
            if self._closing.is_set():
                return
            try:
                await self._begin(zeroconf, interfaces)
                self._descriptors = [reader.fileno for reader in zeroconf.engine.readers]
                self.obstacle = None
                self._started.set()
                await self._until_closed_or_moved(interfaces)
            finally:
                self._descriptors = []
            goodbye = zeroconf.generate_unregister_all_services()
        if goodbye:
            # The first instance could still send an answer that it had queued, and list us again.
            async with _open_zeroconf(_interfaces()) as zeroconf:
                for pause in _GOODBYE_PAUSES:
                    await asyncio.sleep(pause)
                    zeroconf.async_send(goodbye)

    async def _until_closed_or_moved(self, interfaces: list[IPv4Interface]) -> None:
        import asyncio

        while _interfaces() == interfaces:
            for _ in range(round(_INTERFACE_CHECK / _CLOSE_CHECK)):
                await asyncio.sleep(_CLOSE_CHECK)
                if self._closing.is_set():
                    return

    def _fail(self, cause: str) -> None:
        self.obstacle = Status(Code.NO_DISCOVERY, f"cannot use mDNS: {cause}", "use a relay")
        self._started.set()

    def _forget_parent(self) -> None:
        # The sockets belong to an event loop that the child must not touch, so only replace them.
        self._closing = threading.Event()
        with open(os.devnull, "rb") as nothing:
            for descriptor in self._descriptors:
                os.dup2(nothing.fileno(), descriptor, inheritable=False)


class Announcement(_Session):
    """Tells the network of a port on this computer, on every interface, until it is closed."""

    def __init__(self, kind: str, name: str, port: int, note: str = "", host: str = "") -> None:
        """``host`` is the one address that has the port, if not all do."""
        self._kind, self._port, self._host = kind, port, host
        self._name, self._note = _cut(name.replace(".", " "), _MAX_LABEL), _cut(note, _MAX_NOTE)
        super().__init__()

    async def _begin(self, zeroconf: "Zeroconf", interfaces: list[IPv4Interface]) -> None:
        from zeroconf import ServiceInfo

        unique = secrets.token_hex(4)  # Which spares us a second of probing for a rival name.
        own = [str(interface.ip) for interface in interfaces]
        info = ServiceInfo(
            self._kind,
            f"{self._name}-{unique}.{self._kind}",
            self._port,
            properties={"note": self._note},
            server=f"vgc-{unique}.local.",
            parsed_addresses=[self._host] if self._host in own else own,
        )
        await zeroconf.async_register_service(info, cooperating_responders=True)


class Browser(_Session):
    """Keeps ``services`` up to date with those of one kind, and if given, of one name."""

    def __init__(self, kind: str, name: str | None = None) -> None:
        self.services: list[Service] = []
        """Replaced, never changed, so any thread may read it."""
        self._kind, self._name = kind, name
        super().__init__()

    async def _begin(self, zeroconf: "Zeroconf", interfaces: list[IPv4Interface]) -> None:
        import asyncio

        from zeroconf import DNSQuestionType, ServiceStateChange
        from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo

        # By default the first question asks for a unicast reply, which only one of the programs
        # on this computer that use mDNS will get. Waiting for the second costs a second.
        multicast = DNSQuestionType.QM
        found: dict[str, Service] = {}
        lookups: dict[str, asyncio.Task[None]] = {}

        async def look_up(name: str) -> None:
            info = AsyncServiceInfo(self._kind, name)
            with contextlib.suppress(Exception):  # Whatever a malformed record makes it raise.
                await info.async_request(zeroconf, 3000, multicast)
            hosts = usable_hosts(info.parsed_addresses(), interfaces)
            if hosts and info.port:
                note = (info.properties.get(b"note") or b"").decode(errors="replace")
                found[name] = Service(
                    printable(self._label(name)), hosts, info.port, printable(note)
                )
                self.services = list(found.values())
            else:
                del lookups[name]

        def on_change(name: str, state_change: "ServiceStateChange", **_: object) -> None:
            if lookup := lookups.pop(name, None):
                lookup.cancel()
            if state_change is ServiceStateChange.Removed:
                found.pop(name, None)
                self.services = list(found.values())
            elif self._name in (None, self._label(name)) and len(lookups | found) < MAX_SERVICES:
                lookups[name] = asyncio.ensure_future(look_up(name))

        self.services = []
        AsyncServiceBrowser(zeroconf, self._kind, [on_change], question_type=multicast)

    def _label(self, name: str) -> str:
        return name.removesuffix(f".{self._kind}").rpartition("-")[0]


def usable_hosts(announced: list[str], interfaces: list[IPv4Interface]) -> tuple[str, ...]:
    """Pick the addresses on our own networks, so that an announcement cannot send us further.

    Another computer's loopback, and any other address that it has in common with us (a container
    bridge's, say), would lead back here.
    """
    addresses = [IPv4Address(host) for host in announced if ":" not in host]
    own = {interface.ip for interface in interfaces}
    if not own.issuperset(addresses):
        addresses = [a for a in addresses if a not in own and not a.is_loopback]
    near = [a for a in addresses if any(a in interface.network for interface in interfaces)]
    return tuple(map(str, sorted(near, key=lambda a: (a.is_loopback, a))))[:MAX_HOSTS]


@contextlib.asynccontextmanager
async def _open_zeroconf(interfaces: list[IPv4Interface]) -> AsyncIterator["Zeroconf"]:
    from zeroconf.asyncio import AsyncZeroconf

    async with AsyncZeroconf([str(interface.ip) for interface in interfaces]) as opened:
        await opened.zeroconf.async_wait_for_start()
        yield opened.zeroconf


def _interfaces() -> list[IPv4Interface]:
    import ifaddr

    addresses = (ip for adapter in ifaddr.get_adapters() for ip in adapter.ips if ip.is_IPv4)
    return sorted({IPv4Interface(f"{ip.ip}/{ip.network_prefix}") for ip in addresses})


def _cut(text: str, size: int) -> str:
    return printable(text).encode()[:size].decode(errors="ignore")
