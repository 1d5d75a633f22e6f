"""What a PC can do that would hurt a real console, and how to stop doing it."""

from dataclasses import dataclass

FIXES = {
    "split-length": (
        "Start a new write for each frame, and follow each odd-sized frame with one zero byte."
    ),
    "cut-frame": "Finish a begun frame before pausing, closing the port or exiting.",
    "loader-command": "Never forward raw bytes to a console; send them inside a message.",
    "answered-reply": "Reply 2 to a 1 only, never to a 2.",
    "bootloader-baud": "Open the port at 115200 baud.",
    "message-too-large": "Keep messages small: up to 512 bytes is safe on every console.",
    "not-reading": "Keep reading (polling) for as long as the port is open, or close it.",
    "not-converted": "Declare and tag every message in the types.",
}


@dataclass(frozen=True)
class Finding:
    """One mistake by the program on the PC.

    Attributes:
        kind: a fixed name, such as "cut-frame". ``docs/reference/testing.md`` lists them.
        cause: a sentence on what the PC did.
    """

    kind: str
    cause: str

    @property
    def fix(self) -> str:
        """A sentence on how to avoid it."""
        return FIXES[self.kind]

    def __str__(self) -> str:
        return f"{self.kind}: {self.cause} {self.fix}"
