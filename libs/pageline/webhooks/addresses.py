"""Where a webhook may go. Pure. No message repeats the URL, which may hold a credential."""

from collections.abc import Collection
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

import httpx

Networks = Collection[IPv4Network | IPv6Network]

MAX_URL_LENGTH = 2000

_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Some releases of Python call these global. The tunnels among them can lead to any IPv4 address.
_SPECIAL = (
    IPv4Network("192.0.0.0/24"),
    IPv4Network("192.88.99.0/24"),
    IPv6Network("2001::/23"),
    IPv6Network("2002::/16"),
    IPv6Network("3fff::/20"),
)


def may_connect(address: str, scheme: str, allowed: Networks) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        ip = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip
    if _is_public(ip):
        return scheme == "https"
    return any(ip in network for network in allowed)


def check_url(text: str, allowed: Networks) -> None:
    """Raises ValueError for what can never work. A name is judged at each delivery instead."""
    if len(text) > MAX_URL_LENGTH:
        raise ValueError(f"The URL has at most {MAX_URL_LENGTH} characters.")
    try:
        url = httpx.URL(text)
        fit = url.scheme in ("http", "https") and url.host and text.split() == [text]
        url.raw_host.decode().encode("idna")
    except (httpx.InvalidURL, UnicodeError):
        fit = False
    if not fit or not (url.port is None or 0 < url.port < 65536):
        raise ValueError("The URL must look like https://host/path.")
    if url.userinfo:
        raise ValueError("The URL may hold no user or password. Check the signature instead.")
    try:
        permitted = may_connect(url.host, url.scheme, allowed)
    except ValueError:
        permitted = url.scheme == "https" or bool(allowed)
    if not permitted:
        raise ValueError(
            "A webhook goes to a public address over https, or to a private network that the "
            "operator has listed in PAGELINE_WEBHOOK_NETWORKS."
        )


def _is_public(ip: IPv4Address | IPv6Address) -> bool:
    unicast = ip in _UNICAST if ip.version == 6 else not ip.is_multicast
    return unicast and ip.is_global and not any(ip in network for network in _SPECIAL)
