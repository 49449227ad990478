import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from handraise.connectors.base import Contact, DeliveryError, TooLarge
from handraise.connectors.card import Choice, Fact, Input, Passage, Picture
from handraise.connectors.dingtalk import form as forms
from handraise.connectors.dingtalk import markup
from handraise.connectors.dingtalk.inbound import Events
from tests.connectors.dingtalk.conftest import connect
from tests.connectors.robot_cards import (
    EVERY_INPUT,
    MARKUP,
    PICTURE,
    ScriptedFront,
    closed_card,
    form,
    open_card,
    parcel,
)
from tests.fakes.card_chat import rendered
from tests.fakes.dingtalk.instance import as_read
from tests.fakes.dingtalk.rest import FORM, GENERAL

MEI = Contact("mei", "Mei", "0142")
GROUP = "cidFin=="


def squeezed(text):
    return "".join(text.split())


def test_a_card_costs_five_calls_from_start_to_end(fake, connector):
    sent = parcel(open_card(picture=PICTURE), address=GROUP, mentions=[MEI, Contact("a", "A", "@ALL")])
    ref = connector.send(sent)
    [card] = fake.cards(GROUP)
    places = [card.text.index(part) for part in ("Refund", "Amount: 12000", "Parcel lost", "approve K7Q2")]
    assert places == sorted(places)
    assert (card.buttons, card.mentions) == (["Approve", "Reject", "Respond…"], ["0142"])
    connect(fake).update(ref, replace(sent, card=closed_card(picture=PICTURE)))
    assert "Approved by Mei" in card.text
    assert (card.buttons, card.picture, fake.quota) == ([], PICTURE.png, 5000 - 5)


def test_an_agents_text_stays_text(fake, connector):
    card = open_card(title=MARKUP, facts=[Fact(MARKUP, MARKUP)], passages=[Passage("Why", f"# a\n{MARKUP}")])
    connector.send(parcel(card, address=GROUP))
    [shown] = fake.cards()
    assert shown.text.count(MARKUP) == 4 and "# a" in shown.text
    assert shown.live == []


@given(st.lists(st.text("ab1 é金\t\n#>-+=|*_`~\\[]()<>!&;.", max_size=300), max_size=4))
def test_any_text_survives_escaping_and_packing(texts):
    packed = markup.pack([line for text in texts for line in markup.lines(text)], 150)
    shown = [rendered(text) for text in packed]
    assert all(len(text.encode()) <= 150 for text in packed)
    assert not any(each.links or each.images or each.tags for each in shown)
    read = "".join(as_read(each.text) for each in shown).translate({ord("．"): ".", ord("）"): ")"})
    assert squeezed(read) == squeezed("".join(texts))


def test_long_arguments_are_refused_in_a_group_and_go_whole_to_a_dm(fake, connector):
    command = " ".join(f"步骤{number}" for number in range(1200)) + " && drop table"
    card = open_card(facts=[Fact("command", command)])
    with pytest.raises(TooLarge):
        connector.send(parcel(card, address=GROUP))
    assert fake.calls == []

    sent = parcel(card, recipient=MEI)
    ref = connector.send(sent)
    [shown], messages = fake.cards("0142"), fake.texts("0142")
    assert squeezed(command) in squeezed("".join(text.partition("\n")[2] for text in messages))
    assert "(3/3)" in messages[2] and messages[2] in shown.text and "Approve" in shown.buttons

    ref = connector.update(ref, replace(sent, card=replace(card, banner="1 of 2")))
    assert fake.texts("0142") == messages
    edited = replace(card, facts=[Fact("command", command + " users")])
    connector.update(ref, replace(sent, card=edited))
    assert "drop table users" in shown.text and messages[0] not in shown.text


def test_a_leading_form_is_posted_with_the_card_and_closed_with_it(fake, connector):
    sent = parcel(open_card(form=form(*EVERY_INPUT, leads=True)), recipient=MEI)
    ref = connector.send(sent)
    [card] = fake.cards()
    assert card.buttons == ["Approve", "Reject", "确定"]
    assert list(card.inputs) == [each.label for each in EVERY_INPUT]
    connector.update(ref, replace(sent, card=closed_card()))
    assert card.buttons == [] and "Approved by Mei" in card.form.text


def test_a_forms_values_come_back_as_text():
    values = {"a": "x", "b": {"index": 1, "value": "1"}, "c": ["0", "1"], "d": {"value": ["0"]}, "e": None}
    assert forms.inputs_from(values) == {"a": "x", "b": "1", "c": "0,1", "d": "0", "e": ""}


