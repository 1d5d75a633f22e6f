"""Origins: the groups of IP addresses that share one allowance, at a server or a relay."""

import ipaddress


def origin_of(host: str) -> str:
    """Return an IPv4 address itself, and for IPv6 its /64, since every home has at least one."""
    host = host.removeprefix("::ffff:") if "." in host else host
    if ":" not in host:
        return host
    return str(ipaddress.IPv6Network((host.partition("%")[0], 64), strict=False))
