"""Failures that let a command carry on, and then make its status 1."""

from collections.abc import Callable

import click


def failure_reporter() -> Callable[[str], None]:
    """Return a function with which any thread can note a failure of the running command."""
    ctx = click.get_current_context(silent=True)
    failures: list[str] = ctx.meta.setdefault(__name__, []) if ctx else []
    return failures.append


def raise_failures(ctx: click.Context) -> None:
    """End the command with the failures that were noted, if there are any."""
    if failures := ctx.meta.get(__name__):
        raise click.ClickException(f"{'; '.join(failures)}.")
