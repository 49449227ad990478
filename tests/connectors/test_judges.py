"""Code that others wrote judges what the connectors send, since a stand-in shares its author's beliefs."""

import json
import re
import typing
from contextlib import suppress
from functools import cache

import blockkit
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from handraise.connectors.base import Contact, TooLarge
from handraise.connectors.card import Button, Choice, Fact, Form, Input, Passage
from handraise.connectors.slack import views
from handraise.connectors.slack.render import MESSAGE, VIEW, card_blocks
from tests.connectors.dingtalk import conftest as dingtalk
from tests.connectors.feishu import conftest as feishu
from tests.connectors.robot_cards import PICTURE, closed_card, open_card, parcel
from tests.connectors.samples import SOON
from tests.fakes.feishu.rest import CALLS
from tests.fakes.slack.blockkit import check_blocks, check_view

words = st.text('a1 金😀&<>*_`\\"', min_size=1, max_size=8).filter(str.strip)
# Short, or repeated to around one of the platforms' limits.
labels = st.builds(
    lambda text, size: (text * size)[:size].strip() or text, words, st.sampled_from([8, 76, 151])
)
texts = st.just("") | labels | st.builds(lambda text, size: text * size, words, st.sampled_from([130, 400]))


@st.composite
def inputs(draw):
    kind = draw(st.sampled_from(["text", "multiline", "secret", "date", "select", "checks"]))
    label, hint, value, choices = draw(labels), draw(texts), draw(texts), []
    if kind in ("select", "checks"):
        name, count = draw(labels), draw(st.sampled_from([1, 3, 11, 101]))
        choices = [Choice(str(number), f"{name}{number}") for number in range(count)]
        value = value and choices[-1].value
    return Input("", label, kind, value and "2026-01-02" if kind == "date" else value, hint, choices)


def numbered(controls):
    return [replace(control, name=f"f{number}") for number, control in enumerate(controls)]


def buttons(names):
    return [Button(f"pick:{number}", name, "primary") for number, name in enumerate(names)]


facts = st.lists(st.builds(Fact, labels, texts, st.none() | texts, code=st.booleans()), max_size=4)
cards = st.builds(
    open_card,
    title=labels,
    banner=texts,
    deadline=st.just(f"Answer by {SOON.text}"),
    times=st.just([SOON]),
    facts=facts,
    context=facts,
    passages=st.lists(st.builds(Passage, labels, texts), max_size=2),
    footer=st.lists(labels, max_size=12),
    picture=st.sampled_from([None, PICTURE]),
    buttons=st.lists(labels, max_size=6).map(buttons),
    form=st.builds(
        Form,
        st.just("Respond"),
        st.lists(inputs(), min_size=1, max_size=3).map(numbered),
        st.just(Button("submit:1", "Submit")),
        st.booleans(),
    ),
)
# Shrinking a card this large takes minutes.
quickly = settings(max_examples=40, derandomize=True, deadline=None, phases=[Phase.explicit, Phase.generate])

_CLASSES = {
    "plain_text": "Text",
    "mrkdwn": "Text",
    "datepicker": "DatePicker",
    "text": "RichTextEl",
    "style": "RichStyle",
}


def in_blockkit(node, key=None):
    """The same thing in blockkit's classes, which refuse an unknown field and check the rest at `build`."""
    if isinstance(node, list):
        return [in_blockkit(each, key) for each in node]
    if not isinstance(node, dict):
        return node
    kind = node.get("type") or {
        "slack_file": "slack_file",
        "style": "style",
        "option_groups": "option_group",
    }.get(key, "option")
    made = getattr(blockkit, _CLASSES.get(kind, kind.title().replace("_", "")))
    typed = made is blockkit.Text
    if "option_groups" in node:  # blockkit does not look inside the groups for what is preselected
        node = {name: each for name, each in node.items() if not name.startswith("initial_option")}
    return made(**{name: in_blockkit(each, name) for name, each in node.items() if typed or name != "type"})


