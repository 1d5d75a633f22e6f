"""Sentences with codes."""

import copy
import json
import multiprocessing.reduction

import pytest

import vgc_multiplayer as mp
from support import ROOT, shake, until
from vgc_multiplayer import Code, Link


@pytest.mark.parametrize("enabled", [False, True])
def test_a_reason_is_a_str_in_every_way(link, port, enabled):
    reason = link(f"listen:127.0.0.1:{port}").status if enabled else mp.multiplayer_status()
    assert isinstance(reason, mp.Reason) and reason == str(reason) and reason in {str(reason)}
    assert reason.code == ("listening" if enabled else "disabled")
    assert json.loads(json.dumps([reason, reason.code])) == [reason, reason.code]
    between_processes = multiprocessing.reduction.ForkingPickler
    for twin in (copy.deepcopy(reason), between_processes.loads(between_processes.dumps(reason))):
        assert (twin, twin.code) == (reason, reason.code)


def test_after_a_disconnect_the_words_say_why_and_the_code_says_what_now(tcp):
    tcp.peer.close()
    until(lambda: not tcp.link.connected and tcp.link.status.code is Code.LISTENING, tcp.link)
    assert tcp.log.reason.code is Code.LEFT and tcp.link.status.startswith(tcp.log.reason)


@pytest.mark.parametrize("kind", ["listen:127.0.0.1", "auto"])
@pytest.mark.parametrize("ending", ["it leaves", "it leaves as we wait", "we drop it"])
def test_a_link_says_that_it_listens_only_when_it_does(link, dial, port, kind, ending):
    ours = link(f"{kind}:{port}")
    for _ in range(2):
        until(lambda: ours.status.code is Code.LISTENING, ours)
        peer = dial(port)  # With no poll since the status, so that a stale one is refused.
        peer.write(shake(2))
        until(lambda: ours.connected, ours)
        ours.drop() if ending == "we drop it" else peer.close()
        until(lambda: ours.poll(0.5 if "wait" in ending else 0) or not ours.connected)


def test_each_obstacle_has_its_code(link, port, console):
    def code_of(endpoint, wanted):
        ours = link(endpoint)
        return until(lambda: ours.status.code == wanted, ours) and ours

    code_of(f"connect:127.0.0.1:{port}", "not_listening").disable()
    code_of(f"listen:127.0.0.1:{port}", "listening")
    code_of(f"listen:127.0.0.1:{port}", "port_in_use")
    code_of("connect:a..b", "unknown_host")
    sim = console()
    sim.set_multiplayer(False)
    assert not code_of(sim.endpoint, "multiplayer_off").is_console
    assert Link().status.code is Code.DISABLED


def test_the_manual_lists_every_code():
    manual = "".join(page.read_text("utf-8") for page in (ROOT / "docs").rglob("*.md"))
    assert [code for code in Code if f"`{code}`" not in manual] == []
