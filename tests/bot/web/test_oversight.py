"""The Operations and Insights pages."""

from handraise.bot.desk.access import OPERATOR
from handraise.bot.directory.roster import refresh_roster
from handraise.bot.learning.rules import list_learned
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
    refresh_roster(world.desk.store, world.desk.setup, world.desk.clock())
    eventually(lambda: "weekend: missing.ics" in audra.read("/operations"))
    world.write(rules=[{"name": "typo", "steps": [{"to": ["finanse"]}]}])
    eventually(lambda: "did you mean 'finance'" in audra.read("/operations"))


def test_insights_draws_the_figures_and_revokes_a_learned_rule(world, visitor):
    world.start(learning={"same_answers": 2})
    ada = visitor("ada")
    assert "Nothing in this period" in ada.read("/insights")
    assert ada.get("/insights?days=0").status_code == 422
    for _ in range(2):
        request = world.submit(kind="choose", title="Busy?", options=["Retry", "Quit"], risk="low", task="t")
        world.decide(request, verdict="answer", choice="Retry")
    world.run_chores()
    (rule,) = eventually(
        lambda: list_learned(world.desk.store, world.desk.setup, OPERATOR, world.desk.clock())
    )
    assert "Approved by ada" in words(ada.answer({"id": rule.proposal}))
    page = ada.get("/insights?days=7")
    assert page.text.count("<rect x=") >= 14 and ": 2</title>" in page.text
    assert "Questions per task 2" in words(page) and "Busy? → Retry Active" in words(page)
    assert "Busy? → Retry Revoked" in words(ada.submit("/insights/revoke", rule=rule.id))
