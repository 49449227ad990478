"""Opens Redis: directly, over TLS, or wherever Sentinel says the master is."""

from typing import Any, cast
from urllib.parse import unquote, urlsplit

import redis
import redis.asyncio
from redis.backoff import NoBackoff

StoreError = redis.RedisError

_SENTINEL_SCHEMES = ("redis+sentinel", "rediss+sentinel")
SCHEMES = ("redis", "rediss", "unix", *_SENTINEL_SCHEMES)
_SENTINEL_FORM = "redis+sentinel://[USER:PASSWORD@]HOST:PORT,HOST:PORT/MASTER_NAME[/DB]"


def connect(url: str, *, text: bool = True, timeout: float = 10) -> redis.Redis:
    """A client that answers in str, or in bytes for RQ and the intake."""
    return cast(redis.Redis, _connect(redis, url, text, timeout))


def connect_async(url: str) -> redis.asyncio.Redis:
    """An asyncio client. Its user sets the time-outs, since one for each reply costs more than the reply."""
    return cast(redis.asyncio.Redis, _connect(redis.asyncio, url, True, None))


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
    if scheme not in _SENTINEL_SCHEMES:
        return library.Redis.from_url(url, **options)
    rest, _, query = rest.partition("?")
    authority, _, path = rest.partition("/")
    login, at, hosts = authority.rpartition("@")
    name, _, database = path.strip("/").partition("/")
    addresses = [urlsplit(f"//{host.strip()}") for host in hosts.split(",")]
    if not name or not all(each.hostname for each in addresses) or not (database or "0").isdecimal():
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
