"""From a card to Slack, without the bot."""

import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from pydantic import ValidationError

from handraise.connectors.base import Contact, DeliveryError, TooLarge
from handraise.connectors.card import Button, Choice, Fact, Form, Input, Passage
from handraise.connectors.slack import pictures, views
from handraise.connectors.slack.diagnosis import SCOPES
from handraise.connectors.slack.markup import pieces
from handraise.connectors.slack.render import MESSAGE, VIEW, card_blocks
from tests.connectors.samples import HOSTILE, MEI, PAGE, PICTURE, card, closed, connect, parcel
from tests.fakes.slack import blockkit
from tests.fakes.slack.fake import MANIFEST
from tests.fakes.slack.screen import Screen


def refusal(call, *arguments):
    with pytest.raises(DeliveryError) as caught:
        call(*arguments)
    return caught.value


def test_a_card_reads_in_order_and_mentions_only_those_asked(slack, connector):
    sent = replace(parcel("C0FIN"), mentions=[Contact("mei", "李梅", "U_MEI"), Contact("ada", "Ada")])
    connector.send(sent)
    (posted,) = slack.cards("C0FIN")
    assert posted.text.splitlines() == [
        "✋ Refund order 8812?",
        "High risk · order-bot · refund",
        *("order", "8812", "Amount", "12,000 CNY → 15,000 CNY"),
        *("Why", "Parcel lost, carrier confirmed"),
        *("@U_MEI", "Approve", "Reject", "Can decide: 李梅", "Open"),
    ]
    assert posted.live == ["@U_MEI", PAGE]
    assert posted.content["unfurl_links"] is False


@pytest.mark.parametrize("text", [HOSTILE, "evil.example", "_a_ ~b~", "https://evil.example", ":tada:"])
def test_an_agents_text_is_never_markup_even_as_a_label(slack, connector, text):
    facts = [Fact(text, text, link="https://shop.example/o/1|x>y")]
    connector.send(parcel("C0FIN", title=text, summary=text, facts=facts, passages=[Passage(text, text)]))
    (posted,) = slack.cards()
    assert posted.text.count(text) == 5
    assert posted.live == ["https://shop.example/o/1%7Cx%3Ey", PAGE]


def test_text_that_grows_when_escaped_posts_and_closes(slack, connector):
    sent = parcel("C0FIN", facts=[Fact("script", "&<>" * 500)])
    connector.update(connector.send(sent), closed(sent))
    (posted,) = slack.cards()
    assert posted.buttons == [] and "&<>" * 500 in posted.text.replace("\n", "")


def test_a_card_that_cannot_fit_is_refused_before_any_call(slack, connector):
    with pytest.raises(TooLarge):
        connector.send(parcel("C0FIN", facts=[Fact("script", "&<>" * 1000)], picture=PICTURE))
    assert not slack.calls


def test_many_arguments_are_packed_and_none_is_dropped(slack, connector):
    connector.send(parcel("C0FIN", facts=[Fact(f"key{n}", f"a\nkey: {n}") for n in range(200)]))
    assert all(f"key{n}: a\n│ key: {n}" in slack.cards()[0].text.replace("\n\n", "\n") for n in range(200))


_texts = st.builds(
    lambda part, times: part * times, st.text("&<>*`_ \na界😀", max_size=6), st.integers(0, 700)
)


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(_texts, st.lists(st.builds(Fact, _texts, _texts, st.none() | _texts), max_size=12))
def test_whatever_is_rendered_is_valid_and_whole(text, facts):
    assert "".join(pieces(text, 100)) == text
    for surface, name in ((MESSAGE, "message"), (VIEW, "modal")):
        try:
            blocks = card_blocks(card(title=text, banner=text, facts=facts), surface=surface, marker="m")
        except TooLarge:
            continue
        blockkit.check_blocks(blocks, name)
        shown = Screen(None, {"blocks": blocks}).text.replace("\n│ ", "").replace("\n", "").replace("│", "")
        assert all(fact.value.replace("\n", "").replace(" ", "") in shown.replace(" ", "") for fact in facts)


