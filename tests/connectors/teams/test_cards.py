import io
import json
import subprocess
import time

import pytest
from PIL import Image

from handraise.connectors.base import Contact, DeliveryError, Member
from handraise.connectors.card import Fact, Picture
from handraise.util.problem import Problem
from tests.connectors.samples import SOON, closed, connect, parcel
from tests.connectors.test_judges import live_through
from tests.fakes.teams import FakeTeams, guid
from tests.node import PACKAGES, node

GROUP, MEI = "19:fin@thread.tacv2", guid(42)
JUDGE = """
const { AdaptiveCard, SerializationContext } = require(process.argv[1]);
const faults = JSON.parse(require("fs").readFileSync(0, "utf8")).map((json) => {
  const card = new AdaptiveCard(), context = new SerializationContext();
  card.parse(json, context);
  const parsing = Array.from({ length: context.eventCount }, (_, at) => context.getEventAt(at));
  return [...parsing, ...card.validateProperties().validationEvents].map((event) => event.message);
});
console.log(JSON.stringify(faults));
"""


@pytest.fixture
def fake():
    with FakeTeams() as made:
        made.add_user(MEI, "mei@example.com", "+86 13800138000", name="Mei")
        made.add_group(GROUP, [MEI])
        yield made


@pytest.fixture
def connector(fake):
    return connect("teams", fake.settings())


def test_microsofts_renderer_and_models_accept_every_card_and_the_stand_ins_callbacks(fake, connector):
    from microsoft_teams.api import ActivityTypeAdapter, MessageActivity, MessageActivityInput

    live_through(fake, connector, GROUP, MEI)
    cards = [each["attachments"][0]["content"] for each in fake.activities]
    broken = cards[0] | {"body": [{"type": "Txet"}]}
    run = subprocess.run(
        [node(), "-e", JUDGE, PACKAGES / "adaptivecards/dist/adaptivecards.js"],
        input=json.dumps([*cards, broken]),
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    *faults, caught = json.loads(run.stdout)
    assert caught and len(faults) > 30 and not any(faults), faults
    extra = {
        name for each in fake.activities for name in MessageActivityInput.model_validate(each).model_extra
    }
    assert extra <= set(MessageActivity.model_fields)
    connector.send(parcel(GROUP))
    card = fake.cards()[-1]
    click = ActivityTypeAdapter.validate_python(fake.click_activity(card, MEI, card.action("Approve")))
    assert (click.from_.aad_object_id, click.value.action.verb) == (MEI, "press")


def test_only_our_own_times_are_expanded_and_code_keeps_its_spaces(fake, connector):
    value = "@@\n-  a\n+  {{DATE(2020-01-01T00:00:00Z)}}"
    facts = [Fact("file", value, code=True)]
    connector.send(parcel(GROUP, facts=facts, deadline=f"Answer by {SOON.text}", times=[SOON]))
    (card,) = fake.cards()
    assert value in card.text and "Answer by ‹2027-01-02T12:43:00Z, SHORT›" in card.text
    assert "Monospace" in str(card.document)


def test_a_large_screenshot_is_shrunk_and_one_that_is_refused_is_left_out(fake, connector):
    Image.effect_noise((1600, 900), 80).save(file := io.BytesIO(), "PNG", compress_level=1)
    sent = parcel(GROUP, picture=Picture("noise", file.getvalue(), "Screenshot"))
    assert "warning" not in connector.send(sent) and fake.cards()[0].has_picture
    fake.fail("413", on="send")
    ref = connector.send(sent)
    connector.update(ref, closed(sent))
    assert (
        "no screenshot" in ref["warning"] and not fake.cards()[1].has_picture and not fake.cards()[1].buttons
    )


def test_a_lasting_refusal_names_its_fix(fake, connector):
    fake.not_installed.add(MEI)
    wrong_secret = connect("teams", fake.settings() | {"app_secret": "its-id"})
    for sender, sent, fix in (
        (connector, parcel(), "Setup policies"),
        (connector, parcel("19:other@thread.tacv2"), "Add the app"),
        (wrong_secret, parcel(GROUP), "Value, not its ID, to app_secret"),
    ):
        with pytest.raises(DeliveryError, match=fix) as caught:
            sender.send(sent)
        assert not caught.value.retryable
    findings = connector.diagnose(["19:other@thread.tacv2"], [Contact("mei", "Mei", MEI)])
    assert [each.subject for each in findings if not each.ok] == ["group 19:other@thread.tacv2", "person mei"]


def test_a_token_that_ended_early_is_replaced(fake, connector):
    connector.send(parcel(GROUP))
    fake.revoke_tokens()
    connector.send(parcel(GROUP))
    assert len(fake.cards()) == 2


def test_people_are_found_by_an_email_that_only_one_active_account_has(fake, connector):
    fake.add_user(guid(1), "o'neil@example.com", deactivated=True)
    contact = Contact("neil", "Neil", email="O'Neil@example.com", mobile="+86 13800138000")
    assert connector.find(contact) == guid(1)
    fake.add_user(guid(2), "o'neil@example.com")
    assert connector.find(contact) == guid(2)
    fake.add_user(guid(3), "o'neil@example.com")
    with pytest.raises(DeliveryError, match="2 accounts"):
        connector.find(contact)


def test_a_group_is_listed_with_its_inner_groups_managers_and_leavers(fake, connector):
    staff = [guid(number) for number in range(100, 145)]
    for account in staff:
        fake.add_user(account, manager=MEI)
    fake.add_user_group("all", [MEI])
    fake.add_user_group("inner", [*staff, MEI], parent="all")
    fake.deactivate(staff[-1])
    people = connector.people("all")
    assert len(people) == 46 and people[0] == Member(MEI, "Mei", "mei@example.com", "+8613800138000")
    assert (people[-1].manager, people[-1].active) == (MEI, False)
    deleted = guid(999)
    assert connector.deactivated([MEI.upper(), *staff, deleted, "not-an-id"]) == [staff[-1], deleted]


@pytest.mark.parametrize("permission", [None, "User.ReadBasic.All"])
def test_without_the_permission_nobody_counts_as_gone_or_as_here(fake, connector, permission):
    fake.permission = permission
    with pytest.raises(DeliveryError, match=r"User\.Read\.All"):
        connector.deactivated([MEI])


def test_a_new_signing_key_is_fetched_but_not_for_every_unknown_one(fake, connector, monkeypatch):
    def status(key):
        body = json.dumps(fake.activity(MEI, f"a:{MEI}", type="typing")).encode()
        try:
            return connector.receive({"authorization": fake.bearer(key)}, body, None).status
        except Problem as problem:
            return problem.status

    def wait(seconds, clock=time.monotonic):
        monkeypatch.setattr(
            "handraise.connectors.teams.callbacks.time",
            type("Later", (), {"monotonic": lambda: clock() + seconds}),
        )

    fake.fail("5xx", on="keys")
    assert status("key-1") == 503
    wait(3)
    assert [status(key) for key in ("key-1", "key-2", "key-2")] == [200, 401, 401] and fake.calls == ["keys"]
    fake.keys = {"key-1": ["webchat"], "key-2": ["msteams"]}
    wait(400)
    assert (status("key-2"), status("key-1")) == (200, 401)
