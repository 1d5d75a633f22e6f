"""Playing on a console, by real Web Serial in Chromium, on the simulator's port.

``umockdev`` lists that port as a USB console, and the browser's profile remembers that the player
has allowed it, since a headless browser cannot ask.
"""

import random
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import Log, needs_linux, until
from support.chromium import chromium, new_window
from support.tabs import Tab

pytestmark = [pytest.mark.slow, pytest.mark.browser, needs_linux]

DEVICE = """P: /devices/usb1/1-1/tty/ttyACM0
E: SUBSYSTEM=tty
E: DEVNAME={path}
E: MAJOR={major}
E: MINOR={minor}
E: ID_VENDOR_ID=cafe
E: ID_MODEL_ID=4003
E: ID_MODEL_ENC=VGC
E: ID_SERIAL_SHORT=A1
"""
ALLOWED = {"name": "VGC Zero", "vendor_id": 0xCAFE, "product_id": 0x4003, "serial_number": "A1"}


@pytest.fixture(scope="module")
def usb_browser(playwright, host, tmp_path_factory):
    # Chromium lists only ports whose numbers belong to a serial driver.
    driver = re.search(r"(\d+) +(\d+)\S* serial$", Path("/proc/tty/drivers").read_text(), re.M)
    if not (driver and shutil.which("umockdev-run")):
        pytest.skip("needs umockdev, and a kernel with a serial driver")
    folder = tmp_path_factory.mktemp("usb")
    path, device = folder / "console", folder / "device"
    device.write_text(DEVICE.format(path=path, major=driver[1], minor=driver[2]))
    chosen = {f"{host[1]},*": {"setting": {"chosen-objects": [ALLOWED]}}}
    preferences = {"profile": {"content_settings": {"exceptions": {"serial_chooser_data": chosen}}}}
    wrapper = ["umockdev-run", "-d", device, "--"]
    with chromium(playwright, folder / "p", wrapper=wrapper, preferences=preferences) as browser:
        yield SimpleNamespace(context=browser.contexts[0], path=path)


@pytest.fixture
def plugged(usb_browser, publish, console, link):
    """A page that uses an echoing console, and has invited a friend, who is a link."""
    made = []

    def plugged(game=None, **options):
        sim = console(link=usb_browser.path, **options)
        tab = Tab(new_window(usb_browser.context))
        made.append((sim, tab))
        tab.page.goto(publish(game))
        tab.press("Use my console").reach("ready", name="own")
        assert not sim.connected
        friend = link(f"join:{tab.invite()}")
        log = Log(friend)
        until(lambda: friend.connected and sim.connected, friend)
        return SimpleNamespace(sim=sim, tab=tab, friend=friend, log=log)

    yield plugged
    for sim, tab in made:
        tab.page.close()
        assert (sim.findings, tab.problems) == ([], [])


def echoes(rig, messages):
    rig.log.messages.clear()
    for message in messages:
        rig.friend.send(message)
    until(lambda: len(rig.log.messages) >= len(messages), rig.friend, timeout=60)
    assert rig.log.messages == messages


def relinks(rig, times):
    until(lambda: len(rig.log.changes) == 2 * times - 1 and rig.sim.connected, rig.friend)
    echoes(rig, [b"again"])


def test_random_traffic_reaches_a_console_from_a_hidden_tab(plugged):
    rig, chance = plugged(paced=True), random.Random(1)
    rig.tab.hide()
    rig.sim.chatter()
    sizes = [45, 4, 0, 512, *(chance.randrange(80) for _ in range(300))]
    echoes(rig, [*map(chance.randbytes, sizes), b"32BLERSE", b"32BLMLTI\0"])
    assert len(rig.log.changes) == 1

    rig.sim.set_multiplayer(False)
    rig.tab.reach("off", rig.friend, name="own")
    until(lambda: not rig.friend.connected, rig.friend)
    assert rig.tab.page.evaluate("document.hidden")
    rig.sim.set_multiplayer(True)
    relinks(rig, 2)


def test_a_message_over_512_bytes_never_reaches_the_console(plugged):
    rig = plugged()
    for message in (b"before", bytes(513), b"after"):
        rig.friend.send(message)
    relinks(rig, 2)
    assert rig.sim.received == [b"before", b"again"]
    assert "513 bytes" in rig.tab.text()


def test_it_survives_a_replug_a_reload_and_a_cut_frame(plugged):
    rig = plugged()
    rig.sim.unplug()
    until(lambda: not rig.friend.connected, rig.friend)
    rig.sim.replug()
    relinks(rig, 2)
    rig.tab.page.reload()
    relinks(rig, 3)
    rig.sim.cut_frame()
    relinks(rig, 4)


def test_a_halted_consoles_words_stay_text(plugged):
    rig = plugged()
    rig.sim.hang()
    rig.sim.debug("*** PANIC ***\n<img src=x> Out of memory")
    rig.tab.reach("halted", rig.friend, name="own")
    assert "<img src=x> Out of memory" in rig.tab.text("#console")
    rig.sim.resume()
    relinks(rig, 2)


def test_going_back_to_the_page_unlinks_the_console_and_frees_its_port(plugged, echo_page, link):
    rig = plugged(echo_page, paced=True)
    for _ in range(20):
        rig.friend.send(bytes(500))
    until(lambda: rig.sim.received, rig.friend)
    rig.tab.press("Play in this page instead")
    until(lambda: not rig.sim.connected and rig.tab.game("connected"), rig.friend)
    flasher = link(rig.sim.endpoint)
    until(lambda: flasher.connected, flasher, rig.friend)
