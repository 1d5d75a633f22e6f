"""The console's table of functions: files, metadata, the system's figures, and refusals."""

import struct
import zlib

import pytest

from firmware_sim import Console, GameError
from support import needs_linux, until

OPEN, READ, WRITE, CLOSE, LENGTH, _, IS_FILE, IS_FOLDER, MAKE_FOLDER, RENAME, REMOVE = range(6, 17)
SAVE_PATH, LAUNCH, METADATA, CAN_LAUNCH = 17, 24, 33, 41
BATTERY, _, USB, GET_SETTINGS, SET_SETTINGS, INFO = range(44, 50)
TO_READ, TO_WRITE = 1, 2


class Files:
    def __init__(self, game):
        self.game, self.scratch = game, game.number("A")
        self.buffer = self.scratch + 2048

    def string(self, text, slot=0):
        """Put a std::string in the game's memory."""
        at, data = self.scratch + 512 * slot, text.encode()
        self.game.ask("W", at, at + 8, len(data), data=data + b"\0")
        return at

    def call(self, function, *arguments):
        words = [
            self.string(each, slot) if isinstance(each, str) else each
            for slot, each in enumerate(arguments)
        ]
        return self.game.number("C", function, *words)

    def text_at(self, address):
        return self.game.ask("R", address, 40).partition(b"\0")[0].decode()

    def write(self, name, data, offset=0):
        self.game.ask("W", self.buffer, data=data)
        if not (handle := self.call(OPEN, name, TO_WRITE)):
            return None
        written = self.call(WRITE, handle, offset, len(data), self.buffer)
        assert self.call(CLOSE, handle) == 0
        return written

    def read(self, name):
        if not (handle := self.call(OPEN, name, TO_READ)):
            return None
        size = self.call(READ, handle, 0, 400, self.buffer)
        assert size == self.call(LENGTH, handle) and self.call(CLOSE, handle) == 0
        return self.game.ask("R", self.buffer, size)


def titled(blit, path, title):
    image = blit.read_bytes()
    fields = title, b"A test", b"v1.2", b"Us", b"BLITTYPE", b"game", b"https://example.com"
    path.write_bytes(
        image
        + struct.pack("<8sHI16x", b"BLITMETA", 362, zlib.crc32(image))
        + struct.pack("25s129s17s17s8s17s129s", *fields)
    )
    return path


def test_files_metadata_and_the_systems_figures(blit, probe, tmp_path, caplog):
    saves = tmp_path / "my saves"
    files = Files(probe(titled(blit, tmp_path / "a.blit", b"Probe"), saves=saves))
    call, game = files.call, files.game
    assert files.text_at(call(SAVE_PATH)) == ".blit/Probe/"
    assert files.write(".blit/Probe/save0", b"level 3") == 7
    assert (saves / ".blit/Probe/save0").read_bytes() == files.read("/.BLIT\\probe/SAVE0")
    assert call(MAKE_FOLDER, "maps/") and call(IS_FOLDER, "maps") and not call(IS_FILE, "maps")
    assert files.write("one", b"1") and call(RENAME, "one", "maps/two") and not files.read("one")
    assert not call(REMOVE, "maps") and not call(RENAME, "maps/two", ".blit")
    game.ask("L", files.string(""))
    game.ask("L", files.string("maps"))
    assert game.console.output.split("\n") == ["hello", ".blit 1 0", "maps 1 0", "two 0 1"]
    assert call(REMOVE, "maps/two") and call(REMOVE, "maps") and not call(REMOVE, "/")

    call(METADATA, files.buffer)
    texts = map(files.text_at, struct.unpack("<6I", game.ask("R", files.buffer, 24)))
    assert list(texts) == ["Probe", "Us", "A test", "v1.2", "https://example.com", "game"]
    assert call(BATTERY) == 100 and call(USB) == 1 and call(GET_SETTINGS, files.buffer)
    assert game.ask("R", files.buffer, 2) == bytes([15, 100]) and call(INFO, files.buffer)
    assert struct.unpack("<2I", game.ask("R", files.buffer + 56, 8)) == (4 << 20, 1021 * 4096)

    assert [call(each, 0) for each in (LAUNCH, LAUNCH, SET_SETTINGS, CAN_LAUNCH)] == [0, 0, 0, 1]
    assert caplog.text.count(" launch() is not served") == 1