def test_blockkit_does_refuse():
    with pytest.raises(Exception, match="150"):
        in_blockkit({"type": "header", "text": {"type": "plain_text", "text": "a" * 151}}).build()


@quickly
@given(cards)
def test_blockkit_accepts_each_message_modal_and_home(card):
    file_id = card.picture and "F000000001"
    messages = [views.waiting_blocks("Waiting", [card], MESSAGE)]
    with suppress(TooLarge):
        messages.append(card_blocks(card, marker="a" * 32, file_id=file_id, mentions=[]))
    for blocks in messages:
        check_blocks(blocks)
        blockkit.Message(blocks=in_blockkit(blocks)).build()
    home = {"type": "home", "blocks": views.waiting_blocks("Waiting", [card], VIEW)}
    for view in (views.dialog(card, "{}", file_id), home):
        check_view(view)
        in_blockkit(view).build()


def live_through(fake, connector, group, account):
    """Sends generated cards to a group and a DM, reminds, and closes them."""
    fake.rate_limits, person = False, Contact("mei", "Mei", account)

    @settings(quickly, max_examples=20)
    @given(cards, st.booleans())
    @example(open_card(picture=PICTURE), True)
    def run(card, in_group):
        sent = parcel(card, address=group, mentions=[person]) if in_group else parcel(card, recipient=person)
        with suppress(TooLarge):
            ref = connector.send(sent)
            connector.nudge(ref, sent, "Still waiting", urgent=in_group)
            connector.update(ref, replace(sent, card=closed_card()))

    run()
    assert fake.violations == []


def test_alibabas_models_hold_every_field_that_goes_to_dingtalk():
    from alibabacloud_dingtalk.card_1_0 import models as card
    from alibabacloud_dingtalk.robot_1_0 import models as robot

    models = {
        "send": card.CreateAndDeliverRequest,
        "create": card.CreateCardRequest,
        "update": card.UpdateCardRequest,
        "group_text": robot.OrgGroupSendRequest,
        "dm_text": robot.BatchSendOTORequest,
        "ding": robot.RobotSendDingRequest,
    }
    with dingtalk.staffed() as fake:
        connector = dingtalk.connect(fake)
        live_through(fake, connector, "cidFin==", "0142")
        connector.diagnose([], [])
        fake.templates.clear()
        connector.send(parcel(address="cidFin=="))
    judged = [(name, body) for name, body in fake.bodies if name in models]
    assert {name for name, _ in judged} == set(models)
    for name, body in judged:
        (model := models[name]().from_map(body)).validate()
        assert body.items() <= model.to_map().items()  # a field that it does not know is dropped


@cache
def larks_builders():
    from lark_oapi.api.application import v6
    from lark_oapi.api.contact import v3
    from lark_oapi.api.im import v1

    builders = {}
    for package in (v1, v3, v6):
        for name, model in vars(package).items():
            if name.endswith("Request") and hasattr(getattr(model, "builder", dict)(), "build"):
                request = model.builder().build()
                if getattr(request, "http_method", None):
                    builders[request.http_method.name, request.uri] = model.builder()
    return builders


def test_larks_models_hold_every_call_and_field_that_goes_to_feishu():
    from lark_oapi import JSON

    with feishu.staffed() as fake:
        connector = feishu.connect(fake)
        live_through(fake, connector, "oc_fin", "ou_mei")
        for group in ("od-1", "g1"):
            fake.add_user_group(group, [f"ou_{number}" for number in range(51)])
            connector.people(group)
        connector.members("oc_fin")
        connector.diagnose(["oc_fin"], [Contact("omar", "Omar", None, "o@example.com", "13800138000")])
    assert set(fake.calls) == {"token", *CALLS}
    for method, route, query, body in fake.requests:
        builder = larks_builders()[method, "/open-apis" + re.sub(r"{(\w+)}", r":\1", route)]
        assert query <= set(dir(builder)), route
        if body:
            model = typing.get_type_hints(builder.request_body)["request_body"]
            assert set(body) <= set(vars(model())), route
            assert "image" in body or json.loads(JSON.marshal(model(body))) == body
