"""The ``vgc`` command: it loads a sub-command, and turns I/O errors into an exit status."""

import logging
import os
import sys
from importlib import import_module
from typing import Any

import click

from .failures import raise_failures
from .privacy import hide_secret_arguments
from .terminal.streams import set_up_streams

# To add a command, write ``commands/NAME.py`` and give it a line here. The summaries are not in
# those modules, so that ``vgc --help`` need not import them.
COMMANDS_BY_JOB = {
    "Get started": {
        "demo": "Link to a simulated console and watch the traffic.",
        "devices": "List the serial ports, the likely consoles and the games nearby.",
        "doctor": "Find out why an endpoint does not link.",
    },
    "Watch and drive a game": {
        "monitor": "Show a game's traffic as it comes.",
        "gui": "Plot and inspect it, or a capture, in a window.",
        "send": "Send one message.",
        "put": "Send a file of any size to a game that has vgc::Files.",
        "get": "Fetch one from it.",
        "echo": "Send every message straight back.",
        "ping": "Time an echoing peer.",
        "show": "Print a capture.",
        "replay": "Play one side of a capture to a live peer.",
    },
    "Make and test a game": {
        "sim": "Run a simulated console on a serial port.",
        "pair": "Start two builds of a game, and watch them play.",
        "types": "Show a C++ header's message layouts, or write them as Python.",
        "cpp": "Write the C++ with which a console plays your game.",
    },
    "Play together": {
        "play": "Play a sample game, or your own.",
        "share": "Offer a game to a friend, with a short invitation.",
        "join": "Connect a game to the friend who invited you.",
        "bridge": "Join any two endpoints.",
    },
    "Host for others": {
        "serve": "Run a dedicated server.",
        "rooms": "List a server's public rooms.",
        "site": "Write a web page at which friends play by opening a link.",
        "relay": "Pair friends on different networks.",
    },
}
COMMANDS = {name: text for job in COMMANDS_BY_JOB.values() for name, text in job.items()}


class _Vgc(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__package__}.commands.{cmd_name}").command
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand:  # Click suggests only among commands that are loaded.
            raise click.NoSuchCommand(args[0], possibilities=COMMANDS, ctx=ctx) from None

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        names = [name for name in COMMANDS if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [*(CompletionItem(name, help=COMMANDS[name]) for name in names), *options]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for job, commands in COMMANDS_BY_JOB.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), text) for name, text in commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:  # As under `| head`: the reader has what it wanted.
            for stream in (sys.stdout, sys.stderr):
                try:
                    stream.flush()
                except BrokenPipeError:  # Or the interpreter's own flush would fail at exit.
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            result = None
        except ImportError as error:
            from vgc_multiplayer.errors import Error  # Here, so that --help loads no library.

            if not isinstance(error, Error):  # Ours says which extra to install.
                raise
            raise click.ClickException(str(error)) from None
        except OSError as error:  # Such as a full disk behind stdout.
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}.") from None
        raise_failures(ctx)
        return result


@click.group(cls=_Vgc, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="vgc-multiplayer")
def vgc() -> None:
    """Watch, drive, record and bridge a VGC Zero game.

    \b
    An ENDPOINT says where the game is:
      usb[:WHICH]           a console (the default); WHICH is a serial number or port
      auto[:PORT]           a desktop build on this computer
      listen[:[HOST:]PORT]  wait for a game to connect
      connect:HOST[:PORT]   connect to a game that listens
      HOST[:PORT]           the same, for localhost, an IP address or a dotted name
      tls:HOST[:PORT]       connect to a server over TLS, checking its certificate
      serial:PORT[@BAUD]    any other serial peer
      web:PAGE.html         a web build, which is opened in your browser
      share[:HOST[:PORT]]   wait for a friend, at that relay or on this network
      join:INVITATION       join a friend, with their invitation

    Example: vgc demo
    """


def main() -> None:
    hide_secret_arguments(sys.argv[1:])
    set_up_streams()
    # The commands report their links' status themselves.
    logging.getLogger("vgc_multiplayer").addHandler(logging.NullHandler())
    if "_VGC_COMPLETE" in os.environ:
        import_module(f"{__package__}.commands.completion")  # It teaches Bash about colons.
    # On Windows click would expand every argument, even a message. `UserPath` does it for paths.
    vgc(prog_name="vgc", windows_expand_args=False)
