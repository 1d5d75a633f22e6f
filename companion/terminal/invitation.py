"""Getting an invitation from a person: among a command's words, or by asking for it."""

import contextlib
import re
import sys
from collections.abc import Sequence

import click

from vgc_multiplayer.pipe.transports.endpoint import Invitation, parse_endpoint, parse_invitation
from vgc_multiplayer.pipe.transports.invitation import MAX_TEXT

from ..endpoints import typed_endpoint
from .output import say

# Endpoints that cannot be English words, and so are recognised anywhere in a pasted sentence.
_ENDPOINT_WORD = re.compile(
    r"usb|auto|(usb|auto|listen|connect|tls|serial|share):.+|COM[0-9]+|/[^#]+", re.DOTALL
)
_PUNCTUATION = "`'\"\u201c\u201d(),.!"


def split_invitation_and_endpoint(words: Sequence[str]) -> tuple[str | None, str]:
    """Return the invitation, or None if none was given, and the game's endpoint.

    The shell cuts a pasted message into words, and any one of them may be the endpoint.

    Raises:
        ValueError: The invitation or the endpoint is wrong, or either is given twice.
    """
    words = [word for word in words if word.strip()]
    if len(words) == 1 and not _invitation_in(words) and _is_endpoint(words[0]):
        return None, typed_endpoint(words[0])
    if _ends_with_endpoint(words):
        message, endpoints = words[:-1], words[-1:]
    else:
        message = [word for word in words if not _endpoint_in(word)]
        endpoints = list(dict.fromkeys(filter(None, map(_endpoint_in, words))))
    if len(endpoints) > 1:
        raise ValueError("more than one word names an endpoint; put the invitation in quotes")
    endpoint = typed_endpoint(endpoints[0]) if endpoints else "usb"
    return str(parse_invitation(" ".join(message))) if message else None, endpoint


def ask_for_invitation() -> str:
    """Read lines until one holds an invitation, since a pasted message may have several."""
    problem = "no invitation was given"
    at_terminal = bool(sys.stdin and sys.stdin.isatty())
    if at_terminal:
        click.get_current_context().call_on_close(_discard_unread_input)
    click.echo("Paste your friend's invitation: ", nl=not at_terminal, err=True)
    while sys.stdin and (line := sys.stdin.readline(MAX_TEXT + 1)):
        try:
            return str(parse_invitation(line))
        except ValueError as error:
            if any(map(str.isdigit, line)):
                problem = str(error)
            if at_terminal:
                say(str(error))
                click.echo("Paste it again, or press Ctrl-C: ", nl=False, err=True)
    raise click.UsageError(f"{problem}.")


def _ends_with_endpoint(words: Sequence[str]) -> bool:
    """Whether the last word stands where ``INVITATION ENDPOINT`` puts the endpoint."""
    invitation = _invitation_in(words[:-1])
    if not invitation or invitation == _invitation_in(words[:-2]):
        return False
    if _is_endpoint(words[-1]):  # Unless it is the end of a relay's name that a space has cut.
        return ":" in words[-1] or invitation == _invitation_in(words)
    # After a bare invitation, one more word may be a mistyped endpoint, which must be refused.
    is_bare = words[0][0].isdigit() and invitation == _invitation_in(words)
    return is_bare and words[-1][0].isalnum() and not _endpoint_in(words[-1])


def _endpoint_in(word: str) -> str | None:
    word = word.strip(_PUNCTUATION)
    return word if _ENDPOINT_WORD.fullmatch(word) else None


def _invitation_in(words: Sequence[str]) -> Invitation | None:
    with contextlib.suppress(ValueError):
        return parse_invitation(" ".join(words))
    return None


def _is_endpoint(word: str) -> bool:
    with contextlib.suppress(ValueError):
        return not isinstance(parse_endpoint(typed_endpoint(word)), Invitation)
    return False


def _discard_unread_input() -> None:
    """Drop the rest of a pasted message, which the shell would otherwise run as commands."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        with contextlib.suppress(termios.error):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
