"""The shipped examples, in Chromium, answered in Slack."""

import pytest
from ruamel.yaml import YAML

from handraise import Client
from handraise.desktop import ElementMemory, Guard
from tests.agent_runtime.desktop.screen import EXAMPLES, eventually, meanwhile
from tests.fakes.slack import FakeSlack

# isort: split
from back_office import BackOffice
from budget import raise_budget
from orders import ship_orders


@pytest.fixture
def slack(world):
    fake = FakeSlack()
    fake.add_user("U_MEI", email="mei@example.com")
    fake.events_url = f"{world.url}/slack/events"
    small_orders, _ = YAML(typ="safe").load(EXAMPLES / "handraise.yaml")["rules"]
    rules = [small_orders, {"name": "the-rest", "steps": [{"to": ["mei"], "via": ["slack"]}]}]
    world.start(connectors={"slack": fake.settings("http")}, rules=rules)
    yield fake
    world.stop()
    fake.close()


@pytest.fixture
def client(world, slack):
    with Client(world.url, "order-bot-token", redact=False) as client:
        yield client


def cards(slack, agent, seen):
    """Each new card, until the agent ends."""
    while eventually(lambda: agent.done() or len(slack.cards()) > len(seen), 120) and not agent.done():
        seen.append(card := slack.cards()[len(seen)])
        eventually(lambda: card.has_picture, 120)  # once the service has scanned it
        yield card


def choose(card, label):
    card.click("U_MEI", next(each for each in card.buttons if each.endswith(label)))


def test_orders_are_shipped_and_a_second_run_asks_less(slack, client, desktop, page, tmp_path):
    seen, runs = [], []
    for run in ("first", "second"):
        with BackOffice() as office:
            page.go(f"{office.url}/orders")
            guard = Guard(desktop, client, memory=ElementMemory(tmp_path / "memory"), locale="zh-CN")
            agent = meanwhile(ship_orders, guard, run, tmp_path / f"{run}.html")
            runs.append(asked := [])
            for card in cards(slack, agent, seen):
                topic = next(
                    t
                    for t in ("按钮吗", "哪个按钮", "发出订单 8812", "验证码", "留言", "对话框")
                    if t in card.text.split("\n")[0]
                )
                asked.append(topic)
                if topic == "验证码":
                    assert office.shipped == ["8811"]
                    assert card.respond("U_MEI", {"验证码": office.captcha}, card.buttons[0]) == {}
                else:
                    choose(
                        card,
                        {"哪个按钮": "确认", "留言": "跳过这个订单", "对话框": "“重试”"}.get(
                            topic, "Approve"
                        ),
                    )
            agent.result()
            assert office.shipped == ["8811", "8812", "8814"]
    assert runs[0] == ["按钮吗", "哪个按钮", "发出订单 8812", "验证码", "留言", "对话框"]
    assert runs[1] == runs[0][2:]
    assert "凭记忆认出“发货”" in (tmp_path / "second.html").read_text("utf-8")


@pytest.mark.parametrize(("second_answer", "budget"), [("Approve", "15000"), ("Reject", "10000")])
def test_the_budget_is_typed_as_edited_then_submitted_or_undone(
    slack, client, desktop, page, tmp_path, second_answer, budget
):
    with BackOffice() as office:
        page.go(f"{office.url}/budget")
        agent = meanwhile(raise_budget, Guard(desktop, client), "budget", tmp_path / "record.html")
        incoming = cards(slack, agent, [])
        proposal = next(incoming)
        assert "10000 → 12000" in proposal.text.replace(",", "")
        assert proposal.respond("U_MEI", {"value": "15000"}) == {}

        submission = next(incoming)
        assert "10000 → 15000" in submission.text.replace(",", "")
        assert (page.js("document.forms[0].budget.value"), office.budget) == ("15000", "10000")
        submission.click("U_MEI", second_answer)
        assert agent.result(120) == (second_answer == "Approve")
        assert page.js("document.forms[0].budget.value") == office.budget == budget
