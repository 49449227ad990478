"""The Bot Connector and Graph. Calls go to addresses from the config, never to one from a callback."""

from collections.abc import Iterator
from functools import cached_property, lru_cache, partial
from typing import Any
from urllib.parse import quote

import httpx

from handraise.connectors.access_token import AccessToken
from handraise.connectors.base import DeliveryError
from handraise.connectors.entra import fetch_token
from handraise.connectors.rest import TIMEOUT, Json, http_client, json_in, request
from handraise.connectors.retry import patiently
from handraise.connectors.teams.errors import TeamsError, error_for
from handraise.connectors.teams.settings import TeamsSettings


class Api:
    def __init__(self, settings: TeamsSettings) -> None:
        self._settings = settings
        self._graph_url = str(settings.graph_url).rstrip("/")
        self.token = self._token_for("https://api.botframework.com/.default")
        self._graph_token = self._token_for("https://graph.microsoft.com/.default")
        self.chat_with = lru_cache(maxsize=4096)(self._open_chat)

    @cached_property
    def http(self) -> httpx.Client:
        return http_client(TIMEOUT)

    def post(self, conversation: str, activity: Json) -> str:
        sent = self.call("POST", conversation, "activities", json=activity)
        if not sent.get("id"):
            raise DeliveryError("Teams gave the message no id, so it could not be kept true.", retryable=True)
        return str(sent["id"])

    def put(self, conversation: str, id: str, activity: Json) -> None:
        self.call("PUT", conversation, "activities", id, json=activity | {"id": id})

    def call(self, method: str, *path: str, **options: Any) -> Json:
        parts = [str(self._settings.service_url).rstrip("/"), "v3/conversations"]
        url = "/".join([*parts, *(quote(each, safe="") for each in path)])
        return self.token.use(partial(self._request, "Teams", method, url, options))

    def graph(
        self, path: str, params: dict[str, str], headers: dict[str, str] | None = None
    ) -> Iterator[Json]:
        """Each item of each page."""
        url, options = f"{self._graph_url}/v1.0{path}", {"params": params, "headers": headers or {}}
        while url:
            page = patiently(
                partial(self._graph_token.use, partial(self._request, "Graph", "GET", url, options))
            )
            url, options = page.get("@odata.nextLink", ""), {"headers": headers or {}}
            if "value" not in page or (url and not url.startswith(f"{self._graph_url}/")):
                raise DeliveryError(
                    f"{self._graph_url} did not answer as Graph does. Check `graph_url`.", retryable=True
                )
            yield from page["value"]

    def _open_chat(self, account: str) -> str:
        tenant = self._settings.tenant_id
        body = {
            "isGroup": False,
            "bot": {"id": f"28:{self._settings.app_id}"},
            "members": [{"id": account}],
            "tenantId": tenant,
            "channelData": {"tenant": {"id": tenant}},
        }
        return str(self.call("POST", json=body)["id"])

    def _token_for(self, scope: str) -> AccessToken:
        app = self._settings
        keys = "tenant_id", "app_id", "app_secret"
        return AccessToken(
            partial(fetch_token, app.authority, app.tenant_id, app.app_id, app.app_secret, scope, keys=keys),
            lambda error: isinstance(error, TeamsError) and error.status == 401,
        )

    def _request(self, service: str, method: str, url: str, options: Json, token: str) -> Json:
        headers = {**options.get("headers", {}), "Authorization": f"Bearer {token}"}
        setting = "graph_url" if service == "Graph" else "service_url"
        response = request(self.http, service, method, url, setting=setting, **options | {"headers": headers})
        if not response.is_success:
            raise error_for(service, response)
        return json_in(response)