@needs_linux
def test_it_reaches_nothing_outside_its_folder_or_past_its_size(blit, probe, tmp_path):
    saves, secret = tmp_path / "saves", tmp_path / "secret"
    saves.mkdir()
    secret.write_text("private")
    (saves / "link").symlink_to(secret)
    (saves / "up").symlink_to(tmp_path)
    (saves / "dangling").symlink_to(tmp_path / "new")
    files = Files(probe(titled(blit, tmp_path / "a.blit", b"../../out"), saves=saves))
    files.call(SAVE_PATH)
    escapes = ["../secret", "..\\secret", ".. /secret", str(secret), "link", "LINK", "up/secret"]
    for name in [*escapes, "dangling", "C:secret", "a\0b", "NUL", "con.txt", "x" * 300, ""]:
        assert files.read(name) is None and files.write(name, b"!") is None, name
        assert not files.call(REMOVE, name) and not files.call(RENAME, name, "mine"), name
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.blit", "saves", "secret"]
    assert secret.read_text() == "private"

    assert files.write("big", b"!", 4 << 20) == files.write("big", b"!", -2) == -1
    assert files.write("big", b"!", 3 << 20) == 1 and files.write("more", b"!", 1 << 20) == -1
    assert files.call(REMOVE, "big") and files.write("more", b"!", 1 << 20) == 1
    assert [bool(files.call(OPEN, "more", TO_READ)) for _ in range(17)] == [True] * 16 + [False]
    assert files.call(WRITE, 1, 0, 1, files.buffer) == files.call(CLOSE, 12345) == -1


@needs_linux
@pytest.mark.slow
def test_renaming_puts_no_link_in_the_place_of_an_open_file(probe, tmp_path):
    saves, secret = tmp_path / "saves", tmp_path / "secret"
    (saves / "theirs").mkdir(parents=True)
    secret.write_text("private")
    (saves / "theirs/file").symlink_to(secret)
    files = Files(probe(saves=saves))
    assert files.call(MAKE_FOLDER, "mine") and files.write("mine/file", b"!")
    handle = files.call(OPEN, "mine/file", TO_READ | TO_WRITE)
    assert files.call(RENAME, "mine", "aside") and files.call(RENAME, "theirs", "mine")
    assert files.call(READ, handle, 0, 7, files.buffer) == -1 and files.call(LENGTH, handle) == 0
    assert files.call(WRITE, handle, 0, 1, files.buffer) == -1 and secret.read_text() == "private"


@pytest.mark.slow
def test_a_name_that_only_resembles_a_windows_device_is_allowed(probe):
    files = Files(probe())
    assert [files.write(name, b"!") for name in ("Coma", "comp.dat", "console")] == [1] * 3
    assert [files.write(name, b"!") for name in ("COM1", "lpt².dat")] == [None] * 2


@pytest.mark.slow
def test_saves_are_temporary_by_default_and_outlast_a_reboot(probe):
    files = Files(probe())
    files.write("kept", b"yes")
    files.game.link.disable()
    files.game.console.reboot()
    files.game.link.enable()
    until(lambda: files.game.link.connected, files.game.link)
    assert files.read("kept") == b"yes"
    assert Files(probe()).read("kept") is None


def test_a_folder_that_holds_more_than_the_drive_is_refused(blit, tmp_path):
    (tmp_path / "holiday.mp4").write_bytes(bytes(5 << 20))
    with pytest.raises(GameError, match="more than the drive's 4 MiB"):
        Console(blit, saves=tmp_path).start()
