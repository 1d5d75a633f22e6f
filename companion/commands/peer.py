"""A command's peer: an endpoint, or a program that the command starts."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from firmware_sim.players import Player, make_player
from vgc_multiplayer import Link

from ..gui.windows import has_display, has_windows, run_consoles
from ..terminal.signals import run_link
from ..traffic.runner import Runner
from .options import EndpointType, UserPath
from .sim import game_errors, report_finding

T = TypeVar("T")


class _ProgramPath(str):
    """An argument that names a regular file."""


class EndpointOrProgram(EndpointType):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if ctx and param and ctx.get_parameter_source(param.name or "") is ParameterSource.DEFAULT:
            return super().convert(value, param, ctx)  # A file that is called usb is not meant.
        if os.path.isfile(path := UserPath().convert(value, param, ctx)):
            return _ProgramPath(path)
        if path.lower().endswith((".blit", ".elf", ".exe")):
            self.fail(f"there is no file {value}.", param, ctx)
        return super().convert(value, param, ctx)


class Peer:
    """``is_watched`` gives a program a window, where there is a display."""

    def __init__(self, name: str, max_message: int, timeout: float, *, is_watched: bool) -> None:
        self._name, self._max_message, self._timeout = name, max_message, timeout
        self._is_watched = is_watched
        self._player: Player | None = None

    def run(self, job: Callable[[Link, Runner], T]) -> T:
        """Call ``job`` once linked. If a program ends early, that is given as the failure."""
        if not isinstance(self._name, _ProgramPath):
            link = Link(self._name, max_message=self._max_message)
            with run_link(link, self._timeout) as runner:
                runner.wait_connected()
                return job(link, runner)
        is_shown = self._is_watched and has_display()
        with game_errors():
            self._player = player = make_player(
                self._name, screen="real" if is_shown else "none", max_message=self._max_message
            )
            if player.console:
                player.console.finding_recorded = report_finding
            with player, run_link(player.link, self._timeout) as runner:
                runner.on_poll = self._check_running
                try:
                    runner.wait_connected()
                except click.ClickException:
                    if player.not_enabled and not runner.stop:
                        raise click.ClickException(f"{player.not_enabled}.") from None
                    raise
                if not (player.console and is_shown and has_windows()):
                    return job(player.link, runner)
                with ThreadPoolExecutor(1) as pool:  # A window needs the main thread.
                    result = pool.submit(job, player.link, runner)
                    try:
                        run_consoles({"": player.console}, result.done)
                    finally:
                        runner.stop.request()
                return result.result()

    def _check_running(self) -> None:
        player = self._player
        if player and not player.link.has_waiting and (ending := player.ending()):
            raise ending
