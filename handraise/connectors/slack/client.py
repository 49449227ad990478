"""slack_sdk's methods over the connectors' own HTTP client. The SDK's has another rule for proxies."""

from json import dumps
from typing import Any

import httpx
from slack_sdk import WebClient
from slack_sdk.web import SlackResponse


class Client(WebClient):
    """Tries each call once: the SDK's own retry would post a card twice after a dropped connection."""

    def __init__(self, token: str, base_url: str, http: httpx.Client) -> None:
        super().__init__(token, base_url=base_url)
        self._http = http

    def api_call(
        self,
        api_method: str,
        *,
        params: dict[str, Any] | None = None,
        json: dict[str, Any] | None = None,
        **_: Any,
    ) -> SlackResponse:
        form = {name: _text(value) for name, value in (params or {}).items() if value is not None}
        url, headers = (
            self.base_url + api_method,
            {"Authorization": f"Bearer {form.pop('token', self.token)}"},
        )
        if json is None:
            reply = self._http.post(url, headers=headers, data=form)
        else:
            headers["Content-Type"] = "application/json;charset=utf-8"
            reply = self._http.post(url, headers=headers, content=dumps(json))
        try:
            data = dict(reply.json())
        except (ValueError, TypeError):
            data = {}
        response = SlackResponse(
            client=self,
            http_verb="POST",
            api_url=url,
            req_args={},
            data=data,
            headers=dict(reply.headers),
            status_code=reply.status_code,
        )
        response.validate()  # type: ignore[no-untyped-call]
        return response


def _text(value: object) -> str:
    return str(int(value) if isinstance(value, bool) else value)
