"""Slack is down and the team is asleep, and still the request is decided."""

from concurrent.futures import ThreadPoolExecutor

from handraise import Client, Request
from tests.bot.web.browsing import chromium
from tests.fakes.dingtalk import FakeDingTalk
from tests.fakes.feishu import FakeFeishu
from tests.fakes.pagerduty import FakePagerDuty
from tests.fakes.slack import FakeSlack
from tests.fakes.smtp import FakeSmtp
from tests.fakes.waiting import eventually
from tests.world import BASE


def test_from_a_dead_slack_by_mail_and_pager_to_dingtalk(world):
    with (
        FakeSlack() as slack,
        FakeSmtp() as smtp,
        FakeFeishu() as feishu,
        FakeDingTalk() as dingtalk,
        FakePagerDuty() as pagerduty,
    ):
        slack.add_group("C0FIN")
        slack.fail("down", times=None)
        feishu.add_user("ou_lena")
        dingtalk.add_user("0142")
        chats = {
            "slack": slack.settings("http"),
            "feishu": feishu.settings("http"),
            "dingtalk": dingtalk.settings(),
        }
        steps = [
            {"to": ["finance"], "via": ["slack:C0FIN"], "wait": "5m"},
            {"to": ["night"], "via": ["feishu", "dingtalk", "pagerduty"], "urgent": True, "wait": "10m"},
        ]
        world.start(
            connectors=chats | {"email": smtp.settings(), "pagerduty": pagerduty.settings()},
            people=BASE["people"] | {"lena": {"feishu": "ou_lena", "dingtalk": "0142"}},
            schedules={"night": {"rotation": {"people": ["lena"], "start": "2020-01-06 09:00"}}},
            rules=[{"name": "refunds", "steps": steps}],
        )
        with Client(world.url, "order-bot-token") as client, ThreadPoolExecutor() as pool:
            ticket = client.submit(Request("refund", "Refund order 8812?", args={"amount": 12000}))
            agent = pool.submit(ticket.wait, 180)
            try:
                eventually(lambda: world.events(ticket, "delivery_failed"))
                world.advance(seconds=61)
                link = smtp.expect_card("mei@example.com").link

                before = world.case(ticket)
                with chromium() as browser, browser.new_context() as scanner:
                    page = scanner.new_page()
                    assert scanner.request.head(link).ok and page.goto(link).ok and page.goto(link).ok
                    assert "12000" in page.inner_text("body")
                    with page.expect_navigation():
                        page.evaluate("document.querySelector('form[method=post]').submit()")
                assert world.case(ticket) == before

                world.advance(minutes=4)
                buzzed, alert = feishu.expect_card("ou_lena"), pagerduty.expect_card(containing="8812")
                eventually(lambda: buzzed.buzzed)
                dingtalk.wait_for_socket()
                card = dingtalk.expect_card("0142")
                card.click("0142", "Approve")
                decision = agent.result()
            finally:
                if not agent.done():
                    ticket.cancel()
        assert (decision.status, decision.by, decision.via) == ("approved", ["lena"], "dingtalk")

        slack.recover()
        world.advance(minutes=6)
        for each in (card, buzzed, slack.expect_card("C0FIN")):
            eventually(lambda each=each: "Approved by lena" in each.text and not each.buttons)
        eventually(lambda: alert.resolved)
        smtp.expect_card("mei@example.com", "Approved by lena")
        assert len(pagerduty.alerts) == 1
        world.stop()
