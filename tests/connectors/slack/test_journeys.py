"""Slack with the whole bot behind it."""

import time

import pytest
from slack_bolt import App

from handraise.bot.directory.roster import refresh_roster
from handraise.store.coordination.rate_limit import pause
from tests.connectors.samples import HOSTILE
from tests.fakes.waiting import eventually
from tests.world import BASE

IN_THE_CHANNEL = {"to": ["finance"], "via": ["slack:C0FIN"]}


@pytest.fixture
def start(world, slack):
    def run(*steps, mode="http", rule=None, **config):
        slack.events_url = f"{world.url}/slack/events"
        rules = [{"name": "all", "steps": list(steps) or [IN_THE_CHANNEL], **(rule or {})}]
        world.start(connectors={"slack": slack.settings(mode)}, rules=rules, **config)

    return run


def told(slack, account, words):
    return eventually(
        lambda: [text for text in slack.private_texts(account) if words in text],
        what=lambda: f"{words!r} in {slack.private_texts(account)}",
    )


def ends(card, words):
    eventually(lambda: words in card.text and not card.buttons, what=lambda: f"{words!r} on {card}")


def test_one_check_serves_dms_and_channels_and_the_loser_hears_who_won(world, slack, start):
    start({"to": ["finance"], "via": ["slack:C0FIN", "slack"]})
    request = world.submit(args={"amount": 5})
    shared, mine, omars = (slack.expect_card(to) for to in ("C0FIN", "U_MEI", "U_OMAR"))
    assert {"@U_MEI", "@U_OMAR"} < set(shared.live)
    stale = shared.as_seen_now()
    mine.click("U_MEI", "Approve")
    assert slack.replay().status == 409
    stale.click("U_OMAR", "Reject")
    told(slack, "U_OMAR", "mei")
    for card in (shared, mine, omars):
        ends(card, "Approved by mei")
    assert world.read(request)["decision"]["by"] == ["mei"]


def test_forged_stale_and_malformed_callbacks_change_nothing(world, slack, start):
    start()
    request = world.submit()
    click = slack.expect_card().click_payload("U_MEI", "Approve")
    version = world.case(request).version
    assert slack.post_callback(click, secret="guess").body["code"] == "bad_signature"
    assert slack.post_callback(click, age=400).body["code"] == "stale"
    assert slack.post_callback(b"payload=%7B").status == 400
    assert world.case(request).version == version
    assert slack.post_callback(click).status == 200 and world.read(request)["status"] == "approved"


def test_one_bolt_app_serves_every_callback(world, slack, start, monkeypatch):
    built, build = [], App.__init__
    monkeypatch.setattr(App, "__init__", lambda app, **options: built.append(build(app, **options)))
    start()
    request = world.submit()
    stale = slack.expect_card().as_seen_now()
    for account in ("U_OTTO", "U_MEI", "U_OMAR"):
        stale.click(account, "Approve")
    assert (world.read(request)["decision"]["by"], len(built)) == (["mei"], 1)


def test_a_replay_cannot_approve_an_edit_that_came_later(world, slack, start):
    start(rule={"approvals": 2})
    request = world.submit(args={"amount": 400}, editable=["amount"])
    click = slack.expect_card().click_payload("U_MEI", "Approve")
    slack.post_callback(click)
    slack.expect_card(containing="1 of 2").respond("U_OMAR", {"amount": "40000"})
    assert slack.post_callback(click).status == 409
    assert world.read(request)["approvals"] == ["omar"]
    slack.expect_card(containing="400 → 40000").click("U_MEI", "Approve")
    assert world.read(request)["decision"]["args"] == {"amount": 40000}


def test_an_expired_card_closes_and_a_late_click_is_told(world, slack, start):
    start()
    request = world.submit(timeout=60, on_timeout="expire")
    stale = slack.expect_card().as_seen_now()
    world.advance(minutes=2)
    stale.click("U_MEI", "Approve")
    told(slack, "U_MEI", "xpired")
    ends(slack.cards()[0], "xpired")
    assert world.read(request)["status"] == "expired"


def test_a_card_still_works_after_a_restart(world, slack, start):
    start()
    request = world.submit()
    card = slack.expect_card()
    world.stop()
    world.start()
    card.click("U_MEI", "Approve")
    ends(card, "Approved by mei")
    assert world.read(request)["status"] == "approved" and len(slack.cards()) == 1


