"""The HTTP API, as the commands and the overlay call it with someone's token."""

from typing import Any
from urllib.parse import quote

import httpx

from handraise.model.view import AbsenceView, GrantPage, Page, RequestView, TokenPage, TokenView
from handraise.privacy.masking import visible
from handraise.util import exact_json
from handraise.util.proxies import proxied


class ApiError(Exception):
    pass


class Api:
    def __init__(self, url: str, token: str) -> None:
        self._url = url.rstrip("/")
        # Loading the root certificates takes longer than a call, and plain HTTP has no use for them.
        transport = proxied(httpx.HTTPTransport, verify=not url.startswith("http://"))
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {token}"}, timeout=30, transport=transport
        )

    def page(self, **query: Any) -> Page:
        given = {name: value for name, value in query.items() if value}
        return exact_json.decode(self._call("GET", "/requests", params=given), Page)

    def read(self, request_id: str) -> RequestView:
        return exact_json.decode(self._call("GET", f"/requests/{quote(request_id, safe='')}"), RequestView)

    def post(self, request_id: str, route: str, body: object) -> RequestView:
        path, headers = (
            f"/requests/{quote(request_id, safe='')}/{route}",
            {"Content-Type": "application/json"},
        )
        return exact_json.decode(
            self._call("POST", path, content=exact_json.encode(body), headers=headers), RequestView
        )

    def grants(self, **query: Any) -> GrantPage:
        given = {name: value for name, value in query.items() if value}
        return exact_json.decode(self._call("GET", "/grants", params=given), GrantPage)

    def grant_uses(self, grant_id: str, cursor: str | None) -> Page:
        path, query = f"/grants/{quote(grant_id, safe='')}/uses", {"cursor": cursor} if cursor else {}
        return exact_json.decode(self._call("GET", path, params=query), Page)

    def tokens(self) -> TokenPage:
        return exact_json.decode(self._call("GET", "/tokens"), TokenPage)

    def revoke_token(self, token_id: str) -> TokenView:
        return exact_json.decode(self._call("DELETE", f"/tokens/{quote(token_id, safe='')}"), TokenView)

    def set_away(self, person: str, until: str | None) -> AbsenceView:
        path = f"/people/{quote(person, safe='')}/away"
        body = self._call("DELETE", path) if until is None else self._call("PUT", path, json={"until": until})
        return exact_json.decode(body, AbsenceView)

    def screenshot(self, request_id: str) -> bytes:
        # Not the view's screenshot_url: the token goes only to the address that its owner gave.
        return self._call(
            "GET", f"/requests/{quote(request_id, safe='')}/screenshot", params={"marked": True}
        )

    def _call(self, method: str, path: str, **options: Any) -> bytes:
        try:
            response = self._http.request(method, f"{self._url}/v1{path}", **options)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ApiError(
                f"Handraise does not answer at {self._url} ({error})."
                " Is `handraise serve` running at that --url?"
            ) from None
        kind = response.headers.get("content-type", "")
        if kind.startswith("application/problem+json"):
            if response.status_code == 401 and "Bearer" in response.text:  # advice about a header
                raise ApiError("That token is unknown. Use the `token` of your entry in the config.")
            raise ApiError(visible(response.json()["detail"]))
        if not response.is_success or not kind.startswith(("application/json", "image/png")):
            raise ApiError(
                f"{self._url} answered {response.status_code}, and not as Handraise does. Check --url."
            )
        return response.content
