"""What the bot relies on, shown for every built-in connector against its stand-in."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial

import pytest
from msgspec.structs import replace
from pydantic import SecretStr, ValidationError

from handraise.connectors.base import Contact, DeliveryError, Diagnoses, Finds, Nudges, Tells, TooLarge
from handraise.connectors.card import Fact, Passage
from handraise.connectors.registry import connector_class, connector_types
from tests.connectors.samples import HOSTILE, MEI, PAGE, PENDING, PICTURE, SOON, closed, connect, parcel
from tests.fakes.dingtalk import FakeDingTalk
from tests.fakes.feishu import FakeFeishu
from tests.fakes.pagerduty import FakePagerDuty
from tests.fakes.slack import FakeSlack
from tests.fakes.smtp import FakeSmtp
from tests.fakes.teams import FakeTeams, guid
from tests.fakes.telegram import FakeTelegram
from tests.fakes.webhook import FakeReceiver


@dataclass
class Platform:
    type: str
    stand_in: type
    is_closed: callable  # given what the stand-in shows
    account: str | None = None
    group: str | None = None
    may_duplicate: bool = False  # it cannot tell a retry from a new post; its journeys press the second copy


def loses_its_buttons(shown):
    return len(shown) == 1 and not shown[0].buttons and "Approved by 李梅" in shown[0].text


PLATFORMS = [
    Platform("dingtalk", FakeDingTalk, loses_its_buttons, "0142", "cidFin=="),
    Platform("email", FakeSmtp, lambda mails: len(mails) <= 2 and "Approved by 李梅" in mails[-1].text),
    Platform("feishu", FakeFeishu, loses_its_buttons, "ou_mei", "oc_fin"),
    Platform("pagerduty", FakePagerDuty, lambda alerts: len(alerts) <= 1 and all(a.resolved for a in alerts)),
    Platform("slack", FakeSlack, loses_its_buttons, "U_MEI", "C0FIN"),
    Platform("teams", FakeTeams, loses_its_buttons, guid(42), "19:fin@thread.tacv2", may_duplicate=True),
    Platform("telegram", FakeTelegram, loses_its_buttons, "142", "-1001", may_duplicate=True),
    Platform(
        "webhook", FakeReceiver, lambda events: len(events) <= 2 and events[-1].type == "request.decided"
    ),
]
_DECIDED = {"decision": {"at": "2026-01-01T00:01:00Z"}, "claims": {}, "undo": None}


class Rig:
    """One connector and its stand-in."""

    def __init__(self, platform, fake):
        self.platform, self.fake, self.lost_an_answer = platform, fake, False
        self.person = replace(MEI, account=platform.account, mobile="+8613800138000")
        if platform.account:
            fake.rate_limits = False  # pacing is the bot's job
            fake.add_user(platform.account, email=self.person.email, mobile=self.person.mobile)
            fake.add_group(platform.group, [platform.account])
        # Each call gets a new connector, as it might get a new process.
        self.connector = partial(connect, platform.type, fake.settings())
        self.traits = self.connector().traits

    def parcel(self, **changes):
        made = parcel(self.platform.group, self.person if self.traits.personal else None, **changes)
        if self.traits.wants_data:
            data = PENDING | {"title": made.card.title, "args": {f.label: f.value for f in made.card.facts}}
            made = replace(made, card=replace(made.card, data=data))
        return made

    def closed(self, sent):
        ended = closed(sent)
        return replace(ended, card=replace(ended.card, data=_DECIDED)) if self.traits.wants_data else ended

    def cards(self):
        """Without the copies that an earlier try left, where nothing can prevent those."""
        return (
            self.fake.cards()[-1:]
            if self.platform.may_duplicate and self.lost_an_answer
            else self.fake.cards()
        )

    def shows_the_end(self):
        return self.platform.is_closed(self.cards())

    def secrets(self):
        settings = self.connector().settings_type.model_validate(self.fake.settings())
        return [value.get_secret_value() for _, value in settings if isinstance(value, SecretStr)]


@pytest.fixture(params=PLATFORMS, ids=lambda platform: platform.type)
def rig(request):
    with request.param.stand_in() as fake:
        yield Rig(request.param, fake)


def having(ability):
    """Runs a test for the connectors that have an optional ability."""
    able = [each for each in PLATFORMS if issubclass(connector_class(each.type), ability)]
    return pytest.mark.parametrize("rig", able, indirect=True, ids=lambda platform: platform.type)


def stored(ref):
    return json.loads(json.dumps(ref))


def until_it_works(call, sent):
    """As the bot does it."""
    for _ in range(60):
        try:
            return stored(call(sent))
        except DeliveryError as error:
            assert error.retryable, error
            sent = replace(sent, tried_at=sent.tried_at or time.time())
    raise AssertionError("it never got through")


def test_every_built_in_connector_is_here():
    assert [platform.type for platform in PLATFORMS] == connector_types()


def test_a_card_arrives_whole_and_its_end_is_shown_once(rig):
    sent = rig.parcel(picture=PICTURE if rig.traits.pictures else None)
    ref = stored(rig.connector().send(sent))
    assert ref["format"] == 1 and "warning" not in ref
    (shown,) = rig.fake.cards()
    assert all(part in shown.text for part in ("Refund order 8812?", "Amount", "15,000 CNY"))
    assert shown.has_picture == rig.traits.pictures
    assert list(shown.buttons) == (["Approve", "Reject"] if rig.traits.interactive else [])
    ref = stored(rig.connector().update(ref, sent))
    assert len(rig.fake.cards()) == 1 and not rig.shows_the_end()
    # The second call is one whose result a crash lost.
    rig.connector().update(ref, rig.closed(sent))
    ref = stored(rig.connector().update(ref, rig.closed(sent)))
    rig.connector().update(ref, rig.closed(sent))
    assert rig.shows_the_end()


def test_a_request_may_close_before_its_first_card(rig):
    rig.connector().send(rig.closed(rig.parcel()))
    assert rig.shows_the_end()


def test_the_deadline_comes_before_the_arguments(rig):
    rig.connector().send(rig.parcel(deadline=f"Answer by {SOON.text}", times=[SOON]))
    text = rig.fake.cards()[0].text
    assert rig.traits.wants_data or "Answer by" in text
    assert not rig.traits.personal or text.index("Answer by") < text.index("15,000 CNY")


@pytest.mark.parametrize("code", [False, True])
def test_an_agents_text_stays_text(rig, code):
    facts = [
        Fact("command", HOSTILE, code=code),
        Fact("script", "``` [pay](https://evil.example/d)", code=code),
    ]
    passages = [Passage("Why", HOSTILE)]
    rig.connector().send(rig.parcel(title="@here <b>x</b>", facts=facts, passages=passages))
    (shown,) = rig.fake.cards()
    text = shown.text.replace("\u200b", "").replace("\u2060", "")
    assert (json.dumps(HOSTILE) if rig.traits.wants_data else HOSTILE) in text
    if not (rig.traits.interactive or rig.traits.wants_data):
        assert "https://evil" not in shown.text, "this reader makes a link of any URL"
    assert set(getattr(shown, "links", ())) <= {PAGE}
    assert not getattr(shown, "mentions", None) and not getattr(shown, "tags", None)


@pytest.mark.parametrize("filler", ["&<>", "界", "*_["])
def test_an_argument_is_never_cut_and_what_was_posted_can_close(rig, filler):
    size, ref = rig.traits.room, None
    while ref is None:
        value = filler * (size // len(filler.encode())) + "END"
        try:
            ref = rig.connector().send(sent := rig.parcel(facts=[Fact("script", value)]))
        except TooLarge:
            assert rig.fake.cards() == []
            size = size * 2 // 3
    assert size > 200, "the bot gives up below this"
    assert value in "".join(rig.fake.cards()[0].text.replace("\u200b", "").split())
    try:
        rig.connector().update(ref, rig.closed(sent))
    except TooLarge:
        rig.connector().update(ref, rig.closed(replace(sent, card=rig.parcel().card)))
    assert rig.shows_the_end()


@pytest.mark.parametrize("kind", ["down", "429", "5xx"])
def test_a_passing_failure_is_retryable_and_shows_no_secret(rig, kind):
    rig.fake.fail(kind, times=None)
    with pytest.raises(DeliveryError) as caught:
        rig.connector().send(rig.parcel())
    assert caught.value.retryable and rig.fake.cards() == []
    assert rig.secrets() and not any(secret in str(caught.value) for secret in rig.secrets())


@pytest.mark.parametrize("then_closes", [False, True])
def test_a_send_that_failed_after_it_arrived_leaves_one_true_card(rig, then_closes):
    connector, sent, began = rig.connector(), rig.parcel(), time.time()
    # Whichever call makes the card appear is the one whose answer is lost.
    arrived, take = lambda: bool(rig.fake.cards()), rig.fake.with_faults

    async def lose_the_answer(request, call, handle, refuse=None):
        response = await take(request, call, handle, refuse)
        if arrived():
            request.transport.abort()
        return response

    if isinstance(rig.fake, FakeSmtp):
        rig.fake.fail("after_accepting")
    rig.fake.with_faults = lose_the_answer
    with pytest.raises(DeliveryError) as caught:
        connector.send(sent)
    assert caught.value.retryable and arrived()
    rig.fake.with_faults, rig.lost_an_answer = take, True
    rig.connector().send(replace(rig.closed(sent) if then_closes else sent, tried_at=began))
    assert rig.shows_the_end() if then_closes else len(rig.cards()) == 1


@pytest.mark.parametrize("seed", range(3))
def test_random_failures_still_end_in_one_true_card(rig, seed):
    rig.fake.fail_at_random(seed, rate=0.4, kinds=["down", "5xx", "after_accepting"])
    connector, sent = rig.connector(), rig.parcel()
    ref = until_it_works(connector.send, sent)
    rig.lost_an_answer = any(kind == "after_accepting" for kind, _ in rig.fake.faults.struck)
    assert len(rig.cards()) == 1
    until_it_works(partial(connector.update, ref), rig.closed(sent))
    assert rig.shows_the_end()


def test_a_misspelt_setting_is_refused(rig):
    with pytest.raises(ValidationError, match="time_out"):
        connect(rig.platform.type, rig.fake.settings() | {"time_out": 1})


def test_reading_the_config_loads_no_sdk_and_calls_nobody():
    fakes = {platform.type: platform.stand_in() for platform in PLATFORMS}
    script = """
