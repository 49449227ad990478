"""Journeys that hold on Feishu, DingTalk, Teams and Telegram alike. Each one's test class inherits them."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from handraise.bot.delivery.reconciler import Reconciler
from handraise.store.delivery import outbox
from tests.connectors.robot_cards import MARKUP, PICTURE, open_card, parcel, png
from tests.fakes.waiting import eventually

AGENT = """
import json, sys
from handraise import Client

decision = Client(redact=False).approve(
    "both", sys.argv[1], args={"amount": 12000}, editable=["amount"],
    reasoning="Parcel lost", screenshot=sys.argv[2],
)
print(json.dumps([decision.status, decision.args, decision.by, decision.via]))
"""


class Connection:
    """What depends on how clicks reach the bot."""

    def test_an_agent_blocks_and_gets_the_edited_amount(self, office, tmp_path):
        title, screenshot = office.title(), tmp_path / "screen.png"
        screenshot.write_bytes(png())
        environment = os.environ | {"HANDRAISE_URL": office.world.url, "HANDRAISE_TOKEN": "order-bot-token"}
        agent = subprocess.Popen(
            [sys.executable, "-c", AGENT, title, screenshot], env=environment, stdout=subprocess.PIPE
        )
        try:
            card, copy = (
                office.fake.expect_card(office.group, title),
                office.slack.expect_card("C0FIN", title),
            )
            eventually(lambda: card.has_picture and copy.has_picture, timeout=90)
            assert "Parcel lost" in card.text
            assert card.buttons == ["Approve", "Reject", "Respond…"]
            assert card.mentions == [office.mei, office.omar]

            before = card.text
            assert "Mei" in office.told(office.otto, lambda: card.click(office.otto, "Approve"))
            assert card.text == before and agent.poll() is None

            assert card.respond(office.mei, {"Amount": "15000"}) == {}
            output = agent.communicate(timeout=60)[0]
        finally:
            agent.kill()
            agent.wait()
        assert json.loads(output) == ["approved", {"amount": 15000}, ["mei"], office.name]
        for each in (card, copy):
            office.expect_closed(each, "15000")
        eventually(lambda: card.has_picture)

    def test_a_typed_answer_falls_under_the_same_checks(self, office):
        request, card = office.ask()
        words, fake = f"同意 {office.code(request)}", office.fake
        assert office.code(request) in card.text
        assert "Mei" in office.told(office.otto, lambda: fake.type(office.otto, words, office.group))
        assert office.is_open(request)
        office.told(office.omar, lambda: fake.type(office.omar, words, office.group))
        assert office.decision(request)["by"] == ["omar"]
        office.expect_closed(card, "Omar")

    def test_a_click_sent_again_has_no_second_effect(self, office):
        request, card = office.ask(action="pair")
        card.click(office.mei, "Approve")
        events = len(office.world.events(request))
        office.fake.replay()
        assert office.is_open(request) and eventually(lambda: "1 of 2" in card.text)
        assert not [each for each in office.world.events(request)[events:] if each.by]


class Journeys:
    def test_a_yes_is_taken_back_by_button_and_by_typing(self, office):
        request, card = office.ask(action="pair")
        card.click(office.mei, "Approve")
        eventually(lambda: "Take back" in card.buttons)
        card.click(office.mei, "Take back")
        assert eventually(lambda: "0 of 2" in card.text) and office.world.read(request)["approvals"] == []
        for person in ("mei", "omar"):
            office.world.decide(request, person)
        words = f"撤回 {office.code(request)} 金额不对"
        assert "已撤回" in office.told(office.omar, lambda: office.fake.type(office.omar, words))
        office.expect_closed(card, "Approval taken back by Omar")
        assert office.decision(request)["feedback"] == "金额不对"

    def test_a_grant_is_given_and_ended_by_button_and_by_typing(self, office):
        fields = {"action": "granting", "task": office.title()}
        request, card = office.ask(**fields)
        assert card.buttons[:2] == ["Approve", "Reject"] and "with the same amount (12000)" in card.text
        card.click(office.mei, "Approve for 30 min")
        assert office.submit(**fields)["decision"]["via"] == "grant"
        eventually(lambda: card.buttons == ["End grant"])
        card.click(office.mei, "End grant")
        office.expect_closed(card, "Mei ended the grant")
        request, card = office.ask(**fields)
        for words, answer in (
            (f"授权 {office.code(request)} 15分钟", "还会自动同意"),
            (f"结束授权 {office.code(request)}", "已结束"),
        ):
            assert answer in office.told(
                office.omar, lambda words=words: office.fake.type(office.omar, words)
            )
        assert office.world.case(request).grant.seconds == 900

    def test_comments_from_the_form_and_typed_show_on_every_copy(self, office):
        request, card = office.ask(action="both", task="run", editable=["amount"])
        assert card.respond(office.mei, {"Note": "Whose order?", "Decision": "Ask colleagues"}) == {}
        words = f"提问 {office.code(request)} 是老客户吗？"
        assert "不读评论" in office.told(office.omar, lambda: office.fake.type(office.omar, words))
        for each in (card, office.slack.expect_card("C0FIN", request["title"])):
            eventually(lambda each=each: "Mei: Whose order?" in each.text and "是老客户吗？" in each.text)
        assert office.is_open(request) and card.buttons[0] == "Approve"

    def test_a_stranger_learns_their_id_and_is_on_record(self, office):
        request, card = office.ask()
        assert office.stranger in office.told(office.stranger, lambda: card.click(office.stranger, "Approve"))
        [refusal] = office.world.events(request, "refused")
        assert refusal.detail["account"] == office.stranger and office.is_open(request)

    def test_a_dm_in_the_persons_language_decides_and_closes_the_other(self, office):
        request, card = office.ask(action="private", to=office.omar)
        other = office.fake.expect_card(office.mei, request["title"])
        assert (other.buttons[0], card.buttons[0]) == ("Approve", "同意")
        card.click(office.omar, card.buttons[0])
        assert eventually(lambda: card.buttons == []) and office.decision(request)["by"] == ["omar"]
        office.expect_closed(other, "Omar")

    def test_two_clicks_at_once_give_one_decision_and_a_true_card(self, office):
        request, card = office.ask()
        seen = card.as_seen_now()
        earlier = {each: len(office.fake.private_texts(each)) for each in (office.mei, office.omar)}
        with ThreadPoolExecutor() as pool:
            list(pool.map(seen.click, (office.mei, office.omar), ("Approve", "Reject")))
        [winner] = office.decision(request)["by"]
        loser = office.omar if winner == "mei" else office.mei
        eventually(lambda: winner.capitalize() in "".join(office.fake.private_texts(loser)[earlier[loser] :]))
        assert len(office.world.events(request, "refused")) == 1
        office.expect_closed(card, winner.capitalize())

    def test_a_late_click_is_told_who_decided(self, office):
        request, card = office.ask()
        seen = card.as_seen_now()
        office.world.decide(request, "omar", "reject")
        office.expect_closed(card, "Omar")
        assert "Omar" in office.told(office.mei, lambda: seen.click(office.mei, "Approve"))
        assert office.decision(request)["status"] == "rejected"

    def test_an_expired_card_loses_its_buttons(self, office):
        request, card = office.ask(timeout=2, on_timeout="expire")
        assert office.decision(request)["status"] == "expired"
        eventually(lambda: not card.buttons)

    def test_words_after_approve_decide_nothing_until_sent_back_and_the_revision_follows(self, office):
        request, _ = office.ask()
        words = f"同意 {office.code(request)} 金额改为 15000"
        offer = office.told(office.omar, lambda: office.fake.type(office.omar, words))
        assert office.is_open(request) and f"同意 {office.code(request)} 备注：金额改为 15000" in offer
        office.fake.type(office.omar, offer.rpartition("先修改：")[2])
        decision = office.decision(request)
        assert (decision["status"], decision["feedback"]) == ("returned", "金额改为 15000")
        _, revised = office.ask(args={"amount": 15000}, revises=request["id"])
        assert "12000 → 15000" in revised.text

    def test_any_other_message_lists_what_waits_and_the_ids(self, office):
        request, _ = office.ask()
        text = office.told(office.mei, lambda: office.fake.type(office.mei, "hello", office.group))
        assert request["title"] in text and office.mei in text and office.group in text

    def test_a_bad_answer_is_refused_at_its_field(self, office):
        fields = {"count": {"type": "integer", "title": "Boxes"}, "day": {"type": "string", "format": "date"}}
        request, card = office.ask(kind="input", args={}, form={"properties": fields, "required": ["count"]})
        errors = card.respond(office.mei, {"Boxes": "many"})
        assert list(errors) == ["Boxes"] and "number" in errors["Boxes"] and office.is_open(request)
        assert card.respond(office.mei, {"Boxes": "３", "day": "2026-03-31"}) == {}
        assert office.decision(request)["values"] == {"count": 3, "day": "2026-03-31"}
        eventually(lambda: not card.buttons)

    def test_a_one_time_code_reaches_the_agent_and_no_card(self, office):
        form = {"properties": {"code": {"type": "string", "writeOnly": True}}, "required": ["code"]}
        request, card = office.ask(kind="input", args={}, form=form)
        assert card.respond(office.mei, {"code": "otp-493817"}) == {}
        assert office.decision(request)["values"] == {"code": "otp-493817"}
        office.expect_closed(card, "Mei")
        assert (
            "493817"
            not in f"{card.text}{office.fake.private_texts(office.mei)}{office.world.events(request)}"
        )

    def test_a_choice_is_one_click_and_a_reason_goes_through_the_form(self, office):
        options = [f"另存为第 {number} 个很长很长很长很长名字的副本" for number in range(5)]
        request, card = office.ask(kind="choose", args={}, options=options)
        card.click(office.mei, card.buttons[4])
        assert office.decision(request)["choice"] == options[4]

        request, card = office.ask(action="reasoned")
        assert "Reject" in card.buttons
        assert card.respond(office.mei, {"Decision": "Reject", "Note": "Delivered"}, button="Reject") == {}
        assert office.decision(request)["feedback"] == "Delivered"

    def test_similar_requests_share_a_card_on_which_some_can_be_picked(self, office):
        asked = [office.submit(action="batched") for _ in range(4)]
        card = office.fake.expect_card(office.group, asked[1]["title"])
        # On a busy machine the last may miss the card.
        shown = [each for each in asked if each["title"] in card.text]
        picked = {"Requests": [f"1. {office.code(shown[0])}"], "Decision": "Reject"}
        assert card.respond(office.mei, picked, button="Pick…") == {}
        assert office.decision(shown[0])["status"] == "rejected"
        rest = f"Approve all {len(shown) - 1}"
        eventually(lambda: rest in card.buttons)
        card.click(office.mei, rest)
        assert {office.decision(each)["status"] for each in shown[1:]} == {"approved"}
        eventually(lambda: not card.buttons)

    def test_markup_stays_text_and_a_token_is_masked(self, office):
        secret = "ghp_" + "a1B2c3D4e5F6" * 3
        _, card = office.ask(args={"note": MARKUP, "command": f"git push {secret}"})
        assert MARKUP in card.text and secret not in card.text
        assert all(link.startswith(office.world.url) for link in card.links)
        assert set(card.live) == {office.mei, office.omar, *card.links}

    def test_a_long_command_is_approved_only_after_it_was_shown_whole(self, office):
        command = "echo " + "&<>" * 2000 + " && drop table"
        request, card = office.ask(args={"command": command}, reasoning="&<>" * 1000)
        assert "Approve" not in card.buttons and "drop table" not in card.text
        words = f"approve {office.code(request)}"
        assert "review" in office.told(office.mei, lambda: office.fake.type(office.mei, words))
        card.click(office.mei, "Review")
        whole = office.fake.expect_card(office.mei, "drop table")
        assert whole.text.count("<") >= 2000
        whole.click(office.mei, "Approve")
        assert office.decision(request)["args"] == {"command": command}
        for each in (card, whole):
            office.expect_closed(each, "Mei")

    def test_an_emptied_box_is_not_the_old_value(self, office):
        request, card = office.ask(editable=["amount"])
        assert list(card.respond(office.mei, {"Amount": "", "Decision": "Approve"})) == ["Amount"]
        assert office.is_open(request)

    def test_a_send_that_failed_after_arriving_gives_one_card_whose_click_counts(self, office):
        office.fake.fail("after_accepting", on="send")
        request, card = office.ask()
        card.click(office.mei, "Approve")
        assert office.decision(request)["status"] == "approved"
        eventually(lambda: office.world.events(request, "delivered"))
        assert [each for each in office.fake.cards() if request["title"] in each.text] == [card]
        office.expect_closed(card, "Mei")

    def test_a_person_without_an_account_is_skipped_at_once_and_on_record(self, office):
        request, card = office.ask(action="unreachable")
        assert card.mentions == [office.mei]
        assert (
            "lena has no"
            in eventually(lambda: office.world.events(request, "delivery_failed"))[0].detail["error"]
        )

    def test_cards_arrive_once_and_end_true_through_random_faults(self, office):
        def copies():
            office.world.advance(seconds=0.5)  # through the back-off
            return [card for card in office.fake.cards() if any(each["title"] in card.text for each in asked)]

        office.fake.fail_at_random(seed=7, rate=0.25)
        try:
            asked = [office.submit() for _ in range(4)]
            eventually(lambda: len(copies()) >= 4)
            for request in asked:
                office.world.decide(request, "omar")
            eventually(lambda: all("Omar" in card.text and not card.buttons for card in copies()))
        finally:
            office.fake.recover()
        assert len(copies()) == 4 and len(office.fake.faults.struck) > 2

    def test_an_old_card_works_after_a_restart(self, office):
        request, card = office.ask()
        office.world.stop()
        office.fake.drop_sockets()
        office.world.start()
        card.click(office.mei, "Approve")
        assert office.decision(request)["status"] == "approved"


class SecondCopies:
    """Goes before Journeys, for a platform that cannot tell a retry from a new post."""

    def test_a_send_that_failed_after_arriving_gives_one_card_whose_click_counts(self, office):
        office.fake.fail("after_accepting", on="send")
        request, stray = office.ask()
        eventually(lambda: office.world.advance(seconds=4) or office.world.events(request, "delivered"))
        _, kept = (each for each in office.fake.cards() if request["title"] in each.text)
        stray.click(office.mei, "Approve")
        assert office.decision(request)["status"] == "approved"
        office.expect_closed(kept, "Mei")
        office.expect_closed(stray, "second copy")

    def test_of_two_workers_that_post_one_card_the_later_deletes_its_copy(self, office):
        commands, title = office.world.commands, office.title()
        sent = parcel(open_card(title=title, picture=PICTURE), address=office.group)
        connector, lease = commands.setup.connectors[office.name], outbox.lease_on(commands.store, "unused")
        first, second = (Reconciler(commands, connector, lease).put(None, sent) for _ in range(2))
        (card,) = (each for each in office.fake.cards() if title in each.text)
        assert first == second and card.id == first["message"] and card.has_picture

    def test_cards_arrive_once_and_end_true_through_random_faults(self, office):
        office.fake.fail_at_random(seed=7, rate=0.3, kinds=["down", "5xx", "after_accepting"])
        try:
            asked = [office.submit() for _ in range(4)]
            for request in asked:
                eventually(
                    lambda each=request: (
                        office.world.advance(seconds=4) or office.world.events(each, "delivered")
                    )
                )
                office.world.decide(request, "omar")
            for card in [office.fake.expect_card(office.group, each["title"]) for each in asked]:
                eventually(
                    lambda card=card: (
                        office.world.advance(seconds=4) or ("Omar" in card.text and not card.buttons)
                    )
                )
        finally:
            office.fake.recover()
        assert len(office.fake.faults.struck) > 2

    def test_a_plan_is_one_card_with_its_totals_and_reason_first(self, office):
        title = office.title()
        items = [{"action": "refund", "title": f"Item {n}", "args": {"amount": n}} for n in (40, 125)]
        plan = office.world.call(
            "POST", "/v1/plans", body={"title": title, "items": items, "reasoning": "Lost"}
        ).json()
        card = office.fake.expect_card(office.group, title)
        places = [card.text.index(each) for each in ("Answer by", "Amount 165", "Why: Lost", "Item 40")]
        assert places == sorted(places) and "Can decide" not in card.text
        card.click(office.mei, "Approve all 2")
        assert [office.decision(each)["status"] for each in plan["items"]] == ["approved"] * 2
        eventually(lambda: "Approved by Mei" in card.text)

    def test_a_reply_to_a_card_is_a_comment(self, office):
        request, card = office.ask()
        eventually(lambda: office.world.events(request, "delivered"))
        office.fake.type(office.mei, "R&D's <own> order?", office.group, reply_to=card)
        eventually(lambda: "Mei: R&D's <own> order?" in card.text)
        assert office.is_open(request)
