"""The neutral card, and typed answers."""

import pytest

from handraise.bot.cards.audience import Audience
from handraise.bot.cards.batch_card import item_line
from handraise.bot.cards.button_payload import WHOLE, ButtonPayload, read_token
from handraise.bot.cards.drawing import draw
from handraise.bot.chat.inbound import ChatFront
from handraise.bot.chat.typed import read_typed
from handraise.bot.chat.verb_fields import FILLED
from handraise.cli.people.overlay_window.content import content_of
from handraise.connectors.base import Message, Press
from handraise.connectors.card import TOKEN_BYTES
from handraise.engine.actions.verbs import VERBS
from handraise.engine.serializers import person_view
from handraise.util import exact_json
from tests.fakes.waiting import eventually

PHONE = "13812345678"


def card_of(world, request, locale="en", room=6000, **audience):
    return draw(
        world.case(request),
        world.commands.setup,
        Audience(locale=locale, room=room, **audience),
        world.clock(),
    ).card


def labels(card):
    return [each.label for each in card.buttons]


def lines(card):
    return [(each.label, each.before, each.value) for each in card.facts]


def test_a_card_says_what_is_asked_of_whom_and_how_it_ended(world):
    world.start(
        actions={
            "refund": {
                "amount": {"label": {"en": "Amount", "zh-CN": "金额"}, "unit": "CNY"},
                "order": {"link": "https://shop.example.com/o/{}"},
            }
        },
        rules=[{"name": "r", "approvals": 2, "steps": [{"to": ["finance"]}, {"to": ["risk"]}]}],
    )
    request = world.submit(
        args={"order": "a/../b?", "amount": 12000},
        before={"amount": 10000},
        editable=["amount"],
        confidence=0.996,
    )
    card = card_of(world, request)
    assert lines(card) == [("order", None, "a/../b?"), ("Amount", "10,000 CNY", "12,000 CNY")]
    assert card.facts[0].link == "https://shop.example.com/o/a%2F..%2Fb%3F"
    assert card.subtitle == "High risk · order-bot · refund · 99% sure"
    assert labels(card) == ["Approve", "Reject", "Respond…", "Escalate"]
    assert card.footer[:2] == ["Can decide: mei, omar", "Approvals: 0 of 2"]
    world.decide(request, "mei", args={"amount": 15000})
    card = card_of(world, request, "zh-CN")
    assert lines(card)[0] == ("金额", "10,000 CNY", "15,000 CNY") and "mei 已修改" in card.banner
    assert card.footer[:2] == ["可处理：omar", "已同意：1/2 · mei"]
    world.decide(request, "omar")
    world.call("POST", f"/v1/requests/{request['id']}/claim")
    assert card_of(world, request).banner == "Approved by mei, omar · with changes · started, outcome unknown"
    world.call("POST", f"/v1/requests/{request['id']}/result", body={"ok": False, "detail": "bank down"})
    card = card_of(world, request)
    assert card.banner.endswith("failed: bank down") and not card.buttons and card.form is None


def test_what_is_cut_or_masked_offers_review_in_place_of_approve(world):
    world.start(actions={"refund": {"payee": {"mask": False}}})
    long = "echo ok; " * 600 + "rm -rf /"
    for args, hidden in (
        ({"command": long}, "rm -rf /"),
        ({"to": {"phone": PHONE}}, PHONE),
        ({f"k{n}": n for n in range(40)}, "k39"),
    ):
        request = world.submit(args=args, editable=list(args)[:1])
        group, review = (
            card_of(world, request),
            card_of(world, request, room=20_000, person="mei", review=True),
        )
        assert labels(group)[0] == "Review" and group.warning and hidden not in exact_json.dumps(group)
        assert "yes" not in [choice.value for each in group.form.inputs for choice in each.choices]
        assert labels(review)[0] == "Approve" and hidden in str(lines(review))
    assert "Approve" not in labels(
        card_of(world, world.submit(args={"command": long}), room=2000, person="mei", review=True)
    )
    assert labels(card_of(world, world.submit(args={"payee": PHONE})))[0] == "Approve"


