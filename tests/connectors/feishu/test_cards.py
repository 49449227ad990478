import re

import pytest
from msgspec.structs import replace
from pydantic import ValidationError

from handraise.connectors.base import Contact, DeliveryError, TooLarge
from handraise.connectors.card import Button, Fact, Input, Passage, Picture
from handraise.connectors.feishu.settings import FeishuSettings
from tests.connectors.feishu.conftest import connect
from tests.connectors.robot_cards import MARKUP, PICTURE, closed_card, form, open_card, parcel

MEI = Contact("mei", "Mei", "ou_mei")


def test_a_group_card_reads_in_order_and_closes(fake, connector):
    sent = parcel(open_card(picture=PICTURE), address="oc_fin", mentions=[MEI])
    ref = connector.send(sent)
    [card] = fake.cards("oc_fin")
    places = [card.text.index(part) for part in ("12000", "Parcel lost", "Approve", "approve K7Q2")]
    assert places == sorted(places)
    assert (card.buttons, card.mentions) == (["Approve", "Reject", "Respond…"], ["ou_mei"])
    assert card.links == ["https://shop.example.com/o/8812"]
    assert card.document["config"]["enable_forward"] is False

    closed = closed_card(picture=PICTURE, buttons=[Button("undo:1", "Undo")])
    connect(fake).update(ref, replace(sent, card=closed, mentions=[]))
    assert "Approved by Mei" in card.text
    assert (card.buttons, card.picture) == (["Undo"], PICTURE.png)
    assert fake.calls.count("upload") == 1


def test_an_agents_text_stays_text(fake, connector):
    facts = [Fact(MARKUP, MARKUP), Fact("Order", MARKUP, link="https://shop.example.com/a(b) c")]
    card = open_card(title=MARKUP, facts=facts, passages=[Passage("Why", MARKUP)])
    connector.send(parcel(card, address="oc_fin", mentions=[Contact("all", "All", "all")]))
    connector.tell(MEI, "Hello", MARKUP)
    [shown] = fake.cards()
    assert shown.text.count(MARKUP) == 5
    assert (shown.links, shown.mentions) == (["https://shop.example.com/a%28b%29%20c"], [])
    assert fake.private_texts("ou_mei") == [f"Hello\n{MARKUP}"]


def test_hundreds_of_facts_are_all_shown_and_more_is_too_large(fake, connector):
    facts = [Fact(f"line {number}", f"value {number}") for number in range(400)]
    connector.send(parcel(open_card(facts=facts), recipient=MEI))
    assert all(f"{fact.label}: {fact.value}" in fake.cards()[0].text for fact in facts)
    fake.calls.clear()
    # A quotation mark takes four bytes once it is JSON inside JSON.
    with pytest.raises(TooLarge):
        connector.send(parcel(open_card(facts=[Fact("sql", '"' * 8000)], picture=PICTURE), recipient=MEI))
    assert fake.calls == []


def test_a_value_that_feishu_would_cut_cannot_be_edited(fake, connector):
    card = open_card(
        locale="zh-CN", form=form(Input("f0", "正文", "text", "x" * 1001), Input("f1", "b", "text"))
    )
    connector.send(parcel(card, recipient=MEI))
    assert list(fake.cards()[0].inputs) == ["b"]
    assert "正文 过长" in fake.cards()[0].text


def test_a_send_that_failed_after_arriving_leaves_one_current_card(fake, connector):
    sent = parcel(address="oc_fin")
    fake.fail("after_accepting")
    with pytest.raises(DeliveryError) as failure:
        connector.send(sent)
    assert failure.value.retryable
    connector.send(replace(sent, card=closed_card(), tried_at=1.0))
    [card] = fake.cards()
    assert card.buttons == []


def test_a_bad_picture_or_mention_does_not_stop_the_card(fake, connector):
    ref = connector.send(parcel(open_card(picture=Picture("d", b"no image", "")), address="oc_fin"))
    assert "234011" in ref["warning"]
    ref = connector.send(parcel(address="oc_fin", mentions=[Contact("x", "X", "ou_typo")]))
    assert "ou_typo" in ref["warning"]
    sent = parcel(open_card(picture=PICTURE), address="oc_fin")
    ref = connector.send(sent)
    fake.images.clear()
    assert "no screenshot" in connector.update(ref, sent)["warning"]
    assert [card.has_picture for card in fake.cards()] == [False] * 3


def test_the_form_is_unfolded_where_feishu_misses_its_button_in_a_panel(fake, connector):
    fake.finds_nested_submit = False
    sent = parcel(address="oc_fin")
    connector.update(connector.send(sent), sent)
    assert fake.cards()[0].buttons == ["Approve", "Reject", "Submit"]
    assert fake.calls == ["token", "send", "send", "update"]


