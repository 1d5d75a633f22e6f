"""The programs compile for the console's chips, with warnings as errors, and Pong is small."""

import pytest

from support import builds

pytestmark = pytest.mark.skipif(not builds.has(builds.ARM), reason=f"needs {builds.ARM}")

HELPERS = ("mem", "str", "__aeabi_f", "__aeabi_i", "__aeabi_u", "__aeabi_l", "__gnu_thumb1_case")


@pytest.fixture
def compiled(once, headers):
    def compiled(chip, source):
        flags = f"-I{headers}", "-Wstack-usage=400"
        return once(
            f"{source.stem}-{chip}.o", lambda path: builds.for_console(path, chip, *flags, source)
        )

    return compiled


@pytest.mark.parametrize("chip", builds.CHIPS)
@pytest.mark.parametrize("program", ["the example", "a starting main.cpp"])
@pytest.mark.slow
def test_it_needs_no_heap_exceptions_or_doubles(compiled, headers, chip, program):
    source = builds.PONG if program == "the example" else headers / "main.cpp"
    listed = builds.run("arm-none-eabi-nm", "--undefined-only", compiled(chip, source))
    needed = [name for name in listed.split() if name != "U" and "4blit" not in name]
    assert "memcpy" in needed
    assert [name for name in needed if not name.startswith(HELPERS) or "2d" in name] == []


def test_pong_is_within_its_budget(compiled):
    flash, ram = builds.footprint(compiled("M33", builds.PONG))
    assert flash < 8192 and ram < 4096
    assert len(builds.PONG.read_text("utf-8").splitlines()) < 80
