"""`handraise mcp`, driven over stdio by the official client."""

import asyncio
import base64
import io
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from tests.agent_runtime.desktop.screen import eventually, other_application, waiting

HUMAN_TOOLS = {
    "request_human_approval",
    "request_human_input",
    "get_human_feedback",
    "withdraw_request",
    "propose_plan",
}


class Model:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        return json.loads(result.content[-1].text)

    async def refusal(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content
        return result.content[0].text

    async def destructive(self):
        return {
            tool.name: tool.annotations.destructive_hint for tool in (await self.client.list_tools()).tools
        }

    async def outcome(self, reply):
        return await self.call("get_human_feedback", request_id=reply["request_id"], wait_seconds=50)


def environment(bot):
    return os.environ | {"HANDRAISE_URL": bot.url, "HANDRAISE_TOKEN": "order-bot-token"}


@asynccontextmanager
async def model_of(bot, *options):
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "handraise", "mcp", *options], env=environment(bot)
    )
    async with Client(command) as client:
        yield Model(client)


def test_without_desktop_a_model_can_only_reach_people(bot):
    async def story():
        async with model_of(bot) as model:
            assert await model.destructive() == dict.fromkeys(HUMAN_TOOLS, False)
            assert "not a yes" in (await model.client.get_prompt("when_to_ask")).messages[0].content.text

            refund = {"action": "refund", "title": "Refund?", "args": {"amount": 19.99}, "wait_seconds": 0}
            asked = await model.call("request_human_approval", **refund, editable=["amount"], key="r1")
            assert (asked["status"], asked["waiting_for"]) == ("pending", ["mei", "omar"])
            retried = await model.call("request_human_approval", **refund, editable=["amount"], key="r1")
            assert retried["request_id"] == asked["request_id"]
            bot.decide(asked["request_id"], args={"amount": 9.5})
            assert (await model.outcome(asked))["args"] == {"amount": 9.5}

            asked = await model.call("request_human_approval", **refund)
            bot.decide(asked["request_id"], verdict="reject", feedback="already refunded")
            told = await model.outcome(asked)
            assert "Rejected by mei" in told["message"] and "already refunded" in told["message"]
            assert "args" not in told

            question = {"action": "ship", "question": "How?", "wait_seconds": 0.1}
            asked = await model.call("request_human_input", **question, options=["air", "sea"])
            bot.decide(asked["request_id"], verdict="answer", choice="sea")
            assert (await model.outcome(asked))["choice"] == "sea"
            asked = await model.call("request_human_input", **question)
            bot.decide(asked["request_id"], verdict="answer", values={"answer": "明天"})
            assert (await model.outcome(asked))["values"] == {"answer": "明天"}

            asked = await model.call("request_human_approval", **refund)
            assert (await model.call("withdraw_request", request_id=asked["request_id"]))[
                "status"
            ] == "cancelled"
            items = [{"action": "refund", "title": "Refund?", "args": {"amount": each}} for each in (1.5, 2)]
            asked = await model.call("propose_plan", title="Clean-up", items=items, wait_seconds=0)
            first, second = bot.open_requests(2)
            bot.decide(first)
            bot.decide(second, verdict="reject")
            assert [each.get("args") for each in (await model.outcome(asked))["items"]] == [
                {"amount": 1.5},
                None,
            ]
            assert "no such request" in await model.refusal("get_human_feedback", request_id="nothing")
            assert "not in args" in await model.refusal("request_human_approval", **refund, editable=["x"])

    asyncio.run(story())