def test_a_revised_proposal_answers_the_earlier_card(fake, connector):
    ref = connector.send(parcel(address="oc_fin"))
    connector.send(parcel(address="oc_fin", thread=ref))
    fake.no_threads.add("oc_fin")
    connector.send(parcel(address="oc_fin", thread=ref))
    first = fake.cards()[0]
    first.recalled = True
    connector.send(parcel(address="oc_fin", thread=ref))
    places = [(card.parent, card.in_thread) for card in fake.cards()[1:]]
    assert places == [(first, True), (first, False), (None, False)]


@pytest.mark.parametrize(
    ("fault", "retryable", "advice"),
    [
        ("down", True, "api_url"),
        ("5xx", True, "HTTP 503"),
        ("429", True, "99991400"),
        (230020, True, "230020"),
        (230002, False, "Settings → Bots"),
        (230013, False, "availability"),
        (230006, False, "Bot feature"),
        (99991403, False, "quota"),
        (99992361, False, "another app's"),
    ],
)
def test_an_error_says_whether_to_retry_and_what_to_do(fake, connector, fault, retryable, advice):
    fake.fail(fault)
    with pytest.raises(DeliveryError, match=advice) as failure:
        connector.send(parcel(address="oc_fin"))
    assert (failure.value.retryable, failure.value.retry_after) == (retryable, 1 if fault == "429" else None)


def test_the_data_leak_filter_and_a_missing_scope_are_explained(fake, connector):
    fake.leak_filter = re.compile(r"1\d{10}")
    with pytest.raises(DeliveryError, match="data-leak filter"):
        connector.send(parcel(open_card(facts=[Fact("Phone", "13800138000")]), recipient=MEI))
    fake.scopes.clear()
    with pytest.raises(DeliveryError, match=r"im:message:send_as_bot.*Permissions & Scopes"):
        connector.send(parcel(recipient=MEI))


def test_a_card_can_be_changed_for_fourteen_days(fake, connector):
    sent = parcel(recipient=MEI)
    ref = connector.send(sent)
    fake.cards()[0].posted_at -= 15 * 86400
    with pytest.raises(DeliveryError, match="14 days") as failure:
        connector.update(ref, sent)
    assert not failure.value.retryable


def test_one_token_serves_until_feishu_revokes_it(fake, connector):
    for revoke in (False, False, True):
        if revoke:
            fake.tokens.clear()
        connector.send(parcel(recipient=MEI))
    assert (len(fake.cards()), fake.calls.count("token")) == (3, 2)


def test_a_nudge_mentions_and_an_urgent_one_buzzes(fake):
    connector = connect(fake, buzz="phone")
    sent = parcel(address="oc_fin", mentions=[MEI])
    ref = connector.send(sent)
    [card] = fake.cards()
    connector.nudge(ref, parcel(address="oc_fin", mentions=[MEI]), "Still waiting", urgent=False)
    assert card.buzzed == []
    connector.nudge(ref, parcel(address="oc_fin", mentions=[MEI]), "Still waiting", urgent=True)
    assert card.buzzed == [("phone", "ou_mei")]
    fake.fail(230024, on="buzz")
    with pytest.raises(DeliveryError, match="buzz: app"):
        connector.nudge(ref, parcel(address="oc_fin", mentions=[MEI]), "Still waiting", urgent=True)
    assert [(note.parent, note.mentions) for note in fake.notes("oc_fin")] == [(card, ["ou_mei"])] * 3


def test_http_mode_needs_both_keys_and_secrets_stay_out_of_sight(fake):
    with pytest.raises(ValidationError, match="both encrypt_key and verification_token"):
        FeishuSettings(**fake.settings(), encrypt_key="key")
    assert fake.app_secret not in repr(FeishuSettings(**fake.settings("http")))


@pytest.mark.parametrize("code", [230019, 230050, 230072, 230111])
def test_where_a_reply_is_refused_a_revised_card_and_a_reminder_go_to_the_top(fake, connector, code):
    first = connector.send(parcel(address="oc_fin"))
    fake.fail(code, times=None, on="send_reply")
    ref = connector.send(revised := parcel(address="oc_fin", thread=first))
    connector.nudge(ref, revised, "Still waiting", urgent=False)
    assert len(fake.cards("oc_fin")) == 2 and len(fake.notes("oc_fin")) == 1


def test_someone_whom_a_buzz_missed_is_reported(fake, connector):
    fake.add_user("ou_away")
    sent = parcel(address="oc_fin", mentions=[Contact(each, each, each) for each in ("ou_mei", "ou_away")])
    with pytest.raises(DeliveryError, match="did not buzz ou_away"):
        connector.nudge(connector.send(sent), sent, "Urgent", urgent=True)


@pytest.mark.parametrize(
    ("fault", "advice", "too_large"),
    [
        ("11310 element exceeds the limit", "element exceeds the limit", True),
        ("11310 cardid is invalid", "cardid is invalid", False),
        (230027, "other organisations", False),
    ],
)
def test_a_code_with_several_meanings_keeps_feishus_words(fake, connector, fault, advice, too_large):
    fake.fail(fault)
    with pytest.raises(DeliveryError, match=advice) as failure:
        connector.send(parcel(address="oc_fin"))
    assert isinstance(failure.value, TooLarge) == too_large
