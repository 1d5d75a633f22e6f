"""A link beside other threads, and other processes."""

import os
import sys
import threading
import time

import pytest

from support import Log, frame, free_port, open_descriptors, run_python, settle, until
from vgc_multiplayer import Link, poll_all

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@pytest.mark.parametrize("state", ["connected", "looking", "disabled"])
@pytest.mark.parametrize(
    "wait", [lambda link: link.poll(None), lambda link: poll_all([link], None)]
)
def test_call_soon_wakes_poll_and_runs_there_in_order(stack, state, wait):
    link, other = Link.pair()
    if state != "disabled":
        stack.enter_context(link)
    if state == "connected":
        stack.enter_context(other)
        until(lambda: link.connected and other.connected, link, other)
    ran = []

    def own():
        while len(ran) < 500:
            wait(link)

    owner = threading.Thread(target=own)
    owner.start()
    for number in range(500):
        link.call_soon(lambda number=number: ran.append((number, threading.current_thread())))
        if number % 100 == 0:
            until(lambda number=number: len(ran) > number)
    owner.join()
    assert ran == [(number, owner) for number in range(500)]


def test_a_function_may_send_while_receive_waits_and_may_raise(tcp):
    tcp.link.message_received = None
    tcp.link.call_soon(lambda: 1 / 0)
    tcp.link.call_soon(lambda: (tcp.link.send(b"asked"), tcp.peer.offer(frame(b"answer"))))
    with pytest.raises(ZeroDivisionError):
        tcp.link.receive(None)
    assert tcp.link.receive(None) == b"answer"
    tcp.peer.expect(frame(b"asked"))


def test_functions_that_never_stop_coming_do_not_starve_the_connection(tcp):
    def again():
        tcp.link.call_soon(again)

    again()
    tcp.peer.write(frame(b"heard"))
    assert until(lambda: tcp.log.messages, tcp.link) == [b"heard"]


@pytest.mark.parametrize("wait", ["receive", "wait_connected"])
def test_disabling_ends_a_wait_that_has_no_timeout(link, port, wait):
    ours = link(f"listen:127.0.0.1:{port}")
    threading.Timer(0.02, ours.call_soon, [ours.disable]).start()
    assert not getattr(ours, wait)(None)


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/fd")
def test_the_links_of_one_thread_share_its_waker(stack):
    before = open_descriptors()
    links = [stack.enter_context(link) for _ in range(5) for link in Link.pair()]
    until(lambda: all(link.connected for link in links), *links)
    for link in links:
        link.poll(0.02)
    assert open_descriptors() <= before + len(links) + 2


def test_a_subclass_may_have_a_metaclass_and_its_disable_runs_at_exit():
    source = """if True:
        from vgc_multiplayer import Link
        class Widget(metaclass=type("Meta", (type,), {})): pass
        class Mine(Widget, Link):
            def disable(self):
                print("disabled")
                super().disable()
        Mine.pair()[0].enable()
    """
    assert run_python(source).split() == ["disabled"]


def test_call_soon_refuses_what_it_cannot_keep():
    link = Link()
    with pytest.raises(TypeError, match="function"):
        link.call_soon(b"data")
    for _ in range(100_000):
        link.call_soon(int)
    with pytest.raises(OverflowError, match="polled"):
        link.call_soon(int)


@pytest.mark.parametrize(
    "habit",
    [
        "while True: link.poll(5)",
        "while True: link.poll()",
        "while True: link.receive(None)",
        "link.message_received = lambda data: time.sleep(60); link.poll(None)",
        "time.sleep(60)",
        "link.flush(None); time.sleep(60)",
        "link.disable()",
    ],
)
def test_exit_is_quiet_and_polite_when_another_thread_owns_the_link(link, port, spawn, habit):
    source = f"""if True:
        import threading, time
        from vgc_multiplayer import Link
        sent = threading.Event()
        def own():
            link = Link("connect:127.0.0.1:{port}")
            link.enable()
            link.wait_connected(None)
            for number in range(100):
                link.send(bytes([number]) * 60_000)
            sent.set()
            {habit}
        threading.Thread(target=own, daemon=True).start()
        sent.wait()
    """
    ours = link(f"listen:127.0.0.1:{port}")
    log, process = Log(ours), spawn(command=[sys.executable, "-c", source])
    until(lambda: ours.send(b"wake"), ours)
    ours.message_received = lambda data: (log.messages.append(data), time.sleep(0.005))
    until(lambda: process.ended() and not ours.connected, ours)
    assert (process.returncode, process.err()) == (0, "")
    assert log.messages == [bytes([number]) * 60_000 for number in range(100)]


FORKED = """if True:
    import asyncio, os, sys
    import vgc_multiplayer as mp
    from vgc_multiplayer.aio import AsyncLink
    from vgc_multiplayer.games import pong
    from vgc_multiplayer.server import Server

    def held():
        names = [os.path.realpath(f"/dev/fd/{fd}") for fd in os.listdir("/dev/fd")]
        return sorted(name for name in names if "socket:" in name or "/pts/" in name)

    def fork(*links):
        if pid := os.fork():
            return os.waitpid(pid, 0)[1]
        print(len(held()) - before, [link.status.code.value for link in links], flush=True)
        sys.exit()  # Through every `with`, and the exit hooks.
"""


@needs_fork
def test_a_forked_child_holds_nothing_and_says_no_goodbye(tcp, console, port, spawn):
    sim = console()
    source = f"""{FORKED}
    before = len(held())
    mp.enable_multiplayer("listen:127.0.0.1:{free_port()}")
    with (
        mp.Link("connect:127.0.0.1:{port}") as game,
        mp.Link("{sim.endpoint}") as console,
        Server([pong.RULES], "listen:127.0.0.1:{free_port()}") as server,
    ):
        assert game.wait_connected(10) and console.wait_connected(10)
        assert fork(game, console) == 0
        server.poll(0.01)
        console.send(b"still here")
        game.send(console.receive(10))
    """
    tcp.peer.close()
    until(lambda: not tcp.link.connected, tcp.link)
    settle(tcp.link)
    process = spawn(command=[sys.executable, "-W", "ignore", "-c", source])
    until(process.ended, tcp.link)
    settle(tcp.link)
    assert (process.err(), process.out().strip()) == ("", "0 ['disabled', 'disabled']")
    assert tcp.log.messages == [b"still here"]


@needs_fork
def test_a_forked_child_can_enable_multiplayer_for_itself(port):
    source = f"""{FORKED}
    mp.enable_multiplayer("auto:{port}")
    while not mp.is_multiplayer_host():
        mp.poll(0.01)
    if child := not os.fork():
        mp.enable_multiplayer("auto:{port}")
    while not mp.is_multiplayer_connected():
        mp.poll(1)
    if not child:
        print(mp.is_multiplayer_host(), os.wait()[1])
    """
    assert run_python(source).split() == ["True", "0"]


@needs_fork
def test_a_forked_child_leaves_its_parents_event_loop_alone():
    source = f"""{FORKED}
    async def main():
        global before
        before = len(held())
        a, b = AsyncLink.pair()
        async with a, b:
            await a.wait_connected() and await b.wait_connected()
            if not os.fork():
                print(len(held()) - before, a.status.code, flush=True)
                await a.disable()
                os._exit(0)
            os.wait()
            await a.send(b"alive")
            print(await b.receive(10))
    asyncio.run(main())
    """
    assert run_python(source).split() == ["0", "disabled", "b'alive'"]
