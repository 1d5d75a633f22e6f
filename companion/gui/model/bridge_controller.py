"""The companion's window on the two links of a bridge, which its command owns."""

from collections.abc import Callable, Mapping, Sequence

from vgc_multiplayer import Code, Link

from ...traffic.capture import Record
from ...traffic.decode import Types
from ...traffic.tap import Tap
from .controller import Controller


class BridgeController(Controller):
    """Shows a bridge's tap, and runs its ``poll`` on the link thread. Typed messages go to A.

    Args:
        links: The sides, as ``A`` and ``B``.
        names: What to call each side.
        ports: Those of the links that hold a serial port, which the user may release.
        record: The file that the command is recording to.
    """

    switchable = False

    def __init__(
        self,
        links: Mapping[str, Link],
        tap: Tap,
        types: Types | None,
        poll: Callable[[float], object],
        *,
        names: dict[str, str],
        ports: Sequence[Link] = (),
        record: str | None = None,
    ) -> None:
        super().__init__("auto", types)
        tap.sinks += self.tap.sinks
        self.tap, self.link, self.poll = tap, links["A"], poll
        self._links, self._names, self._ports, self._record = links, names, ports, record
        self.endpoint = f"in: {names['A']} to {names['B']}"

    @property
    def ports(self) -> Sequence[Link]:
        return self._ports

    def recordings(self) -> list[str]:
        return super().recordings() + ([self._record] if self._record else [])

    def current_connects(self) -> list[Record]:
        return [
            self.tap.describe_change(link, True, link.status, side=side)
            for side, link in self._links.items()
            if link.connected
        ]

    def _is_linked(self) -> bool:
        return all(link.connected for link in self._links.values())

    def _link_status(self) -> str:
        """The status of each side that is absent, or of both if neither is."""
        statuses = {self._names[side]: link.status for side, link in self._links.items()}
        present = Code.CONNECTED, Code.WAITING
        absent = {name: status for name, status in statuses.items() if status.code not in present}
        return "; ".join(f"{name}: {status}" for name, status in (absent or statuses).items())
