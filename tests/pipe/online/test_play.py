"""vgc play, and its menu, with an invitation."""

import json

from support import run_vgc, until
from support.stages import open_stage
from vgc_multiplayer.runtime import Key, Pointer, Typed
from vgc_multiplayer.runtime.events import Pasted

BOT = "--bot", "--headless", "--json"
DOWN, ENTER = Key("down"), Key("return")


def test_two_copies_play_through_a_relay_that_restarts(spawn, relay, monkeypatch):
    monkeypatch.setenv("VGC_RELAY", relay.address)
    host = spawn("play", "pong", "--share", *BOT)
    invitation = host.first_line()
    wrong = f"{invitation[:12]}{int(invitation[12]) ^ 1}{invitation[13:]}"
    refused = run_vgc("play", "pong", "--join", wrong, *BOT)
    assert refused.returncode == 1 and "wrong code" in refused.stderr

    guest = spawn("play", "pong", "--join", invitation, *BOT)
    until(lambda: "playing" in guest.err())
    relay.stop()
    until(lambda: "rejoining" in guest.err())
    relay.start()
    until(lambda: "playing" in guest.err().rpartition("rejoining")[2])
    host.terminate()
    assert host.wait(20) == 0
    report = json.loads(host.out().splitlines()[-1])
    assert (report["host"], report["players"]) == (True, 2)


def test_inviting_and_joining_from_the_menu(stack, relay):
    host, guest = open_stage(stack, relay="a:b"), open_stage(stack)
    assert "HOST:PORT" in host.do(DOWN, DOWN, DOWN, ENTER, ENTER)
    host.do(*[Key("backspace")] * 3, Typed(relay.address), ENTER)
    invitation = host.scene.client.invitation
    assert invitation.replace("@", " @") in host.wait("the invitation is above")

    assert "12 digits" in guest.do(DOWN, DOWN, ENTER, Typed(invitation[:10]), ENTER)
    guest.do(Typed(f" {invitation[10:]}, see you soon"), ENTER)
    guest.wait("you", host)


def test_an_invitation_is_copied_from_one_window_and_pasted_into_another(stack, relay, window):
    window((128, 128))
    from vgc_multiplayer.runtime import sdl

    host, guest = open_stage(stack, endpoint=f"share:{relay.address}"), open_stage(stack)
    assert "copied" not in host.wait("copy (ctrl+c)")
    invitation = host.scene.client.invitation
    for way in (Key("c", ctrl=True), ENTER, Pointer(64, 104, "press")):
        sdl.write_clipboard("")
        assert "invitation copied" in host.do(way)
        assert sdl.read_clipboard() == invitation

    guest.do(DOWN, DOWN, ENTER, Typed("half an address"), Key("tab"))
    shown = guest.do(Pasted(f"Join me: \u201c{invitation}\u201d,\r\nsee you at 8"))
    assert invitation[-20:] in shown and "half" not in shown and "anyone" in shown
    guest.do(ENTER)
    guest.wait("you", host)

    sdl.write_clipboard("")
    host.wait("you", guest)
    assert "invitation copied" in host.do(Key("c", ctrl=True))
    assert sdl.read_clipboard() == invitation


def test_a_pasted_address_of_twelve_digits_is_no_invitation(stack):
    assert "127.100.100.100" in open_stage(stack).do(DOWN, DOWN, ENTER, Pasted("127.100.100.100"))


def test_without_the_extra_the_menu_says_so_and_the_rest_works(stack, monkeypatch):
    monkeypatch.setattr("vgc_multiplayer.extras.find_spec", lambda name: None)
    stage = open_stage(stack)
    assert "connect" in stage.do(DOWN, DOWN, ENTER)
    assert "online extra" in stage.do(Key("escape"), DOWN, ENTER, ENTER)
