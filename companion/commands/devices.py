import contextlib
import time

import click
from rich.table import Table
from rich.text import Text

from vgc_multiplayer.extras import MissingExtraError
from vgc_multiplayer.pipe.transports.online.nearby import Nearby, NearbyHost
from vgc_multiplayer.pipe.transports.ports import list_ports
from vgc_multiplayer.text import printable

from ..terminal.output import print_table, say

_SEARCH_TIME = 1.3  # An mDNS host waits a second before it repeats an answer.


@click.command("devices")
def command() -> None:
    """List the serial ports, and mark those whose USB id is a console's.

    The ids are shared with other gadgets, so only `vgc doctor` can be sure. No port is opened.
    With the online extra, it then lists the games that are announced on the local network.

    Example: vgc devices
    """
    _list_ports()
    with contextlib.suppress(MissingExtraError), contextlib.closing(Nearby()) as nearby:
        nearby.wait_started(_SEARCH_TIME)
        time.sleep(0 if nearby.obstacle else _SEARCH_TIME)
        _list_hosts(nearby.hosts)


def _list_ports() -> None:
    ports = sorted(list_ports(), key=lambda port: port.console is None)
    table = Table("", "port", "USB id", "serial number", "what", box=None, pad_edge=False)
    for port in ports:
        usb_id = "{:04x}:{:04x}".format(*port.usb_id) if port.usb_id else ""
        what = f"likely a console ({port.console})" if port.console else port.description
        cells = ["*" if port.console else "", port.device, usb_id, port.serial_number or "", what]
        # These strings come from the device, so they are escaped.
        table.add_row(*(Text(printable(c)) for c in cells), style="green" if port.console else "")
    if ports:
        print_table(table)
    if not any(port.console for port in ports):
        say("No console is plugged in. `vgc sim` runs one without hardware.")


def _list_hosts(hosts: list[NearbyHost]) -> None:
    table = Table("on this network", "endpoint", "games", box=None, pad_edge=False)
    for host in hosts:
        table.add_row(*map(Text, (host.name, f"connect:{host.address}", ", ".join(host.games))))
    if hosts:
        print_table(table)
