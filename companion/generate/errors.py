"""Why ``vgc cpp`` may refuse."""

from vgc_multiplayer.errors import Error


class GenerateError(Error):
    """The game cannot go on a console as it is, or a file is in the way. The text has the cure."""
