"""How Slack reaches the bot: over a socket if there is one, otherwise by signed HTTP."""

import asyncio
import hashlib
import hmac
import json
import time
import uuid
from dataclasses import dataclass
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from tests.fakes.waiting import eventually

SIGNING_SECRET = "stand-in-signing-secret"


@dataclass
class Ack:
    status: int
    body: dict | None


def encode(kind, payload):
    if kind == "events_api":
        return json.dumps(payload).encode(), "application/json"
    form = {"payload": json.dumps(payload)} if kind == "interactive" else payload
    return urlencode(form).encode(), "application/x-www-form-urlencoded"


def signed(body, content_type="application/x-www-form-urlencoded", secret=SIGNING_SECRET, age=0):
    """The headers of a callback."""
    timestamp = str(int(time.time() - age))
    digest = hmac.new(secret.encode(), f"v0:{timestamp}:".encode() + body, hashlib.sha256).hexdigest()
    return {
        "content-type": content_type,
        "x-slack-request-timestamp": timestamp,
        "x-slack-signature": f"v0={digest}",
    }


class Callbacks:
    def __init__(self, slack):
        self.slack = slack
        self.sockets = []
        self._acks = {}
        self._turn = 0

    async def link(self, request):
        ticket = request.query.get("ticket")
        if ticket not in self.slack.tickets:
            raise web.HTTPForbidden
        self.slack.tickets.remove(ticket)
        socket = web.WebSocketResponse(timeout=0.1)
        await socket.prepare(request)
        hello = {"type": "hello", "num_connections": len(self.sockets) + 1}
        await socket.send_json(hello | {"connection_info": {"app_id": self.slack.APP}})
        self.sockets.append(socket)
        try:
            async for frame in socket:
                if frame.type is aiohttp.WSMsgType.TEXT:
                    ack = frame.json()
                    assert set(ack) <= {"envelope_id", "payload"}, ack
                    if waiter := self._acks.pop(ack["envelope_id"], None):
                        waiter.set_result(Ack(200, ack.get("payload")))
        finally:
            if socket in self.sockets:
                self.sockets.remove(socket)
        return socket

    def send(self, kind, payload, retry=0):
        slack = self.slack
        if slack.mode == "http":
            assert slack.events_url, "set events_url first"
            body, content_type = encode(kind, payload)
            headers = signed(body, content_type) | ({"x-slack-retry-num": str(retry)} if retry else {})
            return slack.run(self.post(body, headers))
        eventually(lambda: self.sockets, 60, "the bot to open its socket")
        if trigger := slack.triggers.get(payload.get("trigger_id")):
            trigger.at = time.monotonic()
        return slack.run(self._push(kind, payload, retry))

    async def post(self, body, headers):
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(self.slack.patience)) as session,
            session.post(self.slack.events_url, data=body, headers=headers) as response,
        ):
            text = await response.text()
            return Ack(response.status, json.loads(text) if text.startswith("{") else None)

    async def drop(self, reason):
        """End every socket: with a `disconnect` frame, or, without a reason, abruptly."""
        sockets, self.sockets = self.sockets, []
        for socket in sockets:
            await (socket.send_json({"type": "disconnect", "reason": reason}) if reason else socket.close())

    async def _push(self, kind, payload, retry):
        envelope = {"envelope_id": str(uuid.uuid4()), "type": kind, "payload": payload}
        envelope["accepts_response_payload"] = (
            kind == "slash_commands" or payload["type"] == "view_submission"
        )
        if kind == "events_api":
            envelope |= {"retry_attempt": retry, "retry_reason": "timeout" if retry else ""}
        waiter = self._acks[envelope["envelope_id"]] = asyncio.get_running_loop().create_future()
        self._turn += 1
        await self.sockets[self._turn % len(self.sockets)].send_json(envelope)
        try:
            return await asyncio.wait_for(waiter, self.slack.patience)
        finally:
            self._acks.pop(envelope["envelope_id"], None)
