"""A file edit reads as a line diff wherever it is shown, and a very long one is read on its page."""

import re
from contextlib import closing

import pytest

from handraise.model.request import attachment_digest
from handraise.store.requests.attachments import read_parts
from handraise.util.diffs import unified_diff
from tests.bot.web.browsing import Visitor, words
from tests.cli.running import handraise
from tests.fakes.feishu import FakeFeishu
from tests.fakes.slack import FakeSlack

OLD, NEW = "def fee():\n    return 1\n", "def fee():\n    return 2  # <b> ⏎ -x\n"
DIFF = "@@ -1,2 +1,2 @@\n def fee():\n-    return 1\n+    return 2  # <b> ⏎ -x"
PEM = "-----BEGIN PRIVATE KEY-----\n" + f"{'MIIEvQIBADANBgkq' * 4}\n" * 25 + "-----END PRIVATE KEY-----\n"


@pytest.fixture
def chats(world):
    with FakeSlack() as slack, FakeFeishu() as feishu:
        slack.add_user("U_MEI", email="mei@example.com")
        slack.add_group("C0DEV", ["U_MEI"])
        feishu.add_group("oc_dev")
        world.start(
            connectors={"slack": slack.settings("http"), "feishu": feishu.settings("http")},
            rules=[
                {"name": "edits", "steps": [{"to": ["finance"], "via": ["slack:C0DEV", "feishu:oc_dev"]}]}
            ],
        )
        yield lambda: (slack.expect_card("C0DEV"), feishu.expect_card("oc_dev"))


@pytest.mark.parametrize(
    "fields",
    [{"args": {"diff": DIFF}}, {"args": {"content": NEW}, "before": {"content": OLD}}],
    ids=["diff", "before"],
)
def test_an_edit_is_a_line_diff_in_chat_on_the_page_and_in_a_terminal(world, chats, fields):
    request = world.submit(**fields)
    for card in chats():
        assert DIFF in card.text and "Approve" in card.buttons
    with closing(Visitor(world, "mei")) as visitor:
        page = visitor.get(f"/requests/{request['id']}").text
    assert (
        '<div class="removed">-    return 1</div><div class="added">+    return 2  # &lt;b&gt; ⏎ -x</div>'
        in page
    )
    assert DIFF in handraise("show", request["id"], "--url", world.url, "--token", "mei-token").out


def test_an_attachment_is_read_in_parts_without_its_secrets(world, chats):
    rows = [f"row {number}\n" for number in range(15_000)]
    diff = unified_diff(
        "", "".join([*rows[:4800], PEM, *rows[4800:], "api_key = 'sk-abcdefghijklmnop12345678'\n"])
    )
    request = world.submit(args={"diff": attachment_digest(diff)}, attachment=diff)
    assert not any("Approve" in card.buttons for card in chats())

    with closing(Visitor(world, "mei")) as visitor:
        path = f"/requests/{request['id']}"
        total = int(re.search(r"Part 1 of (\d+)", visitor.read(path, part="x"))[1])
        text = " ".join(words(visitor.get(path, params={"part": each + 1})) for each in range(total))
        assert total > 2 and re.findall(r"\+row (\d+)", text) == [str(each) for each in range(15_000)]
        assert "MIIEvQ" not in text and "sk-abc" not in text
        visitor.answer(request)
    assert world.read(request)["status"] == "approved"


def test_an_attachment_is_a_file_within_a_quota_and_goes_with_its_case(world):
    world.start(attachment_megabytes=2)
    text = "a line\n" * 120_000
    body = {"action": "shell", "title": "Run?", "args": {"line": attachment_digest(text)}, "attachment": text}
    approved, withdrawn = world.submit(**body), world.submit(**body)
    world.decide(approved)
    world.call("POST", f"/v1/requests/{withdrawn['id']}/cancel")
    assert world.call("POST", "/v1/requests", body=body).json()["code"] == "attachment_quota"
    assert world.call("POST", "/v1/requests", "other-bot", body).status_code == 201
    redis = world.redis.client()
    assert sum(map(redis.memory_usage, redis.scan_iter())) < len(text) / 4
    assert read_parts(world.commands.store, world.case(approved))[0].startswith("a line")

    for _ in range(2):  # the other agent's expires first
        world.advance(days=400)
    assert list(world.commands.store.files.under("attachments")) == []
    with closing(Visitor(world, "mei")) as visitor:
        assert "has been erased" in visitor.read(f"/requests/{approved['id']}")
    world.submit(**body)


def test_an_attachment_must_be_the_text_that_the_arguments_name(world):
    world.start()
    for fields in ({"attachment": "rm -r"}, {"attachment": "ls", "editable": ["line"]}):
        body = {"action": "shell", "title": "Run?", "args": {"line": attachment_digest("ls")}, **fields}
        assert "digest" in world.call("POST", "/v1/requests", body=body).json()["detail"]
