"""A webhook receiver that believes only what the standardwebhooks library verifies."""

import json
from dataclasses import dataclass
from decimal import Decimal

from aiohttp import web
from standardwebhooks import Webhook, WebhookVerificationError

from tests.fakes.server import Server
from tests.fakes.waiting import eventually


@dataclass
class Event:
    id: str
    type: str
    timestamp: str
    data: dict
    text: str  # the body as it came
    buttons = ()
    has_picture = False


class FakeReceiver(Server):
    SECRET = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"

    def __init__(self, port=0):
        self.secret = self.SECRET
        self.tries = []  # the webhook-id of every call, failed ones too
        self.accepted, self.headers = [], {}
        super().__init__([web.post("/hook", self._receive)], port)

    def settings(self, mode=None):
        return {"url": f"{self.url}/hook", "secret": self.SECRET}

    def cards(self, to=None):
        """Each event once, as a receiver that remembers ids would handle them."""
        return list({event.id: event for event in self.accepted}.values())

    @property
    def types(self):
        return [event.type for event in self.cards()]

    def expect_card(self, to=None, containing="", timeout=30):
        return eventually(
            lambda: next((event for event in reversed(self.cards()) if containing in event.text), None),
            timeout,
            lambda: f"an event with {containing!r} among {self.types}",
        )

    async def _receive(self, request):
        async def handle():
            body = await request.read()
            try:
                Webhook(self.secret).verify(body, dict(request.headers))
            except WebhookVerificationError:
                return web.Response(status=401)
            assert "." not in request.headers["webhook-id"] and request.content_type == "application/json"
            self.headers = request.headers
            event = json.loads(body, parse_float=Decimal)
            self.accepted.append(Event(request.headers["webhook-id"], text=body.decode(), **event))
            return web.Response(status=204)

        self.tries.append(request.headers.get("webhook-id"))
        return await self.with_faults(request, "hook", handle)