def test_a_form_never_holds_a_cut_value_and_says_when_it_cannot_fit(fake, connector):
    card = open_card(form=form(Input("f0", "Body", "text", "长" * 400), Input("f1", "Amount", "text", "5")))
    values = forms.open_variables(card)
    assert "f0" not in values["form"] and "f1" in values["form"] and "Body" in values["question_desc"]
    cities = Input("f0", "City", "select", choices=[Choice(str(n), f"City {n}") for n in range(100)])
    assert forms.open_variables(open_card(form=form(replace(cities, value="1"), *EVERY_INPUT))) is None
    connector.send(parcel(open_card(form=form(cities, leads=True)), recipient=MEI))
    assert "cannot show this form" in fake.cards()[0].text


def test_without_its_template_a_request_arrives_as_messages(fake, connector):
    del fake.templates[GENERAL]
    sent = parcel(open_card(picture=PICTURE), address=GROUP)
    ref = connector.send(sent)
    assert "card_template" in ref["warning"]
    [message] = fake.messages(GROUP)
    assert "Amount: 12000" in message.text and "approve K7Q2" in message.text and message.images
    for card in (open_card(banner="1 of 2"), open_card(facts=[Fact("Amount", "9")]), *[closed_card()] * 2):
        ref = connector.update(ref, replace(sent, card=card))
    _, edited, outcome = fake.texts(GROUP)
    assert "Amount: 9" in edited and "Approved by Mei" in outcome


def test_a_late_picture_follows_a_plain_message_once(fake, connector):
    del fake.templates[GENERAL]
    sent = parcel(open_card(), address=GROUP)
    ref = connector.send(sent)
    for _ in range(2):
        ref = connector.update(ref, replace(sent, card=open_card(picture=PICTURE)))
    assert [bool(message.images) for message in fake.messages(GROUP)] == [False, True]


def test_templates_are_configurable_and_a_missing_form_is_reported(fake):
    fake.templates = {"own.schema": fake.templates[GENERAL]}
    sent = parcel(open_card(form=form(*EVERY_INPUT, leads=True)), address=GROUP)
    assert "no form" in connect(fake, card_template="own.schema").send(sent)["warning"]
    assert fake.cards()[0].form is None and "Type your answer" in fake.texts(GROUP)[0]


@pytest.mark.parametrize("call", ["send", "update"])
def test_a_send_that_failed_after_arriving_leaves_one_current_card(fake, connector, call):
    sent = parcel(address=GROUP)
    fake.fail("after_accepting", on=call)
    with pytest.raises(DeliveryError) as failure:
        connector.send(sent)
    assert failure.value.retryable
    connector.send(replace(sent, card=closed_card(), tried_at=1.0))
    [card] = fake.cards()
    assert card.buttons == []


def test_a_bad_picture_does_not_stop_the_card(fake, connector):
    ref = connector.send(parcel(open_card(picture=Picture("d", b"no image", "")), address=GROUP))
    assert "no screenshot" in ref["warning"] and not fake.cards()[0].has_picture


@pytest.mark.parametrize(
    ("fault", "retryable", "advice"),
    [
        ("down", True, "network"),
        ("5xx", True, "system.busy"),
        ("429", True, "QpsLimit"),
        ("Forbidden.AccessDenied.ApiCountLimitForOrg", False, "this month"),
        *((code, True, code) for code in ("send.too.fast", "send.byToken.tooFast", "toomuch.msg")),
        *((code, True, code) for code in ("too.many.group", "too.many.people", "90005", "90006")),
        ("60020", False, "Outbound IP"),
        ("param.contentUnsafe", False, "web inbox"),
    ],
)
def test_an_error_says_whether_to_retry_and_what_to_do(fake, connector, fault, retryable, advice):
    fake.fail(fault)
    with pytest.raises(DeliveryError, match=advice) as failure:
        connector.send(parcel(address=GROUP))
    assert failure.value.retryable == retryable


def test_a_failed_delivery_inside_http_200_is_an_error(connector):
    with pytest.raises(DeliveryError, match="Settings → Robots") as failure:
        connector.send(parcel(address="cidOther"))
    assert not failure.value.retryable


def test_a_revoked_token_is_renewed_and_never_logged(fake, connector, caplog):
    caplog.set_level(logging.INFO)
    connector.tell(MEI, "Sign in", "Your link", "https://example.com/l/a_b")
    fake.tokens.clear()
    connector.send(parcel(open_card(picture=PICTURE), recipient=MEI))
    assert fake.cards()[0].has_picture and fake.messages("0142")[0].links == ["https://example.com/l/a_b"]
    [token] = fake.tokens
    assert "/media/upload" in caplog.text and token not in caplog.text


