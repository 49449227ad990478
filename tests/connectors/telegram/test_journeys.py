import re
import subprocess
import sys

import httpx

from handraise.bot.web.auth.sign_in_links import sign_in_link
from tests.connectors.robot_journeys import Connection, Journeys, SecondCopies
from tests.fakes.waiting import eventually


class TestTelegram(SecondCopies, Connection, Journeys):
    def test_a_long_command_is_approved_only_after_it_was_shown_whole(self, office):
        command = "echo " + "&<>" * 3000 + " && drop table"
        request, card = office.ask(args={"command": command})
        assert "Approve" not in card.buttons and "drop table" not in card.text
        earlier = len(office.fake.chat(office.mei))
        panel = card.open(office.mei, "Review")
        shown = office.fake.chat(office.mei)[earlier:]
        assert command in "".join(each.text for each in shown)
        panel.click(office.mei, "Submit")
        assert office.decision(request)["args"] == {"command": command}
        assert all(each.is_deleted for each in shown)
        office.expect_closed(card, "Mei")

    def test_a_person_without_an_account_is_skipped_at_once_and_on_record(self, office):
        request, _ = office.ask(action="unreachable")
        (failed,) = eventually(lambda: office.world.events(request, "delivery_failed"))
        assert "lena has no" in failed.detail["error"] and "Chat accounts" in failed.detail["error"]


def test_commands_work_in_a_group_and_words_that_are_not_the_senders_own_do_not(office):
    fake, (request, _) = office.fake, office.ask()
    words = f"/approve {office.code(request)}"
    fake.type(
        office.mei,
        words,
        office.group,
        forward_origin={"type": "hidden_user", "date": 1, "sender_user_name": "X"},
    )
    fake.type(office.mei, words, office.group, sender_chat=fake.chat_of(office.group))
    fake.type(office.mei, words.replace(" ", "@other_bot "), office.group)
    assert office.is_open(request)
    fake.type(office.mei, words.replace(" ", "@Hand_Bot "), office.group)
    assert office.decision(request)["status"] == "approved"
    fake.type(office.mei, f"/take_back {office.code(request)}")
    assert office.decision(request)["status"] == "cancelled"


def test_a_typed_secret_is_deleted_and_a_form_is_only_its_owners(office):
    form = {"properties": {"code": {"type": "string", "writeOnly": True}, "rush": {"type": "boolean"}}}
    request, card = office.ask(kind="input", args={}, form=form)
    panel = card.open(office.mei)
    panel.fill(office.mei, "code", "otp-493817")
    assert office.fake.updates[-1]["message"]["message_id"] in office.fake.deleted
    panel.fill(office.mei, "rush", "No")
    assert "code: ••••\nrush: No" in panel.text
    assert "closed" in panel.click(office.omar, "Submit") and office.is_open(request)
    panel.click(office.mei, "Submit")
    assert office.decision(request)["values"] == {"code": "otp-493817", "rush": False}
    assert "closed" in panel.click(office.mei, "Submit")


def test_a_value_needs_no_reply_and_a_typed_answer_is_not_taken_for_one(office):
    fake, (other, _) = office.fake, office.ask()
    form = {"properties": {"code": {"type": "string", "writeOnly": True}}}
    request, card = office.ask(kind="input", args={}, form=form)
    assert "/answer" not in card.text  # it would be refused
    panel = card.open(office.mei)
    panel.click(office.mei, "✎ code")
    assert fake.type(office.mei, "/list") not in fake.deleted
    fake.type(office.mei, f"reject {office.code(other)}")
    assert office.decision(other)["status"] == "rejected"
    assert fake.type(office.mei, "otp-493817") in fake.deleted
    assert fake.type(office.mei, "hello") not in fake.deleted
    panel.click(office.mei, "Submit")
    assert office.decision(request)["values"] == {"code": "otp-493817"}


def test_what_a_groups_card_says_to_type_is_heard_there(office):
    request, card = office.ask()
    words = re.search(r"Or type: (/[^,]+),", card.text)[1]
    office.fake.type(office.mei, words, office.group)
    assert office.decision(request)["status"] == "approved"


