"""A strict stand-in for PagerDuty's Events API v2."""

import json
from dataclasses import dataclass

from aiohttp import web

from tests.fakes.server import Server
from tests.fakes.waiting import eventually

_EVENT = {"routing_key", "event_action", "dedup_key", "payload", "links", "images", "client", "client_url"}
_PAYLOAD = {"summary", "source", "severity", "timestamp", "component", "group", "class", "custom_details"}


@dataclass
class Alert:
    """One page. Triggering a resolved key opens another."""

    event: dict
    resolved: bool = False
    buttons = ()
    has_picture = False

    @property
    def text(self):
        return "\n".join(_strings(self.event["payload"]))

    @property
    def links(self):
        return [link["href"] for link in self.event.get("links", [])]


class FakePagerDuty(Server):
    ROUTING_KEY = "0123456789abcdef0123456789abcdef"

    def __init__(self, port=0):
        self.alerts, self.events = [], []
        super().__init__([web.post("/v2/enqueue", self._enqueue)], port)

    def settings(self, mode=None):
        return {"routing_key": self.ROUTING_KEY, "api_url": self.url}

    def cards(self, to=None):
        return list(self.alerts)

    def expect_card(self, to=None, containing="", timeout=30):
        return eventually(
            lambda: next((alert for alert in reversed(self.alerts) if containing in alert.text), None),
            timeout,
            lambda: f"an alert with {containing!r} among {self.alerts}",
        )

    async def _enqueue(self, request):
        async def handle():
            body = await request.read()
            event = json.loads(body)
            if errors := list(_errors(event, len(body))):
                refusal = {"status": "invalid event", "message": "Event object is invalid", "errors": errors}
                return web.json_response(refusal, status=400)
            self._apply(event)
            accepted = {"status": "success", "message": "Event processed", "dedup_key": event["dedup_key"]}
            return web.json_response(accepted, status=202)

        # PagerDuty promises no Retry-After.
        return await self.with_faults(
            request, "enqueue", handle, lambda kind: web.Response(status=429) if kind == "429" else None
        )

    def _apply(self, event):
        self.events.append(event)
        key = event["routing_key"], event["dedup_key"]
        opened = [
            a for a in self.alerts if not a.resolved and (a.event["routing_key"], a.event["dedup_key"]) == key
        ]
        if event["event_action"] == "trigger" and not opened:
            self.alerts.append(Alert(event))
        elif event["event_action"] == "resolve" and opened:
            opened[0].resolved = True


def _errors(event, size):
    payload = event.get("payload", {})
    checks = {
        "the body is too large": size <= 512 * 1024,
        "unknown field": set(event) <= _EVENT and set(payload) <= _PAYLOAD,
        "Length of 'routing_key' is incorrect": len(event.get("routing_key", "")) == 32,
        "'event_action' is invalid": event.get("event_action") in ("trigger", "acknowledge", "resolve"),
        "'dedup_key' is invalid": 0 < len(event.get("dedup_key", "")) <= 255,
        "a link is invalid": all(
            "href" in link and set(link) <= {"href", "text"} for link in event.get("links", [])
        ),
        "an image is not https": all(
            image["src"].startswith("https://") for image in event.get("images", [])
        ),
    }
    if event.get("event_action") == "trigger":
        checks |= {
            "'payload.summary' is invalid": 0 < len(payload.get("summary", "").encode()) <= 1024,
            "'payload.source' is missing": bool(payload.get("source")),
            "'payload.severity' is invalid": payload.get("severity")
            in ("critical", "error", "warning", "info"),
        }
    return (error for error, passed in checks.items() if not passed)


def _strings(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    else:
        yield str(value)
