"""The console's OS as a game sees it: one table of functions, and a little shared memory."""

import contextlib
import inspect
import random
import struct
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from .chip import INBOX, OS_FLASH, SHARED_RAM, Chip, Fault
from .display import RGB565, Display
from .drive import CAPACITY, LONGEST_PATH, Drive
from .image import API_VERSION, FLASH_LIMIT, Image

FUNCTIONS = """
    set_screen_mode set_screen_palette now random exit debug open_file read_file write_file
    close_file get_file_length list_files file_exists directory_exists create_directory
    rename_file remove_file get_save_path is_storage_available enable_us_timer get_us_timer
    get_max_us_timer decode_jpeg_buffer decode_jpeg_file launch erase_game
    get_type_handler_metadata get_launch_path is_multiplayer_connected set_multiplayer_enabled
    send_message flash_to_tmp tmp_file_closed get_metadata set_screen_mode_format i2c_send
    i2c_receive set_raw_cdc_enabled cdc_write cdc_read list_installed_games can_launch
    get_screen_data set_framebuffer get_battery_level get_battery_voltage is_usb_connected
    get_system_settings set_system_settings get_system_info
""".split()  # noqa: SIM905
"""The SDK's ``APIConst``, in order. ``Api`` serves each with its method ``api_NAME``, if any."""

OUTPUT_LIMIT = 4 << 20
"""Bytes of messages and text from one call, each counting 100 more than its length."""

_TABLE, _STUBS, _LISTING_CODE = (OS_FLASH.start + offset for offset in (0x200, 0x400, 0x600))
# The members of the SDK's ``APIData``.
_BUTTONS, _MESSAGE_RECEIVED, _ON_QUIT = (SHARED_RAM.start + offset for offset in (0, 48, 60))
# The rest of the shared memory: what functions return pointers to.
_SURFACE, _SAVE_PATH, _FILE_INFO, _METADATA, _CHANNELS = (
    SHARED_RAM.start + offset for offset in (0x100, 0x180, 0x200, 0x400, 0x1000)
)
_EVENT_OVERHEAD = 100
_MAX_LISTINGS = 64
_NEXT_ENTRY = 0xFE
# list_files(path, callback) calls back into the game, so it is a loop in Thumb code.
_LISTING_LOOP = [
    0xB510,  # push {r4, lr}
    0x460C,  # mov r4, r1: the callback, a std::function
    0xDF00 | FUNCTIONS.index("list_files"),  # svc
    0xDF00 | _NEXT_ENTRY,  # svc, which puts a FileInfo's address in r0, or 0 after the last
    0xB120,  # cbz r0, to the pop
    0x4601,  # mov r1, r0
    0x4620,  # mov r0, r4
    0x68E3,  # ldr r3, [r4, #12]: its invoker
    0x4798,  # blx r3
    0xE7F8,  # b, to the second svc
    0xBD10,  # pop {r4, pc}
]
_RETURN_INSTRUCTION = 0x4770

Event = tuple[str, str | bool]
"""Something for the simulator to do: "send" or "print" some hex, "enable", or "warn"."""


class Exit(Fault):
    """The game asked to go back to the home screen."""


