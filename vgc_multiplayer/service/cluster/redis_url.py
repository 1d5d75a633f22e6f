"""Reading ``--cluster``'s URL. It may hold a password, so no error ever quotes it."""

import os
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from ...text import printable
from ...transports.endpoint import join_address

PASSWORD_VARIABLE = "VGC_REDIS_PASSWORD"

_FORMS = "redis://[USER:PASSWORD@]HOST[:PORT][/DB], the same with rediss://, and unix:///PATH"
_DEFAULT_PORT = 6379
_TLS_FILES = {"ssl_ca_certs", "ssl_certfile", "ssl_keyfile"}
_OPTIONS = {"redis": {"db"}, "rediss": {"db", *_TLS_FILES}, "unix": {"db"}}


@dataclass(frozen=True)
class RedisUrl:
    scheme: str
    place: str
    """The host and port, or the path: all that may be shown."""
    options: dict[str, Any] = field(repr=False)
    """For the library's connection."""

    def describe(self, error: Exception) -> str:
        """An error's words, without the password, which a server may repeat back to us."""
        text = str(error) or type(error).__name__
        text = text.partition(", with args beginning")[0]  # It may be cut short there.
        if password := self.options["password"]:
            text = text.replace(password, "***")
        return printable(text[:200]).rstrip(".")


def parse_redis_url(text: str) -> RedisUrl:
    """Raises ``ValueError``. With no password in the URL, ``$VGC_REDIS_PASSWORD`` is used."""
    try:
        url = urlsplit(text.strip())
        host, port, query = url.hostname, url.port, dict(parse_qsl(url.query, True))
    except ValueError:
        host = port = url = None
    # Raised out here, since the first error quotes the URL and would stay attached to ours.
    if url is None or url.fragment or "@" in url.query + url.path * (url.scheme != "unix"):
        raise _bad("its host or port is malformed, or its password needs percent-encoding")
    if url.scheme not in _OPTIONS:
        raise _bad("it has no known scheme")
    if not query.keys() <= _OPTIONS[url.scheme]:
        raise _bad(f"its options can only be {', '.join(sorted(_OPTIONS[url.scheme]))}")

    password = unquote(url.password or "") or os.environ.get(PASSWORD_VARIABLE, "").strip("\r\n")
    options: dict[str, Any] = {"db": "0", **query}
    options |= {"username": unquote(url.username or "") or None, "password": password or None}
    if url.scheme == "unix":
        if host or not url.path:
            raise _bad("a socket's path follows three slashes")
        options["path"] = place = unquote(url.path)
    elif host and port != 0:
        options |= {"host": host, "port": port or _DEFAULT_PORT}
        # Heartbeats do that job, and some systems refuse the options that the library would set.
        options["socket_keepalive"] = False
        options["db"] = url.path.strip("/") or options["db"]
        place = join_address(host, options["port"])
    else:
        raise _bad("it has no host, or port 0")
    if not (options["db"].isascii() and options["db"].isdigit() and len(options["db"]) < 10):
        raise _bad("its database is not a number")
    options["db"] = int(options["db"])
    if url.scheme == "rediss":
        options |= {"ssl_cert_reqs": "required", "ssl_check_hostname": True}
    return RedisUrl(url.scheme, printable(place), options)


def _bad(problem: str) -> ValueError:
    return ValueError(f"bad cluster URL: {problem}. The valid forms are {_FORMS}")