def test_a_secret_is_masked_before_it_is_shortened_and_nothing_is_invisible(world):
    world.start()
    token = "xoxb-123456789012-123456789012-" + "Ab1" * 8
    for pad in range(120, 150, 4):
        text = "x" * pad + " " + token
        request = world.submit(
            title=text,
            reasoning="y" * 660 + " " + token,
            args={"a": text},
            context={"b": token},
            steps=[token],
        )
        assert "xoxb-1234" not in exact_json.dumps(card_of(world, request, person="mei"))
    request = world.submit(args={"file": "a\u202etxt.exe", "note": "ok\namount: 5"})
    assert [each.value for each in card_of(world, request).facts] == ["a\\u202etxt.exe", "ok ⏎ amount: 5"]


def test_a_revised_proposal_shows_what_changed(world):
    world.start()
    first = world.submit(args={"amount": 12000, "rush": True}, task="t")
    world.decide(first, verdict="return", feedback="Less", for_task=True)
    card = card_of(world, world.submit(args={"amount": 9000}, revises=first["id"], task="t"))
    assert lines(card) == [("amount", "12000", "9000"), ("rush", "true", "—")]
    assert ("Standing instructions", "mei: Less") in [(each.label, each.text) for each in card.passages]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  Approve k7q2.", ("approve", "K7Q2", "")),
        ("同意Ｋ７Ｑ２。", ("approve", "K7Q2", "")),
        ("同意 K7Q2，金额改为 15000，谢谢", ("approve", "K7Q2", "金额改为 15000，谢谢")),
        ("approve K7Q2?", ("approve", "K7Q2", "?")),
        ("不同意 K7Q2 太贵", ("reject", "K7Q2", "太贵")),
        ("don't approve K7Q2", None),
        ("approve this", None),
        ("revıew K7Q2", None),
        ("approve K7Q2٣", None),
    ],
)
def test_typed_words(text, expected):
    assert read_typed(text) == expected


def test_each_verb_fits_a_button_token_and_an_endless_one_does_not():
    assert [read_token(f"{verb}:req_1:1:").verb for verb in VERBS] == list(VERBS)
    assert read_token(f"{'o' * 4000}:req_1:1:") is None


def test_a_typed_answer_falls_under_the_same_checks(world, slack):
    world.start()
    front, numbers = ChatFront(world.commands, "slack"), iter(range(100))

    def ask(**fields):
        request = world.submit(title=(title := f"Request {next(numbers)}."), **fields)
        slack.expect_card("C0FIN", title)
        return request

    def tell(account, words, request):
        text = words.format(world.case(request).code)
        return front.message(Message(account=account, event_id=str(next(numbers)), text=text))

    request = ask(args={"amount": 12000})
    assert world.case(request).code in tell("U_MEI", "hello", request).text
    assert "U_NEW" in tell("U_NEW", "approve {}", request).text
    assert "mei, omar" in tell("U_OTTO", "approve {}", request).text
    assert "Nothing is decided yet" in tell("U_MEI", "同意 {} 金额改为 15000", request).text
    assert world.case(request).is_open
    assert tell("U_MEI", "return {} 金额改为 15000", request).ok
    assert (world.case(request).status, world.case(request).decision.feedback) == (
        "returned",
        "金额改为 15000",
    )

    request = ask(args={"phone": PHONE})
    assert "Type review" in tell("U_MEI", "approve {}", request).text
    assert tell("U_MEI", "review {}", request).ok
    private = slack.expect_card("U_MEI", PHONE)
    assert not tell("U_OMAR", "approve {}", request).ok
    assert tell("U_MEI", "approve {}", request).ok
    eventually(lambda: "Approved by mei" in private.text and not private.buttons)

    request = ask(kind="choose", options=["Save", "Save as"])
    assert not tell("U_MEI", "approve {}", request).ok
    assert tell("U_MEI", "answer {} 2", request).ok and world.case(request).decision.choice == "Save as"


def test_the_code_of_an_earlier_revision_approves_nothing(world, slack):
    world.start(rules=[world.config["rules"][0] | {"approvals": 2}])
    request = world.submit(args={"amount": 5}, editable=["amount"])
    old = world.case(request).code
    world.decide(request, "mei", args={"amount": 5000})
    reply = ChatFront(world.commands, "slack").message(
        Message(account="U_OMAR", event_id="1", text=f"approve {old}")
    )
    assert "changed after you saw it" in reply.text and world.case(request).is_open


