import pytest

from tests.connectors.robot_journeys import Connection, Journeys
from tests.connectors.robot_office import open_office
from tests.fakes.waiting import eventually


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with open_office(tmp_path_factory.mktemp("office"), "feishu", "http") as made:
        yield made


def test_a_callback_that_is_not_fresh_and_genuine_is_refused_and_changes_nothing(office):
    fake = office.fake
    request, card = office.ask(action="pair")

    def click(age=0, **header):
        event = fake.click_event(card, office.mei, card.action("Approve"), age)
        return event | {"header": event["header"] | header}

    def refusal(headers, body):
        response = fake.post(headers, body)
        return response.status_code, response.json()["code"]

    headers, body = fake.sealed(click())
    forged = (401, "bad_signature")
    assert refusal({}, body) == forged
    assert refusal(headers, fake.sealed(click())[1]) == forged
    assert refusal(*fake.sealed(click(), key="another key")) == forged
    assert refusal(*fake.sealed(click(token="another token"))) == forged
    assert refusal(*fake.sealed(click(app_id="cli_other"))) == forged
    assert refusal(headers, b'{"encrypt": "AAAA"}') == refusal(headers, b"{}") == forged
    assert refusal(*fake.sealed(click(age=601))) == refusal(*fake.sealed(click(age=-700))) == (401, "stale")
    for malformed in (b"", b"{", b"[]", b"\xff", b'{"encrypt": 5}'):
        assert refusal(headers, malformed) == (400, "malformed")
    assert refusal(*fake.sealed(click() | {"event": {"action": {"value": "text"}}})) == (400, "malformed")
    assert not office.world.case(request).approvals

    assert fake.post(headers, body).status_code == 200
    assert refusal(headers, body) == (409, "replayed")
    assert len(office.world.case(request).approvals) == 1


def test_the_final_card_is_in_the_answer_and_no_patch_runs_into_it(office):
    _, card = office.ask()
    office.world.settle()
    answer = card.click(office.mei, "Approve")
    assert "Mei" in str(answer["card"]) and card.buttons == []
    eventually(lambda: card.patches)
    assert card.patches_during_clicks == 0 and card.buttons == []


def test_a_reply_to_a_card_is_a_comment(office):
    request, card = office.ask()
    office.world.settle()
    office.fake.type(office.mei, "Which order?", office.group, root_id=card.id)
    office.fake.type(office.mei, "Lunch?", office.group, root_id="om_other", mentions=None)
    assert [each["text"] for each in office.world.read(request)["comments"]] == ["Which order?"]


def test_an_urgent_step_buzzes(office):
    _, card = office.ask(action="urgent")
    assert eventually(lambda: card.buzzed) == [("app", office.mei)]


class TestFeishu(Journeys, Connection):
    pass
