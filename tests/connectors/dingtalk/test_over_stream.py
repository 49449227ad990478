import json

import pytest

from handraise.bot.directory.roster import refresh_roster
from tests.connectors.robot_journeys import Connection, Journeys
from tests.connectors.robot_office import open_office
from tests.fakes.dingtalk.platform import CLICKS
from tests.fakes.dingtalk.rest import FORM, GENERAL
from tests.fakes.waiting import eventually


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with open_office(tmp_path_factory.mktemp("office"), "dingtalk", "socket") as made:
        yield made


def test_a_guest_with_an_approvers_user_id_is_refused_on_record(office):
    request, card = office.ask()
    told = office.fake.private_texts(office.mei)
    assert card.click(office.mei, "Approve", corp_id="ding0other") == card.click("", "Approve") == {}
    office.fake.type(office.mei, f"approve {office.code(request)}", office.group, corp_id="ding0other")
    assert office.is_open(request) and len(office.world.events(request, "refused")) == 3
    assert office.fake.private_texts(office.mei) == told


def test_a_message_that_quotes_a_card_is_a_comment(office):
    request, card = office.ask()
    office.world.settle()
    office.fake.type(office.mei, "Which order?", office.group, quoting=card)
    office.fake.type(office.mei, "Lunch?", office.group)
    assert [each["text"] for each in office.world.read(request)["comments"]] == ["Which order?"]


@pytest.mark.parametrize("place", ["id", "actionIds"])
def test_a_buttons_id_is_found_wherever_it_returns(office, monkeypatch, place):
    monkeypatch.setattr(office.fake, "id_returns_in", place)
    _, card = office.ask()
    card.click(office.mei, "Reject")
    assert card.buttons == []


def test_a_form_opens_once_ignores_cancel_and_closes_with_its_card(office):
    request, card = office.ask(editable=["amount"])
    office.told(office.otto, lambda: card.click(office.otto, "Respond…"))
    assert card.form is None
    card.click(office.mei, "Respond…")
    form = eventually(lambda: card.form)
    assert "already" in office.told(office.omar, lambda: card.click(office.omar, "Respond…"))
    cancel = {"actionIds": [form.values["question_id"]], "params": {"user_cancel": "true"}}
    assert office.fake.click(form.track, office.mei, cancel) == {} and office.is_open(request)
    office.world.decide(request, "omar")
    office.expect_closed(form, "Omar")


def test_without_templates_the_typed_answer_still_works(office, monkeypatch):
    fake, title = office.fake, office.title()
    monkeypatch.delitem(fake.templates, FORM)
    _, card = office.ask()
    assert "Type your answer" in office.told(office.mei, lambda: card.click(office.mei, "Respond…"))

    monkeypatch.delitem(fake.templates, GENERAL)
    request = office.world.submit(title=title, args={"amount": 12000})
    [message] = eventually(lambda: [text for text in fake.texts(office.group) if title in text])
    assert "12000" in message and f"approve {office.code(request)}" in message
    fake.type(office.mei, f"approve {office.code(request)}", office.group)
    assert office.decision(request)["status"] == "approved"
    eventually(lambda: title in fake.texts(office.group)[-1] and "✅" in fake.texts(office.group)[-1])
    assert "card_template" in office.world.events(request, "delivered")[0].detail["warning"]


def test_an_urgent_step_dings(office):
    request, _ = office.ask(action="urgent")
    assert eventually(lambda: office.fake.dinged) == [(1, office.mei, f"Urgent: {request['title']}")]


def test_the_stream_answers_pings_and_bad_frames_and_reconnects(office):
    fake = office.fake
    assert json.loads(fake.push("SYSTEM", "ping", {"opaque": "1"})["data"]) == {"opaque": "1"}
    assert fake.push("CALLBACK", CLICKS, {"outTrackId": "other", "content": "{"})["code"] == 400
    request, card = office.ask()
    fake.ask_to_reconnect()
    card.click(office.mei, "Approve")
    assert office.decision(request)["status"] == "approved"


def test_an_idle_bot_watches_for_leavers_and_spends_none_of_its_quota(office):
    office.fake.wait_for_socket()
    office.world.settle()
    before, looked = office.fake.quota, office.fake.calls.count("profile")
    commands = office.world.commands
    for _ in range(3):
        refresh_roster(commands.store, commands.setup, commands.clock(), force=True)
    assert office.fake.calls.count("profile") > looked and office.fake.quota == before


class TestDingTalk(Journeys, Connection):
    pass