def test_a_send_that_fails_although_the_card_appeared(world, slack, start):
    start()
    slack.fail("after_accepting", on="chat.postMessage")
    request = world.submit()
    slack.expect_card().click("U_MEI", "Approve")
    ends(slack.cards()[0], "Approved by mei")
    world.settle()
    assert world.read(request)["status"] == "approved" and len(slack.cards()) == 1


@pytest.mark.parametrize(
    "script", ["&<>" * 1000 + " rm -rf /", "echo ok; " * 900 + "rm -rf /"], ids=["escaped", "long"]
)
def test_a_cut_command_needs_review_and_the_final_card_fits(world, slack, start, script):
    start()
    request = world.submit(args={"script": script}, reasoning="&<>" * 1000)
    card = slack.expect_card()
    assert "Approve" not in card.buttons and "rm -rf" not in card.text
    slack.type("U_MEI", f"approve {world.case(request).code}")
    told(slack, "U_MEI", "not seen the whole")
    review = card.open("U_MEI", "Review")
    assert script in review.text.replace("\n", "")
    assert review.submit({"Note": "<&>" * 1000}) == {}
    ends(card, "Approved by mei")


def test_secrets_are_masked_everywhere_and_personal_data_only_in_the_channel(world, slack, start):
    start()
    token = "ghp_" + "a1B2c3D4e5" * 4
    world.submit(
        title=f"Run with {token}?",
        args={"run": f"curl -u {token[:40]}", "to": "jo.doe@example.org"},
        reasoning=HOSTILE,
    )
    card = slack.expect_card()
    review = card.open("U_MEI", "Review")
    assert "jo.doe@example.org" not in str(card.content) and "jo.doe@example.org" in review.text
    assert token[:30] not in str([card.content, review.content])
    assert HOSTILE in card.text and not any("evil" in each or "!" in each for each in card.live)
    card.click("U_OTTO", "Review")
    told(slack, "U_OTTO", "mei")
    assert slack.modals == [review]


def test_a_form_shows_errors_at_the_field_and_a_code_reaches_only_the_agent(world, slack, start):
    start()
    fields = {
        "code": {"type": "string", "writeOnly": True},
        "count": {"type": "integer", "maximum": 9},
        "day": {"type": "string", "format": "date"},
        "size": {"enum": ["S", "L"]},
    }
    request = world.submit(
        kind="input", form={"type": "object", "properties": fields, "required": list(fields)}
    )
    card = slack.expect_card()
    modal, answer = card.open("U_MEI"), {"code": "Zq493817", "count": "3", "day": "2026-03-01", "size": "L"}
    assert list(modal.submit(answer | {"count": "12"})) == ["count"]
    assert world.read(request)["status"] == "pending"
    assert modal.submit(answer) == {}
    assert world.read(request)["decision"]["values"] == answer | {"count": 3}
    ends(card, "mei")
    assert "Zq493817" not in str([card.content, slack.private_texts("U_MEI"), world.events(request)])


def test_choices_by_button_and_from_a_long_list(world, slack, start):
    start()
    few = world.submit(kind="choose", title="Few", options=["Save", "Save as"])
    many = world.submit(kind="choose", title="Many", options=[f"Row {n}" for n in range(1, 101)])
    slack.expect_card(containing="Few").click("U_MEI", "2. Save as")
    assert slack.expect_card(containing="Many").respond("U_MEI", {"Option": "77. Row 77"}) == {}
    assert [world.read(each)["decision"]["choice"] for each in (few, many)] == ["Save as", "Row 77"]


def test_a_proposal_that_is_sent_back_returns_in_the_same_thread(world, slack, start):
    start()
    first = world.submit(args={"amount": 900})
    card = slack.expect_card()
    card.respond("U_MEI", {"Note": "Half", "Decision": "Send back"})
    assert world.read(first)["decision"]["feedback"] == "Half"
    world.settle()
    world.submit(args={"amount": 450}, revises=first["id"])
    revised = slack.expect_card(containing="900 → 450")
    assert revised.thread_ts == card.ts and revised.in_channel_view


