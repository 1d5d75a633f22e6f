"""Putting one site's files together."""

import contextlib
import html
import re
from string import Template

from vgc_multiplayer.pipe.transports.endpoint import Connect

from . import SiteError
from .game import WebBuild

_NAME_WITHOUT_GAME = "VGC Zero online"


def relay_address(relay: Connect) -> str:
    """``HOST:PORT``, as a browser spells it."""
    if ":" in relay.host:
        raise SiteError("a page's content policy cannot name an IPv6 address: give a host name")
    with contextlib.suppress(UnicodeError):
        host = relay.host.rstrip(".").encode("idna").decode().lower()
        if re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)*", host):
            return f"{host}:{relay.port}"
    raise SiteError(f"{relay.host!r} is no host name that a page can use")


def site_files(
    bundle: dict[str, bytes], relay: str, game: WebBuild | None, name: str, max_message: int
) -> dict[str, bytes]:
    """Return every file by its path. Without a ``name``, the running game's own title is shown."""
    policy = [
        "default-src 'none'",
        *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "frame", "worker")),
        f"connect-src wss://{relay} ws://{relay}",
        "base-uri 'none'",
        "form-action 'none'",
        "require-trusted-types-for 'script'",
        "trusted-types ticker",
    ]
    values = {
        "policy": "; ".join(policy),
        "relay": relay,
        "game": "yes" if game else "",
        "name": name or (game.name if game else _NAME_WITHOUT_GAME),
        "named": "yes" if name else "",
        "max_message": str(max_message),
    }
    page = Template(bundle["index.html"].decode()).substitute(
        {key: html.escape(value) for key, value in values.items()}
    )
    return {
        **bundle,
        "index.html": page.encode(errors="replace"),
        ".nojekyll": b"",  # Or GitHub Pages would leave out files whose names begin with _.
        **{f"game/{path}": data for path, data in (game.files if game else {}).items()},
    }
