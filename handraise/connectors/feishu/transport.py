"""Feishu's long connection, in lark-oapi's frames."""

import asyncio
import base64
import json
import logging
import time
from typing import Any
from urllib.parse import parse_qs, urlsplit

from websockets.asyncio.client import ClientConnection

from handraise.connectors.feishu.api import Api, Json
from handraise.connectors.feishu.inbound import Envelope, Events, read
from handraise.connectors.sockets import Socket
from handraise.util.imports import without_init
from handraise.util.problem import Problem

with without_init("lark_oapi", "lark_oapi.ws"):  # which load every API of Feishu's, and take seconds
    from lark_oapi.ws.enum import FrameType
    from lark_oapi.ws.pb.pbbp2_pb2 import Frame

log = logging.getLogger(__name__)

_PARTS_SECONDS = 5


class LongConnection(Socket):
    platform = "Feishu"

    def __init__(self, api: Api, events: Events) -> None:
        super().__init__()
        self._api, self._events = api, events
        self._service, self._ping_seconds = 0, 120
        self._parts: dict[str, dict[int, bytes]] = {}  # by message, then by number

    def address(self) -> str:
        endpoint = self._api.socket_endpoint()
        url: str = endpoint["URL"]
        self._service = int(parse_qs(urlsplit(url).query)["service_id"][0])
        self._follow(endpoint.get("ClientConfig") or {})
        return url

    async def beat(self, connection: ClientConnection) -> None:
        ping = Frame(SeqID=0, LogID=0, service=self._service, method=FrameType.CONTROL.value)
        ping.headers.add(key="type", value="ping")
        while True:
            await connection.send(ping.SerializeToString())
            await asyncio.sleep(self._ping_seconds)

    async def answer(self, connection: ClientConnection, frame: str | bytes) -> bool:
        began, message = time.monotonic(), Frame.FromString(frame)
        headers = {header.key: header.value for header in message.headers}
        if headers["type"] == "pong":
            self._follow(json.loads(message.payload or "{}"))
        # Reports differ on which of the two a click comes in.
        elif headers["type"] in ("event", "card") and (payload := self._whole(headers, message.payload)):
            message.payload = json.dumps(await asyncio.to_thread(self._acknowledgement, payload)).encode()
            message.headers.add(key="biz_rt", value=str(round((time.monotonic() - began) * 1000)))
            await connection.send(message.SerializeToString())
        return False

    def _follow(self, config: Json) -> None:
        # Feishu also suggests two minutes between tries to connect, but resends no click made meanwhile.
        self._ping_seconds = config.get("PingInterval") or self._ping_seconds

    def _whole(self, headers: dict[str, str], part: bytes) -> bytes | None:
        """A long message comes in several frames."""
        name, count = headers["message_id"], int(headers["sum"])
        if count <= 1:
            return part
        if name not in self._parts:
            asyncio.get_running_loop().call_later(_PARTS_SECONDS, self._parts.pop, name, None)
        parts = self._parts.setdefault(name, {})
        parts[int(headers["seq"])] = part
        return b"".join(parts[number] for number in range(count)) if len(parts) == count else None

    def _acknowledgement(self, payload: bytes) -> dict[str, Any]:
        try:
            answer = self._events.handle(read(payload, Envelope)).answer
        except Problem as problem:
            log.warning("%s", problem)
            return {"code": 500}
        return {"code": 200, "data": base64.b64encode(json.dumps(answer).encode()).decode()}
