"""--listen and --url: tokens, credentials, sessions and hanging up."""

import json

import httpx
import pytest

from tests.agent_runtime.gateway.running import (
    GATEWAY,
    HELLO,
    MODERN,
    Wire,
    environment,
    fixture_on_http,
    listening,
    outcome,
    text,
)
from tests.fakes.waiting import eventually
from tests.redis_server import free_port

KEY = "upstream-key-4f9a8b"
HEADER = ["--header", "Authorization: Bearer ${KEY}"]


@pytest.fixture(scope="module")
def upstream(ledger):
    with fixture_on_http(KEY=KEY, LEDGER=ledger.path) as url:
        yield url


@pytest.fixture(scope="module")
def gateway(service, upstream):
    with listening(service, "shop", "--url", upstream, *HEADER, KEY=KEY) as url:
        yield url


class Caller:
    def __init__(self, url, era, token="order-bot-token"):
        self.url, self.era = url, era
        self.headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
        if era == "legacy":
            self.headers["Mcp-Session-Id"] = self.post("initialize", **HELLO).headers["mcp-session-id"]
            note = {"jsonrpc": "2.0", "method": "notifications/initialized"}
            assert httpx.post(url, json=note, headers=self.headers, verify=False).status_code == 202

    def request(self, method, **params):
        headers = dict(self.headers)
        if self.era == "modern":
            params["_meta"] = MODERN | params.get("_meta", {})
            named = {
                "Mcp-Name": params.get("name"),
                "Mcp-Param-Order": params.get("arguments", {}).get("order"),
            }
            headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": method} | named | headers
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return {
            "json": body,
            "headers": {n: v for n, v in headers.items() if v},
            "timeout": 60,
            "verify": False,
        }

    def post(self, method, **params):
        return httpx.post(self.url, **self.request(method, **params))

    def held(self, name, **arguments):
        """The call's stream, which opens with the first word of progress."""
        parts = self.request("tools/call", name=name, arguments=arguments, _meta={"progressToken": 1})
        return httpx.stream("POST", self.url, **parts)


def last(response):
    return json.loads(response.read().strip().splitlines()[-1].removeprefix(b"data: "))


@pytest.mark.parametrize("token", ["", "wrong", "mei-token"])
def test_only_an_agents_token_gets_in(gateway, token):
    caller = Caller(gateway, "modern")
    caller.headers["Authorization"] = f"Bearer {token}" if token else None
    refused = caller.post("resources/read", uri="test://static-text")
    assert refused.status_code == 401 and refused.headers["www-authenticate"] == "Bearer"


def test_a_session_is_its_agents_own(gateway):
    def ask(**headers):
        return httpx.post(gateway, **caller.request("ping") | {"headers": caller.headers | headers})

    caller = Caller(gateway, "legacy")
    assert ask().status_code == 200
    assert ask(Authorization="Bearer other-bot-token").status_code == 404
    assert ask(Origin="https://example.com").status_code == 403
    assert httpx.delete(gateway, headers=caller.headers).status_code == 200 and ask().status_code == 404


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_each_side_keeps_its_credential_and_the_request_is_the_callers(service, gateway, era):
    with Caller(gateway, era, "other-bot-token").held("show_headers") as response:
        service.decide(service.open_requests(agent="other-bot")[0])
        seen = text(last(response))
    assert "Bearer ••••" in seen and KEY not in seen and "other-bot-token" not in seen


def test_headers_follow_the_body_through_an_edit(service, gateway, ledger):
    caller = Caller(gateway, "modern")
    with caller.held("refund", order="A1") as response:
        service.decide(service.open_requests()[0], args={"order": "订单2"})
        assert "Refunded" in text(last(response)) and ledger.take() == ["订单2 19.99"]
    caller.headers["Mcp-Name"] = "show_headers"
    refused = caller.post("tools/call", name="refund", arguments={"order": "A1"})
    assert (refused.status_code, refused.json()["error"]["code"]) == (400, -32020)


def test_hanging_up_cancels_in_the_modern_era(service, gateway, ledger):
    with Caller(gateway, "modern").held("refund", order="A1"):
        (request,) = service.open_requests()
    eventually(lambda: service.read(request)["status"] == "cancelled")
    assert ledger.take() == []


def test_in_the_legacy_era_a_dropped_call_waits_for_its_repeat_even_in_a_new_session(
    service, gateway, ledger
):
    first = Caller(gateway, "legacy")
    with first.held("refund", order="A1"):
        (request,) = service.open_requests()
    first.post("ping")
    service.decide(request)
    httpx.delete(gateway, headers=first.headers)
    second = Caller(gateway, "legacy")
    assert ledger.take() == []
    with second.held("refund", order="A1") as response:
        assert "Refunded" in text(last(response))
    assert ledger.take() == ["A1 19.99"] and outcome(service, request) == (True, "")


@pytest.mark.parametrize("meta", [None, MODERN], ids=["legacy", "modern"])
def test_stdio_to_a_url_and_a_cancellation_reaches_it(service, upstream, ledger, meta):
    with Wire([*GATEWAY, "free", "--url", upstream, *HEADER], environment(service, KEY=KEY), meta) as wire:
        call = wire.start("linger")
        eventually(lambda: ledger.has("started"))
        wire.notify("notifications/cancelled", requestId=call)
        eventually(lambda: ledger.has("stopped"))
    ledger.take()


@pytest.mark.parametrize("is_up", [True, False])
def test_a_server_that_refuses_or_is_away_is_said_so_without_its_url(service, upstream, is_up):
    url = upstream if is_up else f"http://127.0.0.1:{free_port()}/mcp"
    with Wire([*GATEWAY, "free", "--url", f"{url}?key=4f9a8b7c"], environment(service), MODERN) as wire:
        said = wire.call("refund", {"order": "A1"})["error"]["message"]
    assert ("gateway login free" if is_up else "did not answer") in said and "4f9a8b7c" not in said


def test_a_listening_gateway_that_is_stopped_withdraws_its_requests(service, upstream):
    with listening(service, "shop", "--wait", "0.1", "--url", upstream, *HEADER, KEY=KEY) as url:
        assert (
            "pending"
            in Caller(url, "modern").post("tools/call", name="refund", arguments={"order": "A1"}).text
        )
        (request,) = service.open_requests()
    assert service.read(request)["status"] == "cancelled"
