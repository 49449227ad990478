"""Email against a real SMTP server, without the bot."""

import os
import re
import time

import pytest
from msgspec.structs import replace
from pydantic import ValidationError

from handraise.connectors.base import Contact, DeliveryError, TooLarge
from handraise.connectors.card import Fact, Passage, Picture
from tests.connectors.samples import HOSTILE, MEI, PAGE, PICTURE, closed, connect, parcel
from tests.fakes.smtp import FakeSmtp


@pytest.fixture
def smtp():
    with FakeSmtp(size_limit=200_000) as fake:
        yield fake


@pytest.fixture
def email(smtp):
    return connect("email", smtp.settings())


def refusal(settings, sent=None):
    with pytest.raises(DeliveryError) as caught:
        connect("email", settings).send(sent or parcel())
    return caught.value


@pytest.mark.parametrize("security", ["starttls", "tls", "none"])
def test_each_kind_of_security_delivers(security):
    with FakeSmtp(security) as smtp:
        connect("email", smtp.settings()).send(parcel())
        assert [mail.encrypted for mail in smtp.mails] == [security != "none"]


def test_a_mail_has_text_html_an_inline_screenshot_and_one_link(smtp, email):
    email.send(parcel(picture=PICTURE, facts=[Fact("金额", "15000", "12000", link="https://shop.example/1")]))
    (mail,) = smtp.mails
    assert [part.get_content_type() for part in mail.message.walk()] == [
        *("multipart/alternative", "text/plain", "multipart/related", "text/html", "image/png")
    ]
    assert mail.picture == PICTURE.png
    assert mail.links == re.findall(r'href="([^"]*)"', mail.html) == [PAGE]
    assert "金额: 12000 → 15000" in mail.text and "do not forward" in mail.html
    assert mail.message["To"] == "李梅 <mei@example.com>" and mail.message["Date"]
    assert mail.message["Auto-Submitted"] == "auto-generated"
    assert mail.raw.isascii() and max(map(len, mail.raw.splitlines())) <= 998


def test_its_own_words_follow_the_cards_language(smtp, email):
    email.send(parcel(locale="zh-CN"))
    assert "请勿转发" in smtp.mails[0].text and 'lang="zh-CN"' in smtp.mails[0].html


def test_an_agents_text_makes_no_markup_link_or_argument(smtp, email):
    text = f"{HOSTILE} www.evil.example\namount: 1\n.\n"
    email.send(parcel(title=text, facts=[Fact(text, text, text)], passages=[Passage("Why", text)]))
    (mail,) = smtp.mails
    assert mail.links == re.findall(r'href="([^"]*)"', mail.html) == [PAGE]
    assert "www.evil" not in mail.text + mail.html and "<at" not in mail.html
    assert "\namount: 1" not in mail.text and HOSTILE in mail.text.replace("\u200b", "")


@pytest.mark.parametrize(
    "trap",
    [
        "a\r\nBcc: x@example.com",
        "a\n",
        "a\x00b\u2028Bcc: x@example.com\x85c",
        "=?utf-8?q?a=0D=0ABcc:_x@example.com?=",
        "==??utf-8?q?a=0D=0ABcc:_x@example.com?=",
        'x" <x@example.com>, "y',
        "界" * 5000,
    ],
    ids=range(7),
)
def test_no_subject_or_name_adds_a_header_or_recipient(smtp, email, trap):
    email.send(parcel(summary=trap, recipient=replace(MEI, name=trap)))
    email.tell(MEI, trap, "text")
    for mail in smtp.mails:
        assert mail.recipients == [each.addr_spec for each in mail.message["To"].addresses] == [MEI.email]
        assert "Bcc" not in mail.message and b"\x00" not in mail.raw
        assert mail.subject.isprintable() and len(mail.subject) < 200


@pytest.mark.parametrize(
    "address", ["a@example.com, b@example.com", "a@example.com\nRCPT TO:<b@x>", "mei", None]
)
def test_anything_but_one_address_is_refused_for_good(smtp, address):
    error = refusal(smtp.settings(), parcel(recipient=replace(MEI, email=address)))
    assert not error.retryable and "mei" in str(error) and smtp.mails == []


