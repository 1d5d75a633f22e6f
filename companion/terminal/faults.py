"""The keys that cause faults in a simulated console."""

from firmware_sim import Console, GameError

KEYS = {
    "u": "unplug / replug",
    "r": "reboot",
    "s": "suspend USB / resume",
    "n": "stall USB reception",
    "h": "hang the game / resume",
    "o": "system menu open / close",
    "g": "quit the game / launch it",
    "m": "multiplayer off / on",
    "d": "debug chatter on / off",
    "f": "cut a frame short",
}


class FaultKeys:
    """Applies ``KEYS`` to a console, and remembers which faults the next press should end."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self.active: set[str] = set()
        """The keys whose fault is in force."""

    def press(self, key: str) -> str | None:
        """Start or end the key's fault, and say what happened. None for any other key."""
        console = self._console
        if console.port is None:  # Unplugged, or in the bootloader.
            self.active.add("u")
        start = key not in self.active
        if key in ("u", "s", "h", "o", "g", "m", "d"):
            self.active ^= {key}
        match key:
            case "u" if start:
                console.unplug()
                return "unplugged"
            case "u":
                console.replug()
                self.active -= {"s", "n"}
                return f"plugged in as {console.port}"
            case "r":
                console.reboot()
                self.active.clear()
                return f"rebooted, and plugged in as {console.port}"
            case "s" if start:
                console.suspend()
                return "USB suspended"
            case "n":
                console.stall_usb()
                self.active.add("n")
                return "USB reception stalled: press u twice to replug"
            case "h" if start:
                console.hang()
                return "the game hangs"
            case "s" | "h":
                console.resume()
                self.active -= {"s", "h"}
                return "resumed"
            case "o" if "g" in self.active:
                self.active.discard("o")
                return "there is no system menu at the home screen"
            case "o":
                console.menu(start)
                return "system menu open: the game is not updated" if start else "menu closed"
            case "g" if start:
                console.quit()
                self.active.discard("o")
                return "quit to the home screen"
            case "g":
                return self._launch()
            case "m":
                console.set_multiplayer(not start)
                return "multiplayer off" if start else "multiplayer on"
            case "d":
                console.chatter(start)
                return "debug chatter on" if start else "debug chatter off"
            case "f":
                console.cut_frame()
                return "wrote half a frame"
        return None

    def _launch(self) -> str:
        try:
            self._console.launch()
        except GameError as error:
            self.active.add("g")
            return str(error)
        self.active.discard("h")
        return "launched the game again"
