"""lark-oapi's socket client, with its faults wrapped. Importing this takes seconds and captures a loop."""

import asyncio
import itertools
import logging
import random
from typing import Any

from lark_oapi import LogLevel
from lark_oapi.ws import Client
from lark_oapi.ws.exception import ClientException
from lark_oapi.ws.model import ClientConfig

from handraise.connectors.base import DeliveryError
from handraise.connectors.feishu.api import Api
from handraise.connectors.feishu.events import Envelope, Events, read
from handraise.connectors.feishu.settings import FeishuSettings

# Feishu suggests two minutes between tries, but it does not resend the clicks made meanwhile.
_RECONNECT_INTERVAL = 5
_RECONNECT_JITTER = 1
_AFTER_REFUSAL = 60


class _Dispatcher:
    def __init__(self, events: Events) -> None:
        self._events = events

    def _do_without_validation(self, payload: bytes) -> dict[str, Any]:
        return self._events.handle(read(payload, Envelope)).answer


class _Connection(Client):  # type: ignore[misc]
    def __init__(self, settings: FeishuSettings, api: Api, events: Events) -> None:
        super().__init__(
            settings.app_id,
            settings.app_secret.get_secret_value(),
            log_level=LogLevel.WARNING,  # below this, the SDK logs the socket's secret URL
            event_handler=_Dispatcher(events),
            domain=str(settings.api_url).rstrip("/"),
        )
        self._api = api

    def _get_conn_url(self) -> str:
        # The SDK's own call has no time-out, and its errors name no fix.
        try:
            endpoint = self._api.socket_endpoint()
        except DeliveryError as error:
            if error.retryable:
                raise
            raise ClientException(0, str(error)) from None
        if config := endpoint.get("ClientConfig"):
            self._configure(ClientConfig(config))
        return str(endpoint["URL"])

    async def _handle_data_frame(self, frame: Any) -> None:
        # The SDK drops frames of the type "card" unanswered.
        for header in frame.headers:
            if (header.key, header.value) == ("type", "card"):
                header.value = "event"
        await super()._handle_data_frame(frame)

    async def _reconnect(self) -> None:
        # After a refusal the SDK would stay up for ever with no connection.
        await asyncio.sleep(random.uniform(0, _RECONNECT_JITTER))
        for tries in itertools.count():
            try:
                if await self._try_connect(tries):
                    return
                await asyncio.sleep(_RECONNECT_INTERVAL)
            except ClientException:
                await asyncio.sleep(_AFTER_REFUSAL)


def hold(settings: FeishuSettings, api: Api, events: Events) -> None:
    logging.getLogger("Lark").handlers.clear()  # it would print each line a second time
    try:
        _Connection(settings, api, events).start()
    except ClientException as error:
        raise DeliveryError(f"The long connection was refused: {error.args[0]}", retryable=False) from None
