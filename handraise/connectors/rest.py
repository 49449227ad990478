"""HTTP for every connector, so that all of them treat proxies alike."""

import logging
import re
import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from typing import Annotated, Any

import httpx
from pydantic import AfterValidator, HttpUrl

from handraise.connectors.base import DeliveryError
from handraise.util.proxies import is_loopback, proxied

TIMEOUT = 15.0
_ENOUGH = 4096

Json = dict[str, Any]


def _encrypted(url: HttpUrl) -> HttpUrl:
    if url.scheme != "https" and not is_loopback(url.host or ""):
        raise ValueError("a secret would travel unencrypted; use https")
    return url


SecureUrl = Annotated[HttpUrl, AfterValidator(_encrypted)]


@dataclass(frozen=True)
class Response:
    status: int
    retry_after: float | None
    body: bytes  # its start


def http_client(timeout: float, base_url: str = "") -> httpx.Client:
    transport = proxied(httpx.HTTPTransport, verify=_trust())
    return httpx.Client(transport=transport, timeout=timeout, base_url=base_url)


def request(
    http: httpx.Client, platform: str, method: str, url: str, *, setting: str = "api_url", **options: Any
) -> httpx.Response:
    """Raises DeliveryError if no answer comes. It names only the host, since a URL may hold a secret.

    `setting` is the config's key for that address.
    """
    try:
        return http.request(method, url, **options)
    except httpx.HTTPError as error:
        host = httpx.URL(url).host or http.base_url.host
        raise DeliveryError(
            f"{platform} did not answer at {host} ({type(error).__name__})."
            f" Check the network and `{setting}`.",
            retryable=True,
        ) from None


def json_in(response: httpx.Response) -> Json:
    """Empty unless the body is a JSON object, as when a proxy answers in the platform's place."""
    try:
        body = response.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def retry_after_in(response: httpx.Response) -> float | None:
    return _seconds(response.headers.get("retry-after", ""))


def hide_from_log(secret: str) -> None:
    """httpx logs each URL. `secret` is a pattern for the part of one that must not be logged."""

    def hide(record: logging.LogRecord) -> bool:
        record.msg, record.args = re.sub(secret, "…", record.getMessage()), ()
        return True

    logging.getLogger("httpx").addFilter(hide)


def post_json(url: HttpUrl, body: bytes, headers: Mapping[str, str] | None = None) -> Response:
    """Follows no redirect. An error names only the host, since a path or query may be a secret."""
    headers = {"content-type": "application/json", "user-agent": "Handraise", **(headers or {})}
    try:
        with (
            http_client(TIMEOUT) as http,
            http.stream("POST", str(url), content=body, headers=headers) as reply,
        ):
            start = next(reply.iter_bytes(_ENOUGH), b"") if reply.is_error else b""
            return Response(reply.status_code, retry_after_in(reply), start)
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
