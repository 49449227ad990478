from datetime import UTC, datetime, timedelta

import pytest

from handraise.bot.delivery.reconciler import retry
from handraise.model.request import Request
from handraise.store.delivery import outbox
from tests.commands import ADMIN
from tests.fakes.smtp import FakeSmtp
from tests.fakes.waiting import eventually

GROUP = {"to": ["finance"], "via": ["slack:C0FIN"]}
LENA = {"to": ["lena"], "via": ["slack"]}


def rules(*steps, **more):
    return [{"name": "r", "steps": list(steps), **more}]


def kinds(world, request, *wanted):
    return [each.type for each in world.events(request) if each.type in wanted]


@pytest.fixture
def smtp(world, slack):
    with FakeSmtp() as fake:
        world.write(connectors=world.config["connectors"] | {"email": fake.settings()})
        yield fake
        world.stop()


def test_silence_escalates_and_earlier_people_keep_their_rights(world, slack):
    world.start(rules=rules(GROUP | {"wait": "5m"}, LENA))
    request = world.submit()
    first = slack.expect_card("C0FIN")
    assert world.decide(request, "lena").status_code == 403
    world.advance(minutes=5)
    second = slack.expect_card("U_LENA")
    first.click("U_MEI", "Approve")
    eventually(lambda: all("Approved by mei" in each.text and not each.buttons for each in (first, second)))


def test_an_approver_escalates_at_once(world, slack):
    world.start(rules=rules(GROUP, LENA))
    request = world.submit()
    slack.expect_card("C0FIN").click("U_MEI", "Escalate")
    assert "Escalate" not in slack.expect_card("U_LENA").buttons
    assert world.events(request, "escalated")[0].by == "mei"


def test_reminders_and_repeats_nudge_the_same_card(world, slack):
    world.start(rules=rules(GROUP | {"wait": "10m", "remind": "6m"}, repeat=1))
    request = world.submit()
    card = slack.expect_card("C0FIN")
    for minutes, count in ((6, 1), (4, 2)):
        world.advance(minutes=minutes)
        eventually(lambda count=count: len(card.replies) == count)
    assert kinds(world, request, "reminded", "escalated") == ["reminded", "escalated"]
    assert len(slack.cards("C0FIN")) == 1 and world.case(request).status == "pending"


def test_a_step_with_nobody_or_no_address_is_passed_at_once(world, slack):
    people = world.config["people"] | {"nico": {}}
    world.start(people=people, rules=rules({"to": ["otto"]}, {"to": ["nico"], "via": ["slack"]}, LENA))
    request = world.submit(requester="otto")
    slack.expect_card("U_LENA")
    assert kinds(world, request, "step_skipped", "unreachable", "escalated") == [
        "step_skipped",
        "unreachable",
        "escalated",
    ]


def test_when_nobody_can_be_reached_the_admins_and_the_agent_are_told(world, slack):
    world.start(rules=rules({"to": ["finance"], "via": ["slack:C0GONE"]}))
    request = world.submit()
    assert not slack.expect_card("U_ADA", "Nobody could be reached").buttons
    assert "Nobody" in world.read(request)["warning"]
    ((_, destination, delivery),) = eventually(
        lambda: [each for each in outbox.failures(world.commands.store) if each[2].given_up]
    )
    assert destination == "slack:C0GONE" and "channel_not_found" in delivery.error

    slack.add_group("C0GONE", ["U_MEI"])
    assert retry(world.commands, ADMIN, "web", request["id"], destination)
    slack.expect_card("C0GONE")
    eventually(lambda: not outbox.failures(world.commands.store))


def test_the_owner_is_told_at_time_out(world, slack):
    world.start(rules=rules(GROUP, owner="otto"))
    world.submit()
    world.advance(minutes=6)
    assert not slack.expect_card("U_OTTO", "Timed out").buttons


def test_mail_takes_over_at_once_after_a_permanent_failure(world, slack, smtp):
    world.start(rules=rules({"to": ["finance"], "via": ["slack:C0GONE"]}, LENA))
    request = world.submit()
    assert smtp.expect_card("mei@example.com").link != smtp.expect_card("omar@example.com").link
    assert not world.events(request, "escalated")


def test_mail_takes_over_after_a_minute_of_failures_and_the_card_still_follows(world, slack, smtp):
    slack.fail("5xx", times=None)
    world.start()
    request = world.submit()
    eventually(lambda: world.events(request, "delivery_failed"))
    assert not world.events(request, "fell_back")
    world.advance(seconds=61)
    smtp.expect_card("mei@example.com")
    slack.recover()
    world.advance(seconds=30)
    slack.expect_card("C0FIN")


