"""The published page in real Chromium, through a real relay by wss."""

import random
import time
from types import SimpleNamespace

import pytest

from support import Log, until
from support.relays import GoBetween
from vgc_multiplayer import Code

pytestmark = [pytest.mark.slow, pytest.mark.browser]


def playing(*tabs, past=20):
    """Wait for the tabs' games to be in a match, beyond a tick."""
    for tab in tabs:
        tab.until(lambda t=tab: (s := t.game("shown")) and s["playing"] and s["tick"] > past)


def places(tab):
    shown = tab.game("shown")
    return shown["mine"], shown["theirs"]


def with_wrong_code(link):
    address, _, invitation = link.partition("#")
    return f"{address}#{invitation[:7]}{(int(invitation[7]) + 1) % 10}{invitation[8:]}"


def test_two_pages_play_a_match_and_load_nothing_from_elsewhere(
    publish, web_build, open_tab, relay
):
    site = publish(web_build)
    host = open_tab(site)
    link = host.invite()
    assert link.startswith(f"{site}#") and link.endswith(f"@{relay.address}")
    assert not host.game("shown") or not host.game("shown")["playing"]
    guest = open_tab(link)
    playing(host, guest)
    host.page.keyboard.down("ArrowRight")
    guest.page.keyboard.down("z")
    until(lambda: (places(host), places(guest)) == ((1, 10), (10, 1)))
    guest.says("Delay: ")
    assert guest.text("h1") == "Dots <b>"
    for request in host.requests + guest.requests:
        assert request.startswith(site) or request == f"wss://{relay.address}/"


def test_a_reload_takes_the_same_seat_and_a_relay_may_restart(publish, web_build, open_tab, relay):
    host = open_tab(publish(web_build))
    link = host.invite()
    host.page.reload()
    assert host.reach("waiting").page.input_value("#link") == link
    guest = open_tab(link)
    playing(host, guest)
    for tab in (guest, host):
        tab.page.reload()
        playing(tab, host, guest)

    relay.stop()
    for tab in (host, guest):
        tab.says("relay cannot be reached")
        tab.until(lambda tab=tab: not tab.game("shown")["playing"])
        assert tab.data("state") == "reconnecting"
    relay.start()
    playing(host, guest)

    guest.page.close()
    assert host.reach("gone").page.input_value("#link") == link
    playing(open_tab(link), host)


def test_a_hidden_tab_is_paused_and_not_gone(publish, web_build, open_tab):
    host = open_tab(publish(web_build))
    link = host.invite()
    until(lambda: host.game("shown"))
    host.hide()  # To send the link.
    guest = open_tab(link).reach("their-game")
    until(lambda: "Your friend is here" in host.page.title() and guest.game("shown"))
    assert not guest.game("shown")["playing"]
    host.hide(False)
    playing(host, guest)

    host.page.keyboard.down("z")
    until(lambda: places(guest) == (0, 10))
    host.hide()
    until(lambda: not guest.game("shown")["playing"])
    assert guest.data("state") == host.data("state") == "connected"
    host.hide(False)
    playing(host, guest, past=guest.game("shown")["tick"] + 20)
    assert places(guest) == (0, 10)  # It is the same match.


def test_a_game_that_runs_takes_any_amount_and_one_that_has_stopped_is_disconnected(
    publish, web_build, open_tab, link
):
    tab = open_tab(publish(web_build))
    friend = link(f"join:{tab.invite()}")
    log = Log(friend)
    tab.until(lambda: friend.connected, friend)

    def send_a_mebibyte():
        for _ in range(16):
            friend.send(bytes(65535))
        tab.until(lambda: not friend.stats.queued_bytes, friend)
        tab.page.evaluate("() => new Promise(done => requestAnimationFrame(done))")

    for _ in range(12):
        send_a_mebibyte()
    assert log.states == [True]
    tab.page.evaluate("() => { frames[0].requestAnimationFrame = () => {} }")
    tab.until(lambda: send_a_mebibyte() or not friend.connected, friend)
    tab.says("fell too far behind")


