"""What ``AsyncLink`` promises beyond the contract that it shares with ``Link``."""

import asyncio
import sys

import pytest

from support import Log, until
from support.drivers import loop_as_on_windows
from vgc_multiplayer import Code
from vgc_multiplayer.aio import AsyncLink
from vgc_multiplayer.pipe.link.manager import Manager


@pytest.fixture(params=[None, loop_as_on_windows], ids=["default loop", "loop as on Windows"])
def run(request):
    """Run ``test(a, b)`` on two connected links."""

    def run(test, links=None):
        async def main():
            a, b = links or AsyncLink.pair()
            async with asyncio.timeout(30), a, b:
                assert await a.wait_connected() and await b.wait_connected()
                await test(a, b)

        with asyncio.Runner(loop_factory=request.param) as runner:
            runner.run(main())

    return run


async def wait(condition):
    while not condition():
        await asyncio.sleep(0.002)


async def fill(link):
    """Send to a link that nobody receives from, until ``send`` waits. Returns count and task."""
    count = 0
    while True:
        task = asyncio.create_task(link.send(count.to_bytes(4) * 16_000))
        if not (await asyncio.wait([task], timeout=0.1))[0]:
            return count, task
        count += 1


def test_iteration_ends_with_the_connection_and_can_begin_again(run):
    async def test(a, b):
        for word in (b"one", b"two"):
            await a.send(word)
            await a.flush()
            a.drop()
            assert [message async for message in b] == [word]
            assert await a.wait_connected(10)

    run(test)


def test_a_slow_task_misses_no_connection_and_answers_none_in_another(run):
    async def test(a, b):
        for number in (1, 2, 3):
            await a.send(bytes([number]))
            await a.flush()
            if number < 3:
                a.drop()
                await wait(lambda n=number: a.stats.connections == b.stats.connections == n + 1)
        answered = []
        while len(answered) < 3 and await b.wait_connected():
            async for message in b:
                answered.append(await b.send(message))
                if message == b"\3":
                    break
        assert answered == [False, False, True]
        while (answer := await a.receive()) is None:
            pass
        assert answer == b"\3"

    run(test)


async def in_helper(link):
    return await link.receive()


@pytest.mark.parametrize("swap_first", [True, False])
@pytest.mark.parametrize(
    "receive",
    [
        lambda link: link.receive(),
        lambda link: asyncio.wait_for(link.receive(), 10),
        lambda link: asyncio.create_task(in_helper(link)),
    ],
)
@pytest.mark.parametrize("wrap", [lambda send: send, asyncio.create_task])
def test_an_answer_never_goes_to_the_next_peer(run, receive, wrap, swap_first):
    async def test(a, b):
        async def swap_peers():
            a.drop()
            await wait(lambda: a.stats.connections == b.stats.connections == 2)

        await a.send(b"question")
        await a.flush()
        if swap_first:
            await swap_peers()
        assert await receive(b) == b"question"
        if not swap_first:
            await swap_peers()
        assert not await wrap(b.send(b"answer"))
        assert await receive(b) is None
        assert await wrap(b.send(b"welcome"))
        assert [await a.receive(10), await a.receive(10)] == [None, b"welcome"]

    run(test)


def test_a_task_started_for_a_message_stays_with_its_connection_until_it_moves_on(run):
    async def test(a, b):
        async def answer():
            await late.wait()
            return await b.send(b"answer"), await b.wait_connected(), await b.send(b"welcome")

        late = asyncio.Event()
        await a.send(b"question")
        await a.flush()
        a.drop()
        [task] = [asyncio.create_task(answer()) async for _ in b]
        await wait(lambda: b.connected)
        late.set()
        assert await task == (False, True, True)

    run(test)


def test_an_end_that_is_received_under_wait_for_frees_the_caller(run):
    async def test(a, b):
        await a.send(b"question")
        await b.receive()
        a.drop()
        assert await asyncio.create_task(b.receive()) is None
        await wait(lambda: b.connected)
        assert await b.send(b"one") and await asyncio.create_task(b.send(b"two"))

    run(test)


