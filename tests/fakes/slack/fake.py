"""The workspace, as a test uses it."""

import html
import inspect
import itertools
import math
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import web
from ruamel.yaml import YAML

from tests.fakes.server import Server
from tests.fakes.slack import callbacks
from tests.fakes.slack.screen import Posted
from tests.fakes.slack.web_api import SCOPES, Refusal, WebApi
from tests.fakes.waiting import eventually

MANIFEST = YAML(typ="safe").load(Path(__file__).parents[3] / "handraise/connectors/slack/manifest.yaml")
_PER_MINUTE = {
    "users.info": 100,
    "users.list": 20,
    "usergroups.users.list": 20,
    "chat.postMessage": 60,
    "chat.update": 50,
    "conversations.open": 50,
    "users.lookupByEmail": 50,
}
_BURST = 10


@dataclass
class Trigger:
    account: str
    at: float = field(default_factory=time.monotonic)
    modal: object = None


class FakeSlack(Server):
    """The app is installed from the project's own manifest, so it has those scopes and events only.

    Besides the shared kinds, `fail` takes any Slack error code: `fail("not_in_channel", on="chat.")`.
    A payload that breaks Block Kit's rules is refused, and fails the test at `close`.
    """

    BOT_TOKEN, APP_TOKEN = "xoxb-stand-in", "xapp-stand-in"
    TEAM, APP, BOT_ID, BOT_USER = "T0EXAMPLE", "A0HANDRAISE", "B0HANDRAISE", "U0HANDRAISE"

    def __init__(self, port=0):
        self.mode = "socket"
        self.events_url = None
        self.scopes = set(MANIFEST["oauth_config"]["scopes"]["bot"])
        # Slack waits 3 s for an ack and for a trigger's use. A busy test machine needs longer.
        self.patience = 30.0
        self.file_refusals = 0  # how often a new upload is "not ready yet"
        self.page_size = 999
        self.grid = {}  # for a token of a whole Grid: workspace -> its people and user groups
        self.rate_limits = False  # answer 429 to calls beyond Slack's published rates
        self.users, self.channels, self.user_groups, self.files = {}, {}, {}, {}
        self.messages, self.modals, self.homes = [], [], {}
        self.triggers, self.tickets = {}, set()
        self.calls, self.violations, self.throttled = Counter(), [], Counter()
        self._hooks, self._buckets, self._last = {}, {}, None
        self._numbers = itertools.count(1)
        self._api, self._callbacks = WebApi(self), callbacks.Callbacks(self)
        routes = [
            web.post("/api/{method}", self._call),
            web.post("/upload/{file}", self._upload),
            web.post("/hooks/{hook}", self._hook),
            web.get("/link/", self._callbacks.link),
        ]
        super().__init__(routes, port)

    def settings(self, mode="socket"):
        self.mode = mode
        secret = (
            {"app_token": self.APP_TOKEN}
            if mode == "socket"
            else {"signing_secret": callbacks.SIGNING_SECRET}
        )
        return {"bot_token": self.BOT_TOKEN, "api_url": f"{self.url}/api/", **secret}

    def add_user(self, account, email=None, mobile=None, name=None, **fields):
        user = {"id": account, "real_name": name, "team_id": self.TEAM, "deleted": False, "is_bot": False}
        self.users[account] = user | {"profile": {"email": email} if email else {}} | fields

    def deactivate(self, account):
        self.users[account]["deleted"] = True

    def add_group(self, address, members=(), **fields):
        """A channel that the bot is in, unless `is_member=False`."""
        channel = {"id": address, "name": address.lower(), "is_member": True, "is_archived": False}
        self.channels[address] = channel | {"members": list(members)} | fields

    def add_user_group(self, group, members):
        self.user_groups[group] = list(members)

    def cards(self, to=None):
        return [m for m in self.messages if m.is_card and to in (None, m.channel, self._dm_with(m.channel))]

    def expect_card(self, to=None, containing="", timeout=30):
        """The newest such card."""
        return eventually(
            lambda: next((card for card in reversed(self.cards(to)) if containing in card.text), None),
            timeout,
            lambda: f"a card to {to} with {containing!r} among {self.cards()}",
        )

    def private(self, account):
        """Ephemeral messages, DMs that are no cards, and modals that only say something."""
        told = [
            m for m in self.messages if account in (m.only_for, self._dm_with(m.channel)) and not m.is_card
        ]
        return told + [m for m in self.modals if m.account == account and "submit" not in m.content]

    def private_texts(self, account):
        return [screen.text for screen in self.private(account)]

    def type(self, account, text, address=None, **fields):
        """Write to the bot: in its DM, or with an @-mention in a channel."""
        text = html.escape(text, quote=False)
        event = {"type": "message", "channel_type": "im", "channel": self.dm(account), "text": text}
        if address:
            event = {"type": "app_mention", "channel": address, "text": f"<@{self.BOT_USER}> {text}"}
        return self.event(event | {"user": account, "ts": self.next_ts()} | fields)

    def reply(self, account, text, channel, thread):
        """Write in a channel's thread. With a mention of the bot, Slack sends two events."""
        event = {"channel": channel, "thread_ts": thread, "text": text, "user": account, "ts": self.next_ts()}
        self.event(event | {"type": "message", "channel_type": "channel"})
        if f"<@{self.BOT_USER}>" in text:
            self.event(event | {"type": "app_mention"})

    def command(self, account, text="", address=None):
        """Type /handraise."""
        channel = address or self.dm(account)
        form = {"command": MANIFEST["features"]["slash_commands"][0]["command"], "team_id": self.TEAM}
        form |= {"text": html.escape(text, quote=False), "user_id": account, "channel_id": channel}
        form |= {"trigger_id": self._trigger(account), "response_url": self.response_url(account, channel)}
        return self.deliver("slash_commands", form)

    def open_home(self, account):
        self.homes.pop(account, None)
        self.event({"type": "app_home_opened", "user": account, "channel": self.dm(account), "tab": "home"})
        return eventually(lambda: self.homes.get(account), what="the Home tab")

    def event(self, event):
        name = event["type"]
        if name == "message":
            name = "message.channels" if event.get("channel_type") == "channel" else "message.im"
        assert name in MANIFEST["settings"]["event_subscriptions"]["bot_events"], f"not subscribed to {name}"
        payload = {"type": "event_callback", "team_id": self.TEAM, "api_app_id": self.APP}
        payload["authorizations"] = [{"team_id": self.TEAM, "user_id": self.BOT_USER, "is_bot": True}]
        return self.deliver("events_api", payload | {"event_id": self.next_id("Ev"), "event": event})

    def deliver(self, kind, payload):
        self._last = kind, payload
        ack = self._callbacks.send(kind, payload)
        assert ack.status == 200, f"the bot answered {ack}"
        return ack

    def replay(self, retry=0):
        """Send the last callback again; with `retry`, as Slack's own redelivery."""
        return self._callbacks.send(*self._last, retry=retry)

    def post_callback(self, payload, **signing):
        """POST an interaction, or raw bytes, signed with another `secret` or `age` if you like."""
        body = payload if isinstance(payload, bytes) else callbacks.encode("interactive", payload)[0]
        return self.run(self._callbacks.post(body, callbacks.signed(body, **signing)))

    @property
    def connections(self):
        return len(self._callbacks.sockets)

    def drop_sockets(self, reason="refresh_requested"):
        self.run(self._callbacks.drop(reason))

    def close(self):
        super().close()
        assert not self.violations, f"Slack would have refused: {self.violations}"

    # For the other parts of the stand-in.

    def next_id(self, prefix):
        return f"{prefix}{next(self._numbers):09d}"

    def next_ts(self):
        return f"{int(time.time())}.{next(self._numbers):06d}"

    def dm(self, account):
        if (channel := f"D{account}") not in self.channels:
            self.add_group(channel, [account], is_im=True)
        return channel

    def interaction(self, kind, account):
        return {
            "type": kind,
            "api_app_id": self.APP,
            "team": {"id": self.TEAM, "domain": "example"},
            "enterprise": None,
            "is_enterprise_install": False,
            "user": {
                "id": account,
                "username": account.lower(),
                "name": account.lower(),
                "team_id": self.TEAM,
            },
            "trigger_id": self._trigger(account),
        }

    def response_url(self, account, channel, source=None):
        hook = self.next_id("H")
        self._hooks[hook] = {"account": account, "channel": channel, "source": source, "uses": 0}
        return f"{self.url}/hooks/{hook}"

    def _trigger(self, account):
        self.triggers[trigger_id := f"{self.next_ts()}.{self.port}"] = Trigger(account)
        return trigger_id

    def _dm_with(self, channel):
        found = self.channels.get(channel, {})
        return found["members"][0] if found.get("is_im") else False

    async def _call(self, request):
        method = request.match_info["method"]

        async def handle():
            is_json = request.content_type == "application/json"
            arguments = dict(request.query) | dict(await (request.json() if is_json else request.post()))
            if wait := self._over_the_rate(method, arguments):
                return _too_fast(wait)
            try:
                body = {"ok": True} | self._answer(method, request.headers.get("Authorization"), arguments)
            except Refusal as refusal:
                body = refusal.body
            return web.json_response(body, headers={"x-oauth-scopes": ",".join(self.scopes)})

        def refuse(kind):
            if kind == "429":
                return _too_fast(1)
            return None if kind[0].isdigit() else web.json_response({"ok": False, "error": kind})

        self.calls[method] += 1
        return await self.with_faults(request, method, handle, refuse)

    def _answer(self, method, authorization, arguments):
        if method not in SCOPES:
            self.violations.append(f"unknown method {method}")
            raise Refusal("unknown_method")
        if authorization != f"Bearer {self.APP_TOKEN if method.startswith('apps.') else self.BOT_TOKEN}":
            raise Refusal("invalid_auth" if authorization else "not_authed")
        if SCOPES[method] and SCOPES[method] not in self.scopes:
            raise Refusal("missing_scope", needed=SCOPES[method], provided=",".join(self.scopes))
        arguments.pop("token", None)
        answer = getattr(self._api, method.replace(".", "_"))
        try:
            inspect.signature(answer).bind(**arguments)
        except TypeError as error:
            self.violations.append(f"{method}: {error}")
            raise Refusal("invalid_arguments") from None
        return answer(**arguments)

    def _over_the_rate(self, method, arguments):
        if not self.rate_limits or method not in _PER_MINUTE:
            return 0
        key = method, arguments["channel"] if method == "chat.postMessage" else None
        gap, now = 60 / _PER_MINUTE[method], time.monotonic()
        due = max(self._buckets.get(key, now), now)
        if (early := due - now - _BURST * gap) > 0:
            self.throttled[method] += 1
            return math.ceil(early)
        self._buckets[key] = due + gap
        return 0

    async def _upload(self, request):
        async def handle():
            self.files[request.match_info["file"]].data = await request.read()
            return web.Response(text="OK")

        return await self.with_faults(request, "upload", handle, lambda kind: web.Response(status=503))

    async def _hook(self, request):
        async def handle():
            hook, content = self._hooks[request.match_info["hook"]], await request.json()
            hook["uses"] += 1
            if hook["uses"] > 5:
                return web.Response(status=404, text="used_url")
            if extra := set(content) - {"text", "blocks", "response_type", "replace_original", "thread_ts"}:
                self.violations.append(f"response_url: {extra}")
            try:
                self._api.check_message(content.get("text"), content.get("blocks"))
            except Refusal as refusal:
                return web.Response(status=400, text=refusal.body["error"])
            # Unless told not to, Slack overwrites the message whose button was pressed.
            if hook["source"] and content.get("replace_original", True):
                hook["source"].content = content
            else:
                only_for = None if content.get("response_type") == "in_channel" else hook["account"]
                self.messages.append(Posted(self, content, hook["channel"], only_for))
            return web.Response(text="ok")

        return await self.with_faults(request, "response_url", handle, lambda kind: web.Response(status=503))


def _too_fast(seconds):
    return web.json_response(
        {"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": str(seconds)}
    )