def test_a_page_joins_vgc_share_once_the_game_there_has_come(
    publish, echo_page, open_tab, relay, spawn, link, port
):
    site = publish(echo_page)
    sharer = spawn("share", f"connect:127.0.0.1:{port}", "--relay", relay.address, "--site", site)
    guest = open_tab(sharer.first_line()).reach("their-game")
    assert guest.game("connections") == []
    game = link(f"listen:127.0.0.1:{port}")
    until(lambda: game.connected, game)
    message = random.Random(1).randbytes(65535)
    game.send(message)
    assert game.receive(20) == message
    game.drop()
    until(lambda: len(guest.game("connections")) == 2, game)


def test_vgc_join_takes_a_pages_link(publish, echo_page, open_tab, spawn, console):
    host, sim = open_tab(publish(echo_page)), console()
    spawn("join", host.invite(), sim.endpoint)
    until(lambda: sim.connected and host.game("connected"))
    sim.send(b"round and round")
    until(lambda: b"round and round" in sim.received)


def test_wrong_codes_use_a_link_up_and_no_reload_brings_it_back(publish, echo_page, open_tab, link):
    host = open_tab(publish(echo_page))
    invitation = host.invite()
    stranger = open_tab(with_wrong_code(invitation)).reach("wrong-code")
    calls = len(stranger.requests)
    stranger.page.reload()
    stranger.reach("wrong-code")
    for left in ("2 tries are left", "1 try is left"):
        host.page.reload()
        host.says(left)
        guesser = link(f"join:{with_wrong_code(invitation)}")
        until(lambda guesser=guesser: guesser.status.code is Code.WRONG_CODE, guesser)
    host.reach("used-up").page.reload()
    host.reach("used-up")
    assert not any(url.startswith("wss") for url in stranger.requests[calls:])
    friend = open_tab(invitation).reach("nobody")

    friend.page.goto(host.invite())  # Only the fragment differs, so the page is not loaded again.
    friend.reach("connected")


def test_a_bad_link_is_refused_in_words_and_nothing_is_dialled(publish, echo_page, open_tab, relay):
    site = publish(echo_page)
    tab = open_tab(f"{site}#481516-234200@localhost:9").reach("other-relay")
    assert "localhost:9" in tab.text()
    tab.page.goto(f"{site}#481516-2342<img src=x>")
    assert "not complete" in tab.reach("bad-link").text()
    whole = f"{site}#481516-234200@{relay.address}"
    for cut in (1, len(str(relay.port)) + 2):
        tab.page.goto(f"{site}#481516-234200@localhost:0")
        tab.reach("other-relay").page.goto(whole[:-cut])
        assert "not complete" in tab.reach("bad-link").text()
    assert tab.page.locator(".primary:visible").all_inner_texts() == ["Join"]
    assert all(request.startswith(site) for request in tab.requests)
    assert tab.page.evaluate("() => { try { document.body.innerHTML = '<p>' } catch { return 1 } }")
    tab.problems.clear()


def test_an_address_with_a_doubled_slash_works(publish, echo_page, open_tab):
    link = open_tab(publish(echo_page).replace("/games/", "//games/")).invite()
    open_tab(link).reach("connected").press("Leave").reach("start")


def test_a_second_tab_cannot_take_the_first_ones_seat(publish, echo_page, open_tab):
    link = open_tab(publish(echo_page)).invite()
    first = open_tab(link).reach("connected")
    open_tab(link).reach("other-tab")
    assert len(first.game("connections")) == 1


def test_a_keyboard_alone_can_invite_copy_and_join(publish, web_build, open_tab, relay):
    site = publish(web_build)
    relay.stop()
    host = open_tab(site)
    host.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    keys = host.page.keyboard
    keys.press("Tab")
    keys.press("Enter")
    assert relay.address in host.reach("no-relay").text()
    relay.start()
    host.reach("waiting")
    until(lambda: host.page.evaluate("document.activeElement.id") == "copy")
    keys.press("Enter")
    copied = host.page.input_value("#link")
    host.until(lambda: host.page.evaluate("navigator.clipboard.readText()") == copied)

    guest = open_tab(site)
    guest.page.fill("#pasted", f"Join me! {copied}.")
    guest.page.keyboard.press("Enter")
    playing(host, guest)
    focused = set()
    for _ in range(4):  # The game takes every key, and must still let go of the focus.
        keys.press("Tab")
        focused.add(host.page.evaluate("document.activeElement.id || document.activeElement.title"))
    assert {"The game", "use-console"} <= focused