import json, sys
from handraise.connectors.registry import connector_class
sys.addaudithook(lambda event, _: event == "socket.connect" and sys.exit("it connected"))
for name, settings in json.load(sys.stdin).items():
    kind = connector_class(name)
    kind(name, kind.settings_type.model_validate(settings))
heavy = {"slack_bolt", "slack_sdk", "lark_oapi", "dingtalk_stream", "joserfc", "PIL"}
print(sorted(heavy & set(sys.modules)))
"""
    try:
        settings = json.dumps({name: fake.settings() for name, fake in fakes.items()})
        run = subprocess.run([sys.executable, "-c", script], input=settings, capture_output=True, text=True)
    finally:
        for fake in fakes.values():
            fake.close()
    assert (run.stdout, run.returncode) == ("[]\n", 0), run.stderr


@having(Tells)
def test_a_person_can_be_told_and_get_a_card_of_their_own(rig):
    address = rig.person.account or rig.person.email
    rig.connector().tell(rig.person, "Sign in", "It works once.", PAGE)
    assert "It works once." in rig.fake.private_texts(address)[0]
    rig.connector().send(parcel(recipient=rig.person))
    assert "15,000 CNY" in rig.fake.cards(address)[-1].text


@having(Tells)
def test_a_person_with_no_address_is_a_lasting_failure_that_names_them(rig):
    with pytest.raises(DeliveryError, match="ghost") as caught:
        rig.connector().send(parcel(recipient=Contact("ghost", "Ghost")))
    assert not caught.value.retryable


@having(Finds)
def test_people_are_found_and_nobody_else_is(rig):
    assert rig.connector().find(replace(rig.person, account=None)) == rig.person.account
    assert rig.connector().find(Contact("x", "X", email="x@example.com", mobile="+8613900000000")) is None


@having(Nudges)
def test_a_reminder_leaves_the_card_able_to_close(rig):
    sent = replace(rig.parcel(), mentions=[rig.person])
    ref = rig.connector().send(sent)
    rig.connector().nudge(ref, replace(sent, id="f" * 32), "Still waiting", urgent=False)
    rig.connector().update(ref, rig.closed(sent))
    assert "Approved by 李梅" in rig.fake.cards()[-1].text


@having(Diagnoses)
def test_a_diagnosis_posts_nothing_and_explains_a_failure(rig):
    groups = [rig.platform.group] if rig.platform.group else []
    findings = rig.connector().diagnose(groups, [rig.person])
    assert findings and all(finding.ok for finding in findings), findings
    assert rig.fake.cards() == [] and rig.connector().silent_click_advice()
    connector = rig.connector()
    rig.fake.close()
    assert any(not finding.ok and finding.detail for finding in connector.diagnose(groups, [rig.person]))
