"""Feishu's side of clicks and messages: encrypted and signed over HTTP, or framed on the long connection."""

import asyncio
import base64
import hashlib
import json
import os
import time
import uuid

import httpx
from aiohttp import web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tests.fakes.feishu.frames import Frame
from tests.fakes.feishu.rest import Rest, refused
from tests.fakes.feishu.schema import Refusal, check_card

_CLIENT_CONFIG = {"ReconnectCount": -1, "ReconnectInterval": 120, "ReconnectNonce": 30, "PingInterval": 120}


class FakeFeishu(Rest):
    """An account starts with ou_ and a group with oc_.

    `fail` takes the common kinds or one of Feishu's codes, and `on` a name in rest.CALLS.
    When a click fails, its code (200340, 200671, ...) joins the clicker's `private_texts`, as on a phone.
    """

    encrypt_key = "feishu-encrypt-key"
    verification_token = "feishu-verification-token"

    def __init__(self):
        self.frame_type = "event"  # or "card"
        self.frame_parts = 1
        self.wrong_host = False
        self.last_event = None
        self.tickets = []
        self._acks = {}
        self._http = httpx.Client(timeout=self.answer_seconds)
        super().__init__([web.post("/callback/ws/endpoint", self._endpoint), web.get("/ws", self._socket)])

    def settings(self, mode="socket"):
        self.mode = mode
        keys = {"encrypt_key": self.encrypt_key, "verification_token": self.verification_token}
        settings = {"app_id": self.app_id, "app_secret": self.app_secret, "api_url": self.url}
        return settings | (keys if mode == "http" else {})

    def close(self):
        self._http.close()
        super().close()

    def event(self, event_type, event, age=0):
        per_second = 1_000_000 if event_type == "card.action.trigger" else 1000
        header = {
            "event_id": uuid.uuid4().hex,
            "token": self.verification_token,
            "create_time": str(int((time.time() - age) * per_second)),
            "event_type": event_type,
            "tenant_key": "tenant",
            "app_id": self.app_id,
        }
        return {"schema": "2.0", "header": header, "event": event}

    def click_event(self, card, account, action, age=0):
        event = {
            "operator": {"tenant_key": "tenant", "open_id": account, "union_id": f"on_{account}"},
            "token": f"c-{uuid.uuid4().hex}",
            "action": action,
            "host": "im_message",
            "context": {"open_message_id": card.id, "open_chat_id": self.chat_of(card.to)},
        }
        return self.event("card.action.trigger", event, age)

    def click(self, card, account, action):
        if "card.action.trigger" not in self.subscribed:
            return self._show_error(account, 200340)
        card.clicks_in_flight += 1
        try:
            patches, clicked_at = card.patches, time.monotonic()
            answer = self.push(self.click_event(card, account, action))
            # Feishu gives up after 3 s. The longer wait for a busy test machine must not undo a later patch.
            if time.monotonic() - clicked_at > 3 and card.patches > patches:
                return self._show_error(account, 200341)
            return self._show_error(account, 200671) if answer is None else self._apply(card, account, answer)
        finally:
            card.clicks_in_flight -= 1

    def type(self, account, text, address=None, **fields):
        message = {
            "message_id": f"om_{uuid.uuid4().hex}",
            "chat_id": self.chat_of(address or account),
            "chat_type": "group" if address else "p2p",
            "message_type": "text",
            "content": json.dumps({"text": f"@_user_1 {text}" if address else text}),
        }
        if address:
            message["mentions"] = [{"key": "@_user_1", "id": {"open_id": "ou_bot"}, "name": "Handraise"}]
        sender = {"sender_id": {"open_id": account}, "sender_type": "user", "tenant_key": "tenant"}
        answer = self.push(
            self.event("im.message.receive_v1", {"sender": sender, "message": message | fields})
        )
        assert answer is not None, "the bot did not acknowledge the message"

    def replay(self):
        """Send the last click or message again. Returns the answer, or None if it was refused."""
        return self.push(self.last_event)

    def push(self, event):
        self.last_event = event
        if self.mode == "socket":
            sending = self._over_socket(self.wait_for_socket(), json.dumps(event).encode())
            return self.run(sending, self.answer_seconds)
        response = self.post(*self.sealed(event))
        return response.json() if response.status_code == 200 else None

    def sealed(self, event, key=None):
        """The headers and body of an HTTP callback."""
        key, plain, iv = key or self.encrypt_key, json.dumps(event).encode(), os.urandom(16)
        padding = 16 - len(plain) % 16
        cipher = Cipher(algorithms.AES(hashlib.sha256(key.encode()).digest()), modes.CBC(iv)).encryptor()
        encrypted = iv + cipher.update(plain + bytes([padding]) * padding)
        body = json.dumps({"encrypt": base64.b64encode(encrypted).decode()}).encode()
        timestamp, nonce = time.strftime("%A, %d-%b-%y %H:%M:%S CST"), uuid.uuid4().hex
        headers = {
            "Content-Type": "application/json",
            "X-Lark-Request-Timestamp": timestamp,
            "X-Lark-Request-Nonce": nonce,
            "X-Lark-Signature": hashlib.sha256(f"{timestamp}{nonce}{key}".encode() + body).hexdigest(),
        }
        return headers, body

    def post(self, headers, body):
        assert self.events_url, "set fake.events_url for HTTP mode"
        return self._http.post(self.events_url, headers=headers, content=body)

    def _apply(self, card, account, answer):
        toast, returned = answer.get("toast"), answer.get("card")
        assert set(answer) <= {"toast", "card"}, f"200672: {answer}"
        if returned:
            assert returned["type"] == "raw", f"200672: {answer}"
            check_card(returned["data"], self.images, self.users)
            card.document = returned["data"]  # over any patch that came meanwhile
        if toast:
            assert toast["type"] in ("info", "success", "warning", "error"), f"200672: {answer}"
            self._private[account].append(toast["content"])
        return answer

    def _show_error(self, account, code):
        text = f"Something went wrong. Code: {code}"
        self._private[account].append(text)
        return {"toast": {"type": "error", "content": text}}

    async def _endpoint(self, request):
        if self.wrong_host:
            return refused(Refusal(1000040351, "Incorrect domain name", 200))
        if await request.json() != {"AppID": self.app_id, "AppSecret": self.app_secret}:
            return refused(Refusal(1000040345, "app_id or app_secret is invalid", 200))
        self.tickets.append(ticket := uuid.uuid4().hex)
        url = f"{self.socket_url}/ws?device_id=1&service_id=7&ticket={ticket}"
        return web.json_response({"code": 0, "data": {"URL": url, "ClientConfig": _CLIENT_CONFIG}})

    async def _socket(self, request):
        if request.query.get("ticket") not in self.tickets:
            return web.Response(status=403, headers={"handshake-status": "403", "handshake-msg": "forbidden"})
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self._sockets.append(socket)
        try:
            async for message in socket:
                frame = Frame.decode(message.data)
                if frame.method == 0:
                    pong = Frame(0, {"type": "pong"}, json.dumps(_CLIENT_CONFIG).encode())
                    await socket.send_bytes(pong.encode())
                elif waiter := self._acks.pop(frame.headers["message_id"], None):
                    waiter.set_result(json.loads(frame.payload))
        finally:
            if socket in self._sockets:
                self._sockets.remove(socket)
        return socket

    async def _over_socket(self, socket, payload):
        message_id, parts = uuid.uuid4().hex, self.frame_parts
        self._acks[message_id] = waiter = self.loop.create_future()
        step = -(-len(payload) // parts)
        try:
            for seq in range(parts):
                headers = {"type": self.frame_type, "message_id": message_id, "trace_id": message_id}
                headers |= {"sum": str(parts), "seq": str(seq)}
                await socket.send_bytes(Frame(1, headers, payload[seq * step : (seq + 1) * step]).encode())
            while not (waiter.done() or socket.closed):
                await asyncio.wait([waiter], timeout=0.2)
        except ConnectionError:
            return None
        ack = waiter.result() if waiter.done() else {"code": 500}
        return json.loads(base64.b64decode(ack.get("data", "e30="))) if ack["code"] == 200 else None
