"""Feishu's REST calls.

They go through httpx because lark-oapi would cost each worker seconds at its first card and over 100 MB.
tests/connectors/test_judges.py holds every call against that SDK's own request models.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import httpx

from handraise.connectors.access_token import AccessToken
from handraise.connectors.base import DeliveryError
from handraise.connectors.feishu.errors import STALE_TOKEN, FeishuError, error_for
from handraise.connectors.feishu.settings import FeishuSettings
from handraise.connectors.rest import http_client, request
from handraise.connectors.retry import patiently

TIMEOUT = 10.0

Json = dict[str, Any]


class Api:
    def __init__(self, settings: FeishuSettings) -> None:
        self._settings = settings
        self.token = AccessToken(self._fetch_token, _is_stale)

    @cached_property
    def _http(self) -> httpx.Client:
        return http_client(TIMEOUT, str(self._settings.api_url))

    def _fetch_token(self) -> tuple[str, float]:
        secret = self._settings.app_secret.get_secret_value()
        credentials = {"app_id": self._settings.app_id, "app_secret": secret}
        body = self._request("POST", "/open-apis/auth/v3/tenant_access_token/internal", json=credentials)
        return body["tenant_access_token"], body["expire"]

    def call(self, method: str, path: str, **options: Any) -> Json:
        return self.token.use(partial(self._authorised, method, path, options))

    def pages(self, path: str, key: str, **params: Any) -> Iterator[Json]:
        params["page_size"] = 50
        while True:
            page = patiently(partial(self.call, "GET", path, params=params))
            yield from page.get(key) or []
            if not page.get("has_more"):
                return
            params["page_token"] = page["page_token"]

    def socket_endpoint(self) -> Json:
        """Where to open the long connection. Its URL is a credential."""
        secret = self._settings.app_secret.get_secret_value()
        body = {"AppID": self._settings.app_id, "AppSecret": secret}
        endpoint: Json = self._request("POST", "/callback/ws/endpoint", json=body)["data"]
        return endpoint

    def _authorised(self, method: str, path: str, options: Json, token: str) -> Json:
        headers = {"Authorization": f"Bearer {token}"}
        return self._request(method, f"/open-apis{path}", headers=headers, **options).get("data") or {}

    def _request(self, method: str, path: str, **options: Any) -> Json:
        host = self._settings.api_url.host
        response = request(self._http, "Feishu", method, path, **options)
        status = response.status_code
        wait = response.headers.get("x-ogw-ratelimit-reset", "")
        retry_after = float(wait) if wait.isdecimal() else None
        try:
            body: Json = response.json()
            code = int(body["code"])
        except (ValueError, KeyError, TypeError):
            raise DeliveryError(
                f"{host} answered HTTP {status} with no Feishu reply. If this lasts, check `api_url`.",
                retryable=status == 429 or status >= 500,
                retry_after=retry_after,
            ) from None
        if code != 0:
            raise error_for(status, code, str(body.get("msg", "")), retry_after)
        return body


def _is_stale(error: DeliveryError) -> bool:
    return isinstance(error, FeishuError) and error.code in STALE_TOKEN