def test_the_largest_review_fits_a_modal(connector):
    facts = [Fact(f"{n}", "&" * (connector.traits.review_room // 400)) for n in range(400)]
    choices = [Choice(str(n), f"{n} " + "<" * 68) for n in range(120)]
    inputs = [Input(f"f{n}", "field", "multiline", "x" * 1000) for n in range(29)]
    form = Form(
        "Review", [*inputs, Input("c", "pick", "select", "7", choices=choices)], Button("t", "Submit")
    )
    view = views.dialog(card(facts=facts, form=form, buttons=[]), "{}", None)
    blockkit.check_view(view)
    shown = Screen(None, view).text
    assert f"399. {facts[399].value}" in shown and choices[119].label in shown


def test_one_private_upload_serves_every_copy_and_edit(slack, connector):
    sent = parcel("C0FIN", picture=PICTURE)
    ref = connector.send(sent)
    connector.send(parcel(picture=PICTURE))
    connect("slack", slack.settings()).update(ref, closed(sent))
    assert [posted.picture for posted in slack.cards()] == [PICTURE.png] * 2
    assert len(slack.files) == 1


def test_the_post_waits_until_slack_has_processed_the_upload(slack, connector, monkeypatch):
    monkeypatch.setattr(pictures, "FIRST_PAUSE", 0.001)
    slack.file_refusals = 3
    assert "warning" not in connector.send(parcel("C0FIN", picture=PICTURE))
    assert [posted.has_picture for posted in slack.cards()] == [True]


def test_an_upload_that_takes_too_long_joins_the_card_at_its_next_edit(slack, connector, monkeypatch):
    monkeypatch.setattr(pictures, "READY_SECONDS", 0)
    slack.file_refusals = 1
    ref = connector.send(sent := parcel("C0FIN", picture=PICTURE))
    assert "screenshot" in ref["warning"] and not slack.cards()[0].has_picture
    assert "warning" not in connector.update(ref, sent)
    assert slack.cards()[0].has_picture and len(slack.files) == 1


@pytest.mark.parametrize(
    ("kind", "call"), [("file_uploads_disabled", "files.get"), ("5xx", "upload"), ("down", "files.complete")]
)
def test_the_card_goes_without_a_screenshot_that_fails(slack, connector, kind, call):
    slack.fail(kind, on=call)
    assert "screenshot" in connector.send(parcel("C0FIN", picture=PICTURE))["warning"]
    assert slack.cards()[0].buttons == ["Approve", "Reject"]


def test_a_retry_finds_its_card_pages_back_and_ignores_another_apps_copy(slack, connector):
    sent, slack.page_size = parcel("C0FIN"), 2
    slack.fail("after_accepting", on="chat.postMessage")
    assert refusal(connector.send, sent).retryable
    for _ in range(4):
        connector.send(parcel("C0FIN"))
    connector.send(sent)
    slack.messages[-1].sender = {"bot_id": "B0OTHER"}
    ref = connect("slack", slack.settings()).send(replace(closed(sent), tried_at=time.time()))
    assert len(slack.cards()) == 6 and ref["ts"] == slack.cards()[0].ts
    assert slack.cards()[0].buttons == []


def test_without_the_history_scope_a_retry_still_posts(slack, connector):
    slack.scopes.remove("channels:history")
    connector.send(replace(parcel("C0FIN"), tried_at=time.time()))
    assert len(slack.cards()) == 1


def test_a_retry_that_cannot_look_yet_does_not_post(slack, connector):
    slack.fail("429", on="history")
    assert refusal(connector.send, replace(parcel("C0FIN"), tried_at=time.time())).retry_after == 1
    assert slack.cards() == []


@pytest.mark.parametrize(
    ("kind", "retryable", "advice"),
    [
        ("down", True, "could not be reached"),
        ("5xx", True, "503"),
        ("403", True, "403"),
        ("429", True, "rate-limiting"),
        ("internal_error", True, "internal_error"),
        ("token_revoked", False, "reinstall"),
        ("not_in_channel", False, "/invite"),
        ("channel_not_found", False, "channel's ID"),
        ("is_archived", False, "unarchive"),
        ("never_heard_of_it", False, "never_heard_of_it"),
    ],
)
def test_each_failure_says_whether_to_retry_and_what_to_do(slack, connector, kind, retryable, advice):
    slack.fail(kind)
    error = refusal(connector.send, parcel("C0FIN"))
    assert (error.retryable, slack.calls["chat.postMessage"]) == (retryable, 1)
    assert advice in str(error)


def test_slacks_own_size_refusal_asks_for_a_shorter_card(slack, connector):
    slack.fail("msg_blocks_too_long")
    assert isinstance(refusal(connector.send, parcel("C0FIN")), TooLarge)


def test_a_deleted_card_is_given_up_on(slack, connector):
    ref = connector.send(sent := parcel("C0FIN"))
    slack.messages.clear()
    error = refusal(connector.update, ref, closed(sent))
    assert not error.retryable and "deleted" in str(error)


def test_revisions_and_reminders_share_the_first_cards_thread(slack, connector):
    second = connector.send(replace(parcel("C0FIN"), thread=connector.send(parcel("C0FIN"))))
    third = replace(parcel("C0FIN"), thread=second, mentions=[Contact("mei", "李梅", "U_MEI")])
    ref = connector.send(third)
    connector.nudge(ref, third, "Still waiting: <!here>", urgent=False)
    connector.nudge(ref, third, "Urgent", urgent=True)
    replies = slack.cards()[0].replies
    assert [reply.in_channel_view for reply in replies] == [True, True, False, True]
    assert replies[2].live == ["@U_MEI"]


def test_people_are_found_by_email_even_when_deactivated(slack, connector):
    assert connector.find(MEI) == "U_MEI"
    assert connector.find(Contact("x", "X", email="x@example.com")) is None
    slack.deactivate("U_MEI")
    assert connector.find(MEI) == "U_MEI"
    assert "deactivated" in str(refusal(connector.send, parcel()))
    assert connector.deactivated(["U_MEI", "U_OMAR", "U_TYPO"]) == ["U_MEI"]


def test_user_groups(slack, connector):
    slack.add_user_group("S0FIN", ["U_MEI", "U_OMAR"])
    assert connector.members("S0FIN") == ["U_MEI", "U_OMAR"]
    assert "starts with S" in str(refusal(connector.members, "finance"))


def test_a_sign_in_link_is_not_fetched_for_a_preview(slack, connector):
    connector.tell(MEI, "Sign in", "It works once.", "https://a.example/login?t=1&u=2")
    (told,) = slack.private("U_MEI")
    assert told.links == ["https://a.example/login?t=1&u=2"] and told.content["unfurl_links"] is False


def test_doctor_names_each_console_step_and_posts_nothing(slack):
    slack.scopes.remove("files:write")
    slack.add_group("C0OUT", is_member=False)
    slack.add_group("C0EXT", is_ext_shared=True)
    slack.deactivate("U_OTTO")
    people = [MEI, Contact("otto", "Otto", "U_OTTO"), Contact("ada", "Ada", email="ada@example.com")]
    connector = connect("slack", slack.settings() | {"app_token": "xapp-old"})
    findings = {
        each.subject: each for each in connector.diagnose(["C0FIN", "C0OUT", "C0EXT", "#fin"], people)
    }
    assert [subject for subject, each in findings.items() if each.ok] == [
        *("bot_token", "channel C0FIN", "channel C0EXT", "mei")
    ]
    for subject, advice in {
        "scopes": "files:write (for screenshots)",
        "app_token": "App-Level Tokens",
        "channel C0OUT": "/invite",
        "channel C0EXT": "another organisation",
        "channel #fin": "channel's ID",
        "otto": "deactivated",
        "ada": "Copy member ID",
    }.items():
        assert advice in findings[subject].detail
    assert slack.messages == []


def test_the_manifest_asks_for_exactly_the_scopes_in_use():
    assert MANIFEST["oauth_config"]["scopes"]["bot"] == list(SCOPES)


@pytest.mark.parametrize(
    ("given_settings", "advice"),
    [
        ({"bot_token": "xoxb-secret"}, "add app_token"),
        ({"bot_token": "xapp-secret", "app_token": "xoxb-secret"}, "starts with xoxb-"),
        ({"bot_token": "xoxb-secret\nmore", "app_token": "xapp-1"}, "copy it again"),
        ({"bot_token": "xoxb-secret", "signing_secret": " "}, "clicks cannot arrive"),
    ],
)
def test_settings_that_cannot_work_are_refused_without_showing_them(given_settings, advice):
    with pytest.raises(ValidationError, match=advice) as caught:
        connect("slack", given_settings)
    assert "-secret" not in str(caught.value)


@pytest.mark.parametrize(
    "block",
    [
        {"type": "section", "text": {"type": "plain_text", "text": "&" * 601}},
        {"type": "section", "text": {"type": "plain_text", "text": ""}},
        {"type": "divider", "colour": "red"},
        {"type": "header", "text": {"type": "mrkdwn", "text": "x"}},
    ],
)
def test_the_stand_in_refuses_what_slack_would(block):
    with pytest.raises(blockkit.Invalid):
        blockkit.check_blocks([block])


@pytest.mark.parametrize(
    "code",
    [
        "restricted_action_non_threadable_channel",
        "restricted_action_thread_locked",
        "cannot_reply_to_message",
    ],
)
def test_where_a_thread_is_refused_a_revised_card_and_a_reminder_go_to_the_top(slack, connector, code):
    slack.add_group("C0FLAT", refuses_threads=code)
    first = connector.send(parcel("C0FLAT"))
    ref = connector.send(revised := replace(parcel("C0FLAT"), thread=first))
    connector.nudge(ref, revised, "Still waiting", urgent=False)
    assert ref["thread"] is None and [each.content["thread_ts"] for each in slack.messages] == [None] * 3


def test_slack_connect_may_ban_the_picture_or_be_migrating_and_the_card_stays_true(slack, connector):
    slack.add_group("C0EXT", is_ext_shared=True, bans_files=True)
    ref = connector.send(sent := parcel("C0EXT", picture=PICTURE))
    assert "Slack Connect" in ref["warning"]
    slack.fail("external_channel_migrating")
    assert refusal(connector.update, ref, closed(sent)).retryable
    connector.update(ref, closed(sent))
    assert slack.cards()[0].buttons == [] and not slack.cards()[0].has_picture
