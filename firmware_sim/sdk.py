"""What a simulated game can call. Its file has these names already; import them for your editor.

The fifth multiplayer name, ``message_received``, is one that the game defines or assigns.
Each function raises ``RuntimeError`` unless the simulator is running the game that calls it.
"""

from contextvars import ContextVar
from typing import TYPE_CHECKING

from vgc_multiplayer.runtime.buttons import check_button

from .programs.base import Host

if TYPE_CHECKING:
    from vgc_multiplayer.pipe.link.base import Sendable

__all__ = [
    "debug",
    "disable_multiplayer",
    "enable_multiplayer",
    "is_multiplayer_connected",
    "pressed",
    "send_message",
]


current_host: ContextVar[Host] = ContextVar("current_host")
"""The console that is calling its game. Several may run at once."""


def _host() -> Host:
    try:
        return current_host.get()
    except LookupError:
        raise RuntimeError("this only works inside a game that the simulator runs") from None


def enable_multiplayer() -> None:
    """Switch multiplayer on. The console sends nothing until the PC announces itself (C1)."""
    _host().firmware.set_enabled(True)


def disable_multiplayer() -> None:
    """Switch multiplayer off, and tell the PC."""
    _host().firmware.set_enabled(False)


def is_multiplayer_connected() -> bool:
    """Return True if multiplayer is on and a PC has announced itself and not left."""
    return _host().firmware.connected


def send_message(data: "Sendable") -> None:
    """Send one message. With no PC connected it is discarded.

    Args:
        data: any bytes-like object, or a typed message.

    Raises:
        ValueError: it is longer than 65,535 bytes.
        OverflowError: the game has written over 16 MiB in one call.
    """
    _host().send(data)


def pressed(button: str) -> bool:
    """Return True while a button is held.

    Args:
        button: left, right, up, down, a, b, x, y or menu.

    Raises:
        ValueError: there is no such button.
    """
    return check_button(button) in _host().buttons


def debug(*values: object, end: str = "\r\n") -> None:
    """Print on the serial port, between the frames. The firmware turns each LF into CR LF.

    Args:
        values: printed with spaces between them.
        end: printed after them. Give "" to act like C++'s ``blit::debug``, which adds nothing.
    """
    _host().firmware.print((" ".join(map(str, values)) + end).encode(errors="replace"))
