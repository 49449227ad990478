"""Opens Redis: directly, over TLS, or wherever Sentinel says the master is."""

from typing import Any
from urllib.parse import unquote, urlsplit

from redis import Redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry
from redis.sentinel import Sentinel

_SENTINEL_SCHEMES = ("redis+sentinel", "rediss+sentinel")
SCHEMES = ("redis", "rediss", "unix", *_SENTINEL_SCHEMES)
_SENTINEL_FORM = "redis+sentinel://[USER:PASSWORD@]HOST:PORT,HOST:PORT/MASTER_NAME[/DB]"


def connect(url: str, *, text: bool = True, timeout: float = 10) -> Any:
    """A client that answers in str, or in bytes for RQ. Typed Any: redis-py's types mix sync and async."""
    # No retry: a commit that was applied but not acknowledged must not be sent again unseen.
    return from_url(
        url,
        decode_responses=text,
        protocol=2,
        socket_timeout=timeout,
        socket_connect_timeout=2,
        retry=Retry(NoBackoff(), 0),
        max_connections=1024,
    )


def from_url(url: str, **options: Any) -> Any:
    """Redis.from_url, which also knows Sentinel. Connects on first use. Raises ValueError for a bad URL."""
    scheme, _, rest = url.partition("://")
    if scheme not in SCHEMES:
        raise ValueError(f"a Redis URL starts with one of {', '.join(f'{each}://' for each in SCHEMES)}")
    if scheme not in _SENTINEL_SCHEMES:
        return Redis.from_url(url, **options)
    rest, _, query = rest.partition("?")
    authority, _, path = rest.partition("/")
    login, at, hosts = authority.rpartition("@")
    name, _, database = path.strip("/").partition("/")
    addresses = [urlsplit(f"//{host.strip()}") for host in hosts.split(",")]
    if not name or not all(each.hostname for each in addresses) or not (database or "0").isdecimal():
        raise ValueError(f"a Sentinel URL reads {_SENTINEL_FORM}")
    # The rest is an ordinary URL, whose host Sentinel supplies.
    master: dict[str, Any] = parse_url(f"{scheme.partition('+')[0]}://{login}{at}/{database}?{query}")  # type: ignore[no-untyped-call]
    if master.pop("connection_class", None):
        master["ssl"] = True
    asking = {key: value for key, value in master.items() if key.startswith("ssl")}
    asking |= {key: master.pop(f"sentinel_{key}", None) for key in ("username", "password")}
    asking |= {
        "socket_timeout": 1,
        "socket_connect_timeout": 1,
        "protocol": 2,
        "retry": Retry(NoBackoff(), 0),
    }
    sentinel: Any = Sentinel(
        [(str(each.hostname), each.port or 26379) for each in addresses], sentinel_kwargs=asking
    )
    return sentinel.master_for(unquote(name), **options | master)
