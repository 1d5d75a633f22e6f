"""A Redis client for ``--cluster``'s URL. That may hold a password, so no error ever quotes it."""

import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qs, urlsplit

from redis import AuthenticationError, Redis

from ...pipe.transports.endpoint import join_address
from ...text import printable

PASSWORD_VARIABLE = "VGC_REDIS_PASSWORD"

_FORMS = "redis://[USER:PASSWORD@]HOST[:PORT][/DB], the same with rediss://, and unix:///PATH"
_URL_OPTIONS = {
    "redis": ["db"],
    "rediss": ["db", "ssl_ca_certs", "ssl_certfile", "ssl_keyfile"],
    "unix": ["db"],
}
# Heartbeats do the job of keepalive, whose socket options some systems refuse.
_SETTINGS: dict[str, dict[str, Any]] = {
    "redis": {"socket_keepalive": False},
    "rediss": {"socket_keepalive": False, "ssl_cert_reqs": "required", "ssl_check_hostname": True},
    "unix": {},
}


def client_for(url: str, timeout: float, on_connect: Callable[[Any], None] | None = None) -> Redis:
    """Make a client, which connects when it is first used. Raises ``ValueError`` for a bad URL."""
    scheme, separator, rest = url.strip().partition("://")
    url = (scheme := scheme.lower()) + separator + rest
    try:
        if not (problem := _problem_with(url)):
            return Redis.from_url(
                url,
                password=os.environ.get(PASSWORD_VARIABLE, "").strip("\r\n") or None,
                socket_timeout=timeout,
                socket_connect_timeout=timeout,
                redis_connect_func=on_connect,
                protocol=2,
                **_SETTINGS[scheme],
            )
    except ValueError:
        problem = "its host, port or database is malformed, or its password needs percent-encoding"
    # Raised out here, since the library's error quotes the URL and would stay attached to ours.
    raise ValueError(f"bad cluster URL: {problem}. The valid forms are {_FORMS}")


def address_of(client: Redis) -> str:
    """Return the host and port, or the path, which is all of the URL that may be shown."""
    settings = client.get_connection_kwargs()
    address = settings.get("path") or join_address(settings["host"], settings.get("port", 6379))
    return printable(address)


def describe_error(error: Exception, client: Redis) -> str:
    """Return an error's words without the password, which a server may repeat back to us."""
    text = str(error) or type(error).__name__
    text = text.partition(", with args beginning")[0]  # Redis may cut the password short there.
    if password := client.get_connection_kwargs()["password"]:
        text = text.replace(password, "***")
    text = printable(text[:200]).rstrip(".")
    if isinstance(error, AuthenticationError) and not password:
        text += f"; put its password in ${PASSWORD_VARIABLE}"
    return text


def _problem_with(url: str) -> str:
    """Find the mistakes that ``from_url`` would pass over, to connect to some other place."""
    parts = urlsplit(url)
    if parts.scheme not in _URL_OPTIONS:
        return "it has no known scheme"
    if parts.fragment or "@" in parts.query or ("@" in parts.path and parts.scheme != "unix"):
        return "its password needs percent-encoding"
    if not set(parse_qs(parts.query, keep_blank_values=True)) <= set(_URL_OPTIONS[parts.scheme]):
        return f"its options can only be {', '.join(_URL_OPTIONS[parts.scheme])}"
    if parts.scheme == "unix":
        return "a socket's path follows three slashes" if parts.hostname or not parts.path else ""
    if not parts.hostname or parts.port == 0:
        return "it has no host, or port 0"
    return "" if re.fullmatch("[0-9]*", parts.path.strip("/")) else "its database is not a number"
