"""Email with the whole bot behind it."""

import httpx

from tests.fakes.slack import FakeSlack
from tests.fakes.smtp import FakeSmtp
from tests.fakes.waiting import eventually


def test_each_person_gets_their_own_link_and_then_the_outcome(world):
    with FakeSmtp() as smtp:
        rules = [{"name": "all", "steps": [{"to": ["finance"], "via": ["email"]}]}]
        world.start(connectors={"email": smtp.settings()}, rules=rules)
        token = "ghp_" + "a1B2c3D4e5" * 4
        request = world.submit(title="Refund?\r\nBcc: x@example.org", args={"run": f"curl -u {token[:40]}"})
        mails = [smtp.expect_card(f"{name}@example.com") for name in ("mei", "omar")]
        assert len({mail.link for mail in mails} | {request["url"]}) == 3
        assert all(token[:30] not in mail.text + mail.html and len(mail.links) == 1 for mail in mails)

        # A mail scanner.
        for method in ("HEAD", "GET", "GET"):
            assert httpx.request(method, mails[0].link).status_code == 200
        assert world.read(request)["status"] == "pending"

        world.decide(request, "omar", "reject", feedback="Not ours")
        outcome = smtp.expect_card("mei@example.com", "Rejected by omar")
        assert outcome.message["In-Reply-To"] == mails[0].message["Message-ID"] and "Not ours" in outcome.text
        world.settle()
        assert len(smtp.mails) == 4


def test_email_takes_over_when_slack_stays_down(world):
    with FakeSmtp() as smtp, FakeSlack() as slack:
        slack.fail("down", times=None)
        rules = [{"name": "all", "steps": [{"to": ["mei"], "via": ["slack:C0FIN"], "wait": "1h"}]}]
        world.start(connectors={"slack": slack.settings("http"), "email": smtp.settings()}, rules=rules)
        request = world.submit()
        eventually(lambda: world.events(request, "delivery_failed"))
        assert smtp.mails == []
        world.advance(seconds=61)
        smtp.expect_card("mei@example.com", "Refund order 8812?")


def test_whoever_loses_their_yes_is_told_in_chat_and_by_mail(world):
    with FakeSmtp() as smtp, FakeSlack() as slack:
        slack.add_user("U_MEI", email="mei@example.com")
        slack.add_group("C0FIN", ["U_MEI"])
        rules = [{"name": "all", "approvals": 2, "steps": [{"to": ["finance"], "via": ["slack:C0FIN"]}]}]
        world.start(connectors={"slack": slack.settings("http"), "email": smtp.settings()}, rules=rules)
        request = world.submit(args={"amount": 400}, editable=["amount"])

        def told(words):
            texts = [*(each.text for each in smtp.mails), *slack.private_texts("U_MEI")]
            return sum(words in each for each in texts)

        world.decide(request, "mei")
        world.decide(request, "omar", args={"amount": 300})
        eventually(lambda: told("omar changed the values after you approved") == 2)
        world.decide(request, "mei")
        assert world.call("POST", f"/v1/requests/{request['id']}/revoke", "omar").status_code == 200
        eventually(lambda: told("omar took the approval back") == 2)
        world.settle()
        assert len(smtp.mails) == 2