def test_each_desktop_action_passes_the_allow_list_and_the_rules(bot, desktop, page, tmp_path):
    page.show(
        "<p>电话 13800138000<p><input id=f aria-label=备注 value=ok> <input id=g aria-label=验证码 size=6>"
        "<p><button id=a>发货</button> <button id=c>删除</button><p>收件人：王小明"
    )
    phone = desktop.find("电话 13800138000")

    def request():
        return eventually(lambda: waiting(bot), 120)[0]

    async def story():
        async with model_of(bot, "--desktop", "--allow", "chromium", "--records", str(tmp_path)) as model:
            hints = await model.destructive()
            assert [hints[name] for name in ("click", "ask_human_to_type", "ask_human_to_pick")] == [
                True,
                True,
                False,
            ]
            listed = (await model.call("list_elements"))["elements"]
            assert "13800138000" not in str(listed) and "王小明" not in str(listed)
            ids = {each["label"]: each["id"] for each in listed}
            resource = (await model.client.read_resource("desktop://screen")).contents[0].blob
            for data in (resource, (await model.client.call_tool("screenshot", {})).content[0].data):
                image = Image.open(io.BytesIO(base64.b64decode(data)))
                x, y = phone.center
                assert (
                    image.size == (1000, 640) and len(image.crop((x, y - 4, x + 40, y + 4)).getcolors()) == 1
                )

            click = await model.call("click", target=ids["发货"], why="It is paid", wait_seconds=0)
            asked = request()
            assert (asked["request"]["action"], asked["args"]) == ("desktop.click", {"element": "发货"})
            assert click["status"] == "pending" and page.events == []
            assert "still under way" in await model.refusal("press_keys", keys="enter", why="Hurry")
            bot.decide(asked)
            for _ in range(2):
                assert (await model.outcome(click))["status"] == "done"
            assert eventually(lambda: page.events) == ["click a"]
            state = json.loads((await model.client.read_resource("desktop://state")).contents[0].text)
            assert state["last_action"] == "click '发货' in Chromium"

            point = desktop.find("删除").center
            denied = await model.call("click", target=point, why="Only closing a banner", wait_seconds=50)
            assert denied["status"] == "declined" and "Rejected by a rule" in denied["message"]
            assert "no text field" in await model.refusal(
                "type_text", text="", into=ids["发货"], why="Typing", wait_seconds=50
            )
            refused = await model.refusal(
                "type_text", text="", into=ids["电话 138••••8000"], why="Typing", wait_seconds=50
            )
            assert "'电话 138••••8000' is no text field" in refused
            assert page.events == ["click a"]

            typing = await model.call("type_text", text="加急", into=ids["备注"], why="Asked", wait_seconds=0)
            bot.decide(request(), args={"value": "不加急"})
            assert (await model.outcome(typing))["typed"] == page.js("f.value") == "不加急"
            assert (await model.call("undo_last_action", why="Wrong order", wait_seconds=50))[
                "status"
            ] == "done"
            assert page.js("f.value") == "ok"

            code = await model.call("ask_human_to_type", question="Code?", into=ids["验证码"], wait_seconds=0)
            bot.decide(asked := request(), verdict="answer", values={"text": "zq7w41"})
            seen = [
                await model.outcome(code),
                await model.call("list_elements"),
                await model.call("get_clipboard"),
                await model.refusal("get_human_feedback", request_id=asked["id"]),
            ]
            assert page.js("g.value") == "zq7w41" and "zq7w41" not in str(seen)

            with other_application(desktop):
                refused = await model.refusal("click", target=[850, 100], why="Look", wait_seconds=50)
                assert "'Ledger' is not on the allow-list" in refused and not waiting(bot)
                eventually(lambda: desktop.foreground().app == "Ledger")
                listed, state = await model.call("list_elements"), await model.call("get_state")
                assert (listed["foreground"]["app"], listed["elements"]) == ("Ledger", [])
                assert "Petty cash" not in str([listed, state])
                data = (await model.client.call_tool("screenshot", {})).content[0].data
                assert (
                    len(Image.open(io.BytesIO(base64.b64decode(data))).crop((740, 20, 970, 190)).getcolors())
                    == 1
                )

            await model.call("click", target=ids["发货"], why="Left behind", wait_seconds=0)
            return request()

    left_behind = asyncio.run(story())
    eventually(lambda: bot.read(left_behind)["status"] == "cancelled")
    assert "It is paid" in next(tmp_path.glob("mcp-*.html")).read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "names", "message"),
    [(["--desktop"], {}, "--allow APP. Open now: Chromium"), (["--desktop"], {"DISPLAY": ""}, "no display")],
)
def test_a_start_that_cannot_work_says_why_and_keeps_stdout_clean(bot, desktop, options, names, message):
    command = [sys.executable, "-m", "handraise", "mcp", *options]
    done = subprocess.run(command, env=environment(bot) | names, input="", capture_output=True, text=True)
    assert done.returncode != 0 and done.stdout == "" and message in done.stderr
