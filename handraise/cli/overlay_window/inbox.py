"""One person's waiting requests, over the HTTP API."""

from typing import Any

import httpx
from PIL.Image import Image

from handraise.core import exact_json
from handraise.core.commands import Answer
from handraise.core.picture import open_picture
from handraise.core.view import Page, RequestView


class InboxError(Exception):
    pass


class Inbox:
    def __init__(self, url: str, token: str) -> None:
        self._url = url
        self._http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=15)

    def waiting(self) -> list[RequestView]:
        """Oldest first."""
        body = self._call("GET", "/v1/requests", params={"status": "open", "mine": True, "limit": 100})
        return exact_json.decode(body, Page).items[::-1]

    def screenshot(self, view: RequestView) -> Image:
        # Not view.screenshot_url: the token goes only to the address that its owner gave.
        return open_picture(self._call("GET", f"/v1/requests/{view.id}/screenshot", params={"marked": True}))

    def answer(self, view: RequestView, answer: Answer) -> None:
        self._call("POST", f"/v1/requests/{view.id}/decision", content=exact_json.encode(answer))

    def _call(self, method: str, path: str, **options: Any) -> bytes:
        try:
            response = self._http.request(method, path, **options)
        except httpx.HTTPError as error:
            raise InboxError(f"Handraise does not answer at {self._url} ({error}).") from None
        kind = response.headers.get("content-type", "")
        if kind.startswith("application/problem+json"):
            if response.status_code == 401:  # the API's own advice is about a header
                raise InboxError("That token is unknown. Use the `token` of your entry under `people`.")
            raise InboxError(response.json()["detail"])
        if not response.is_success or not kind.startswith(("application/json", "image/png")):
            raise InboxError(f"{self._url} answered {response.status_code}, and not as Handraise does.")
        return response.content
