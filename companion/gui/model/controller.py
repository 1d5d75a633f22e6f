"""The link behind the companion's window, on a thread of its own.

That thread stamps and records each message as it arrives, whatever the window is doing. The window
asks it for things with ``_call``, and collects the records with ``take``.
"""

import contextlib
import itertools
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Self

from vgc_multiplayer import Link
from vgc_multiplayer.pipe.link.base import CONSOLE_MAX_MESSAGE
from vgc_multiplayer.pipe.transports.ports import list_ports
from vgc_multiplayer.pipe.waiting.job import Job
from vgc_multiplayer.text import printable

from ...endpoints import typed_endpoint
from ...traffic.capture import CaptureError, Record, Recorder
from ...traffic.compose import compose, explain_refusal
from ...traffic.decode import Types
from ...traffic.pages import open_page
from ...traffic.runner import STOP_CHECK
from ...traffic.tap import Tap

MAX_WAITING = 64 << 20
"""Bytes of records that the window has not collected, each counting ``_OVERHEAD`` more."""

_OVERHEAD = 200  # What Python spends to keep a record, so that empty messages count too.
_NOTICE_TIME = 6.0
_ERROR_TIME = 18.0
_STANDARD_ENDPOINTS = {
    "usb": "the first console that answers",
    "auto": "a desktop build on this computer",
    "listen": "a game on the network",
}


class Notice:
    """The line at the foot of the window. Any thread may set it."""

    def __init__(self) -> None:
        self._latest = "", False, 0.0

    @property
    def current(self) -> tuple[str, bool]:
        """The text, empty once it has expired, and whether it is an error."""
        text, is_error, until = self._latest
        return (text, is_error) if time.perf_counter() < until else ("", False)

    def show(self, text: str) -> None:
        self._latest = printable(text), False, time.perf_counter() + _NOTICE_TIME

    def error(self, text: str) -> None:
        self._latest = printable(text), True, time.perf_counter() + _ERROR_TIME


