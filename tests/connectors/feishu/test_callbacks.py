import json

import pytest
from msgspec.structs import replace

from handraise.connectors.base import DeliveryError, Reply
from handraise.connectors.card import Fact
from handraise.connectors.feishu import callbacks
from handraise.util.problem import Problem
from tests.connectors.feishu.conftest import connect
from tests.connectors.robot_cards import (
    EVERY_INPUT,
    PICTURE,
    ScriptedFront,
    closed_card,
    form,
    open_card,
    parcel,
)
from tests.fakes.waiting import eventually


def receive(connector, front, headers, body):
    return json.loads(connector.receive({k.lower(): v for k, v in headers.items()}, body, front).body)


@pytest.fixture
def front(fake, connector):
    """The stand-in's callbacks go straight to the connector."""
    made = ScriptedFront()
    fake.push = lambda event: receive(connector, made, *fake.sealed(event))
    return made


def test_the_known_vectors():
    sealed = "P37w+VZImNgPEO1RBhJ6RtKl7n6zymIbEG1pReEzghk="
    assert callbacks.decrypt(sealed, "test key") == b"hello world"
    signed = callbacks.signature("1700000000", "n1", "test key", b'{"encrypt":"%s"}' % sealed.encode())
    assert signed == "20e0244a0a89579fc6c725e19463ad506f2d8179a94226a40da918063c980598"


def test_the_url_check_needs_the_token_but_no_signature(fake, connector, front):
    check = {"type": "url_verification", "challenge": 'a"b', "token": fake.verification_token}
    assert receive(connector, front, {}, fake.sealed(check)[1]) == {"challenge": 'a"b'}
    with pytest.raises(Problem, match="not signed"):
        receive(connector, front, {}, fake.sealed(check | {"token": "other"})[1])


def test_the_long_connection_takes_no_http_callbacks(fake, front):
    with pytest.raises(Problem, match="long connection"):
        receive(connect(fake, "socket"), front, *fake.sealed({}))


def test_the_answer_to_a_click_is_the_final_card_with_its_picture(fake, connector, front):
    sent = parcel(open_card(picture=PICTURE), address="oc_fin")
    connector.send(sent)
    front.reply = Reply(ok=True, text="Approved", card=closed_card(picture=PICTURE))
    [card] = fake.cards()
    card.click("ou_mei", "Approve")
    [press] = front.seen
    assert (press.account, press.token, press.parcel_id) == ("ou_mei", "approve:1", sent.id)
    assert (card.buttons, card.has_picture, card.patches) == ([], True, 0)
    assert fake.private_texts("ou_mei") == ["Approved"]


def test_a_refusal_or_an_oversized_card_is_only_a_toast(fake, connector, front):
    connector.send(parcel(address="oc_fin"))
    front.reply = Reply(ok=False, text="Not you", card=open_card())
    assert fake.cards()[0].click("ou_otto", "Approve") == {"toast": {"type": "error", "content": "Not you"}}
    front.reply = Reply(ok=True, text="Done", card=closed_card(facts=[Fact("a", "x" * 40_000)]))
    assert list(fake.cards()[0].click("ou_mei", "Approve")) == ["toast"]


def test_a_patch_during_a_click_is_worth_retrying(fake, connector, front):
    sent = parcel(address="oc_fin")
    ref = connector.send(sent)
    fake.locks_cards = True
    front.meanwhile = lambda: connector.update(ref, replace(sent, card=closed_card()))
    with pytest.raises(DeliveryError, match="card action is lock") as failure:
        fake.cards()[0].click("ou_mei", "Approve")
    assert failure.value.retryable


def test_every_kind_of_input_comes_back_as_text(fake, connector, front):
    connector.send(parcel(open_card(form=form(*EVERY_INPUT, leads=True)), address="oc_fin"))
    [card] = fake.cards()
    assert card.buttons == ["Submit", "Approve", "Reject"]
    assert card.inputs["Code"]["input_type"] == "password"
    card.respond("ou_mei", {"Note": "2026-03-31 +0800", "Day": "2026-03-31", "Colours": ["Red", "Blue"]})
    assert front.seen[0].inputs == {
        "text": "Mei",
        "long": "2026-03-31 +0800",
        "code": "",
        "day": "2026-03-31",
        "one": "1",
        "many": "0,1",
    }


def test_typed_words_lose_the_mention_and_are_answered_in_private(fake, front):
    front.reply = Reply(ok=True, text="Approved")
    fake.type("ou_mei", "同意 K7Q2", address="oc_fin")
    assert (front.seen[0].text, front.seen[0].address) == ("同意 K7Q2", "oc_fin")
    assert eventually(lambda: fake.private_texts("ou_mei")) == ["Approved"]
    assert fake.notes("oc_fin") == []


@pytest.mark.parametrize(
    ("sender", "mentions"),
    [("bot", [{"key": "@_user_1"}]), ("user", []), ("user", [{"key": "@_user_1", "mentioned_type": "user"}])],
)
def test_other_talk_in_a_group_is_ignored(fake, front, sender, mentions):
    message = {"message_id": "om_1", "chat_id": "oc_fin", "chat_type": "group", "message_type": "text"}
    message |= {"content": '{"text": "@_user_1 approve K7Q2"}', "mentions": mentions}
    event = {"sender": {"sender_id": {"open_id": "ou_mei"}, "sender_type": sender}, "message": message}
    assert fake.push(fake.event("im.message.receive_v1", event)) == {}
    assert front.seen == []
