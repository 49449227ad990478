"""Single attempts over HTTP, for a process that lives for one call and cannot afford to import httpx."""

import os
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from handraise.agent_runtime.transports.routes import DEFAULT_URL, ROUTES
from handraise.util import exact_json
from handraise.util.proxies import proxy_for

_SECONDS = 2


class Response(NamedTuple):
    status: int
    content_type: str
    body: bytes


class OneShot:
    """It gives None where it cannot help, as behind a proxy, and its caller then turns to httpx."""

    def __init__(self, url: str | None, token: str | None) -> None:
        self._url = (url or os.environ.get("HANDRAISE_URL") or DEFAULT_URL).strip().rstrip("/")
        token = (token or os.environ.get("HANDRAISE_TOKEN", "")).strip()
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._connection: HTTPConnection | None = None

    def post(self, operation: str, target: str, body: object) -> dict[str, Any] | None:
        """Only plain success counts."""
        method, path = ROUTES[operation]
        reply = self.call(method, path.format(target), exact_json.encode(body))
        with suppress(ValueError):
            said = exact_json.loads(reply.body) if reply and reply.status in (200, 201) else None
            return said if isinstance(said, dict) else None
        return None

    def call(self, method: str, path: str, body: bytes | None = None) -> Response | None:
        try:
            parts = urlsplit(self._url)
            if self._connection is None:
                kind = {"http": HTTPConnection, "https": HTTPSConnection}.get(parts.scheme)
                if kind is None or not parts.hostname or proxy_for(self._url):
                    return None
                self._connection = kind(parts.netloc.rpartition("@")[2], timeout=_SECONDS)
            self._connection.request(method, parts.path + path, body, self._headers)
            response = self._connection.getresponse()
            return Response(response.status, response.headers.get("content-type", ""), response.read())
        except (OSError, HTTPException, ValueError):
            return None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
