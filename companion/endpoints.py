"""Endpoints as people type them to ``vgc``: the library's forms, a bare host, or a page."""

import difflib
import os
import re

from vgc_multiplayer.pipe.transports.endpoint import (
    DEFAULT_PORT,
    KINDS,
    Web,
    is_numeric,
    join_address,
    parse_endpoint,
    split_address,
)
from vgc_multiplayer.pipe.transports.invitation import hide_codes
from vgc_multiplayer.pipe.transports.web.pages import PAGE_SUFFIXES, find_page

_DOTTED_NAME = re.compile(r"([\w-]+\.)+[^\W\d][\w-]*\.?")
_FILE_NAME = re.compile(r".*\.(jsonl?|csv|txt|log|py|h|hpp|cpp|blit|exe|html?)", re.IGNORECASE)
_INVITATION_CODE = re.compile(r"[0-9]{5}[-_.][0-9]{5}|[0-9]{11}")  # Also with a digit missing.


def typed_endpoint(text: str, *, listen_port: int | None = None) -> str:
    """Return the endpoint that ``text`` means, or raise ``ValueError``.

    Args:
        listen_port: For a command that listens, its default port. A bare host or port is then
            where to listen. Otherwise a bare host is where to connect.
    """
    address = text.strip()
    if address.lower().endswith(PAGE_SUFFIXES) and os.path.isfile(address):
        text = address = f"web:{address}"
    if ":" in address and is_numeric(address.partition("%")[0]):
        address = f"[{address}]"
    name = address.partition(":")[0]
    if address.startswith("[") or _is_host(name):
        try:
            host_and_port = join_address(*split_address(address, listen_port or DEFAULT_PORT))
        except ValueError as error:
            raise ValueError(hide_codes(f"bad address {text!r}: {error}.")) from None
        text = f"{'listen' if listen_port else 'connect'}:{host_and_port}"
    elif listen_port and re.fullmatch(r"[0-9]{1,5}", address):
        text = f"listen:{address}"
    try:
        endpoint = parse_endpoint(text)
    except ValueError as error:
        advice = "" if "://" in address else _advice(name, listen_port)
        raise ValueError(f"{error}{advice}") from None
    if isinstance(endpoint, Web):
        find_page(endpoint.page)
    return text


def _is_host(name: str) -> bool:
    """A single word is no host: it may be a mistyped ``auto``, which must not be looked up."""
    if name.lower() == "localhost" or is_numeric(name):
        return True
    is_file = _FILE_NAME.fullmatch(name) or os.path.isfile(name)
    return bool(_DOTTED_NAME.fullmatch(name)) and not (is_file or _INVITATION_CODE.search(name))


def _advice(name: str, listen_port: int | None) -> str:
    """A sentence on what a name that is no kind of endpoint may have meant."""
    if name in KINDS or not re.fullmatch(r"[A-Za-z][\w.-]*", name) or hide_codes(name) != name:
        return ""
    if listen_port and name.lower().endswith(".py"):
        return f" To serve that game, write --game {name}."
    if near := difflib.get_close_matches(name.lower(), KINDS, n=1, cutoff=0.65):
        return f" Did you mean {near[0]}?"
    explicit = f"listen:{name}:{listen_port}" if listen_port else f"connect:{name}"
    return f" If {name} is a computer's name, write {explicit}."
