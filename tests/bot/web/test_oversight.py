"""The Operations and Insights pages."""

from handraise.bot.commands.access import OPERATOR
from handraise.bot.directory.roster import refresh_roster
from handraise.bot.learning.rules import list_learned
from handraise.store.delivery.outbox import Delivery, write_delivery
from tests.bot.web.browsing import words
from tests.fakes.waiting import eventually


def test_a_failed_delivery_shows_its_cause_and_can_be_retried(world, smtp, visitor):
    smtp.unknown.add("omar@example.com")
    request = world.start().submit()
    ada = visitor("ada")
    eventually(lambda: "No such user" in ada.read("/operations"))
    assert "1 failing" in ada.read("/operations")
    eventually(lambda: "email mei Delivered email omar Failed" in ada.read(request["url"]))
    assert "Retry" not in visitor("audra").read("/operations")
    smtp.unknown.clear()
    ada.submit("/operations/retry", request=request["id"], destination="email:@omar")
    smtp.expect_card("omar@example.com")
    eventually(lambda: "No delivery is failing" in ada.read("/operations"))


def test_the_stop_switch_holds_an_approval_back_until_it_is_lifted(world, visitor):
    request = world.start().submit()
    ada = visitor("ada")
    assert ada.submit("/operations/stop", agent="order-bto", state="on").status_code == 422
    assert "order-bot Stopped by ada" in words(ada.submit("/operations/stop", agent="order-bot", state="on"))
    assert "held back by the stop switch" in words(visitor("mei").answer(request))
    assert world.read(request)["status"] == "pending"
    ada.submit("/operations/stop", agent="order-bot", state="off")
    eventually(lambda: world.read(request)["status"] == "approved")


def test_who_is_on_call_and_what_is_wrong_with_the_config(world, visitor, tmp_path):
    rotation = {"rotation": {"people": ["lena"], "start": "2020-01-01 09:00"}}
    world.start(schedules={"night": rotation, "weekend": {"ical": str(tmp_path / "missing.ics")}})
    audra = visitor("audra")
    assert "night lena weekend Nobody" in audra.read("/operations")
    refresh_roster(world.commands.store, world.commands.setup, world.commands.clock())
    eventually(lambda: "weekend: missing.ics" in audra.read("/operations"))
    world.write(rules=[{"name": "typo", "steps": [{"to": ["finanse"]}]}])
    eventually(lambda: "did you mean 'finance'" in audra.read("/operations"))


def test_insights_draws_the_figures_and_revokes_a_learned_rule(world, visitor):
    world.start(learning={"same_answers": 2})
    ada = visitor("ada")
    assert "Nothing in this period" in ada.read("/insights")
    assert ada.get("/insights?days=0").status_code == 422
    options = [{"id": "opt_1", "label": "Retry"}, "Quit"]
    for _ in range(2):
        request = world.submit(kind="choose", title="Busy?", options=options, risk="low", task="t")
        world.decide(request, verdict="answer", choice="opt_1")
    world.run_periodic_jobs()
    (rule,) = eventually(
        lambda: list_learned(world.commands.store, world.commands.setup, OPERATOR, world.commands.clock())
    )
    assert "rule_digest" not in ada.read(f"/requests/{rule.proposal}")
    assert "Approved by ada" in words(ada.answer({"id": rule.proposal}))
    page = ada.get("/insights?days=7")
    assert page.text.count("<rect x=") >= 14 and ": 2</title>" in page.text
    assert "Questions per task 2" in words(page) and "Busy? → Retry Active" in words(page)
    assert "Busy? → Retry Revoked" in words(ada.submit("/insights/revoke", rule=rule.id, reason="Too lax"))
    assert "Too lax" in ada.read("/insights") and "Too lax" in ada.read(f"/requests/{rule.proposal}")


def test_a_stop_shows_everywhere_and_lifting_asks_first(world, slack, visitor):
    world.start(rules=[world.config["rules"][0] | {"valid_for": "10m"}])
    request, ada = world.submit(), visitor("ada")
    card = slack.expect_card("C0FIN")
    page = ada.submit("/operations/stop", agent="order-bot", state="on").text
    assert 'value="off"' not in page
    eventually(lambda: "stopped this agent" in card.text)
    later = world.submit(title="Later")
    assert "stopped this agent" in later["warning"] == world.read(request)["warning"]
    assert "stopped this agent" in visitor("mei").read(request["url"])
    world.decide(request)
    assert "Refund order 8812?" in ada.read("/operations") and "Valid until" in ada.read("/operations")
    world.advance(minutes=11)
    assert "1 lapsed while they were held" in ada.read("/operations/lift", agent="order-bot")
    ada.submit("/operations/stop", agent="order-bot", state="off")
    eventually(lambda: "Lapsed at" in card.text and world.read(later)["warning"] is None)


def test_an_admin_rejects_all_that_one_agent_has_open(world, visitor):
    world.start()
    flood, other = [world.submit() for _ in range(3)], world.submit("other-bot")
    ada = visitor("ada")
    assert "Open now: 3" in ada.read("/operations/reject", agent="order-bot")
    assert "You rejected 3" in words(ada.submit("/operations/reject", agent="order-bot", feedback="A loop"))
    decisions = [world.read(each)["decision"] for each in flood]
    assert {(each["status"], *each["by"], each["feedback"]) for each in decisions} == {
        ("rejected", "ada", "A loop")
    }
    assert world.case(other).is_open


def test_every_failure_is_counted_and_can_be_retried_or_dismissed(world, smtp, visitor):
    smtp.unknown |= {"mei@example.com", "omar@example.com"}
    request, ada = world.start().submit(), visitor("ada")
    eventually(lambda: "2 failing" in ada.read("/operations") and world.case(request).stranded)

    def fail_elsewhere(transaction):
        for number in range(120):
            failed = Delivery(error="gone")
            write_delivery(transaction, request["id"], f"old:{number}", failed, world.clock() + 1)

    world.commands.store.transact(fail_elsewhere)
    page = ada.read("/operations", start=100)
    assert "2 failing" in page and "101–122 of 122" in page and "No failures" not in page
    smtp.unknown.clear()
    page = words(ada.submit("/operations/retry", all=1))
    assert "tried again: 2" in page and "old is no longer in the config" in page
    eventually(lambda: len(smtp.mails) >= 2 and "No failures" in ada.read("/operations"))
    assert all(
        "Nobody could be reached" not in smtp.expect_card(f"{each}@example.com").text
        for each in ("mei", "omar")
    )
    assert "dismissed: 1" in words(
        ada.submit("/operations/dismiss", request=request["id"], destination="old:7")
    )
    assert "No delivery is failing" in words(ada.submit("/operations/dismiss", all=1))
