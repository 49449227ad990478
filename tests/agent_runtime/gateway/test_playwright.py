"""The recipe in examples/gateway, with Playwright's MCP server and Debian's Chromium."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from ruamel.yaml import YAML

from tests.agent_runtime.gateway.running import GATEWAY, Wire, environment, outcome, text
from tests.agents import ROOT
from tests.node import npm_program

PAGE = b"<title>Invoice</title><form method=post><p>Invoice 81: 48,000</p><button>Pay</button></form>"


@pytest.fixture
def shop():
    class Page(BaseHTTPRequestHandler):
        def do_GET(self, body=PAGE):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            server.payments += 1
            self.do_GET(b"Paid")

        def log_message(self, *line):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as server:
        server.payments, server.url = 0, f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_looking_is_free_and_a_click_needs_a_yes(world, shop, tmp_path):
    rules = (ROOT / "examples/gateway/rules.yaml").read_text().replace("https://shop.example.com/", shop.url)
    world.start(**YAML(typ="safe").load(rules))
    words = json.loads((ROOT / "examples/gateway/mcp.json").read_text())["mcpServers"]["browser"]["args"]
    _, name, _, _, _, package, *options = words
    installed = json.loads((ROOT / "tests/npm/package.json").read_text())["dependencies"]
    assert package == f"@playwright/mcp@{installed['@playwright/mcp']}"
    # The same package as npx would fetch. Root has no sandbox, and the browser is kept on loopback.
    command = [
        *GATEWAY,
        name,
        "--",
        *npm_program("playwright-mcp"),
        *options,
        "--no-sandbox",
        "--config",
        "local.json",
    ]
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    (tmp_path / "local.json").write_text(
        json.dumps({"browser": {"launchOptions": {"args": [only_loopback]}}})
    )

    with Wire(command, environment(world), cwd=tmp_path) as wire:
        assert not wire.call("browser_navigate", {"url": shop.url})["result"].get("isError")
        button = re.search(r'button "Pay".*?ref=(\w+)', text(wire.call("browser_snapshot")))[1]
        script = {"function": "() => document.forms[0].submit()"}
        assert "'no-scripts' forbids" in text(wire.call("browser_evaluate", script))
        for verdict, payments in (("reject", 0), ("approve", 1)):
            click = wire.start("browser_click", {"element": "Pay button", "target": button})
            (request,) = world.open_requests()
            assert request["request"]["action"] == "mcp.browser.browser_click" and shop.payments == 0
            world.decide(request, verdict=verdict)
            wire.reply(click)
            assert shop.payments == payments
        assert outcome(world, request) == (True, "")
