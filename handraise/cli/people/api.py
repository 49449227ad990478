"""The HTTP API, as the commands and the overlay call it with someone's token."""

from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from handraise.agent_runtime.transports.one_shot import OneShot, Response
from handraise.model.view import AbsenceView, GrantPage, Page, RequestView, TokenPage, TokenView
from handraise.privacy.invisible import visible
from handraise.util import exact_json
from handraise.util.proxies import proxied

if TYPE_CHECKING:
    import httpx


class ApiError(Exception):
    pass


class Api:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._token = url.rstrip("/"), token

    @cached_property
    def _http(self) -> "httpx.Client":
        import httpx

        # Loading the root certificates takes longer than a call, and plain HTTP has no use for them.
        transport = proxied(httpx.HTTPTransport, verify=not self._url.startswith("http://"))
        return httpx.Client(
            headers={"Authorization": f"Bearer {self._token}"}, timeout=30, transport=transport
        )

    def page(self, **query: Any) -> Page:
        return exact_json.decode(self._get("/requests", **query), Page)

    def read(self, request_id: str) -> RequestView:
        return exact_json.decode(self._get(f"/requests/{quote(request_id, safe='')}"), RequestView)

    def post(self, request_id: str, route: str, body: object) -> RequestView:
        path, headers = (
            f"/requests/{quote(request_id, safe='')}/{route}",
            {"Content-Type": "application/json"},
        )
        return exact_json.decode(
            self._call("POST", path, content=exact_json.encode(body), headers=headers), RequestView
        )

    def grants(self, **query: Any) -> GrantPage:
        return exact_json.decode(self._get("/grants", **query), GrantPage)

    def grant_uses(self, grant_id: str, cursor: str | None) -> Page:
        return exact_json.decode(self._get(f"/grants/{quote(grant_id, safe='')}/uses", cursor=cursor), Page)

    def tokens(self) -> TokenPage:
        return exact_json.decode(self._get("/tokens"), TokenPage)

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

    def _get(self, path: str, **query: Any) -> bytes:
        """Importing httpx takes longer than all the rest of a command, so it is kept for when this fails."""
        if given := urlencode({name: value for name, value in query.items() if value}):
            path += f"?{given}"
        with closing(OneShot(self._url, self._token)) as service:
            response = service.call("GET", f"/v1{path}")
        return self._body(response) if response else self._call("GET", path)

    def _call(self, method: str, path: str, **options: Any) -> bytes:
        import httpx

        try:
            response = self._http.request(method, f"{self._url}/v1{path}", **options)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ApiError(
                f"Handraise does not answer at {self._url} ({error})."
                " Is `handraise serve` running at that --url?"
            ) from None
        return self._body(
            Response(response.status_code, response.headers.get("content-type", ""), response.content)
        )

    def _body(self, response: Response) -> bytes:
        status, kind, body = response
        if kind.startswith("application/problem+json"):
            if status == 401 and b"Bearer" in body:  # advice about a header
                raise ApiError("That token is unknown. Use the `token` of your entry in the config.")
            raise ApiError(visible(exact_json.loads(body)["detail"]))
        if status // 100 != 2 or not kind.startswith(("application/json", "image/png")):
            raise ApiError(f"{self._url} answered {status}, and not as Handraise does. Check --url.")
        return body