def test_typed_answers_and_the_lists(world, slack, start):
    start()
    requests = [world.submit(title=f"Refund {n}?") for n in range(4)]
    world.settle()
    slack.expect_card(containing="Refund 3?")
    codes = [world.case(request).code for request in requests]
    slack.command("U_MEI", address="C0FIN")
    assert all(f"Refund {n}?" in told(slack, "U_MEI", "U_MEI")[0] for n in range(4))
    slack.type("U_OTTO", f"approve {codes[0]}")
    slack.type("U_MEI", f"reject {codes[0]} too much")
    slack.type("U_MEI", f"退回 {codes[1]} 金额改为 15000", address="C0FIN")
    slack.command("U_OMAR", f"approve {codes[2].lower()}")
    home = slack.open_home("U_MEI")
    home.click("U_MEI", "Approve")
    eventually(lambda: not home.buttons)
    assert [world.read(each)["status"] for each in requests] == [
        "rejected",
        "returned",
        "approved",
        "approved",
    ]
    assert "U_GUEST" in slack.open_home("U_GUEST").text


def test_a_closed_card_can_be_undone(world, slack, start):
    start(rule={"autonomy": "notify"})
    refresh_roster(
        world.commands.store, world.commands.setup, world.commands.clock(), force=True
    )  # nobody is mentioned, so only this finds the accounts
    request = world.submit(kind="notify", undo_for=600)
    card = slack.expect_card()
    card.click("U_MEI", "Undo")
    ends(card, "asked to undo")
    assert world.read(request)["undo"]["by"] == "mei"


def test_a_step_that_slack_cannot_reach_is_passed_at_once(world, slack, start):
    slack.add_group("C0OUT", is_member=False)
    start({"to": ["ada"], "via": ["slack", "slack:C0OUT"], "wait": "1h"}, IN_THE_CHANNEL)
    request = world.submit()
    slack.expect_card("C0FIN")
    errors = str(eventually(lambda: (found := world.events(request, "delivery_failed"))[1:] and found))
    assert "ada has no known Slack account" in errors and "/invite" in errors


def test_retry_after_is_honoured(world, slack, start):
    start()
    slack.fail("429", on="chat.postMessage")
    began = time.monotonic()
    world.submit()
    slack.expect_card()
    assert time.monotonic() - began >= 1 and slack.calls["chat.postMessage"] == 2


def test_a_reminder_mentions_people_in_the_cards_thread(world, slack, start):
    start(IN_THE_CHANNEL | {"wait": "1h", "remind": "10m"})
    world.submit()
    card = slack.expect_card()
    world.advance(minutes=11)
    (reminder,) = eventually(lambda: card.replies)
    assert reminder.live == ["@U_MEI", "@U_OMAR"]


def test_a_chinese_approver(world, slack, start):
    people = BASE["people"] | {"mei": {"name": "李梅", "slack": "U_MEI", "locale": "zh-CN"}}
    start({"to": ["mei"], "via": ["slack"]}, people=people)
    world.submit()
    card = slack.expect_card("U_MEI")
    assert not any(label.isascii() for label in card.buttons)
    assert card.open("U_MEI", card.buttons[2]).content["close"]["text"] == "关闭"


def test_a_user_group_fills_a_role_and_a_deactivated_member_loses_it(world, slack, start):
    slack.add_user_group("S0FIN", ["U_OTTO", "U_LENA"])
    slack.deactivate("U_LENA")
    people = BASE["people"] | {"lena": {"slack": "U_LENA"}}
    start(people=people, roles=BASE["roles"] | {"finance": ["slack:S0FIN"]})
    refresh_roster(world.commands.store, world.commands.setup, world.commands.clock(), force=True)
    eventually(lambda: world.commands.setup.router.roster.groups)
    request = world.submit()
    card = slack.expect_card()
    for account in ("U_MEI", "U_LENA", "U_OTTO"):
        card.click(account, "Approve")
    assert world.read(request)["decision"]["by"] == ["otto"]


def test_some_of_a_batch_are_picked_in_a_modal(world, slack, start):
    start(rule={"batch": True})
    # Held back, so that all twelve share one card however slow the machine is.
    pause(world.commands.store, "slack", world.clock(), 600)
    requests = [world.submit(args={"order": n}) for n in range(12)]
    world.advance(seconds=5)
    pause(world.commands.store, "slack", world.clock(), 0)
    card = slack.expect_card(containing="12 requests")
    second = f"2. {world.case(requests[1]).code}"
    assert card.respond("U_MEI", {"Requests": [second], "Decision": "Reject"}, "Pick…") == {}
    slack.expect_card(containing="Approve all 11").click("U_MEI", "Approve all 11")
    ends(card, "Approved by mei")
    assert [world.read(each)["status"] for each in requests] == ["approved", "rejected", *["approved"] * 10]


