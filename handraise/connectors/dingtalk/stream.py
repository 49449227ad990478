"""dingtalk-stream's socket client, with its faults wrapped."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

import msgspec
from dingtalk_stream import AckMessage, CallbackHandler, Credential, DingTalkStreamClient

from handraise.connectors.base import DeliveryError
from handraise.connectors.dingtalk.api import CLICKS, MESSAGES, Api, Json
from handraise.connectors.dingtalk.events import Events
from handraise.connectors.dingtalk.settings import DingTalkSettings

log = logging.getLogger(__name__)


class _Handler(CallbackHandler):  # type: ignore[misc]
    def __init__(self, handle: Callable[[Any], Json | None]) -> None:
        super().__init__()
        self._handle = handle

    async def process(self, message: Any) -> tuple[int, Json | None]:
        try:
            return AckMessage.STATUS_OK, await asyncio.to_thread(self._handle, message)
        except msgspec.MsgspecError as error:
            # On an exception the SDK would send no acknowledgement at all.
            log.warning("DingTalk sent a callback that is not as documented: %s", error)
            return AckMessage.STATUS_BAD_REQUEST, None


class _Stream(DingTalkStreamClient):  # type: ignore[misc]
    def __init__(self, settings: DingTalkSettings, api: Api) -> None:
        quiet = log.getChild("sdk")
        quiet.setLevel(logging.ERROR)  # below this, the SDK logs its ticket and every ping
        super().__init__(Credential(settings.client_id, settings.client_secret.get_secret_value()), quiet)
        self._api = api

    def get_host_ip(self) -> str:
        # The SDK's own points a socket at a public DNS server.
        return ""

    def open_connection(self) -> Json | None:
        # The SDK's own has no time-out, and fixes its host at import.
        try:
            return self._api.stream_ticket()
        except DeliveryError as error:
            log.error("Could not open DingTalk's Stream: %s", error)
            return None


def hold(settings: DingTalkSettings, api: Api, events: Events) -> None:
    stream = _Stream(settings, api)
    clicks = _Handler(lambda frame: events.click(frame.headers.message_id, frame.data))
    stream.register_callback_handler(CLICKS, clicks)
    stream.register_callback_handler(MESSAGES, _Handler(lambda frame: events.message(frame.data)))
    # Not asyncio.run, which stops on Ctrl-C by a cancellation that the SDK swallows.
    asyncio.new_event_loop().run_until_complete(stream.start())
