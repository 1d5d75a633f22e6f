"""The keys that cause faults in a simulated console."""

from firmware_sim import Console

KEYS = {
    "u": "unplug / replug",
    "r": "reboot",
    "s": "suspend USB / resume",
    "n": "stall USB reception",
    "h": "hang the game / resume",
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
        if key in ("u", "s", "h", "m", "d"):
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