def test_a_task_that_never_receives_is_not_held_back_by_one_that_is_behind(run):
    async def test(a, b):
        async def greet():
            await behind.wait()
            return await b.send(b"welcome")

        behind = asyncio.Event()
        greeter = asyncio.create_task(greet())
        await a.send(b"question")
        await b.receive()
        a.drop()
        await wait(lambda: b.stats.connections == 2)
        behind.set()
        assert await greeter and not await b.send(b"answer")

    run(test)


def test_each_message_wakes_one_receiver_and_a_cancelled_one_passes_it_on(run):
    class Counted:
        """Counts how often the loop resumes a coroutine."""

        def __init__(self, coroutine):
            self.steps = coroutine.__await__()

        def __await__(self):
            return self

        def __next__(self):
            resumed.append(1)
            return next(self.steps)

    async def receive(link):
        return await Counted(link.receive())

    async def test(a, b):
        receivers = [asyncio.create_task(receive(b)) for _ in range(50)]
        await asyncio.sleep(0)  # Each begins to wait.
        for number, receiver in enumerate(receivers):
            await a.send(bytes([number]))
            assert await receiver == bytes([number])
        assert len(resumed) == 2 * len(receivers)

        first, second = (asyncio.create_task(b.receive()) for _ in range(2))
        await a.send(b"one")
        while b.stats.messages_received == len(receivers):
            await asyncio.sleep(0)
        assert await (second if first.cancel() else first) == b"one"
        second.cancel()

    resumed = []
    run(test)


@pytest.mark.parametrize("first_call", ["disable", "receive", "send", "wait_connected"])
def test_a_link_goes_on_in_a_later_event_loop(link, port, first_call):
    async def start():
        ours.enable()
        await wait(lambda: peer.poll() or (ours.connected and peer.connected))

    async def go_on():
        arguments = {"receive": [0.01], "send": [b"x"]}.get(first_call, [])
        await getattr(ours, first_call)(*arguments)
        if first_call != "disable":
            peer.send(b"later")
            await wait(lambda: ours.stats.messages_received)
        await ours.disable()

    peer, ours = link(f"listen:127.0.0.1:{port}"), AsyncLink(f"connect:127.0.0.1:{port}")
    for main in (start, go_on):
        asyncio.run(asyncio.wait_for(main(), 20))
    until(lambda: not peer.connected, peer)


def test_a_loop_around_receive_does_not_starve_the_others_once_it_is_disabled(run):
    async def test(a, b):
        async def read():
            while True:
                await a.receive()

        reader = asyncio.create_task(read())
        await a.disable()
        await asyncio.sleep(0)
        assert reader.cancel()

    run(test)


def test_every_waiting_receiver_hears_of_the_end(run):
    async def test(a, b):
        receivers = [asyncio.create_task(b.receive()) for _ in range(3)]
        await asyncio.sleep(0)
        await a.disable()
        assert await asyncio.gather(*receivers) == [None] * 3
        assert (await a.receive(), await a.wait_connected()) == (None, False)

    run(test)


def test_a_cancelled_receive_loses_nothing_whenever_it_is_cancelled(run):
    async def test(a, b):
        for turns in range(8):
            receiver = asyncio.create_task(b.receive())
            await a.send(bytes([turns]))
            for _ in range(turns):
                await asyncio.sleep(0)
            receiver.cancel()
            [result] = await asyncio.gather(receiver, return_exceptions=True)
            assert (await b.receive(10) if receiver.cancelled() else result) == bytes([turns])

    run(test)


