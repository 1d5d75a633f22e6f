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
    from .testing.console import ConsoleUnderTest
    from .testing.programs import port_lock

    def read_marker(game: str | Path = "echo", **options: Any) -> tuple[Any, dict[str, Any]]:
        return _find(request, game), _find_types(request, options)

    marker = request.node.get_closest_marker("vgc_console")
    path, options = read_marker(*marker.args, **marker.kwargs) if marker else read_marker()
    console = ConsoleUnderTest(path, **options)
    _checks.setdefault(request.node, []).append(console.check)
    _add_reports(request, console.report)
    with port_lock(path), console:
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
def _vgc_start(request: pytest.FixtureRequest) -> Iterator[Callable[..., Any]]:
    """Starts a game or a pair, in place of this test's last one and with the same save files."""
    from .programs.desktop.process import CAN_MOVE_SAVES
    from .programs.kinds import Kind, kind_of
    from .programs.saves import saves_folder

    def start(make: Callable[..., Any], paths: list[Any], *args: Any, **options: Any) -> Any:
        running.close()
        paths = [_find(request, path) for path in paths if path]
        if CAN_MOVE_SAVES or all(kind_of(path) is Kind.BLIT for path in paths):
            options.setdefault("saves", saves)
        started = make(*paths, *args, **_find_types(request, options))
        _checks.setdefault(request.node, []).append(started.check)
        _add_reports(request, started.report)
        return running.enter_context(started)

    with saves_folder(None) as saves, ExitStack() as running:
        yield start


@pytest.fixture
def vgc_desktop_game(_vgc_start: Callable[..., Any]) -> Callable[..., DesktopGame]:
    """A function that starts a desktop build or a ``.blit`` headless, and links to it.

    It takes the program, its arguments, ``timeout=15``, ``saves=None`` and ``seed=None``, and
    returns an object with ``link``, ``output``, ``press``, ``screenshot``, and ``process`` or
    ``console``. It raises ``AssertionError`` if the game does not link in time. A second call
    restarts the game, with the same save files; ``vgc_desktop_pair`` runs two.
    """
    from .testing.desktop_game import DesktopGame

    return lambda program, *args, **options: _vgc_start(DesktopGame, [program], *args, **options)


@pytest.fixture
def vgc_desktop_pair(_vgc_start: Callable[..., Any]) -> Callable[..., DesktopPair]:
    """A function that starts two desktop builds or ``.blit`` files headless, and bridges them.

    It takes the program, optionally another, and ``args=()``, ``types=None``, ``convert=None``,
    ``delay=0``, ``jitter=0``, ``max_message=512``, ``timeout=15``, ``saves=None``, ``seed=None``
    and ``expect_desync=False``. It returns ``(a, b, traffic)`` once they have linked, or at once if
    the timeout is None, and raises ``AssertionError`` if they do not. A crash or a desync fails the
    test. A second call restarts both, with the same save files.
    """
    from .testing.desktop_pair import PairRunner

    return lambda program, other=None, **options: _vgc_start(
        PairRunner, [program, other], **options
    )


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
    """Return the file of that name beside the test, unless it is built in or exists as given."""
    from .programs.kinds import BUILT_IN

    test_file = getattr(request.node, "path", None) or request.node.fspath  # Before pytest 7.
    beside = Path(test_file).parent / path
    return path if path in BUILT_IN or Path(path).is_file() or not beside.exists() else beside


def _find_types(request: pytest.FixtureRequest, options: dict[str, Any]) -> dict[str, Any]:
    types = options.get("types")
    return options | {"types": _find(request, types)} if isinstance(types, str | Path) else options


def _add_reports(request: pytest.FixtureRequest, *reports: Callable[[], str]) -> None:
    _reports.setdefault(request.node, []).extend(reports)
