"""Checking each step from the cable to the handshake, for ``vgc doctor``."""

import contextlib
import time
from pathlib import Path

from vgc_multiplayer.clock import monotonic
from vgc_multiplayer.pipe.link.stream import RESTART_ADVICE
from vgc_multiplayer.pipe.transports import finder_for
from vgc_multiplayer.pipe.transports.base import Channel
from vgc_multiplayer.pipe.transports.endpoint import (
    Connect,
    Endpoint,
    Invitation,
    Listen,
    Serial,
    Share,
    Tls,
    Web,
)
from vgc_multiplayer.pipe.transports.tls import DISTRUSTED
from vgc_multiplayer.pipe.waiting.descriptors import countdown, waiter
from vgc_multiplayer.pipe.wire.frames import MAX_MESSAGE
from vgc_multiplayer.reasons import Code, Status

_ABSENT = {Code.UNPLUGGED, Code.NOT_LISTENING}  # The second is a socket:// port's.
_PORT_STEPS = {
    "the port is there": _ABSENT,
    "you may open it": {Code.NO_PERMISSION, Code.PORT_FAILED, Code.UNKNOWN_HOST, Code.UNREACHABLE},
    "no other program holds it": {Code.PORT_IN_USE},
    "something answers on it": {Code.NO_ANSWER, Code.HANDSHAKING, Code.CONNECTING, Code.PANIC},
    "multiplayer is on": {Code.MULTIPLAYER_OFF},
}
_CONNECT_STEPS = {
    "the host is known": {Code.UNKNOWN_HOST},
    "something is listening": {Code.NOT_LISTENING, Code.UNREACHABLE, Code.CONNECTING},
    "it is a game": {Code.NO_ANSWER, Code.HANDSHAKING, Code.WAITING},
}
_TLS_STEPS = {
    "the authorities can be loaded": {Code.BAD_AUTHORITY_FILE},
    "the host is known": _CONNECT_STEPS["the host is known"],
    "something is listening": _CONNECT_STEPS["something is listening"],
    "it answers in TLS": {Code.NOT_TLS, Code.TLS_FAILED, Code.NO_ANSWER, Code.HANDSHAKING},
    "its certificate is good": DISTRUSTED,
}
_LISTEN_STEPS = {
    "the port can be used": set(Code) - {Code.LISTENING, Code.WAITING},
    "a game came": {Code.LISTENING, Code.WAITING},
}
_RELAY_STEPS = {
    "the relay's host is known": {Code.UNKNOWN_HOST},
    "something is listening there": {Code.NOT_LISTENING, Code.UNREACHABLE, Code.CONNECTING},
    "it is a relay": {Code.NOT_A_RELAY, Code.NO_ANSWER},
    "it lets us wait at the mailbox": {Code.RELAY_REFUSED},
}
_NETWORK_STEPS = {
    "the local network can be searched": {
        *(Code.NO_DISCOVERY, Code.CONNECTING, Code.PORT_FAILED, Code.NO_PERMISSION)
    }
}
_FRIEND_STEPS = {
    "the friend is waiting": {Code.NOT_SHARED},
    "the friend answers": {Code.HANDSHAKING, Code.UNREACHABLE, Code.LOCKED},
    "the code is right": {Code.WRONG_CODE},
}

_ROUTERS = (
    "A friend in another home is behind a router, which lets no call in: "
    "use `vgc share` and `vgc join`, which need no address"
)
_UDEV = "install the udev rule from docs/guide/troubleshooting.md"
_FILL_TIMEOUT = 2.0


def steps_passed(endpoint: Endpoint, code: Code | None) -> list[str]:
    """The steps before the one that this code fails. For None, all of them."""
    if isinstance(endpoint, Serial):
        steps = _PORT_STEPS
    elif isinstance(endpoint, Share | Invitation):
        steps = _RELAY_STEPS if endpoint.relay else _NETWORK_STEPS
        steps = steps | _FRIEND_STEPS if isinstance(endpoint, Invitation) else steps
    elif isinstance(endpoint, Tls):
        steps = _TLS_STEPS
    else:
        steps = _CONNECT_STEPS if isinstance(endpoint, Connect) else _LISTEN_STEPS
    passed = []
    for step, codes in steps.items():
        if code in codes:
            break
        passed.append(step)
    return passed


def explain(endpoint: Endpoint, status: Status, *, unstuck: bool) -> tuple[str, str]:
    """Return the first thing that is wrong, and its fix."""
    problem, hint = status.problem, status.advice
    if status.code is Code.WAITING:
        return problem, "the way there works; start the game at that end, with multiplayer on"
    if isinstance(endpoint, Share | Invitation):
        return problem, _fix_invitation(status) or hint
    if isinstance(endpoint, Web) and status.code is Code.LISTENING:
        fix = (
            "keep the page in view, see that it calls enable_multiplayer(), and allow --timeout 20"
        )
        return f"no game has called from {status.subject}", fix
    if isinstance(endpoint, Tls):
        return problem, hint or "check the address, and that `vgc serve --cert` is running there"
    fix = (_fix_port(status, unstuck) if isinstance(endpoint, Serial) else _fix_tcp(status)) or hint
    if _may_be_a_router(endpoint, status):
        fix = f"{fix or 'check the address'}. {_ROUTERS}"
    if isinstance(endpoint, Serial) and status.code in _ABSENT:
        problem = f"nothing is plugged in ({problem})"
    elif isinstance(endpoint, Serial) and status.code in (Code.NO_ANSWER, Code.HANDSHAKING):
        problem = f"possibly stuck: {problem}"
    return problem, fix or "check the endpoint; `vgc --help` lists the forms"