def test_a_press_from_an_unlinked_account_says_where_to_link_it(office):
    request, card = office.ask()
    assert "/accounts" in card.click(office.stranger, "Approve") and office.is_open(request)


def test_someone_who_never_pressed_start_is_told_to(office):
    _, card = office.ask()
    office.fake.not_started.add(office.mei)
    try:
        assert "press Start" in card.click(office.mei, "Respond…")
        office.fake.type(office.mei, "hello", office.group)
        eventually(lambda: "The answer is private" in office.fake.chat(office.group)[-1].text)
    finally:
        office.fake.not_started.clear()


def test_a_second_host_does_not_poll_beside_the_first(office):
    command = [sys.executable, "-m", "handraise.bot.serve.parts", "socket:telegram", office.world.config_path]
    redis = office.world.commands.store.redis
    office.fake.type(office.mei, "hello")
    known, conflicts = {each["id"] for each in redis.client_list()}, office.fake.conflicts
    with subprocess.Popen(command, stdin=subprocess.PIPE) as second:
        try:
            eventually(
                lambda: any(
                    each["id"] not in known and each["cmd"] == "eval" for each in redis.client_list()
                ),
                90,
            )
            request, card = office.ask(editable=["amount"])
            assert card.respond(office.mei, {"Amount": "5"}) == {}
        finally:
            second.terminate()
    assert office.decision(request)["args"] == {"amount": 5} and office.fake.conflicts == conflicts


def test_a_signed_in_person_links_an_account_once_and_unlinks_it(office):
    world, fake, lena = office.world, office.fake, "7000155"
    fake.add_user(lena)
    rule = {"name": "own", "when": 'action == "own"', "steps": [{"to": ["lena"], "via": ["direct"]}]}
    world.configure(rules=[rule, *world.config["rules"]])

    def start(account, code):
        return office.told(account, lambda: fake.type(account, f"/start {code}".strip()))

    with httpx.Client(base_url=world.url, trust_env=False, follow_redirects=True) as browser:
        browser.post(sign_in_link(world.commands, "lena"))
        form = {
            "connector": "telegram",
            "csrf": re.search(r'"csrf" value="(\w+)"', browser.get("/accounts").text)[1],
        }

        def new_code():
            return re.search(
                r"https://t\.me/hand_bot\?start=([\w-]+)", browser.post("/accounts", data=form).text
            )[1]

        assert "/accounts" in start(lena, "") and "out of date" in start(lena, "guessed")
        assert "already answers for Mei" in start(office.mei, new_code())
        assert "now answers for lena" in start(lena, code := new_code())
        assert "out of date" in start(office.stranger, code)
        eventually(lambda: lena in browser.get("/accounts").text)
        request, card = office.ask(action="own", to=lena)
        seen = card.as_seen_now()
        eventually(
            lambda: "Approved by" in seen.click(lena, "Approve")
        )  # once the poller has read the new rule
        assert office.decision(request)["by"] == ["lena"]

        # Whoever gets her name next does not get her account.
        people = world.config["people"]
        world.configure(people=people | {"lena": people["lena"] | {"email": "other@example.com"}})
        assert world.commands.setup.router.linked_account("telegram", "lena") is None
        world.configure(people=people)
        assert lena not in browser.post("/accounts", data=form | {"unlink": "yes"}).text
    eventually(lambda: "does not know you" in start(lena, ""))


def test_a_held_yes_calls_on_nobody_and_says_how_to_take_it_back(office):
    step = {"to": ["mei", "omar"], "via": [f"telegram:{office.group}"]}
    rule = {"name": "held", "when": 'action == "held"', "grace": "5m", "steps": [step]}
    office.world.configure(rules=[rule, *office.world.config["rules"]])
    request, card = office.ask(action="held")
    assert office.omar in card.mentions
    office.world.decide(request)
    eventually(lambda: f"/take_back {office.code(request)}" in card.text)
    assert not card.mentions
