"""DingTalk's side of the Stream: tickets, pings, clicks and messages."""

import asyncio
import json
import time
import uuid

from aiohttp import web

from tests.fakes.dingtalk.rest import Refusal, Rest

CLICKS = "/v1.0/card/instances/callback"
MESSAGES = "/v1.0/im/bot/messages/get"


class FakeDingTalk(Rest):
    """A group's address starts with cid.

    `fail` takes the common kinds or one of DingTalk's codes, and `on` a name in rest.CALLS. `cards` lists
    request cards; a card's form is its `.form`, and plain robot messages are in `texts(to)`.
    """

    def __init__(self):
        self.id_returns_in = "action"  # or "id", or "actionIds": the documentation does not say
        self.last_frame = None
        self.tickets = []
        self._topics = {}  # by unused ticket
        self._acks = {}
        super().__init__(
            [web.post("/v1.0/gateway/connections/open", self._open), web.get("/ws", self._socket)]
        )

    def settings(self, mode="socket"):
        assert mode == "socket", "DingTalk's HTTP callbacks do not sign the body, so only Stream is supported"
        credentials = {"client_id": self.client_id, "client_secret": self.client_secret}
        return {**credentials, "corp_id": self.corp_id, "api_url": self.url}

    def click(self, track, account, action, corp_id=None):
        instance = self.instances[track]
        content = json.dumps({"cardPrivateData": action})
        data = {
            "type": "actionCallback",
            "outTrackId": track,
            "corpId": corp_id or self.corp_id,
            "userId": account,
            "userIdType": 1,
            "spaceType": "im",
            "spaceId": instance.to if instance.to in self.groups else f"cidDM{instance.to}",
            "extension": "{}",
            "content": content,
            "value": content,
        }
        ack = self.push("CALLBACK", CLICKS, data)
        assert ack and ack["code"] == 200, f"the click was not acknowledged: {ack}"
        answer = json.loads(ack["data"])["response"]
        assert set(answer) <= {"cardUpdateOptions", "cardData", "userPrivateData"}, answer
        if "cardData" in answer:
            self.apply(instance, answer)  # over any update that came meanwhile
        return answer

    def type(self, account, text, address=None, corp_id=None, quoting=None):
        data = {
            "msgId": f"msg{uuid.uuid4().hex}",
            "conversationId": address or f"cidDM{account}",
            "conversationType": "2" if address else "1",
            "senderStaffId": account,
            "senderCorpId": corp_id or self.corp_id,
            "senderNick": account,
            "msgtype": "text",
            "text": {"content": f" {text}" if address else text},
        }
        if quoting:
            data["originalProcessQueryKey"], data["text"]["isReplyMsg"] = quoting.carrier, True
        ack = self.push("CALLBACK", MESSAGES, data)
        assert ack and ack["code"] == 200, f"the message was not acknowledged: {ack}"

    def push(self, kind, topic, data):
        """Send one frame. Returns its acknowledgement, or None if the socket closed first."""
        if kind == "CALLBACK":
            self.stream_quota -= 1
            if self.stream_quota < 0:
                data = {name: data[name] for name in data.keys() - {"text", "content", "value"}}
                data |= {"errorCode": 20001, "errorMessage": ""}
        headers = {"topic": topic, "messageId": uuid.uuid4().hex, "contentType": "application/json"}
        headers["time"] = str(int(time.time() * 1000))
        self.last_frame = {"specVersion": "1.0", "type": kind, "headers": headers, "data": json.dumps(data)}
        return self.replay()

    def replay(self):
        """Send the last frame again."""
        return self.run(self._exchange(self.wait_for_socket(), self.last_frame), self.answer_seconds)

    def ask_to_reconnect(self):
        """DingTalk does this routinely."""
        socket = self.wait_for_socket()
        self._sockets.remove(socket)
        frame = {"specVersion": "1.0", "type": "SYSTEM", "headers": {"topic": "disconnect"}, "data": "{}"}
        self.run(socket.send_json(frame))

    async def _open(self, request):
        body = await request.json()
        if (body.get("clientId"), body.get("clientSecret")) != (self.client_id, self.client_secret):
            return Refusal("authFailed", status=401).response()
        assert set(body) <= {"clientId", "clientSecret", "subscriptions", "ua", "localIp"}
        self.quota -= 1
        self.tickets.append(ticket := uuid.uuid4().hex)
        self._topics[ticket] = {each["topic"] for each in body["subscriptions"] if each["type"] == "CALLBACK"}
        return web.json_response({"endpoint": f"{self.socket_url}/ws", "ticket": ticket})

    async def _socket(self, request):
        topics = self._topics.pop(request.query.get("ticket"), None)
        if topics is None:
            return web.Response(status=401)
        socket = web.WebSocketResponse()
        socket.topics = topics
        await socket.prepare(request)
        self._sockets.append(socket)
        try:
            async for message in socket:
                ack = json.loads(message.data)
                if waiter := self._acks.pop(ack["headers"].get("messageId"), None):
                    waiter.set_result(ack)
        finally:
            if socket in self._sockets:
                self._sockets.remove(socket)
        return socket

    async def _exchange(self, socket, frame):
        assert frame["type"] == "SYSTEM" or frame["headers"]["topic"] in socket.topics, "not subscribed"
        self._acks[frame["headers"]["messageId"]] = waiter = self.loop.create_future()
        try:
            await socket.send_json(frame)
        except ConnectionError:
            return None
        while not (waiter.done() or socket.closed):
            await asyncio.wait([waiter], timeout=0.2)
        return waiter.result() if waiter.done() else None