def _may_be_a_router(endpoint: Endpoint, status: Status) -> bool:
    if not isinstance(endpoint, Connect | Listen):
        return False
    host = endpoint.host or ""
    local = host in ("localhost", "::1") or host.startswith("127.")
    unanswered = (Code.NOT_LISTENING, Code.UNREACHABLE, Code.CONNECTING, Code.LISTENING)
    return status.code in unanswered and not local


def _fix_invitation(status: Status) -> str | None:
    match status.code:
        case Code.NOT_LISTENING | Code.NOT_A_RELAY | Code.NO_ANSWER:
            return "run `vgc relay` on that host, and check the port, which is 12978 by default"
        case Code.CONNECTING | Code.UNREACHABLE if not status.advice:
            return "check the relay's address, and that its firewall lets its TCP port in"
        case Code.RELAY_REFUSED:
            return "try again in a minute, or ask whoever runs the relay; its log has the refusal"
        case Code.NOT_SHARED:
            return (
                "check the first six digits, and that the friend is sharing and nobody else has "
                "joined. With no @RELAY, both must be on one network that passes mDNS"
            )
        case Code.HANDSHAKING:
            return "the friend's program may be paused, or the way there slow: allow --timeout 15"
        case Code.WRONG_CODE:
            return "check the last six digits. Three wrong tries make an invitation void"
    return None


def _fix_port(status: Status, unstuck: bool) -> str | None:
    match status.code:
        case Code.UNPLUGGED | Code.NOT_LISTENING:
            return (
                "plug the console in with a cable that carries data, and hold Start to wake it. "
                "`vgc devices` lists the ports, and `vgc sim` runs a console without hardware"
            )
        case Code.PORT_IN_USE if status.subject == "ModemManager" or (
            not status.subject and modem_manager_runs()
        ):
            return f"ModemManager probes new ports; wait half a minute, or {_UDEV}"
        case Code.MULTIPLAYER_OFF:
            return "start a game that calls enable_multiplayer()"
        case Code.NO_ANSWER | Code.HANDSHAKING if unstuck:
            return (
                "unplug the console and plug it in again, since a USB suspend can stop its "
                f"reception. If it still does not answer, it is hung: {RESTART_ADVICE}"
            )
        case Code.NO_ANSWER | Code.HANDSHAKING:
            fix = (
                "if a game is running, it may be waiting for the rest of a frame: add --unstick. "
                "If it stopped answering after the computer slept, unplug it and plug it in again"
            )
            return fix + (f". ModemManager may interfere: {_UDEV}" if modem_manager_runs() else "")
    return None


def _fix_tcp(status: Status) -> str | None:
    match status.code:
        case Code.NOT_LISTENING:
            return "start the game with --listen, and see that it calls enable_multiplayer()"
        case Code.NO_ANSWER | Code.HANDSHAKING:
            return "another program has that port, or the game there is paused"
        case Code.CONNECTING:
            return "check the address, and that no firewall is in the way"
        case Code.LISTENING:
            return (
                "start a game that calls enable_multiplayer(), with --connect and this address. "
                "A desktop build tries only every 5 s, so allow --timeout 10"
            )
    return None


def modem_manager_runs() -> bool:
    """Whether ModemManager runs. It is root's, so we cannot see which ports it holds."""
    for name in Path("/proc").glob("[0-9]*/comm"):
        with contextlib.suppress(OSError):
            if name.read_bytes() == b"ModemManager\n":
                return True
    return False


def unstick(endpoint: Serial, timeout: float) -> None:
    """C5: fill any cut frame with zeros. A console that is not in one skips them."""
    with contextlib.closing(finder_for(endpoint)) as finder:
        for left in countdown(timeout):
            if channels := finder.search(monotonic(), []):
                break
            time.sleep(min(left, 0.01))
    for channel in channels:
        with contextlib.closing(channel), contextlib.suppress(OSError):
            _fill(channel)


def _fill(channel: Channel) -> None:
    left = MAX_MESSAGE + 11
    least, progress = float("inf"), time.perf_counter()
    while unsent := left + (channel.unsent() or 0):
        if unsent < least:
            least, progress = unsent, time.perf_counter()
        elif time.perf_counter() - progress >= _FILL_TIMEOUT:
            break
        waiter({channel.fd: channel.watch(reading=True, writing=left > 0)})(10)
        with contextlib.suppress(BlockingIOError):
            channel.read(65536)  # A console whose output is not read stops reading too (C12).
        with contextlib.suppress(BlockingIOError):
            left -= channel.write(bytes(min(left, 4096))) if left else 0