class Controller:
    """Runs for a ``with`` block, which raises whatever ended its thread.

    Args:
        endpoint: Where the game is.
        types: For typed messages that are sent.
        released: Leave the port alone until the user asks for it.
        max_message: The largest message for a console.
        clock: Stamps the records.
    """

    switchable = True
    """True if the user may pick another device."""

    def __init__(
        self,
        endpoint: str,
        types: Types | None = None,
        *,
        released: bool = False,
        max_message: int = CONSOLE_MAX_MESSAGE,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self.types, self.endpoint, self.released = types, endpoint, released
        self.notice = Notice()
        self._max_message = max_message
        self.link = Link(endpoint, max_message=max_message)
        self.tap = Tap(self._collect, clock=clock)
        self.tap.attach(self.link)
        self.poll: Callable[[float], object] = self.link.poll
        """The body of the thread's loop. Picking another device resets it to that link's poll."""
        self.connected, self.status = False, ""
        self.recorder: Recorder | None = None
        self.skipped = 0
        """How many records the window was too far behind to take. A recording has them all."""
        self.error: BaseException | None = None
        self._first_endpoint = endpoint
        self._consoles: dict[str, str] = {}
        self._scan: Job[dict[str, str]] | None = None
        self._calls: deque[Callable[[], object]] = deque()
        self._unflushed: list[Record] = []
        self._waiting: deque[Record] = deque()
        self._given = self._taken = 0  # Byte counts. Each has one writer, and so needs no lock.
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="vgc-link", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._call(lambda: None)
        self._thread.join()
        if self.error:
            raise self.error

    @property
    def recording(self) -> bool:
        return self.recorder is not None and self.recorder.recording

    @property
    def ports(self) -> Sequence[Link]:
        """The links that ``toggle_port`` releases and takes back."""
        return [self.link]

    def recordings(self) -> list[str]:
        """The files that are being recorded to."""
        return [self.recorder.path] if self.recorder and self.recording else []

    def take(self, count: int, size: int) -> list[Record]:
        """Collect waiting records, up to ``count`` of them or about ``size`` bytes."""
        records: list[Record] = []
        while self._waiting and len(records) < count and size > 0:
            records.append(record := self._waiting.popleft())
            size -= len(record.data)
        self._taken += _cost(records)
        return records

    def choices(self) -> dict[str, str]:
        """Endpoints to pick from, with a few words on each."""
        if self._scan and self._scan.done:
            with contextlib.suppress(Exception):  # The link's own status reports a failing scan.
                self._consoles = self._scan.result()
            self._scan = None
        return (
            {self._first_endpoint: "where this window started"}
            | self._consoles
            | _STANDARD_ENDPOINTS
        )

    def rescan(self) -> None:
        self._scan = self._scan or Job(_port_choices)

    def connect(self, endpoint: str) -> bool:
        """Change to another device. False if that is no endpoint."""
        try:
            endpoint = typed_endpoint(endpoint)
            link = Link(endpoint, max_message=self._max_message)
        except (ValueError, ImportError) as error:
            self.notice.error(str(error))
            return False

        def change() -> None:
            self._disconnect()
            self.link, self.poll = link, link.poll
            self.tap.attach(link)
            link.enable()
            open_page(link)

        self.endpoint, self.released = endpoint, False
        self._call(change)
        return True

    def toggle_port(self) -> None:
        self.released = not self.released
        self._call(self._disconnect if self.released else self._take_ports)

    def send(self, text: str, *, as_hex: bool) -> bool:
        """False, with a notice of why, if the text is no message or nobody is connected."""
        try:
            message = compose(text, self.link, self.types, as_hex=as_hex)
        except ValueError as error:
            self.notice.error(f"Not sent: {error}.")
            return False
        self._call(lambda: self._send(message))
        return self.connected

    def record_to(self, path: str, *, overwrite: bool = False) -> None:
        """Raises ``CaptureError`` if the file cannot be made."""
        recorder = Recorder(path, self.notice.error, overwrite=overwrite)

        def start() -> None:
            self._stop_recording()
            self.recorder = recorder
            recorder.add_all(self.current_connects())
            if recorder.recording:
                self.notice.show(f"Recording to {os.path.abspath(path)}")

        self._call(start)

    def toggle_recording(self) -> None:
        if self.recording:
            self._call(self._stop_recording)
            return
        stem = time.strftime("capture-%Y%m%d-%H%M%S")
        names = (f"{stem}{f'-{n}' if n > 1 else ''}.jsonl" for n in itertools.count(1))
        try:
            self.record_to(next(name for name in names if not os.path.lexists(name)))
        except CaptureError as error:
            self.notice.error(error.message)

    def _call(self, function: Callable[[], object]) -> None:
        # The link's own queue is used only to wake it: a link that is replaced would lose the call.
        self._calls.append(function)
        self.link.call_soon(lambda: None)

    # The rest runs on the link's thread.

    def current_connects(self) -> list[Record]:
        """A connect record for each present peer, with which a new recording must start."""
        link = self.link
        return [self.tap.describe_change(link, True, link.status)] if link.connected else []

    def _run(self) -> None:
        try:
            with contextlib.ExitStack() as stack:
                stack.callback(self._stop_recording)
                stack.callback(self._flush_records)
                if self.switchable:
                    stack.callback(self._disconnect)
                    if not self.released:
                        self.link.enable()
                while self._calls or not self._stopping:
                    self._step()
        except BaseException as error:
            self.error = error

    def _step(self) -> None:
        while self._calls:
            self._calls.popleft()()
            self._flush_records()
        self.connected, self.status = self._is_linked(), self._link_status()
        self.poll(0 if self._stopping else STOP_CHECK)
        self.connected = self._is_linked()
        self._flush_records()

    def _is_linked(self) -> bool:
        return self.link.connected

    def _link_status(self) -> str:
        return self.link.status

    def _collect(self, record: Record) -> None:
        self._unflushed.append(record)

    def _flush_records(self) -> None:
        """Record and queue a whole poll's records at once, since each write gives up the GIL."""
        records, self._unflushed = self._unflushed, []
        if self.recorder:
            self.recorder.add_all(records)
        if records and self._given - self._taken > MAX_WAITING:
            connects = [record for record in records if record.kind == "connected"]
            self.skipped += len(records) - len(connects)
            self.notice.error(
                f"The window fell behind and skipped {self.skipped:,} records. "
                "A recording skips none."
            )
            records = connects  # Keep these: they say which layout later messages have.
        self._given += _cost(records)
        self._waiting.extend(records)

    def _send(self, message: bytes) -> None:
        try:
            if not self.tap.send(self.link, message):
                self.notice.error("Not sent: nobody is connected.")
        except ValueError as error:  # The peer has changed since the message was composed.
            self.notice.error(f"Not sent: {explain_refusal(error)}.")

    def _stop_recording(self) -> None:
        if self.recorder and self.recording:
            self.recorder.close()
            self.notice.show(f"Saved {self.recorder.count:,} records in {self.recorder.path}")

    def _disconnect(self) -> None:
        for link in self.ports:
            link.disable()
            link.poll()  # Delivers the disconnect to the tap.

    def _take_ports(self) -> None:
        for link in self.ports:
            link.enable()


def _cost(records: list[Record]) -> int:
    return sum(len(record.data) + len(record.text) + _OVERHEAD for record in records)


def _port_choices() -> dict[str, str]:
    return {
        f"{'usb' if port.console else 'serial'}:{port.device}": printable(
            port.console or port.description
        )
        for port in list_ports()
        if port.usb_id
    }
