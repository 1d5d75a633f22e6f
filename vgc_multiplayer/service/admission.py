"""What the limits on an address count as one, at the game server and the relay."""

import ipaddress


def origin_of(host: str) -> str:
    """What counts as one address. With IPv6 that is a /64, since every home has at least one."""
    host = host.removeprefix("::ffff:") if "." in host else host
    if ":" not in host:
        return host
    return str(ipaddress.IPv6Network((host.partition("%")[0], 64), strict=False))
