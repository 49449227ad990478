"""Opens Redis."""

from typing import Any

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry


def connect(url: str, *, text: bool = True, timeout: float = 10) -> Any:
    """A client that answers in str, or in bytes for RQ. Typed Any: redis-py's own types mix sync and async."""
    # No retry: a commit that was applied but not acknowledged must not be sent again unseen.
    return Redis.from_url(
        url,
        decode_responses=text,
        protocol=2,
        socket_timeout=timeout,
        socket_connect_timeout=2,
        retry=Retry(NoBackoff(), 0),
        max_connections=1024,
    )
