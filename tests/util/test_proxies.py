"""The rule as a table, then on the wire: a proxy on loopback answers for every name, so none is looked up."""

import asyncio
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from handraise import AsyncClient, Client, HandraiseError
from handraise.cli.people.api import Api, ApiError
from handraise.store.blobs.bucket import Bucket
from handraise.store.blobs.files import StorageSettings
from handraise.util.proxies import proxied, proxy_for

P = "http://proxy.test:3128"


@pytest.mark.parametrize(
    ("environment", "url", "expected"),
    [
        ({}, "https://bot.test", None),
        ({"http_proxy": P}, "http://bot.test", P),
        ({"HTTP_PROXY": P}, "ws://bot.test", P),
        ({"http_proxy": P}, "https://bot.test", None),
        ({"Https_Proxy": P}, "wss://bot.test", P),
        ({"HTTPS_PROXY": "http://other.test", "https_proxy": P}, "https://bot.test", P),
        ({"ALL_PROXY": "proxy.test:3128"}, "wss://bot.test", P),
        ({"all_proxy": "SOCKS://proxy.test:1080"}, "https://bot.test", "socks5://proxy.test:1080"),
        ({"all_proxy": "socks5://other.test", "https_proxy": P}, "https://bot.test", P),
    ],
)
def test_every_variable_serves_its_schemes(monkeypatch, environment, url, expected):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert proxy_for(url) == expected


@pytest.mark.parametrize(
    "host",
    ["localhost", "LOCALHOST.", "a.localhost", "127.0.0.1", "127.9.9.9", "127.1", "[::1]",
     "[::ffff:127.0.0.1]", "0.0.0.0"],
)  # fmt: skip
def test_loopback_goes_direct(monkeypatch, host):
    monkeypatch.setenv("ALL_PROXY", P)
    assert proxy_for(f"http://{host}:8700/v1") is None


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        ("a.test, *", "bot.test", True),
        ("a.test, BOT.test", "bot.test", True),
        (".bot.test", "bot.test", True),
        ("*.bot.test", "eu.bot.test", True),
        ("bot.test", "robot.test", False),
        ("bot.test:443", "bot.test", True),
        ("bot.test:8443", "bot.test", False),
        ("192.0.2.0/24", "192.0.2.7", True),
        ("192.0.2.0/24", "198.51.100.7", False),
        ("2001:db8::/32", "[2001:db8::1]", True),
        ("bot.test:x,,[", "bot.test", False),
        ("", "127.0.0.1.bot.test", False),
    ],
)
def test_no_proxy(monkeypatch, no_proxy, host, direct):
    monkeypatch.setenv("https_proxy", P)
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(f"wss://{host}/") == (None if direct else P)


class Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.path)
        _, moved, target = self.path.partition("?to=")
        self.send_response(302 if moved else 404)
        self.send_header("Location", target)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def servers(monkeypatch):
    made = [ThreadingHTTPServer(("127.0.0.1", 0), Recorder) for _ in range(2)]
    for server in made:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("http_proxy", made[0].url)
    yield made
    for server in made:
        server.shutdown()
        server.server_close()


def sdk(url):
    with pytest.raises(HandraiseError, match="404"):
        Client(url, "token").ticket("req_1")


def async_sdk(url):
    with pytest.raises(HandraiseError, match="404"):
        asyncio.run(AsyncClient(url, "token").ticket("req_1"))


def cli(url):
    with pytest.raises(ApiError, match="404"):
        Api(url, "token").read("req_1")


def bucket(url):
    keys = {"access_key": "key", "secret_key": "secret", "region": "us-east-1", "addressing": "path"}
    assert Bucket(StorageSettings(bucket="files", endpoint_url=url, **keys)).get("a") is None


@pytest.mark.parametrize("call", [sdk, async_sdk, cli, bucket])
def test_a_token_for_loopback_stays_away_from_the_proxy(servers, call):
    proxy, local = servers
    call(local.url)
    assert (len(proxy.seen), len(local.seen)) == (0, 1)
    call("http://bot.test")
    assert [each.split("/")[2] for each in proxy.seen] == ["bot.test"]


def test_a_redirect_is_judged_anew(servers):
    proxy, local = servers
    with httpx.Client(transport=proxied(httpx.HTTPTransport), follow_redirects=True) as client:
        client.get(f"http://bot.test/?to={local.url}/here")
    assert (len(proxy.seen), local.seen) == (1, ["/here"])
