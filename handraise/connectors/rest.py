"""HTTP for every connector, so that all of them treat proxies alike."""

import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import cache

import httpx
from pydantic import HttpUrl

from handraise.connectors.base import DeliveryError
from handraise.util.proxies import proxied

TIMEOUT = 15.0
_ENOUGH = 4096


@dataclass(frozen=True)
class Response:
    status: int
    retry_after: float | None
    body: bytes  # its start


def http_client(timeout: float, base_url: str = "") -> httpx.Client:
    transport = proxied(httpx.HTTPTransport, verify=_trust())
    return httpx.Client(transport=transport, timeout=timeout, base_url=base_url)


def post_json(url: HttpUrl, body: bytes, headers: Mapping[str, str] | None = None) -> Response:
    """Follows no redirect. An error names only the host, since a path or query may be a secret."""
    headers = {"content-type": "application/json", "user-agent": "Handraise", **(headers or {})}
    try:
        with (
            http_client(TIMEOUT) as http,
            http.stream("POST", str(url), content=body, headers=headers) as reply,
        ):
            start = next(reply.iter_bytes(_ENOUGH), b"") if reply.is_error else b""
            return Response(reply.status_code, _seconds(reply.headers.get("retry-after", "")), start)
    except httpx.HTTPError as error:
        cause = str(error) or type(error).__name__
        raise DeliveryError(f"{url.host} could not be reached: {cause}", retryable=True) from None


@cache
def _trust() -> ssl.SSLContext:
    # Loading the certificates takes longer than most calls.
    return httpx.create_ssl_context()


def _seconds(retry_after: str) -> float | None:
    if retry_after.isdecimal():
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return max(0.0, mktime_tz(date) - time.time()) if date else None