def test_a_phone_plays_by_touch_and_is_told_which_browsers_take_a_console(
    publish, web_build, open_tab
):
    host = open_tab(publish(web_build))
    guest = open_tab(host.invite(), script="delete Navigator.prototype.serial")
    touch = guest.imitate_phone(360, 740)
    playing(host, guest)
    box = guest.page.get_by_role("button", name="A", exact=True).bounding_box()
    assert box["y"] + box["height"] <= 740
    touch(x=box["x"] + 20, y=box["y"] + 20)
    until(lambda: places(host) == (0, 10))
    assert guest.page.evaluate("document.documentElement.scrollWidth") == 360
    assert "Chrome, Edge" in guest.text("footer")


def test_each_instant_tap_lasts_for_a_frame_of_the_game(publish, echo_page, open_tab):
    tab = open_tab(publish(echo_page)).reach("page-on", name="own")
    tab.imitate_phone(360, 740)
    tab.page.evaluate("""() => {
        const game = frames[0], button = document.querySelector("[data-key=KeyZ]");
        let held = false;
        game.seen = [held];
        game.onkeydown = game.onkeyup = (event) => { held = event.type === "keydown" };
        (function frame() {
            if (held !== game.seen.at(-1)) game.seen.push(held);
            game.requestAnimationFrame(frame);
        })();
        button.scrollIntoView();
        const { x, y } = button.getBoundingClientRect();
        for (const buttons of [1, 0, 1, 0]) {
            const finger = { buttons, clientX: x + 20, clientY: y + 20, bubbles: true };
            button.dispatchEvent(new PointerEvent(buttons ? "pointerdown" : "pointerup", finger));
        }
    }""")
    tab.until(lambda: tab.game("seen") == [False, True, False, True, False])


def test_with_no_game_a_browser_without_web_serial_leaves_the_seat_free(publish, open_tab):
    tab = open_tab(f"{publish()}#481516-234200", script="delete Navigator.prototype.serial")
    assert "Chrome, Edge" in tab.reach("no-serial").text()
    assert not any(request.startswith("wss") for request in tab.requests)


@pytest.mark.timeout(400)
def test_a_thousand_messages_through_fifty_cuts_keep_the_promise(
    publish, echo_page, open_tab, relay, link, stack
):
    between = stack.enter_context(GoBetween(relay.port))
    tab = open_tab(publish(echo_page, SimpleNamespace(address=between.address)))
    ours = link(f"join:{tab.invite()}")
    log, chance, sent = Log(ours), random.Random(1), []
    for cuts in range(50):
        until(lambda cuts=cuts: len(log.changes) == 2 * cuts + 1, ours)
        sent.append([bytes([cuts, n]) + chance.randbytes(chance.randrange(300)) for n in range(20)])
        cut_at = chance.randrange(20)
        for number, message in enumerate(sent[-1]):
            if number == cut_at:
                if number and cuts % 2:  # On a slow machine, nothing else is sure to arrive.
                    until(lambda first=sent[-1][0]: first in log.messages, ours)
                between.cut()
            ours.send(message)
            time.sleep(chance.random() / 500)
    until(lambda: len(log.changes) == 101, ours)

    # A connection that was cut before the page heard of it is one that its game never saw.
    arrived = [[bytes(each) for each in got] for got in tab.game("connections") if got]
    echoed = [[each for each in log.messages if each[0] == cuts] for cuts in range(50)]
    assert len({got[0][0] for got in arrived}) == len(arrived) > 10
    for got in arrived + [got for got in echoed if got]:
        assert got == sent[got[0][0]][: len(got)]
    assert 0 < sum(map(len, arrived)) < 1000
    print(f"{sum(map(len, arrived))} arrived, and {len(log.messages)} came back")