def test_a_nudge_is_a_dm_and_an_urgent_one_a_ding(fake):
    connector = connect(fake, buzz="sms")
    sent = parcel(address=GROUP, mentions=[MEI])
    ref = connector.send(sent)
    connector.nudge(ref, sent, "Still waiting", urgent=False)
    connector.nudge(ref, sent, "Still waiting", urgent=True)
    assert fake.dinged == [(2, "0142", "Still waiting\nRefund order 8812?")]
    fake.scopes.remove("Premium.Ding.Write")
    with pytest.raises(DeliveryError, match="paid edition"):
        connector.nudge(ref, sent, "Still waiting", urgent=True)
    assert fake.private_texts("0142") == ["Still waiting\nRefund order 8812?"] * 2


def test_the_directory(fake, connector):
    assert connector.find(Contact("omar", "Omar", mobile="+86 138-0013-8000")) == "0177"
    assert connector.find(Contact("lena", "Lena", mobile="13900139000")) is None
    fake.add_user_group("42", ["0142", "0177"])
    assert connector.members("42") == ["0142", "0177"]
    with pytest.raises(DeliveryError, match="is a number"):
        connector.members("finance")
    fake.users["0177"].deactivated, fake.users["0999"].visible = True, False
    assert connector.deactivated(["0142", "0177", "0999"]) == ["0177"]


def test_doctor_posts_nothing_and_names_each_fix(fake, connector):
    assert all(each.ok for each in connector.diagnose([GROUP], [MEI]))
    del fake.templates[FORM]
    people = [Contact("lena", "Lena", "0404"), Contact("ada", "Ada", mobile="13900139000")]
    found = {each.subject: each.detail for each in connector.diagnose(["finance"], people) if not each.ok}
    assert list(found) == ["form template", "group finance", "person lena", "person ada"]
    assert "form_template" in found["form template"]
    assert not any(each.to for each in fake.instances.values())
    fake.scopes.remove("Card.Instance.Write")
    assert "Card.Instance.Write" in connector.diagnose([], [])[2].detail
    [finding] = connect(fake, client_secret="wrong").diagnose([], [])
    assert "Credentials & Basic Info" in finding.detail


def test_those_whom_a_ding_missed_get_a_dm_and_it_is_reported(fake):
    staff = [Contact(str(n), "", f"1{n}") for n in range(20)]
    for each in staff:
        fake.add_user(each.account)
    fake.undingable = {"13"}
    connector, sent = connect(fake, buzz="phone"), parcel(address=GROUP, mentions=staff)
    with pytest.raises(DeliveryError, match="did not reach 13"):
        connector.nudge(connector.send(sent), sent, "Urgent", urgent=True)
    assert len(fake.dinged) == 19 and fake.private_texts("13") and not fake.private_texts("14")


def test_a_change_that_dingtalk_did_not_make_is_an_error(fake, connector):
    ref = connector.send(sent := parcel(address=GROUP))
    fake.ignores_updates = True
    with pytest.raises(DeliveryError, match="did not make it"):
        connector.update(ref, replace(sent, card=closed_card()))


def test_an_unknown_click_and_a_nameless_one_are_logged_with_their_cause(caplog):
    events = Events(front := ScriptedFront(), None, None, "ding0corp")
    content = '{"cardPrivateData": {"actionIds": ["node_1"], "params": {"code": "hunter2"}}}'
    assert events.click("1", {"outTrackId": "hr1-a-dm", "content": content}) == {} and not front.seen
    assert "not recognised" in caplog.text and "node_1" in caplog.text and "hunter2" not in caplog.text
    events.message({"msgId": "1", "conversationId": "cid", "conversationType": "2"})
    assert "external group" in caplog.text


def test_doctor_estimates_how_far_the_quota_goes(connector):
    findings = connector.diagnose([], [MEI, Contact("omar", "Omar", "0177")])
    [estimate] = [each.detail for each in findings if each.subject == "monthly quota"]
    assert "1,250 requests" in estimate and "625 that go to all 2" in estimate


def test_a_message_emptied_by_the_stream_quota_is_explained_and_is_no_answer(caplog):
    events = Events(front := ScriptedFront(), None, None, "ding0corp")
    events.message({"msgId": "1", "conversationId": "cid", "conversationType": "1", "errorCode": 20001})
    assert "Stream messages for this month are spent" in caplog.text and not front.seen