def test_every_surface_asks_one_rule_whether_it_showed_the_whole(world):
    world.start()
    group = Audience(locale="en", room=6000)
    for fields, expected in (
        ({}, (True, True, True)),
        ({"title": f"Refund {PHONE}?"}, (False, False, True)),
        ({"title": "ls " + "x" * 220 + "; rm -r data"}, (True, True, False)),
        ({"title": "ls " + "x" * 290, "args": {"a": "y" * 3000}}, (False, False, False)),
    ):
        request = world.submit(**fields)
        case, setup = world.case(request), world.commands.setup
        assert (
            "Approve" in labels(card_of(world, request)),
            item_line(case, 1, setup, group)[1],
            bool(content_of(person_view(case, setup, world.clock()), "en").yes),
        ) == expected
    for field in ({"type": "string", "default": PHONE}, {"enum": ["a", PHONE]}):
        request = world.submit(kind="input", form={"properties": {"to": field}})
        assert labels(card_of(world, request))[0] == "Review"
        assert PHONE not in exact_json.dumps(card_of(world, request))
        assert labels(card_of(world, request, person="mei"))[0] == "Respond…"


def test_the_list_in_chat_has_the_inboxs_order_and_pages(world, slack):
    world.start(rules=[{"name": "web", "steps": [{"to": ["finance"], "via": []}]}])
    world.submit(title="Critical", risk="critical")
    for number in range(11):
        world.submit(title=f"Plain {number}.")
    front = ChatFront(world.commands, "slack")
    first, second = (
        front.message(Message(account="U_MEI", event_id=text, text=text)).text for text in ("hi", "list 2")
    )
    assert "you: 12" in first and "Critical" in first.splitlines()[1] and "Type list 2" in first
    assert "Plain 10." in second and "Plain 10." not in first
    pager, top, *_ = front.waiting("U_MEI")[1]
    assert (top.title, labels(pager)) == ("Critical", ["Next page"])
    assert front.press(Press(account="U_MEI", event_id="1", token=pager.buttons[0].token)).ok
    assert [each.title for each in front.waiting("U_MEI")[1]] == ["Page 2 of 2", "Plain 9.", "Plain 10."]


def test_a_group_sees_the_town_and_a_person_the_street(world):
    world.start()
    request = world.submit(title="Ship to 12 Elm Street, Leeds?", args={"address": "Hauptstraße 5, Berlin"})
    group, own = (exact_json.dumps(card_of(world, request, person=each)) for each in (None, "mei"))
    assert all(word in own and word not in group for word in ("Elm", "Haupt"))
    assert "Leeds" in group and "Berlin" in group


def test_diffs_and_commands_are_code_and_the_config_can_say_otherwise(world):
    world.start(actions={"refund": {"filter": {"code": True}, "query": {"code": False}}})
    args = {"Command": "ls", "text": "a\nc\n", "filter": "x > 1", "query": "red shoes", "order": "8812"}
    card = card_of(world, world.submit(args=args, before={"text": "a\nb\n"}))
    assert {each.label for each in card.facts if each.code} == {"Command", "text", "filter"}


def test_slack_shows_each_reader_their_own_time_and_names_nobody_twice(world, slack):
    world.start(timezone="Asia/Shanghai")
    request = world.submit(args={"command": "make\nmake install"})
    posted, due = slack.expect_card("C0FIN"), int(world.case(request).timeout_at)
    assert f"Answer by <!date^{due}^" in str(posted.blocks) and "make ⏎\nmake install" in posted.text
    assert posted.live[:2] == ["@U_MEI", "@U_OMAR"] and "Can decide" not in posted.text
    code = world.case(request).code
    assert posted.text.endswith(f"Or @ the bot: approve {code} / reject {code}\nOpen")
    chinese = card_of(world, request, "zh-CN")
    assert "月" in chinese.deadline and chinese.times[0].text in chinese.deadline
    world.decide(request)
    eventually(lambda: not posted.buttons)
    assert "Answer by" not in posted.text and "<!date^" in str(posted.blocks[-1])


def test_the_longest_tokens_fit_a_button(world):
    world.start()
    request_id, revision = world.submit()["id"], 999_999_999
    arguments = {verb.name: FILLED if verb.needs_form else "" for verb in VERBS.values()}
    for verb, argument in (arguments | {"grant": "1800s_abcd", "respond": "reject", "submit": WHOLE}).items():
        assert len(str(ButtonPayload(verb, request_id, revision, argument)).encode()) <= TOKEN_BYTES
