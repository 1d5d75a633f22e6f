"""Fixtures for testing games and tools without hardware.

Once we are installed, pytest loads this in every run, whichever pytest and pluggy those are. So it
imports nothing of ours until a test asks, and uses only what all their versions have: no hook
wrappers (whose two styles need different versions), no stash, and no evaluated annotations.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .testing.console import ConsoleUnderTest
    from .testing.desktop_game import DesktopGame
    from .testing.desktop_pair import DesktopPair
    from .testing.link import WatchedLink

# For each running test: what may fail it once it returns, and what to show if it fails.
_checks: dict[pytest.Item, list[Callable[[], None]]] = {}
_reports: dict[pytest.Item, list[Callable[[], str]]] = {}


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "vgc_console(game, **options): how the vgc_console fixture makes its Console"
    )


@pytest.fixture
def vgc_console(request: pytest.FixtureRequest) -> Iterator[ConsoleUnderTest]:
    """A running simulated console. A finding fails the test, unless the test expects it.

    The ``vgc_console`` marker takes ``Console``'s arguments. The paths of a game and its
    types are looked for in the current folder, and then beside the test file.
    """
    from .programs.desktop.executable import is_program
    from .testing.console import ConsoleUnderTest

    def make(game: str | Path = "echo", **options: Any) -> ConsoleUnderTest:
        path = _find(request, game)
        if is_program(path):
            request.getfixturevalue("_vgc_sdk_port")
        return ConsoleUnderTest(path, **_find_types(request, options))

    marker = request.node.get_closest_marker("vgc_console")
    console = make(*marker.args, **marker.kwargs) if marker else make()
    _checks.setdefault(request.node, []).append(console.check)
    _add_reports(request, console.report)
    with console:
        yield console
        console.close_links()
        console.check(expectations=False)  # For what other fixtures did as they were torn down.


@pytest.fixture
def vgc_pair(request: pytest.FixtureRequest) -> Iterator[tuple[WatchedLink, WatchedLink]]:
    """Two connected links, the host first. Waiting on either also polls the other."""
    from .testing.link import WatchedLink

    host, guest = WatchedLink.pair()
    host.polled_with, guest.polled_with = [guest], [host]
    _add_reports(request, host.report, guest.report)
    with host, guest:
        host.wait_until(lambda: host.connected and guest.connected)
        yield host, guest


@pytest.fixture
def _vgc_saves() -> Iterator[str | None]:
    """This test's folder for save files, so that a game which it restarts finds them again."""
    from .programs.saves import saves_folder

    with saves_folder(None) as folder:
        yield folder


@pytest.fixture
def _vgc_sdk_port() -> Iterator[ExitStack]:
    """This test's turn with the SDK's one port, and whatever it has running there."""
    from .testing.desktop_game import port_lock

    with port_lock(), ExitStack() as running:
        yield running


@pytest.fixture
def vgc_desktop_game(
    request: pytest.FixtureRequest, _vgc_saves: str | None, _vgc_sdk_port: ExitStack
) -> Callable[..., DesktopGame]:
    """A function that starts a desktop build headless, and links to it.

    It takes the program, its arguments, ``timeout=15`` and ``saves=None``, and returns an object
    with ``link``, ``process``, ``output``, ``press`` and ``screenshot``. It raises
    ``AssertionError`` if the game does not link in time. A second call restarts the game, with the
    same save files; ``vgc_desktop_pair`` runs two.
    """
    from .testing.desktop_game import DesktopGame

    def start(program: Any, *args: Any, **options: Any) -> DesktopGame:
        _vgc_sdk_port.close()
        options.setdefault("saves", _vgc_saves)
        game = DesktopGame(_find(request, program), *args, **options)
        _add_reports(request, game.report)
        return _vgc_sdk_port.enter_context(game)

    return start


@pytest.fixture
def vgc_desktop_pair(
    request: pytest.FixtureRequest, _vgc_saves: str | None, _vgc_sdk_port: ExitStack
) -> Callable[..., DesktopPair]:
    """A function that starts two desktop builds headless, with a bridge between them.

    It takes the program, optionally another, and ``args=()``, ``types=None``, ``timeout=15`` and
    ``saves=None``. It returns ``(a, b, traffic)`` once they have linked, or at once if the timeout
    is None, and raises ``AssertionError`` if they do not. A crash fails the test. A second call
    restarts both, with the same save files.
    """
    from .testing.desktop_pair import PairRunner

    def start(program: Any, other: Any = None, **options: Any) -> DesktopPair:
        _vgc_sdk_port.close()
        paths = _find(request, program), other and _find(request, other)
        options.setdefault("saves", _vgc_saves)
        runner = PairRunner(*paths, **_find_types(request, options))
        _checks.setdefault(request.node, []).append(runner.check)
        _add_reports(request, runner.report)
        return _vgc_sdk_port.enter_context(runner)

    return start


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Runs after a test that passed, so that a finding fails the test and not its teardown."""
    for check in _checks.get(item, ()):
        check()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    """Add the state of the fixtures to the report of a test that failed."""
    if call.when == "call" and call.excinfo and (reports := _reports.get(item)):
        item.add_report_section("call", "vgc", "\n".join(report() for report in reports))
    elif call.when == "teardown":
        _checks.pop(item, None)
        _reports.pop(item, None)


def _find(request: pytest.FixtureRequest, path: str | Path) -> Any:
    from .programs.python import find_game

    test_file = getattr(request.node, "path", None) or request.node.fspath  # Before pytest 7.
    return find_game(path, Path(test_file).parent)


def _find_types(request: pytest.FixtureRequest, options: dict[str, Any]) -> dict[str, Any]:
    types = options.get("types")
    return options | {"types": _find(request, types)} if isinstance(types, str | Path) else options


def _add_reports(request: pytest.FixtureRequest, *reports: Callable[[], str]) -> None:
    _reports.setdefault(request.node, []).extend(reports)
