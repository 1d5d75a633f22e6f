"""Which server a client dials: the one that it was given, or another that a server has named."""

from ..pipe.transports.endpoint import parse_endpoint

MAX_REDIRECTS = 4
"""In a row. One more is taken for a loop."""


class Addresses:
    """The endpoints that a client knows, and the one that it is using."""

    def __init__(self, endpoint: str) -> None:
        self.first = self.current = endpoint.strip()
        self.redirects = 0
        """How many it has followed in a row."""
        self._fallbacks: list[str] = []

    @property
    def has_alternative(self) -> bool:
        """Whether there is another server to try if the current one is shutting down."""
        return bool(self._fallbacks) or self.current != self.first

    def endpoint_at(self, address: str) -> str | None:
        """Return the endpoint for a server's address, or None if that is not valid.

        It has the scheme of the first endpoint, so that TLS is never lost on the way.
        """
        endpoint = f"{self.first.partition(':')[0]}:{address}"
        try:
            parse_endpoint(endpoint)
        except ValueError:
            return None
        return endpoint

    def set_fallbacks(self, addresses: list[str]) -> None:
        self._fallbacks = [endpoint for each in addresses if (endpoint := self.endpoint_at(each))]

    def next_endpoint(self) -> str:
        """Return the one to try after the current one, which may be the same."""
        known = list(dict.fromkeys([self.first, *self._fallbacks]))
        place = known.index(self.current) + 1 if self.current in known else 0
        return known[place % len(known)]
