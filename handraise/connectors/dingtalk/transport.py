"""DingTalk's Stream, in dingtalk-stream's frames."""

import asyncio
import copy
import json
import logging
from collections.abc import Callable
from typing import Any
from urllib.parse import quote_plus

import msgspec
from dingtalk_stream import AckMessage, CallbackHandler, DingTalkStreamClient
from websockets.asyncio.client import ClientConnection

from handraise.connectors.dingtalk.api import CLICKS, MESSAGES, Api, Json
from handraise.connectors.dingtalk.inbound import Events
from handraise.connectors.sockets import Socket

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


class Stream(Socket):
    platform = "DingTalk"
    # A ticket is not among the calls that DingTalk lists as free.
    longest_pause = 900.0

    def __init__(self, api: Api, events: Events) -> None:
        super().__init__()
        self._api = api
        quiet = log.getChild("sdk")
        quiet.setLevel(logging.ERROR)  # below this, the SDK logs every ping
        # It only routes frames, so it is given no credentials.
        self._router = DingTalkStreamClient(None, quiet)
        clicks = _Handler(lambda frame: events.click(frame.headers.message_id, frame.data))
        self._router.register_callback_handler(CLICKS, clicks)
        self._router.register_callback_handler(MESSAGES, _Handler(lambda frame: events.message(frame.data)))

    def address(self) -> str:
        ticket = self._api.stream_ticket()
        return f"{ticket['endpoint']}?ticket={quote_plus(ticket['ticket'])}"

    async def answer(self, connection: ClientConnection, frame: str | bytes) -> bool:
        router = copy.copy(self._router)  # two connections overlap, and each gets its own acknowledgements
        router.websocket = connection
        return bool(await router.route_message(json.loads(frame)) == router.TAG_DISCONNECT)
