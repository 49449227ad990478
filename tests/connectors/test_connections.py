"""Every connector's way out: proxies, and the three sockets."""

import asyncio
import os
import socket
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from handraise.connectors import sockets
from handraise.connectors.base import Contact, DeliveryError
from handraise.connectors.pagerduty.people import fetch_oncalls
from tests.connectors.robot_cards import ScriptedFront
from tests.connectors.samples import PENDING, PICTURE, connect, parcel
from tests.fakes.dingtalk import FakeDingTalk
from tests.fakes.feishu import FakeFeishu
from tests.fakes.pagerduty import FakePagerDuty
from tests.fakes.proxy import NAME, FakeProxy
from tests.fakes.server import Server
from tests.fakes.slack import FakeSlack
from tests.fakes.slack.callbacks import encode, signed
from tests.fakes.waiting import eventually
from tests.fakes.webhook import FakeReceiver

CHATS = {"slack": FakeSlack, "feishu": FakeFeishu, "dingtalk": FakeDingTalk}
# The environment, the platform's name, and whether the proxy is used.
WAYS = {
    "http": ({"HTTP_PROXY": "http://{}"}, NAME, True),
    "socks": ({"all_proxy": "socks5://{}"}, NAME, True),
    "exempt": ({"http_proxy": "http://{}", "https_proxy": "http://{}", "NO_PROXY": ".test"}, NAME, False),
    "loopback": ({"http_proxy": "http://{}", "https_proxy": "http://{}"}, "127.0.0.1", False),
}


@pytest.fixture(params=WAYS)
def way(request, monkeypatch):
    """Gives the stand-in its name. Afterwards, checks which way the connections went."""
    environment, host, proxied = WAYS[request.param]
    resolve = socket.getaddrinfo

    def only_here(name, *more, **options):
        assert name == "127.0.0.1" or (name == NAME and not proxied), f"{name} was looked up"
        return resolve("127.0.0.1", *more, **options)

    def rename(fake):
        fake.url = f"http://{host}:{fake.port}"

    monkeypatch.setattr(socket, "getaddrinfo", only_here)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with FakeProxy() as proxy:
        for name, value in environment.items():
            monkeypatch.setenv(name, value.format(f"127.0.0.1:{proxy.port}"))
        yield rename
        assert bool(proxy.carried) == proxied


@contextmanager
def listening(connector, front, monkeypatch):
    stop, hold = threading.Event(), sockets.Socket.hold
    monkeypatch.setattr(sockets.Socket, "hold", lambda self, *_: hold(self, stop))
    listener = threading.Thread(target=connector.listen, args=[front])
    listener.start()
    try:
        yield
    finally:
        stop.set()
        listener.join()


@pytest.mark.parametrize("platform", CHATS)
def test_a_card_its_picture_and_its_click_all_go_the_same_way(way, platform, monkeypatch):
    with CHATS[platform]() as fake:
        way(fake)
        fake.add_user("ou_mei")
        connector, front = connect(platform, fake.settings()), ScriptedFront()
        connector.send(parcel(recipient=Contact("mei", "Mei", "ou_mei"), picture=PICTURE))
        [card] = fake.cards()
        with listening(connector, front, monkeypatch):
            card.click("ou_mei", "Approve")
        assert card.has_picture and [press.account for press in front.seen] == ["ou_mei"]


def test_webhooks_pages_and_on_call_lists_go_that_way_too(way):
    with FakeReceiver() as receiver, FakePagerDuty() as pagerduty:
        way(receiver)
        way(pagerduty)
        connect("webhook", receiver.settings()).send(parcel(data=PENDING))
        connect("pagerduty", pagerduty.settings()).send(parcel())
        assert len(receiver.cards()) == len(pagerduty.cards()) == 1
        with pytest.raises(DeliveryError, match=r"PagerDuty answered 40[14]"):
            fetch_oncalls(pagerduty.url, "unknown", {}, 0, 1)


def test_a_blocked_stream_does_not_eat_dingtalks_quota_or_log_its_ticket(monkeypatch, caplog):
    waited, sleep = [], asyncio.sleep

    async def skip(seconds):
        waited.append(seconds)
        await sleep(60 if sum(waited) > 3600 else 0)

    with FakeDingTalk() as fake, Server([]) as firewall:
        settings = fake.settings()
        fake.url = firewall.url
        monkeypatch.setattr(sockets, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": skip}))
        with listening(connect("dingtalk", settings), ScriptedFront(), monkeypatch):
            eventually(lambda: sum(waited) > 3600)
    assert len(fake.tickets) <= 15
    assert "HTTP 404" in caplog.text and fake.tickets[0] not in caplog.text


def test_bolts_app_is_built_once_for_all_callbacks(monkeypatch):
    from slack_bolt import App

    built, build = [], App.__init__
    monkeypatch.setattr(App, "__init__", lambda app, **options: built.append(build(app, **options)))
    with FakeSlack() as fake:
        connector, fronts = connect("slack", fake.settings("http")), [ScriptedFront(), ScriptedFront()]
        for front in fronts:
            words = {"type": "message", "channel_type": "im", "channel": "D1", "user": "U1", "ts": "1"}
            event = {"type": "event_callback", "team_id": "T1", "event": words | {"text": "hello"}}
            body, content_type = encode("events_api", event)
            assert connector.receive(signed(body, content_type), body, front).status == 200
    assert len(built) == 1 and [len(front.seen) for front in fronts] == [1, 1]
