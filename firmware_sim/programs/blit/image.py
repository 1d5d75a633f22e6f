"""Reading a ``.blit`` file, and saying why a file is not one that the console could run."""

import struct
import zlib
from pathlib import Path
from typing import NamedTuple

API_VERSION = (0, 6)
OLDEST_API = (0, 2)
FLASH_LIMIT = 4 << 20
"""Bytes of flash that a game may take."""

BUILD_ADVICE = "build a .blit with the preset vgc-blit, or with `chilichip run --console`"

_HEADER = struct.Struct("<4s4IB3x2HI")
_METADATA = struct.Struct("<8sHI16x25s129s17s17s")
_BEFORE_METADATA = 10  # Its tag and its length, which the length does not count.
_TYPE_METADATA = struct.Struct("<8s17s129s")
_RP2350, _RP2040 = 3, 2
_GAME_FLASH = range(0x1004_0000, 0x1100_0000)  # The console's OS has the first 256 KB.


class ImageError(Exception):
    """The file cannot be run. The text has the cause and the cure."""


class Metadata(NamedTuple):
    """What the game says of itself, in the order of the SDK's ``GameMetadata``."""

    title: bytes = b"_unknown"
    author: bytes = b""
    description: bytes = b""
    version: bytes = b""
    url: bytes = b""
    category: bytes = b"none"


class Image(NamedTuple):
    """A game's flash: its bytes, where they go, and the addresses of its three functions."""

    path: Path
    data: bytes
    address: int
    render: int
    tick: int
    init: int
    metadata: Metadata


def read_image(path: Path) -> Image:
    """Read and check a file. Raises ``ImageError``."""
    if not path.is_file():
        raise ImageError(f"there is no program {str(path)!r}; build the game, and give its path")
    try:
        with path.open("rb") as file:
            data = file.read(FLASH_LIMIT + 1)
    except OSError as error:
        raise ImageError(f"cannot read {path}: {error.strerror}") from None
    try:
        return _parse(path, data)
    except ImageError as error:
        raise ImageError(f"{path} {error}") from None


def _parse(path: Path, data: bytes) -> Image:
    if data.startswith(b"UF2\n"):
        raise ImageError(
            f"is a .uf2, a build for the console that would replace its OS; {BUILD_ADVICE}"
        )
    if data.startswith(b"\x7fELF"):
        raise ImageError("is an .elf, and not a .blit; give the .blit that was built beside it")
    if data.startswith(b"RELO"):
        raise _for_another_chip("the 32blit's STM32")
    if not data.startswith(b"BLIT") or len(data) < _HEADER.size:
        raise _damaged("it does not begin with a .blit's header")
    _, render, tick, init, size, device, major, minor, address = _HEADER.unpack_from(data)
    if device != _RP2350:
        chips = {0: "the 32blit's STM32", 1: "the 32blit's STM32", _RP2040: "the RP2040"}
        raise _for_another_chip(chips.get(device, f"another chip (device {device})"))
    _check_version((major, minor))
    if len(data) > FLASH_LIMIT:
        raise ImageError("is larger than a game's 4 MB of flash; make its assets smaller")
    if size > len(data):
        raise _damaged(f"it has {len(data):,} of its {size:,} bytes")
    if address not in _GAME_FLASH or address % 4096:
        raise _damaged(f"it asks to be loaded at {address:#010x}")
    if not all(address < entry < address + size and entry & 1 for entry in (render, tick, init)):
        raise _damaged("its header points at no code")
    return Image(path, data, address, render, tick, init, _parse_metadata(data, size))


def _check_version(version: tuple[int, int]) -> None:
    built, oldest, newest = ("{}.{}".format(*each) for each in (version, OLDEST_API, API_VERSION))
    served = f"and the simulator serves {oldest} to {newest}"
    if version > API_VERSION:
        raise ImageError(
            f"needs the newer API {built}, {served}; update vgc-multiplayer, or use an older SDK"
        )
    if version < OLDEST_API:
        raise ImageError(f"was built for API {built}, {served}; build it with a newer SDK")


def _parse_metadata(data: bytes, size: int) -> Metadata:
    """Only metadata may follow the game. Anything else means that bytes were lost or added."""
    if len(data) == size:
        return Metadata()
    if not b"BLITMETA".startswith(data[size : size + 8]):
        raise _damaged("it does not end where its header says")
    if len(data) < size + _METADATA.size:
        raise _damaged("its metadata is cut short")
    _, length, checksum, title, description, version, author = _METADATA.unpack_from(data, size)
    if len(data) < size + _BEFORE_METADATA + length:
        raise _damaged("its metadata is cut short")
    if checksum and checksum != zlib.crc32(data[:size]):
        raise _damaged("its checksum is wrong")
    fields = [title, author, description, version]
    rest = data[size + _METADATA.size :]
    if rest.startswith(b"BLITTYPE") and len(rest) >= _TYPE_METADATA.size:
        _, category, url = _TYPE_METADATA.unpack_from(rest)
        fields += [url, category]
    return Metadata(*(field.partition(b"\0")[0] for field in fields))


def _damaged(cause: str) -> ImageError:
    return ImageError(f"is damaged: {cause}; build it or download it again")


def _for_another_chip(chip: str) -> ImageError:
    return ImageError(f"was built for {chip}, and the console has an RP2350; {BUILD_ADVICE}")
