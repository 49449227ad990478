"""Single attempts over HTTP, for a process that lives for one call and cannot afford to import httpx."""

import os
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from handraise.agent_runtime.transports.routes import DEFAULT_URL, ROUTES
from handraise.util import exact_json
from handraise.util.proxies import proxy_for

_SECONDS = 2


class OneShot:
    """It gives None for whatever is not plain success, and its caller then turns to the SDK."""

    def __init__(self, url: str | None, token: str | None) -> None:
        self._url = (url or os.environ.get("HANDRAISE_URL") or DEFAULT_URL).strip().rstrip("/")
        token = (token or os.environ.get("HANDRAISE_TOKEN", "")).strip()
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._connection: HTTPConnection | None = None

    def post(self, operation: str, target: str, body: object) -> dict[str, Any] | None:
        try:
            parts = urlsplit(self._url)
            if self._connection is None:
                kind = {"http": HTTPConnection, "https": HTTPSConnection}.get(parts.scheme)
                if kind is None or not parts.hostname or proxy_for(self._url):
                    return None
                self._connection = kind(parts.netloc.rpartition("@")[2], timeout=_SECONDS)
            method, path = ROUTES[operation]
            self._connection.request(
                method, parts.path + path.format(target), exact_json.encode(body), self._headers
            )
            response = self._connection.getresponse()
            said = exact_json.loads(response.read())
        except (OSError, HTTPException, ValueError):
            return None
        return said if response.status in (200, 201) and isinstance(said, dict) else None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
