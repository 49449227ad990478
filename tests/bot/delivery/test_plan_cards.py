"""Each destination gets one card for a plan, which approves only what it shows whole."""

from tests.bot.commands.test_plans import decide, propose, refunds, statuses
from tests.fakes.smtp import FakeSmtp
from tests.fakes.waiting import eventually


def card_with(slack, words, where="C0FIN"):
    return eventually(
        lambda: next((each for each in slack.cards(where) if words in each.text), None), timeout=60
    )


def test_one_card_shows_totals_then_progress_and_stops_the_rest(world, slack):
    world.start(actions={"refund": {"amount": {"unit": "EUR"}}})
    items = refunds(*[10] * 40, 900, 20, 30)
    items[41]["risk"], items[42]["args"]["note"] = "critical", "long " * 200
    plan = propose(world, items, exclusive=True)
    card = card_with(slack, "March clean-up")
    for words in ("× 43", "1,350 EUR", "Largest: 41.", "Critical: 42.", "Nothing else will run"):
        assert words in card.text
    card.click("U_MEI", "Approve all 41")
    assert (
        eventually(lambda: (found := statuses(world, plan)).count("approved") == 41 and found[-2:])
        == ["pending"] * 2
    )
    for item, ok in zip(plan["items"], (True, False), strict=False):
        world.call("POST", f"/v1/requests/{item['id']}/claim")
        world.call("POST", f"/v1/requests/{item['id']}/result", body={"ok": ok, "detail": "card expired"})
    card = card_with(slack, "Done: 1 · Failed: 1")
    assert "Refund order 2? — card expired" in card.text
    card.click("U_OMAR", "Stop the plan")
    assert not card_with(slack, "Not approved: 41").buttons[1:]
    assert statuses(world, plan) == ["approved"] * 2 + ["cancelled"] * 39 + ["rejected"] * 2
    assert len(slack.cards("C0FIN")) == 1


def test_a_card_offers_no_stop_for_items_that_are_not_on_it(world, slack):
    small = {"name": "small", "when": "args.amount < 5", "autonomy": "allow"}
    plan = propose(world.start(rules=[small, *world.config["rules"]]), refunds(10, 1))
    card_with(slack, "March clean-up").click("U_MEI", "Approve all 1")
    eventually(lambda: statuses(world, plan) == ["approved"] * 2)
    world.call("POST", f"/v1/requests/{plan['items'][0]['id']}/claim")
    eventually(lambda: not slack.cards("C0FIN")[0].buttons)


def test_a_large_plan_leads_to_its_page_and_a_revision_shows_only_what_changed(world, slack):
    plan = propose(world.start(), refunds(*[10] * 320))
    card = card_with(slack, "× 320")
    assert not any("Approve" in each for each in card.buttons) and plan["url"] in str(card.blocks)
    decide(world, plan)
    propose(world, refunds(11, *[10] * 318), revises=plan["id"])
    card = card_with(slack, "New or changed: 1. Removed: 1. Unchanged: 318.")
    assert "10 → 11" in card.text and "order 2?" not in card.text and "Approve all 1" in card.buttons
    card_with(slack, "Replaced by a revised plan")
    assert len(slack.cards("C0FIN")) == 2


def test_each_stage_gets_one_mail(world):
    stages = [{"name": each, "steps": [{"to": [each], "via": ["email"]}]} for each in ("mei", "lena")]
    with FakeSmtp("none") as smtp:
        world.start(connectors={"email": smtp.settings()}, rules=[{"name": "staged", "stages": stages}])
        plan = propose(world, refunds(1, 2, 3))
        for n, person in enumerate(("mei", "lena"), 1):
            eventually(lambda n=n: all(len(world.events(e, "delivered")) == n for e in plan["items"]))
            mails = smtp.cards(f"{person}@example.com")
            assert len(mails) == 1 and plan["url"] in mails[0].text and "Refund order 3?" in mails[0].text
            decide(world, plan, person)
        world.stop()
