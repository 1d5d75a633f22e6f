"""What ``bridge``, ``share``, ``join`` and ``pair`` have in common: options, display and loop."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from vgc_multiplayer import Link
from vgc_multiplayer.match.desync import Desync, DesyncWatch
from vgc_multiplayer.match.protocol import is_routine
from vgc_multiplayer.pipe.link.bridge import Bridge
from vgc_multiplayer.pipe.link.gated import GatedLink

from ..terminal.ports import offer_release
from ..terminal.watcher import open_watcher
from ..traffic.converter import Converter
from ..traffic.decode import Types
from ..traffic.runner import STOP_CHECK, Stop
from ..traffic.tap import Tap
from .options import FiniteRange, combined, compile_filter, display_options, record_options

if TYPE_CHECKING:
    from firmware_sim import Console

_LAG: dict[str, Any] = {"type": FiniteRange(0, 60_000), "default": 0, "metavar": "MS"}
_NAMES = {"A": "A", "B": "B"}


def _require_window(ctx: click.Context, param: click.Parameter, wanted: bool) -> bool:
    if wanted and not ctx.resilient_parsing:
        from vgc_multiplayer.runtime.events import NoDisplayError

        from ..gui.windows import require_windows

        try:
            require_windows()
        except NoDisplayError as error:
            raise click.ClickException(f"{error}. Without --gui this runs in a terminal.") from None
    return wanted


# The options that ``open_bridge`` needs.
bridge_options = combined(
    click.option(
        "--convert/--no-convert",
        default=None,
        help="Whether to rewrite structs to the receiver's layout, where --types shows two.",
    ),
    click.option("--delay", **_LAG, help="Lag to add each way."),
    click.option("--jitter", **_LAG, help="Vary it by up to this much."),
    click.option("--show", is_flag=True, help="Print every message too."),
    click.option(
        "--gui",
        is_flag=True,
        callback=_require_window,
        help="Show the traffic in the companion's window.",
    ),
    display_options,
    record_options,
)


@dataclass
class BridgeSession:
    """A bridge with its display and recording. The command enables the links, and calls ``run``."""

    bridge: Bridge
    tap: Tap
    stop: Stop
    say: Callable[[str], None]
    links: dict[str, GatedLink]
    types: Types | None
    names: dict[str, str]
    gui: bool
    filter_text: str
    record: str | None
    desyncs: DesyncWatch

    def run(
        self,
        poll: Callable[[float], object],
        *,
        ports: Sequence[Link] = (),
        done: Callable[[], bool] = lambda: False,
        consoles: "dict[str, Console] | None" = None,
    ) -> None:
        """Call ``poll(longest_wait)`` until a signal comes, the window closes or ``done()``.

        The user may release ``ports`` meanwhile. Each of ``consoles`` has a window.
        """
        if consoles and not self.gui:
            from ..gui.windows import run_consoles

            run_consoles(consoles, lambda: self.stop or done(), poll)
            return
        if not self.gui:
            with offer_release(ports, self.stop, self.say):
                while not (self.stop or done()):
                    poll(STOP_CHECK)
            return
        from ..gui.model.bridge_controller import BridgeController
        from ..gui.windows import run_companion

        controller = BridgeController(
            self.links,
            self.tap,
            self.types,
            poll,
            names=self.names,
            ports=ports,
            record=self.record,
        )
        run_companion(
            controller, lambda: self.stop or done(), filter_text=self.filter_text, consoles=consoles
        )


def _explain(say: Callable[[str], None], desync: Desync) -> None:
    for line in desync.explain().splitlines():
        say(line)


@contextmanager
def open_bridge(
    links: dict[str, GatedLink],
    types: Types | None,
    *,
    delay: float,
    jitter: float,
    show: bool,
    gui: bool,
    convert: bool | None,
    names: dict[str, str] = _NAMES,
    routine: bool = True,
    **display: Any,
) -> Iterator[BridgeSession]:
    """Join links A and B. ``names`` says what to call each on screen.

    Without ``routine``, a match's buttons are left out of the messages that are printed.
    """
    filter_text, record = display["filter"] or "", display["record"]
    display["filter"] = compile_filter(filter_text, types)
    show = show or display["as_json"] or display["full"]
    if not gui:  # With --gui, --filter and --types apply to the window, and print nothing.
        show = show or display["filter"] is not None or types is not None

    def shows(message: bytes) -> bool:
        return show and (routine or not is_routine(message))

    with open_watcher(names=names, shows=shows, types=types, **display) as watcher:
        tap, say = watcher.tap, watcher.printer.note
        if show and not display["as_json"]:
            say("in is from {A} to {B}, and out is from {B} to {A}".format_map(names))
        bridge = Bridge(
            links["A"], links["B"], tap, say, names=names, delay=delay / 1000, jitter=jitter / 1000
        )
        bridge.log_messages = show or gui or bool(record)
        bridge.converter = Converter(types, say) if types and convert else None
        desyncs = DesyncWatch()
        desyncs.on_desync, bridge.inspect = partial(_explain, say), desyncs.add
        yield BridgeSession(
            bridge, tap, watcher.stop, say, links, types, names, gui, filter_text, record, desyncs
        )
        if desyncs.is_end_unchecked:
            say("the match's last half second was not compared: a goodbye went unanswered")
        if bridge.converter:
            bridge.converter.summarise()
