"""The process in which a ``.blit`` runs.

It is apart from the simulator so that a fault in Unicorn, which is native code running an untrusted
file, ends nothing else; and so that the game does not wait for the simulator's threads at each call
that it makes. It answers each line of JSON on stdin with one on stdout, and ends when stdin does.
"""

import base64
import json
import sys
from pathlib import Path
from typing import Any

from .api import Api, Exit
from .chip import Fault
from .image import ImageError, read_image

_OBSERVATIONS = ("picture", "usage")  # These leave the clock alone, or looking would change a game.


class Worker:
    """Each public method is a request. What it returns is the reply's ``result``."""

    def __init__(self, path: str, name: str, saves: str, seed: int, sandbox: bool) -> None:
        self._name, self._image = name, read_image(Path(path))
        self._api = Api(self._image, Path(saves), seed, sandbox=sandbox)
        self._now = 0
        self._waited = 0  # Milliseconds that the game's own waiting has put its clock ahead.

    def answer(self, request: str, usb: list[bool], now: int, *arguments: Any) -> dict[str, Any]:
        """Carry out a request at the console's time ``now``, in milliseconds."""
        api, chip = self._api, self._api.chip
        api.enabled, api.peer_connected, api.usb_connected = usb
        if request not in _OBSERVATIONS:
            self._waited = max(self._waited, chip.microseconds // 10_000 * 10 - now)
            self._now = now + self._waited
            chip.microseconds = max(chip.microseconds, 1000 * self._now)
        reply: dict[str, Any] = {}
        try:
            reply["result"] = getattr(self, request)(*arguments)
        except Exit:
            reply["exited"] = True
        except Fault as fault:
            from .crash import describe_crash  # Only now, as pyelftools is slow to import.

            description = chip.limit_time(describe_crash, fault, self._image, chip)
            reply["error"] = f"{self._name} {description}"
        return reply | {"events": api.take_events()}

    def init(self) -> None:
        self._api.init()
        self._api.render(self._now)
        self._api.tick(self._now, 0)  # The SDK counts its updates from the first tick.

    def update(self, buttons: int, behind: int, draw: bool) -> None:
        """Have the game run the updates that were due ``behind`` milliseconds ago."""
        self._api.tick(self._now - behind, buttons)
        if draw:
            self._api.render(self._now)

    def receive(self, message: str) -> None:
        self._api.receive(bytes.fromhex(message))

    def skip_random(self, count: int) -> None:
        for _ in range(count):
            self._api.api_random()

    def quit(self) -> None:
        self._api.quit()

    def picture(self) -> str:
        return base64.b64encode(self._api.display.picture()).decode()

    def usage(self) -> tuple[int, int]:
        return self._api.chip.heap_peak, self._api.chip.stack_peak


def main() -> None:
    try:
        worker = Worker(*json.loads(sys.argv[1]))
    except ImageError as error:  # The file has changed since the simulator checked it.
        for _ in sys.stdin:
            print(json.dumps({"error": str(error), "events": []}), flush=True)
        return
    for line in sys.stdin:
        sys.stdout.write(json.dumps(worker.answer(*json.loads(line))) + "\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
