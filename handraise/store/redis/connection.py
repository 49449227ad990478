"""Opens Redis: directly, over TLS, or wherever Sentinel says the master is."""

import re
from typing import Any, cast
from urllib.parse import parse_qsl, unquote, urlsplit

import redis
import redis.asyncio
from redis.backoff import NoBackoff

StoreError = redis.RedisError

_SENTINEL_SCHEMES = ("redis+sentinel", "rediss+sentinel")
SCHEMES = ("redis", "rediss", "unix", *_SENTINEL_SCHEMES)
_SENTINEL_FORM = "redis+sentinel://[USER:PASSWORD@]HOST:PORT,HOST:PORT/MASTER_NAME[/DB]"
_ENCODE = "in a password, write / as %2F, ? as %3F, # as %23, [ as %5B and ] as %5D"


def connect(url: str, *, text: bool = True, timeout: float = 10) -> redis.Redis:
    """A client that answers in str, or in bytes for RQ and the intake."""
    return cast(redis.Redis, _connect(redis, url, text, timeout))


def connect_async(url: str, *, text: bool = True) -> redis.asyncio.Redis:
    """An asyncio client. Its user sets the time-outs, since one for each reply costs more than the reply."""
    return cast(redis.asyncio.Redis, _connect(redis.asyncio, url, text, None))


def texts(reply: object) -> list[str]:
    """A list from a client that answers in str, which redis-py's types cannot tell from one in bytes."""
    return cast(list[str], reply)


def _connect(library: Any, url: str, text: bool, timeout: float | None) -> Any:
    # No retry: a commit that was applied but not acknowledged must not be sent again unseen.
    return from_url(
        url,
        library,
        decode_responses=text,
        protocol=2,
        socket_timeout=timeout,
        socket_connect_timeout=2,
        retry=library.retry.Retry(NoBackoff(), 0),
        max_connections=1024,
    )


def from_url(url: str, library: Any = redis, /, **options: Any) -> Any:
    """Redis.from_url, which also knows Sentinel. Connects on first use. Raises ValueError for a bad URL."""
    scheme, _, rest = url.partition("://")
    if scheme not in SCHEMES:
        raise ValueError(f"a Redis URL starts with one of {', '.join(f'{each}://' for each in SCHEMES)}")
    _check_login(rest)
    if scheme in _SENTINEL_SCHEMES:
        return _from_sentinel(scheme, rest, library, options)
    try:
        client = library.Redis.from_url(url, **options)
        # It connects to nothing yet, but this is where an unknown option shows.
        client.connection_pool.connection_class(**client.connection_pool.connection_kwargs)
    except (ValueError, TypeError, StoreError):
        # The library's message repeats part of the URL, which may be the password.
        raise ValueError(f"this URL has a wrong port or option; {_ENCODE}") from None
    return client


def _check_login(rest: str) -> None:
    """Cut short at such a sign, a password would be taken for the host, and printed as that."""
    address, _, query = rest.partition("?")
    names = [name for name, _ in parse_qsl(query, keep_blank_values=True)]
    if re.search(r"[#\[\]].*@|:.*/.*@", address) or any("@" in name for name in names):
        raise ValueError(_ENCODE)


def _from_sentinel(scheme: str, rest: str, library: Any, options: dict[str, Any]) -> Any:
    rest, _, query = rest.partition("?")
    authority, _, path = rest.partition("/")
    login, at, hosts = authority.rpartition("@")
    name, _, database = path.strip("/").partition("/")
    addresses = [urlsplit(f"//{host.strip()}") for host in hosts.split(",")]
    are_hosts = all(
        each.hostname and re.fullmatch(r"(\[.*\]|[^:]+)(:\d+)?", each.netloc) for each in addresses
    )
    if not name or not are_hosts or not (database or "0").isdecimal():
        raise ValueError(f"a Sentinel URL reads {_SENTINEL_FORM}")
    # The rest is an ordinary URL, whose host Sentinel supplies.
    master = library.connection.parse_url(f"{scheme.partition('+')[0]}://{login}{at}/{database}?{query}")
    if master.pop("connection_class", None):
        master["ssl"] = True
    asking = {key: value for key, value in master.items() if key.startswith("ssl")}
    asking |= {key: master.pop(f"sentinel_{key}", None) for key in ("username", "password")}
    asking |= {
        "socket_timeout": 1,
        "socket_connect_timeout": 1,
        "protocol": 2,
        "retry": library.retry.Retry(NoBackoff(), 0),
    }
    sentinel = library.Sentinel(
        [(str(each.hostname), each.port or 26379) for each in addresses], sentinel_kwargs=asking
    )
    return sentinel.master_for(unquote(name), **options | master)