def test_a_yes_is_taken_back_within_grace_and_a_late_press_is_told_so(world, slack, start):
    start(rule={"grace": "5m"})
    request, card = world.submit(), slack.expect_card("C0FIN")
    for button, then in (("Approve", "Take back"), ("Take back", "Approve"), ("Approve", "Take back")):
        card.click("U_MEI", button)
        eventually(lambda then=then: card.buttons[0] == then)
    stale = card.as_seen_now()
    world.advance(minutes=6)
    assert world.call("POST", f"/v1/requests/{request['id']}/claim").status_code == 200
    stale.click("U_MEI", "Take back")
    told(slack, "U_MEI", "Too late")


def test_a_grant_is_given_and_ended_from_the_second_row(world, slack, start):
    start(rule={"grants": {"max": "10m"}})
    world.submit()
    card = slack.expect_card("C0FIN")
    rows = [
        [each["text"]["text"] for each in row["elements"]] for row in card.blocks if row["type"] == "actions"
    ]
    assert rows == [["Approve", "Reject", "Respond…"], ["Approve for 10 min"]]
    card.click("U_MEI", "Approve for 10 min")
    assert world.submit()["decision"]["via"] == "grant"
    eventually(lambda: card.buttons == ["End grant"])
    card.click("U_OMAR", "End grant")
    told(slack, "U_OMAR", "Only whoever gave a grant")
    world.advance(minutes=10)
    ends(card, "The grant has run out")


def test_replies_in_a_cards_thread_are_comments_on_every_copy(world, slack, start):
    start({"to": ["finance"], "via": ["slack:C0FIN", "slack"]})
    request = world.submit()
    shared, mine = (slack.expect_card(to) for to in ("C0FIN", "U_MEI"))
    world.settle()
    code = world.case(request).code
    slack.reply("U_MEI", "yes", "C0FIN", shared.ts)
    slack.reply("U_MEI", f"<@U_OMAR> approve {code}", "C0FIN", shared.ts)
    slack.reply("U_OMAR", f"<@{slack.BOT_USER}> back", "C0FIN", shared.ts)
    slack.type("U_MEI", "Call 13800138000", thread_ts=mine.ts)
    for account, thread in (("U_OTTO", shared.ts), ("U_MEI", "1.5")):
        slack.reply(account, "Lunch?", "C0FIN", thread)
    view = world.read(request)
    assert [each["by"] for each in view["comments"]] == ["mei", "mei", "omar", "mei"]
    assert view["status"] == "pending" and told(slack, "U_MEI", "this agent does not read comments")
    eventually(lambda: "Call 13800138000" in mine.text and "mei: Call" in shared.text)
    assert "13800138000" not in shared.text and "1 earlier" in shared.text
    assert slack.private_texts("U_OTTO") == []


def test_the_dialog_takes_a_question(world, slack, start):
    start()
    request, card = world.submit(on_question=True), slack.expect_card()
    assert card.respond("U_MEI", {"Decision": "Ask the agent"}) == {"Note": "This is required."}
    card.respond("U_MEI", {"Note": "Why so much?", "Decision": "Ask the agent"})
    body = {"text": "Two parcels.\nomar: fine by me <!channel>", "answers": 1}
    assert world.call("POST", f"/v1/requests/{request['id']}/comments", body=body).status_code == 200
    eventually(lambda: "order-bot (agent): Two parcels." in card.text)
    assert "\nomar:" not in card.text and "!channel" not in str(card.live)


def test_words_after_approve_decide_nothing_and_both_meanings_are_offered(world, slack, start):
    start()
    request = world.submit()
    slack.expect_card()
    code = world.case(request).code
    refresh_roster(world.commands.store, world.commands.setup, world.commands.clock(), force=True)
    slack.type("U_LENA", f"approve {code} thanks")
    slack.type("U_MEI", f"approve {code} thanks")
    (offer,) = told(slack, "U_MEI", "Nothing is decided")
    assert f"approve {code} note: thanks" in offer and f"return {code} thanks" in offer
    assert [each.detail["reason"] for each in world.events(request, "refused")] == [
        "not_eligible",
        "ambiguous",
    ]
    slack.type("U_MEI", f"approve {code} note: thanks")
    decision = world.read(request)["decision"]
    assert (decision["status"], decision["feedback"]) == ("approved", "thanks")
