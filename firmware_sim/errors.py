"""The simulator's exceptions."""

from vgc_multiplayer.errors import Error


class GameError(Error):
    """A game could not be loaded, raised an exception or crashed.

    The text holds a Python game's traceback, or a program's last output.
    """


class ProgramError(GameError, OSError):
    """A desktop build or a ``.blit`` could not be started."""


class ProgramQuitError(GameError):
    """A program ended normally, as a desktop build does when its window is closed."""


class NoScreenError(GameError):
    """There is no virtual screen on which to press a program's buttons, or to photograph it."""