class Api:
    """Loads a game, calls it, and serves its calls. What it asks of USB gathers in ``events``."""

    def __init__(self, image: Image, saves: Path, seed: int, *, sandbox: bool) -> None:
        self.chip = Chip(image, self._serve, sandbox=sandbox)
        self.display = Display(self.chip)
        self.enabled = self.peer_connected = self.usb_connected = False
        """The firmware's state, which the simulator sets before each call."""
        self._image, self._sandbox = image, sandbox
        self._drive = Drive(saves)
        self._random = random.Random(seed)
        self._events: list[Event] = []
        self._events_size = 0
        self._warned: set[str] = set()
        self._listings: list[Iterator[tuple[bytes, bool, int]]] = []
        self._write_table()

    def init(self) -> None:
        if not self.chip.call(self._image.init, 0) & 0xFF:
            raise Fault("refused to start: its init() returned false")

    def tick(self, time_ms: int, buttons: int) -> None:
        self.chip.load(_BUTTONS, struct.pack("<I", buttons))
        self.chip.call(self._image.tick, time_ms)

    def render(self, time_ms: int) -> None:
        self.display.begin_frame()
        self.chip.call(self._image.render, time_ms)
        self.display.end_frame()

    def receive(self, message: bytes) -> None:
        if callback := self.chip.read_word(_MESSAGE_RECEIVED):
            self.chip.load(INBOX.start, message)
            self.chip.call(callback, INBOX.start, len(message))

    def quit(self) -> None:
        if callback := self.chip.read_word(_ON_QUIT):
            self.chip.call(callback)

    def take_events(self) -> list[Event]:
        events, self._events, self._events_size = self._events, [], 0
        return events

    def _write_table(self) -> None:
        """Point each function at ``svc NUMBER; bx lr``."""
        numbers = range(len(FUNCTIONS))
        stubs = b"".join(struct.pack("<2H", 0xDF00 | n, _RETURN_INSTRUCTION) for n in numbers)
        addresses = [_STUBS + 4 * number | 1 for number in numbers]
        addresses[FUNCTIONS.index("list_files")] = _LISTING_CODE | 1
        table = struct.pack(f"<2H{1 + len(addresses)}I", *API_VERSION, _CHANNELS, *addresses)
        self.chip.load(_TABLE, table)
        self.chip.load(_STUBS, stubs)
        self.chip.load(_LISTING_CODE, struct.pack(f"<{len(_LISTING_LOOP)}H", *_LISTING_LOOP))

    def _serve(self, number: int) -> None:
        if number == _NEXT_ENTRY:
            result = self._next_entry()
        elif number >= len(FUNCTIONS):
            raise Fault("ran an invalid instruction")
        elif method := getattr(Api, f"api_{FUNCTIONS[number]}", None):
            result = method(self, *map(self.chip.get, range(_count_arguments(method))))
        else:
            result = self._refuse(FUNCTIONS[number])
        if result is not None:
            self.chip.set(0, result)

    def _refuse(self, name: str) -> int:
        self._warn(f"{name}() is not served: it does nothing, as in the console's sandbox")
        return 0

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._events.append(("warn", text))

    def _emit(self, kind: str, value: str | bool, size: int = 0) -> None:
        self._events_size += size + _EVENT_OVERHEAD
        if self._events_size > OUTPUT_LIMIT:
            raise Fault("wrote over 4 MiB in one call, as in a loop that never returns")
        self._events.append((kind, value))

    # Time, chance and text.

    def api_now(self) -> int:
        return self.chip.read_clock() // 1000

    def api_get_us_timer(self) -> int:
        return self.chip.read_clock()

    def api_get_max_us_timer(self) -> int:
        return 0xFFFF_FFFF

    def api_random(self) -> int:
        return self._random.getrandbits(32)

    def api_debug(self, text: int) -> None:
        data = self.chip.read_text(text)
        self._emit("print", data.hex(), len(data))

    # Multiplayer.

    def api_is_multiplayer_connected(self) -> int:
        return self.enabled and self.peer_connected

    def api_set_multiplayer_enabled(self, enabled: int) -> None:
        self.enabled = bool(enabled & 0xFF)
        self._emit("enable", self.enabled)

    def api_send_message(self, data: int, size: int) -> None:
        message = self.chip.read(data, size & 0xFFFF)
        self._emit("send", message.hex(), len(message))

    # The screen.

    def api_set_framebuffer(self, address: int, size: int) -> None:
        self.display.set_framebuffer(address, size)

    def api_get_screen_data(self) -> int:
        return self.display.page

    def api_set_screen_mode_format(self, mode: int, template: int) -> int:
        display = self.display
        width, height, pixel_format = struct.unpack("<4x3i", self.chip.read(template, 16))
        pixel_format = RGB565 if pixel_format == -1 else pixel_format
        if not display.set_mode(mode & 0xFF, pixel_format, width, height):
            self._warn("the console has no such screen mode: it takes RGB565, up to 128×128")
            return False
        filled = struct.pack("<4I", display.page, display.width, display.height, RGB565)
        self.chip.write(template, filled)
        return True

    def api_set_screen_mode(self, mode: int) -> int:
        display = self.display
        display.set_default_mode(mode & 0xFF)
        surface = struct.pack("<3I24xI", display.page, display.width, display.height, RGB565)
        self.chip.load(_SURFACE, surface)
        return _SURFACE

    def api_set_screen_palette(self) -> None:
        """The console has no palette, and ignores this too."""

    # Files.

    def api_is_storage_available(self) -> int:
        return True

    def api_get_save_path(self) -> int:
        path = b".blit/%s/" % self._image.metadata.title
        for folder in (b".blit", path):
            _succeeds(self._drive.make_folder, folder)
        self.chip.load(_SAVE_PATH, path + b"\0")
        return _SAVE_PATH

    def api_open_file(self, path: int, mode: int) -> int:
        try:
            return self._drive.open(self._read_path(path), mode)
        except OSError:
            return 0

    def api_close_file(self, handle: int) -> int:
        if not self._drive.is_open(handle):
            return -1
        self._drive.close(handle)
        return 0

    def api_get_file_length(self, handle: int) -> int:
        with contextlib.suppress(OSError):
            return self._drive.length(handle) if self._drive.is_open(handle) else 0
        return 0

    def api_read_file(self, handle: int, offset: int, size: int, buffer: int) -> int:
        with contextlib.suppress(OSError):
            if self._drive.is_open(handle):
                data = self._drive.read(handle, offset, min(size, CAPACITY))
                self.chip.write(buffer, data)
                return len(data)
        return -1

    def api_write_file(self, handle: int, offset: int, size: int, buffer: int) -> int:
        data = self.chip.read(buffer, size)
        try:
            if self._drive.is_open(handle):
                self._drive.write(handle, offset, data)
                return size
        except OSError as error:
            self._warn(f"a write to a file failed: {error.strerror or error}")
        return -1

    def api_file_exists(self, path: int) -> int:
        return _succeeds(self._drive.is_file, self._read_path(path))

    def api_directory_exists(self, path: int) -> int:
        return _succeeds(self._drive.is_folder, self._read_path(path))

    def api_create_directory(self, path: int) -> int:
        return _succeeds(self._drive.make_folder, self._read_path(path))

    def api_rename_file(self, old: int, new: int) -> int:
        return _succeeds(self._drive.rename, self._read_path(old), self._read_path(new))

    def api_remove_file(self, path: int) -> int:
        return _succeeds(self._drive.remove, self._read_path(path))

    def api_list_files(self, path: int) -> None:
        if len(self._listings) >= _MAX_LISTINGS:
            raise Fault(f"nested list_files() over {_MAX_LISTINGS} deep")
        entries = []
        if self._sandbox:
            self._refuse("list_files")
        else:
            with contextlib.suppress(OSError):
                entries = self._drive.entries(self._read_path(path))
        self._listings.append(iter(entries))

    def _next_entry(self) -> int:
        if not self._listings or not (entry := next(self._listings[-1], None)):
            del self._listings[-1:]
            return 0
        name, is_folder, size = entry
        name = name[:LONGEST_PATH]
        info = struct.pack("<3I12x2I", _FILE_INFO + 32, len(name), len(name), is_folder, size)
        self.chip.load(_FILE_INFO, info + name + b"\0")
        return _FILE_INFO

    def _read_path(self, string: int) -> bytes:
        """Read a libstdc++ ``std::string``: enough of a long one for the drive to refuse it."""
        data, size = struct.unpack("<2I", self.chip.read(string, 8))
        return self.chip.read(data, min(size, LONGEST_PATH + 1))

    # The game itself, and the system.

    def api_get_metadata(self, result: int) -> None:
        at = _METADATA
        for index, text in enumerate(self._image.metadata):
            self.chip.load(at, text + b"\0")
            self.chip.write(result + 4 * index, struct.pack("<I", at))
            at += len(text) + 1

    def api_get_launch_path(self) -> int:
        return 0

    def api_get_battery_level(self) -> int:
        return 100

    def api_get_battery_voltage(self) -> int:
        return 4200

    def api_is_usb_connected(self) -> int:
        return self.usb_connected

    def api_get_system_settings(self, settings: int) -> int:
        brightness, volume, sleep_timeout = 15, 100, 0
        self.chip.write(settings, struct.pack("<2BH12x", brightness, volume, sleep_timeout))
        return True

    def api_get_system_info(self, info: int) -> int:
        sizes = FLASH_LIMIT, len(self._image.data), CAPACITY, self._drive.free
        self.chip.write(info, struct.pack("<24s24s4I", b"vgc sim", b"0" * 16, *sizes))
        return True

    def api_exit(self, is_error: int) -> None:
        raise Fault("exited with an error") if is_error & 0xFF else Exit

    # Refusals that are not a plain 0.

    def api_can_launch(self) -> int:
        unknown_type = 1
        return self._refuse("can_launch") or unknown_type

    def api_erase_game(self) -> None:
        raise Fault("called erase_game(), for which the console's sandbox stops a game")

    def api_decode_jpeg_buffer(self, result: int) -> None:
        self._refuse("decode_jpeg_buffer")
        self.chip.write(result, bytes(12))

    def api_decode_jpeg_file(self, result: int) -> None:
        self._refuse("decode_jpeg_file")
        self.chip.write(result, bytes(12))


@cache
def _count_arguments(method: Callable[..., object]) -> int:
    return len(inspect.signature(method).parameters) - 1


def _succeeds(operation: Callable[..., bool | None], *paths: bytes) -> bool:
    try:
        return operation(*paths) is not False
    except OSError:
        return False
