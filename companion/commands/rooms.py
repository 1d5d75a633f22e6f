import contextlib
import json

import click
from rich.table import Table
from rich.text import Text

from vgc_multiplayer.netcode.protocol import ListedRoom, Rooms
from vgc_multiplayer.netcode.protocol.listing import phase_name
from vgc_multiplayer.text import printable

from ..endpoints import typed_endpoint
from ..terminal.output import print_table, say
from ..traffic.room_query import RoomQuery
from ..traffic.runner import STOP_CHECK
from .options import timeout_option


def _check_server(context: click.Context, parameter: click.Parameter, endpoint: str) -> str:
    """Not an ``ENDPOINT``, whose error would offer the forms that no server has."""
    try:
        endpoint = typed_endpoint(endpoint).strip()
    except ValueError as error:
        if ":" in endpoint:
            raise click.BadParameter(str(error)) from None
    if not endpoint.startswith(("connect:", "tls:")):
        raise click.BadParameter(
            "a server is at HOST[:PORT] or tls:HOST[:PORT]. A HOST of one word, other than "
            "localhost, is written connect:HOST[:PORT]."
        )
    return endpoint


@click.command("rooms")
@click.argument("endpoint", callback=_check_server)
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")
@timeout_option(10)
def command(endpoint: str, as_json: bool, timeout: float) -> None:
    """List a server's public rooms, at HOST[:PORT] or tls:HOST[:PORT].

    Those with a free seat come first. Private rooms are neither shown nor counted.

    Example: vgc rooms localhost
    """
    with contextlib.closing(RoomQuery(endpoint, patience=timeout)) as query:
        while (answer := query.outcome) is None:
            query.poll(STOP_CHECK)
    if not isinstance(answer, Rooms):
        raise click.ClickException(f"no list of rooms: {printable(answer)}.")
    if as_json:
        click.echo(json.dumps({"total": answer.total, "rooms": list(map(_fields, answer.rooms))}))
    else:
        _show(answer)


def _fields(room: ListedRoom) -> dict[str, object]:
    return {
        "id": f"{room.id:08x}",
        "game": room.game,
        "players": room.players,
        "seats": room.seats,
        "phase": phase_name(room),
        "open": room.open,
    }


def _show(answer: Rooms) -> None:
    table = Table("room", "game", "players", "phase", "open", box=None, pad_edge=False)
    for room in answer.rooms:
        players, phase = f"{room.players}/{room.seats}", phase_name(room).replace("_", " ")
        cells = f"{room.id:08x}", room.game, players, phase, "yes" if room.open else "no"
        table.add_row(*map(Text, cells))
    if answer.rooms:
        print_table(table)
    if not answer.total:
        say("There are no public rooms.")
    elif answer.total > len(answer.rooms):
        say(f"These are {len(answer.rooms):,} of {answer.total:,} public rooms.")
