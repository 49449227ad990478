import io
import json
import logging
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from msgspec.structs import replace
from PIL import Image

from handraise.connectors.base import Contact, DeliveryError, Reply
from handraise.connectors.card import Fact, Passage
from handraise.connectors.telegram.api import Api
from handraise.connectors.telegram.form import Forms
from handraise.connectors.telegram.inbound import Events
from handraise.connectors.telegram.render import card_text
from handraise.connectors.telegram.settings import TelegramSettings
from handraise.connectors.telegram.transport import Poller
from tests.connectors.samples import PICTURE, SOON, card, closed, connect, parcel
from tests.connectors.test_judges import cards, live_through, quickly
from tests.fakes.telegram import FakeTelegram
from tests.fakes.telegram.platform import METHODS
from tests.fakes.telegram.schema import covered
from tests.fakes.waiting import eventually
from tests.node import TOOLS

GROUP, MEI = "-1001", "142"


@pytest.fixture
def fake():
    with FakeTelegram() as made:
        made.add_user(MEI)
        made.add_group(GROUP, [MEI])
        yield made
        assert made.violations == []


@pytest.fixture
def connector(fake):
    return connect("telegram", fake.settings())


def test_aiograms_models_hold_every_call_and_the_stand_ins_updates(fake, connector):
    live_through(fake, connector, GROUP, MEI)
    connector.diagnose([GROUP], [Contact("mei", "Mei", MEI)])
    api = Api(TelegramSettings.model_validate(fake.settings()))
    front = SimpleNamespace(press=lambda _: Reply(ok=True, text="Done"), message=lambda _: Reply(ok=True))
    forms = Forms(api, front)

    @settings(quickly, max_examples=12)
    @given(cards)
    def fill_in(dialog):
        forms.open(int(MEI), dialog)
        panel = fake.chat(MEI)[-1]
        for data in list(panel.keys.values())[-4:]:
            forms.press(int(MEI), "1", data)
        assert panel.is_deleted

    fill_in()
    fake.answer_seconds = 0
    for act in (
        lambda: fake.type(MEI, "hi", GROUP, fake.cards()[0]),
        lambda: fake.click(fake.cards()[0], MEI, "x"),
    ):
        with pytest.raises(AssertionError):  # nobody polls yet
            act()
    Poller(api, Events(api, front)).poll()
    eventually(lambda: set(fake.calls) == set(METHODS))
    misspelt = [
        "sendMessage",
        {"chat_id": 1, "text": "a", "reply_parameters": {"message_id": 1, "alow": True}},
    ]
    judged = [*fake.bodies, *(["update", each] for each in fake.updates), misspelt]
    command = [TOOLS / "aiogram/bin/python", Path(__file__).with_name("judge.py")]
    *faults, caught = json.loads(subprocess.check_output(command, input=json.dumps(judged), text=True))
    assert caught == ["alow"] and not any(faults), [each for each in faults if each]


def test_entities_cover_what_they_should_after_an_emoji(fake, connector):
    facts = [Fact("😀", "evil.example"), Fact("command", "a ⏎ b", code=True)]
    connector.send(
        parcel(GROUP, title="😀 /start", facts=facts, deadline=f"Answer by {SOON.text}", times=[SOON])
    )
    (shown,) = fake.cards()
    spans = [(each["type"], covered(shown.text, each)) for each in shown.body["entities"]]
    assert spans[:5] == [
        ("bold", "😀 "),
        ("code", "/start"),
        ("date_time", SOON.text),
        ("code", "evil.example"),
        ("pre", "a ⏎\nb"),
    ]


def test_more_links_than_telegram_has_entities_for_stay_text(fake, connector):
    connector.send(
        parcel(GROUP, passages=[Passage("Why", "see a.io or @boss " * 80)], url="http://localhost/r/1")
    )
    assert fake.cards()[0].live == [] and "http://localhost/r/1" in fake.cards()[0].text


def test_a_card_follows_its_group_and_its_end_is_posted_anew_if_it_was_deleted(fake, connector):
    fake.moved["-5"] = GROUP
    ref = connector.send(sent := parcel("-5"))
    assert GROUP in ref["warning"]
    fake.cards(GROUP)[0].is_deleted = True
    connector.update(connector.update(ref, closed(sent)), closed(sent))
    (shown,) = fake.cards()
    assert "Approved" in shown.text


def test_a_topic_gets_the_card_and_a_screenshot_that_failed_comes_with_the_next_update(fake, connector):
    fake.fail("5xx", on="sendPhoto")
    ref = connector.send(sent := parcel(f"{GROUP}/45", picture=PICTURE))
    assert "no screenshot" in ref["warning"]
    connector.update(connector.update(ref, sent), replace(sent, card=card(picture=PICTURE, banner="Changed")))
    assert [each.topic for each in fake.chat(GROUP)] == [45, 45] and fake.cards()[0].has_picture


def test_a_screenshot_that_is_refused_for_good_leaves_the_card_and_is_not_tried_again(fake, connector):
    # Telegram takes no picture whose one side is over 20 times the other.
    Image.new("RGB", (10, 300)).save(file := io.BytesIO(), "PNG")
    ref = connector.send(parcel(GROUP, picture=replace(PICTURE, png=file.getvalue())))
    assert "no screenshot" in ref["warning"]
    connector.update(ref, parcel(GROUP, picture=PICTURE))
    (posted,) = fake.cards()
    assert not posted.has_picture


def test_a_lasting_refusal_names_its_fix_and_the_token_is_in_no_log(fake, connector, caplog):
    caplog.set_level(logging.INFO, "httpx")
    fake.not_started.add(MEI)
    for sender, sent, fix in (
        (connector, parcel(recipient=Contact("mei", "Mei", MEI)), "press Start"),
        (connector, parcel(MEI), "no group's id"),
        (connect("telegram", fake.settings() | {"bot_token": "1:wrong"}), parcel(GROUP), "BotFather"),
    ):
        with pytest.raises(DeliveryError, match=fix) as caught:
            sender.send(sent)
        assert not caught.value.retryable
    assert "sendMessage" in caplog.text and fake.TOKEN not in caplog.text
    fake.webhook = "https://other.example.com/hook"
    findings = connector.diagnose(["-9"], [Contact("mei", "Mei", MEI), Contact("ada", "Ada")])
    assert [each.subject for each in findings if not each.ok] == [
        "polling",
        "group -9",
        "person mei",
        "person ada",
    ]


def test_whoever_is_not_in_the_staff_group_has_left(fake, connector):
    fake.add_user("143")
    assert connector.deactivated([MEI, "143"]) == []
    watching = connect("telegram", fake.settings() | {"staff_group": GROUP})
    assert watching.deactivated([MEI, "143", "144"]) == ["143", "144"]
    fake.is_admin = False
    with pytest.raises(DeliveryError, match="admin"):
        watching.deactivated([MEI])


def test_nobody_is_named_twice_when_only_some_have_an_account():
    line = "Can decide: Mei, Omar"
    asked = replace(card(), mention=["mei", "omar"], mention_line=line, footer=[line])
    text = card_text(asked, [Contact("mei", "Mei", MEI), Contact("omar", "Omar")]).text
    assert text.count("Mei") == text.count("Omar") == 1
    assert line in card_text(asked, [Contact("mei", "Mei"), Contact("omar", "Omar")]).text