def test_a_decision_that_lands_before_its_card_leaves_no_buttons(world, slack):
    slack.fail("429", on="postMessage")
    world.start()
    request = world.submit()
    eventually(lambda: world.events(request, "delivery_failed"))
    world.decide(request)
    world.advance(seconds=60)
    assert not slack.expect_card("C0FIN", "Approved by mei").buttons and len(slack.cards()) == 1


def test_a_failed_edit_is_on_record(world, slack):
    world.start()
    request = world.submit()
    slack.messages.remove(slack.expect_card("C0FIN"))
    world.settle()
    world.decide(request)
    assert eventually(lambda: world.events(request, "update_failed"))[0].detail["for_good"]


def test_undo_is_offered_for_a_time_and_asked_once(world, slack):
    world.start(rules=rules(GROUP, autonomy="notify"))
    undone, kept = (
        world.submit(kind="notify", title=title, undo_for=600) for title in ("Tagged A", "Tagged B")
    )
    card = slack.expect_card("C0FIN", "Tagged A")
    card.click("U_OTTO", "Undo")
    eventually(lambda: world.events(undone, "refused"))
    card.click("U_MEI", "Undo")
    eventually(lambda: "mei asked to undo it" in card.text and not card.buttons)
    other = slack.expect_card("C0FIN", "Tagged B")
    assert other.buttons == ["Undo"]
    world.advance(minutes=11)
    eventually(lambda: not other.buttons)
    claims = [
        world.call("POST", f"/v1/requests/{each['id']}/claim", body={"purpose": "undo"})
        for each in (undone, undone, kept)
    ]
    assert [each.status_code for each in claims] == [200, 409, 409]


def night_from(moment):
    return {"night": {"rotation": {"people": ["lena"], "start": moment}}}


def test_an_empty_last_step_ends_neither_the_repeats_nor_the_reminders(world, slack):
    steps = GROUP | {"wait": "5m", "remind": "4m"}, {"to": ["night"]}
    world.start(schedules=night_from("2099-01-01"), rules=rules(*steps, repeat=1, timeout="1h"))
    request = world.submit()
    assert "Escalate" not in slack.expect_card("C0FIN").buttons
    for _ in range(14):
        world.advance(minutes=1)
    assert kinds(world, request, "step_started", "reminded") == ["step_started", "reminded"] * 2 + [
        "reminded"
    ]


def test_someone_who_comes_on_call_is_asked_in_the_next_round(world, slack):
    soon = (datetime.now(UTC) + timedelta(minutes=3)).isoformat()
    world.start(schedules=night_from(soon), rules=rules({"to": ["night"], "via": ["slack"]}, repeat=2))
    request = world.submit()
    assert request["warning"]
    world.advance(minutes=5)
    assert slack.expect_card("U_LENA").buttons and world.read(request)["warning"] is None


def test_a_card_that_arrives_late_does_not_say_that_nobody_was_reached(world, slack):
    slack.fail("5xx", times=None)
    world.start()
    request = world.submit()
    world.advance(seconds=61)
    assert world.read(request)["warning"]
    slack.recover()
    world.advance(seconds=30)
    card = slack.expect_card("C0FIN")
    eventually(lambda: "Nobody" not in card.text and world.read(request)["warning"] is None)


def test_the_card_of_someone_who_was_removed_still_closes(world, slack):
    world.start(rules=rules({"to": ["finance"], "via": ["slack"]}))
    request = world.submit()
    card = slack.expect_card("U_OMAR")
    people = {name: each for name, each in world.config["people"].items() if name != "omar"}
    world.configure(people=people, roles={"finance": ["mei"]})
    world.decide(request)
    eventually(lambda: "Approved by mei" in card.text and not card.buttons)


def test_after_its_own_outage_the_bot_tries_the_card_before_it_gives_up_on_it(world, slack):
    world.write(rules=rules(GROUP | {"wait": "1h"}, LENA))
    world.attach()
    case, _ = world.commands.submit("order-bot", Request("refund", "Refund?"))
    world.clock.offset += 90
    world.attach()
    world.run_periodic_jobs()
    assert kinds(world, case, "unreachable", "escalated") == []
    world.advance(seconds=20)
    assert kinds(world, case, "unreachable", "escalated") == ["unreachable", "escalated"]