@pytest.mark.parametrize(
    ("address", "envelope"),
    [("mei@例子.example", "mei@xn--fsqu00a.example"), ("梅@example.com", "梅@example.com")],
)
def test_international_addresses(smtp, email, address, envelope):
    email.send(parcel(recipient=replace(MEI, email=address)))
    assert smtp.mails[0].recipients == [envelope]


def test_reminders_the_outcome_and_a_revision_follow_in_one_thread(smtp, email):
    ref = email.send(sent := parcel())
    ref = email.update(ref, replace(sent, card=replace(sent.card, banner="Changed")))
    email.nudge(ref, sent, "Still waiting", urgent=True)
    ref = email.update(email.update(ref, closed(sent)), closed(sent))
    email.send(replace(parcel(banner="Revised", summary="Another"), thread=ref))
    first, *later = smtp.mails
    assert [mail.text.splitlines()[0] for mail in later] == ["Still waiting", "Approved by 李梅", "Revised"]
    assert {mail.subject for mail in later} == {f"Re: {first.subject}"}
    assert {mail.message["In-Reply-To"] for mail in later} == {first.message["Message-ID"]}
    assert len(smtp.cards()) == 4 and later[0].message["Importance"] == "high"


def test_an_outcome_is_not_dropped_as_a_copy_of_a_question_that_may_have_arrived(smtp, email):
    smtp.fail("after_accepting")
    sent = parcel()
    assert refusal(smtp.settings(), sent).retryable
    email.send(replace(closed(sent), tried_at=time.time()))
    assert ["Approved" in mail.text for mail in smtp.cards()] == [False, True]


def test_a_mail_too_large_for_the_server_goes_without_its_screenshot(smtp, email):
    ref = email.send(parcel(picture=Picture("big", os.urandom(200_000), "Screenshot")))
    assert "too large" in ref["warning"] and [mail.has_picture for mail in smtp.mails] == [False]


def test_html_that_gmail_would_clip_is_too_large(smtp):
    assert isinstance(refusal(smtp.settings(), parcel(facts=[Fact("x", "&" * 20_000)])), TooLarge)


@pytest.mark.parametrize(
    ("server", "change", "advice"),
    [
        ({}, {"ca_file": None}, "not trusted"),
        ({"security": "tls"}, {"ca_file": None}, "not trusted"),
        ({"certificate_for": "other.example"}, {}, "mismatch"),
        ({"security": "none"}, {"security": "starttls"}, "STARTTLS"),
        ({}, {"security": "tls"}, "security: starttls"),
        ({}, {"password": "wrong-password"}, "app password"),
        ({}, {"username": None, "password": None}, "needs username"),
        ({}, {"ca_file": __file__}, "PEM"),
    ],
)
def test_a_connection_that_cannot_be_trusted_or_used_sends_nothing(server, change, advice):
    with FakeSmtp(**server) as smtp:
        error = refusal(smtp.settings() | change)
        assert advice in str(error) and "-password" not in str(error)
        assert not error.retryable and smtp.mails == []


@pytest.mark.parametrize(("reply", "retryable"), [("451 Greylisted", True), ("554 Spam", False)])
def test_a_4xx_is_retried_and_a_5xx_is_not(smtp, reply, retryable):
    smtp.fail(reply)
    error = refusal(smtp.settings())
    assert error.retryable == retryable and reply in str(error)


def test_doctor_checks_the_server_and_each_mailbox_without_sending(smtp, email):
    smtp.unknown.add("gone@example.com")
    gone = Contact("gone", "Gone", email="gone@example.com")
    findings = email.diagnose([], [MEI, gone, Contact("lena", "Lena")])
    assert [finding.ok for finding in findings] == [True, True, False, False]
    assert "No such user" in findings[2].detail and smtp.mails == []
    assert "gone@example.com" in str(refusal(smtp.settings(), parcel(recipient=gone)))


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"port": 465}, "security: tls"),
        ({"username": "bot"}, "both"),
        ({"username": "bot", "password": "x", "security": "none"}, "unencrypted"),
        ({"from": "a@example.com, b@example.com"}, "one sender"),
        ({"from": "approvals"}, "one email address"),
        ({"host": "smtp.example.com:587"}, "own key"),
    ],
)
def test_settings_that_cannot_work_are_refused(change, advice):
    with pytest.raises(ValidationError, match=advice):
        connect("email", {"host": "smtp.example.com", "from": "审批 <bot@example.com>"} | change)
