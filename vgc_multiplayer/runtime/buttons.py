"""The console's buttons, as a keyboard or a gamepad presses them."""

from .events import Event, Key

_KEYS = {
    "left": ["left", "pad dpleft", "pad stick left"],
    "right": ["right", "pad dpright", "pad stick right"],
    "up": ["up", "pad dpup", "pad stick up"],
    "down": ["down", "pad dpdown", "pad stick down"],
    "a": ["z", "space", "pad a"],
    "b": ["x", "pad b"],
    "x": ["c", "pad x"],
    "y": ["v", "pad y"],
    "menu": ["escape", "pad start"],
}
BUTTON_OF_KEY = {key: button for button, keys in _KEYS.items() for key in keys}


def check_button(name: str) -> str:
    """Return the name, or raise ``ValueError`` if the console has no such button."""
    if name not in _KEYS:
        raise ValueError(f"there is no button {name!r}; the buttons are {', '.join(_KEYS)}")
    return name


class Buttons:
    def __init__(self) -> None:
        self._down: set[str] = set()
        self._tapped: set[str] = set()

    def handle(self, event: Event) -> None:
        if isinstance(event, Key) and event.name in BUTTON_OF_KEY:
            is_shortcut = event.ctrl and len(event.name) == 1
            if event.down and not is_shortcut:
                self._down.add(event.name)
                self._tapped.add(event.name)
            elif not event.down:
                self._down.discard(event.name)

    def take(self) -> frozenset[str]:
        """The buttons held, and those tapped since the last call, so that no tap is missed."""
        buttons, self._tapped = self.peek(), set()
        return buttons

    def peek(self) -> frozenset[str]:
        """What ``take`` would return, without forgetting the taps."""
        return frozenset(BUTTON_OF_KEY[key] for key in self._down | self._tapped)