def test_send_waits_over_1_mib_keeps_its_order_and_cancels_cleanly(run):
    async def test(a, b):
        count, cancelled = await fill(a)
        assert 2**20 < a.stats.queued_bytes < 2**20 + 70_000
        later = [asyncio.create_task(a.send(bytes([n]))) for n in range(5)]
        await asyncio.sleep(0)
        cancelled.cancel()
        for number in range(count):
            assert await b.receive(10) == number.to_bytes(4) * 16_000
        assert [await b.receive(10) for _ in later] == [bytes([n]) for n in range(5)]

    run(test)


def test_a_send_that_was_waiting_does_not_cross_into_the_next_connection(run):
    async def test(a, b):
        _, waiting = await fill(a)
        a.drop()
        assert (a.connected, await a.send(b"between"), await waiting) == (False, False, False)

    run(test)


def test_a_task_that_only_sends_lets_the_link_reconnect(run):
    async def test(a, b):
        b.drop()
        while a.stats.connections < 2:
            await a.send(b"again and again")

    run(test)


def test_a_cancelled_disable_still_sends_everything(run):
    async def test(a, b):
        count, waiting = await fill(a)
        waiting.cancel()
        disabling = asyncio.create_task(a.disable())
        await asyncio.sleep(0)
        disabling.cancel()
        assert len([message async for message in b]) == count

    run(test)


def test_a_callback_that_raises_is_reported_and_costs_nothing(run):
    async def test(a, b):
        errors = []
        asyncio.get_running_loop().set_exception_handler(lambda _, c: errors.append(c["exception"]))
        b.connection_changed = lambda connected, reason: 1 / 0
        a.drop()
        await wait(lambda: len(errors) == 2 and a.connected)
        await a.send(b"fine")
        assert [await b.receive(10), await b.receive(10)] == [None, b"fine"]
        b.connection_changed = None

    run(test)


def test_an_idle_tcp_link_costs_no_wake_ups(run, port, monkeypatch):
    async def test(a, b):
        for sender, receiver in ((a, b), (b, a)):
            await sender.send(b"behind the last handshake")
            await receiver.receive()
        turns = []
        monkeypatch.setattr(Manager, "serve", lambda *_: turns.append(1))
        await asyncio.sleep(0.3)
        monkeypatch.undo()
        assert (turns, a._timer, b._timer) == ([], None, None)

    run(test, [AsyncLink(f"{role}:127.0.0.1:{port}") for role in ("listen", "connect")])


def test_it_reads_a_console_while_nobody_awaits_it(console):
    async def main():
        async with AsyncLink(sim.endpoint) as link:
            link.text_received = lines.append
            link.connection_changed = lambda connected, reason: codes.append(reason.code)
            await wait(lambda: link.connected)
            sim.debug("level 2")
            sim.send(b"unasked")
            await wait(lambda: lines and link.stats.messages_received)
            assert link.is_console and link.is_host and await link.receive(0) == b"unasked"

    sim, lines, codes = console(), [], []
    asyncio.run(asyncio.wait_for(main(), 30))
    assert (lines, codes) == (["level 2"], [Code.CONNECTED, Code.DISABLED])
    until(lambda: not sim.connected)


def test_timeouts(port):
    async def main():
        async with AsyncLink(f"listen:127.0.0.1:{port}") as link:
            results = await link.wait_connected(0.01), await link.receive(0), await link.send(b"x")
            assert (results, link.status.code) == ((False, None, False), Code.LISTENING)

    asyncio.run(main())


def test_a_link_whose_loop_has_ended_is_finished_at_exit(link, port, spawn):
    source = f"""if True:
        import asyncio
        from vgc_multiplayer.aio import AsyncLink
        async def main():
            link = AsyncLink("connect:127.0.0.1:{port}")
            link.enable()
            await link.wait_connected()
            for _ in range(100):
                await link.send(bytes(60_000))
        asyncio.run(main())
    """
    ours = link(f"listen:127.0.0.1:{port}")
    log, process = Log(ours), spawn(command=[sys.executable, "-c", source])
    until(lambda: process.ended() and log.states == [True, False], ours)
    assert (process.err(), len(log.messages)) == ("", 100)
