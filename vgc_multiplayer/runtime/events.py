"""What the user did, as plain values. Positions are in the window's own units."""

from typing import NamedTuple

from ..errors import Error


class NoDisplayError(Error):
    """No window can be opened: there is no display, or SDL2 could not be loaded."""


class Key(NamedTuple):
    """A key or a gamepad's button was pressed or released."""

    name: str
    """SDL's name in lower case ("a", "left", "return", "f3"), or for a gamepad "pad a" etc.

    A Latin letter that the keyboard's layout lacks is where a US keyboard has it.
    """
    down: bool = True
    """True for a press, and False for a release."""
    repeat: bool = False
    """The press is the keyboard's auto-repeat."""
    ctrl: bool = False
    """Ctrl was held, or the Command or Windows key, and Alt was not."""
    shift: bool = False
    """Shift was held."""


class Typed(NamedTuple):
    """Text was typed or pasted."""

    text: str
    """One or more characters."""


class Pasted(Typed):
    """The text came from the clipboard."""


class Pointer(NamedTuple):
    """The mouse moved, or its main button changed. A scene gets it in the screen's pixels."""

    x: float
    """From the left edge. It may be outside the screen."""
    y: float
    """From the top edge."""
    action: str = "move"
    """One of "move", "press" and "release"."""


class Wheel(NamedTuple):
    """The mouse wheel turned, with the pointer at this place."""

    x: float
    y: float
    notches: int
    """Positive is away from the user."""


class Closed(NamedTuple):
    """The user closed the window."""


class RightButton(NamedTuple):
    """The mouse's other button changed."""

    x: float
    y: float
    down: bool


class Dropped(NamedTuple):
    """A file was dropped on the window."""

    path: str


class Exposed(NamedTuple):
    """The window was shown, moved or resized, and should be drawn again."""


class PointerLeft(NamedTuple):
    """The mouse is no longer over the window."""


Event = Key | Typed | Pointer | Wheel | Closed
"""What a game's scene can be given."""

ToolEvent = Event | RightButton | Dropped | Exposed | PointerLeft
"""What a window with widgets needs as well."""
