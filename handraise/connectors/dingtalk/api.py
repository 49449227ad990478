"""DingTalk's REST calls, on its two hosts. The SDK's own classes only log a failure."""

from functools import cached_property
from typing import Any

import httpx

from handraise.connectors.access_token import AccessToken
from handraise.connectors.base import DeliveryError
from handraise.connectors.dingtalk.errors import STALE_TOKEN, DingTalkError
from handraise.connectors.dingtalk.settings import DingTalkSettings
from handraise.connectors.rest import Json as Json
from handraise.connectors.rest import hide_from_log, http_client, request

TIMEOUT = 10.0
CLICKS = "/v1.0/card/instances/callback"
MESSAGES = "/v1.0/im/bot/messages/get"

hide_from_log(r"(?<=access_token=)[^&\s]+")  # the older host takes its token in the query


class Api:
    def __init__(self, settings: DingTalkSettings) -> None:
        self._settings = settings
        own = str(settings.api_url or "").rstrip("/")
        self._host = own or "https://api.dingtalk.com"
        self._old_host = own or "https://oapi.dingtalk.com"
        self.token = AccessToken(self._fetch_token, _is_stale)

    @cached_property
    def _http(self) -> httpx.Client:
        return http_client(TIMEOUT)

    def _fetch_token(self) -> tuple[str, float]:
        secret = self._settings.client_secret.get_secret_value()
        credentials = {"appKey": self._settings.client_id, "appSecret": secret}
        body = self._request("POST", f"{self._host}/v1.0/oauth2/accessToken", json=credentials)
        return body["accessToken"], body["expireIn"]

    def call(self, method: str, path: str, body: Json) -> Json:
        url = self._host + path
        return self.token.use(
            lambda token: self._request(
                method, url, json=body, headers={"x-acs-dingtalk-access-token": token}
            )
        )

    def call_old(self, path: str, **options: Any) -> Json:
        url = self._old_host + path
        return self.token.use(
            lambda token: self._request("POST", url, params={"access_token": token}, **options)
        )

    def stream_ticket(self) -> Json:
        body = {
            "clientId": self._settings.client_id,
            "clientSecret": self._settings.client_secret.get_secret_value(),
            "subscriptions": [{"type": "CALLBACK", "topic": topic} for topic in (CLICKS, MESSAGES)],
            "ua": "handraise",
        }
        return self._request("POST", f"{self._host}/v1.0/gateway/connections/open", json=body)

    def _request(self, method: str, url: str, **options: Any) -> Json:
        host = httpx.URL(url).host
        response = request(self._http, "DingTalk", method, url, **options)
        status = response.status_code
        try:
            body: Json = dict(response.json())
        except (ValueError, TypeError):
            raise DingTalkError(status, f"HTTP {status}", f"{host} sent no DingTalk reply") from None
        if not response.is_success:
            scopes = (body.get("accessdenieddetail") or {}).get("requiredScopes")
            said = f"needs {', '.join(scopes)}" if scopes else body.get("message", "")
            raise DingTalkError(status, str(body.get("code", f"HTTP {status}")), said)
        if str(body.get("errcode", 0)) != "0":
            # 88 only wraps the real code.
            code = body.get("sub_code") or body["errcode"]
            raise DingTalkError(status, str(code), body.get("sub_msg") or body.get("errmsg", ""))
        return body


def _is_stale(error: DeliveryError) -> bool:
    return isinstance(error, DingTalkError) and (error.code in STALE_TOKEN or error.status == 401)
