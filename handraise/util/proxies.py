"""The one rule for which proxy an outgoing connection takes, since each library has a rule of its own.

    httpx.Client(transport=proxied(httpx.HTTPTransport))      # also httpx2, and their async twins
    websockets.connect(url, proxy=proxy_for(url))             # None has to mean "direct" to the library

`http_proxy` serves http and ws, `https_proxy` serves https and wss, and `all_proxy` whatever is left. Names
are read in any letter case, and the lower case wins. Loopback and what `no_proxy` lists go direct.
"""

import ipaddress
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self
from urllib.parse import urlsplit

_CARRIED_BY = {"ws": "http", "wss": "https"}
_PORTS = {"http": 80, "https": 443}


def proxy_for(url: str) -> str | None:
    """The proxy's URL, always with a scheme, or None to connect directly."""
    if sys.platform == "linux" and not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    from urllib.request import getproxies, proxy_bypass  # a tenth of a hook's time

    parts, proxies = urlsplit(url), getproxies()
    host, scheme = (parts.hostname or "").rstrip("."), _CARRIED_BY.get(parts.scheme, parts.scheme)
    proxy = (proxies.get(parts.scheme) or proxies.get(scheme) or proxies.get("all") or "").strip()
    if not proxy or is_loopback(host):
        return None
    exempt = proxies.get("no", "").lower().replace(",", " ").split()
    if any(_covers(entry, host, parts.port or _PORTS.get(scheme)) for entry in exempt):
        return None
    if not exempt and proxy_bypass(host):  # the exceptions in the settings of macOS and Windows
        return None
    kind, _, address = proxy.rpartition("://")
    kind = kind.lower() or "http"
    return f"{'socks5' if kind == 'socks' else kind}://{address}"


def is_loopback(host: str) -> bool:
    """Whether a connection to this name or address stays on this machine."""
    if address := _address(host):
        return address.is_loopback or address.is_unspecified
    return host.lower().rstrip(".").rpartition(".")[2] == "localhost"


def proxied(transport: Callable[..., Any], **options: Any) -> Any:
    """An httpx transport that applies the rule to each request, so to each redirect too.

    A client that is given a transport ignores its own `verify` and `limits`: pass them as `options`.
    """
    return _Proxied(transport, options)


class _Proxied:
    def __init__(self, make: Callable[..., Any], options: dict[str, Any]) -> None:
        self._make, self._options = make, options
        self._by_origin: dict[tuple[str, bytes], Any] = {}

    def _for(self, request: Any) -> Any:
        url = request.url
        if (origin := (url.scheme, url.netloc)) not in self._by_origin:
            proxy = proxy_for(str(url))
            # httpx always lets a SOCKS proxy resolve names, and before 0.28 refuses the scheme that says so.
            proxy = proxy and proxy.replace("socks5h://", "socks5://", 1)
            self._by_origin.setdefault(origin, self._make(proxy=proxy, **self._options))
        return self._by_origin[origin]

    def handle_request(self, request: Any) -> Any:
        return self._for(request).handle_request(request)

    async def handle_async_request(self, request: Any) -> Any:
        return await self._for(request).handle_async_request(request)

    def close(self) -> None:
        for each in list(self._by_origin.values()):
            each.close()

    async def aclose(self) -> None:
        for each in list(self._by_origin.values()):
            await each.aclose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(OSError, ValueError):
        return ipaddress.IPv4Address(socket.inet_aton(host))  # as the resolver reads it: 127.1 too
    with suppress(ValueError):
        address = ipaddress.IPv6Address(host)
        return address.ipv4_mapped or address
    return None


def _covers(entry: str, host: str, port: int | None) -> bool:
    """One entry of `no_proxy`: `*`, an address, a network, or a domain with its subdomains; maybe a port."""
    if entry == "*":
        return True
    with suppress(ValueError):
        network, address = ipaddress.ip_network(entry, strict=False), _address(host)
        return address is not None and address in network
    with suppress(ValueError):
        listed = urlsplit(entry if "://" in entry else f"//{entry}")
        name = (listed.hostname or "").strip("*.")
        return listed.port in (None, port) and f".{host}".endswith(f".{name}")
    return False
