"""A call reaches the server as the model sent it, but for a person's edits."""

import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from handraise.agent_runtime.adapters.arguments import added_paths, with_defaults, without_defaults
from tests.agent_runtime.gateway.running import ECHO, GATEWAY, Wire, environment, received
from tests.bot.web.browsing import Visitor
from tests.cli.running import handraise
from tests.node import npm_program


class NotionApi(BaseHTTPRequestHandler):
    def do_PATCH(self):
        self.server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, *_):
        pass


@pytest.fixture
def notion_api():
    with ThreadingHTTPServer(("127.0.0.1", 0), NotionApi) as server:
        server.bodies = []
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def test_editing_a_notion_block_does_not_archive_it(world, notion_api):
    archives = 'args.archived && !("archived" in defaults)'
    world.start(
        rules=[
            {"name": "keep", "when": archives, "autonomy": "deny"},
            {"name": "ask", "steps": [{"to": ["mei"]}]},
        ]
    )
    variables = environment(world, BASE_URL=f"http://127.0.0.1:{notion_api.server_port}", NOTION_TOKEN="none")
    block = {"block_id": "b1", "type": {}}
    with Wire([*GATEWAY, "notion", "--", *npm_program("notion-mcp-server")], variables) as wire:
        assert wire.call("API-update-a-block", block | {"archived": True})["result"]["isError"]
        for edits in ({}, {"archived": False}):
            call = wire.start("API-update-a-block", block)
            (request,) = world.open_requests()
            with closing(Visitor(world, "mei")) as visitor:
                assert "archived (not sent, so the default) true" in visitor.read(
                    f"/requests/{request['id']}"
                )
            shown = handraise("show", request["id"], "--url", world.url, "--token", "mei-token").out
            assert "archived (shown with its default)" in shown
            world.decide(request, args=edits)
            assert not wire.reply(call)["result"].get("isError")
    assert notion_api.bodies == [{"type": {}}, {"type": {}, "archived": False}]


def test_an_edit_inside_an_argument_brings_none_of_its_defaults_along():
    line = {"properties": {"sku": {}, "count": {"default": 1}, "gift": {"default": False}}}
    sent = {"lines": [{"sku": "a"}, {"sku": "b", "gift": False}]}
    shown = with_defaults({"properties": {"lines": {"items": line}}}, sent)
    defaults = list(added_paths(sent, shown))
    assert defaults == ["lines.0.count", "lines.0.gift", "lines.1.count"]
    first, second = shown["lines"]
    for edited, expected in [
        ([first | {"count": 2}, second], [{"sku": "a", "count": 2}, sent["lines"][1]]),
        ([second], [sent["lines"][1]]),
    ]:
        assert without_defaults(edited, shown["lines"], defaults, "lines") == expected


def test_a_default_with_defaults_inside_it_does_not_void_an_edit(service):
    inner = {"type": "object", "default": {}, "properties": {"x": {"default": 1}, "y": {"default": 2}}}
    schemas = {
        "nested": {"type": "object", "properties": {"a": {"type": "integer"}, "o": inner}},
        "endless": {"type": "object", "properties": {"a": {}, "o": {"$ref": "#", "default": {}}}},
    }
    with Wire([*GATEWAY, "echo", "--", *ECHO], environment(service, SCHEMAS=json.dumps(schemas))) as wire:
        for tool, edit, expected in [
            ("nested", {"a": 2}, {"a": 2}),
            ("nested", {"o": {"x": 5, "y": 2}}, {"a": 1, "o": {"x": 5, "y": 2}}),
            ("endless", {"a": 2}, {"a": 2}),
        ]:
            call = wire.start(tool, {"a": 1})
            (request,) = service.open_requests()
            assert tool == "endless" or request["request"]["args"] == {"a": 1, "o": {"x": 1, "y": 2}}
            service.decide(request, args=edit)
            assert received(wire.reply(call)) == expected


def test_a_plan_admits_its_own_calls_as_they_were_sent_and_no_other(service):
    schemas = {"pay": {"type": "object", "properties": {"amount": {}, "fast": {"default": False}}}}
    item = {"action": "mcp.echo.pay", "title": "Pay?", "args": {"amount": 5}}
    plan = service.call("POST", "/v1/plans", body={"title": "Pay", "items": [item], "exclusive": True}).json()
    service.decide(plan["items"][0])
    variables = environment(service, SCHEMAS=json.dumps(schemas), HANDRAISE_TASK=plan["task"])
    with Wire([*GATEWAY, "echo", "--", *ECHO], variables) as wire:
        assert wire.call("pay", {"amount": 6})["result"]["isError"]
        assert received(wire.call("pay", {"amount": 5})) == {"amount": 5}
        assert wire.call("pay", {"amount": 5})["result"]["isError"]


def test_a_person_may_add_a_list_item_without_its_defaults(service):
    line = {"type": "object", "properties": {"sku": {}, "count": {"default": 1}}}
    schemas = {"order": {"type": "object", "properties": {"lines": {"type": "array", "items": line}}}}
    with Wire([*GATEWAY, "echo", "--", *ECHO], environment(service, SCHEMAS=json.dumps(schemas))) as wire:
        call = wire.start("order", {"lines": [{"sku": "a"}]})
        (request,) = service.open_requests()
        service.decide(request, args={"lines": [{"sku": "a", "count": 1}, {"sku": "b"}]})
        assert received(wire.reply(call)) == {"lines": [{"sku": "a"}, {"sku": "b"}]}
