"""The recipe in examples/gateway, with Playwright's MCP server and Debian's Chromium."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from ruamel.yaml import YAML

from handraise.agent_runtime.gateway.previews.playwright import acted_on, names_truly, nodes_of
from tests.agent_runtime.gateway.running import GATEWAY, Wire, environment, outcome, text
from tests.agents import ROOT
from tests.bot.cards.test_cards import card_of, lines
from tests.fakes.waiting import eventually
from tests.node import npm_program

PAGE = b"""<title>Invoice</title><form method=post><p id=sum>Invoice 81: 48,000</p><p style="height: 2000px">
<p><button aria-label=Pay><span role=img aria-label=coin>$</span></button></form><script>
(async () => { for (;;) {
  sum.textContent = "Invoice 81: " + await (await fetch("/amount")).text()
  await new Promise(done => setTimeout(done, 200))
} })()</script>"""


@pytest.fixture
def shop():
    class Page(BaseHTTPRequestHandler):
        def do_GET(self, body=PAGE):
            if self.path == "/amount":
                body = (amount := server.amount).encode()
                server.has_told[amount] = server.has_told.get(amount, 0) + 1
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            server.payments += 1
            self.do_GET(b"Paid <a href=/>Next page</a>")

        def log_message(self, *line):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as server:
        server.payments, server.url = 0, f"http://127.0.0.1:{server.server_port}/"
        server.amount, server.has_told = "48,000", {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_looking_is_free_and_a_click_needs_a_yes(world, shop, tmp_path):
    rules = (ROOT / "examples/gateway/rules.yaml").read_text().replace("https://shop.example.com/", shop.url)
    world.start(**YAML(typ="safe").load(rules))
    words = json.loads((ROOT / "examples/gateway/mcp.json").read_text())["mcpServers"]["browser"]["args"]
    own, (_, _, package, *options) = words[1 : words.index("--")], words[words.index("--") + 1 :]
    installed = json.loads((ROOT / "tests/npm/package.json").read_text())["dependencies"]
    assert package == f"@playwright/mcp@{installed['@playwright/mcp']}"
    # The same package as npx would fetch. Root has no sandbox, and the browser is kept on loopback.
    command = [
        *GATEWAY,
        *own,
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

    def click(pattern):
        target = re.search(rf"{pattern}.*?ref=(\w+)", text(wire.call("browser_snapshot")))[1]
        return wire.start("browser_click", {"element": "Next page", "target": target})

    with Wire(command, environment(world, HANDRAISE_TASK="pay"), cwd=tmp_path) as wire:
        listed = {each["name"] for each in wire.reply(wire.send("tools/list"))["result"]["tools"]}
        assert "browser_click" in listed and "browser_evaluate" not in listed
        assert not wire.call("browser_navigate", {"url": shop.url})["result"].get("isError")
        script = {"function": "() => document.forms[0].submit()"}
        assert "'no-scripts' forbids" in text(wire.call("browser_evaluate", script))
        assert "shows no e99" in text(wire.call("browser_click", {"target": "e99"}))

        # The agent names the icon of the Pay button, far down the page, and calls it "Next page".
        call = click('img "coin"')
        (first,) = world.open_requests()
        case = world.case(first)
        assert (
            case.request.title == "browser: browser_click → Pay" and case.request.signals["role"] == "button"
        )
        assert lines(card_of(world, first))[0] == ("The page calls it", None, "Pay (button)")
        assert case.screenshot and len(case.request.highlight) == 1 and "target" not in case.request.editable

        shop.amount = "96,000"
        eventually(lambda: shop.has_told.get("96,000", 0) > 1)
        world.decide(first)
        (second,) = eventually(
            lambda: [each for each in world.open_requests() if each["id"] != first["id"]], 90
        )
        assert outcome(world, first) == (False, "not run, since what the card showed has changed")
        assert shop.payments == 0 and world.case(second).request.preview["changed"]
        world.decide(second)
        wire.reply(call)
        assert shop.payments == 1 and outcome(world, second) == (True, "")
        assert not wire.reply(click('link "Next page"'))["result"].get("isError")

        def planned(name):
            wire.call("browser_navigate", {"url": shop.url})
            args = {"element": name, "target": "button"}
            item = {"action": "mcp.browser.browser_click", "title": "Go on", "args": args}
            plan = world.call("POST", "/v1/plans", body={"title": "Look", "task": "pay", "items": [item]})
            world.decide(item := plan.json()["items"][0])
            return item, wire.start("browser_click", args)

        item, call = planned("Next page")
        assert "the plan did not show" in outcome(world, item)[1]
        (own,) = world.open_requests()
        assert lines(card_of(world, own))[0] == ("The page calls it", None, "Pay (button)")
        assert world.decide(own, verdict="reject").is_success
        assert wire.reply(call)["result"]["isError"] and shop.payments == 1
        item, call = planned("Pay button")
        assert not wire.reply(call)["result"].get("isError") and shop.payments == 2


def test_each_element_of_a_call_must_have_the_pages_name():
    nodes = nodes_of('```yaml\n- textbox "Note" [ref=e1]\n- textbox "IBAN" [ref=e2]\n```')
    for name, expected in [("iban", True), ("Note", False), ("Note, not IBAN", False), ("", False)]:
        fields = [{"name": "Note", "target": "e1"}, {"name": name, "target": "e2"}]
        assert names_truly({"fields": fields}, None, nodes) == expected
        drag = {"startElement": "Note", "endElement": name, "endTarget": "e2"}
        assert names_truly(drag, nodes[0], nodes) == expected
    assert not names_truly({"key": "Enter"}, nodes[0], nodes)


def test_the_element_is_the_control_that_the_click_would_reach():
    nodes = nodes_of(
        """```yaml
- generic [ref=e1] [box=0,0,100,100]:
  - 'button "Pay: \\"it''s\\" [ref=e9]" [ref=e2] [box=40,40,20,20]'
  - generic [ref=e3] [cursor=pointer] [box=0,0,10,10]:
    - generic [ref=e4] [box=0,0,5,5]: "Delete: all"
```"""
    )
    pay = 'Pay: "it\'s" [ref=e9]'
    assert [acted_on(each).label for each in nodes] == [pay, pay, "Delete: all", "Delete: all"]
    assert [each.marks["ref"] for each in nodes] == ["e1", "e2", "e3", "e4"]
