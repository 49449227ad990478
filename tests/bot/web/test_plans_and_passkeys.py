"""A plan's page and passkeys, in one Chromium, whose virtual authenticator holds the keys."""

import re
from decimal import Decimal
from urllib.parse import parse_qsl

import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from playwright.sync_api import expect

from handraise.bot.audit import recovery
from handraise.bot.audit.hash_chain import read_event
from handraise.bot.audit.lines import Entry, parse
from handraise.bot.audit.reading import record_lines
from handraise.bot.audit.verify import verify_store
from handraise.bot.cards.audience import Audience
from handraise.bot.cards.drawing import draw
from handraise.bot.cards.links import personal_link
from handraise.bot.passkeys import registry
from handraise.bot.web.auth.sign_in_links import sign_in_link
from handraise.cli.main import app
from handraise.store.passkeys import write_passkeys
from handraise.util.exact_json import digest
from tests.bot.commands.test_plans import decide, propose, refunds, statuses
from tests.bot.web.browsing import button, chromium
from tests.fakes.waiting import eventually

STEPS = {"steps": [{"to": ["finance"]}]}
WIRES = {
    "name": "wires",
    "when": "args.amount > 100",
    "require_passkey": True,
    "grants": {"max": "1h"},
    **STEPS,
}
RULES = [WIRES, {"name": "default", **STEPS}]
DEVICE = {"protocol": "ctap2", "hasResidentKey": True, "hasUserVerification": True, "isUserVerified": True}


@pytest.fixture(scope="module")
def browser():
    with chromium() as made:
        yield made


class Person:
    """In a browser of their own, with one authenticator at a time."""

    def __init__(self, browser, world, name):
        self.world, self.name, self.page = world, name, browser.new_context().new_page()
        self.page.set_default_timeout(60_000)
        self._devtools = self.page.context.new_cdp_session(self.page)
        self._devtools.send("WebAuthn.enable")
        self.device = self.plug_in("internal")
        self.page.goto(sign_in_link(world.commands, name, "/passkeys"))
        self.page.get_by_role("button").first.click()
        self.page.wait_for_url("**/passkeys")

    def plug_in(self, transport):
        added = self._devtools.send(
            "WebAuthn.addVirtualAuthenticator", {"options": DEVICE | {"transport": transport}}
        )
        return added["authenticatorId"]

    def touches(self, device, enabled):
        self._devtools.send(
            "WebAuthn.setAutomaticPresenceSimulation", {"authenticatorId": device, "enabled": enabled}
        )

    def go(self, path):
        self.page.goto(self.world.url + path)
        return self.page

    def sees(self, words):
        expect(self.page.locator("main")).to_contain_text(words, timeout=60_000)

    def add_passkey(self, told="It works once it is confirmed"):
        button(self.go("/passkeys"), "Add a passkey").click()
        self.sees(told)
        return registry.passkeys_of(self.world.commands, self.name)[-1].fingerprint


@pytest.fixture
def person(browser, world):
    # A passkey cannot belong to an IP address.
    world.url = world.config["public_url"] = f"http://localhost:{world.port}"
    made = []
    yield lambda name: made.append(Person(browser, world, name)) or made[-1]
    for each in made:
        each.page.context.close()


def command(world, *words):
    return CliRunner().invoke(app, [*map(str, words), "--config", str(world.config_path)])


def on_record(world, type):
    lines = record_lines(world.commands.store, world.commands.setup.keyring, world.clock())
    events = (read_event(each.event) for each in map(parse, lines) if isinstance(each, Entry))
    return [each for each in events if each.type == type]


def test_a_plan_is_sorted_struck_edited_and_signed_once(world, person):
    theirs = {"name": "theirs", "when": "args.amount == 77", "steps": [{"to": ["risk"]}]}
    world.start(rules=[theirs, *RULES])
    plan = propose(world, refunds(40, 900, 5, 300, 77, editable=["amount"]))
    mei = person("mei")
    assert command(world, "passkeys", "confirm", "mei", mei.add_passkey().lower()).exit_code == 0
    page = mei.go(f"/plans/{plan['id']}")
    mei.sees("For other people to decide: 1")
    button(page, "amount").click()
    assert page.locator("tbody th a").all_inner_texts() == [f"Refund order {n}?" for n in (2, 4, 1, 3)]
    page.get_by_label("Strike out: 3").check()
    page.get_by_label("2. amount").fill("eight")
    button(page, "Approve 3, reject 1").click()
    mei.sees("Nothing is decided yet")
    assert set(statuses(world, plan)) == {"pending"}
    page.get_by_label("2. amount").fill("800")
    mei.touches(mei.device, False)
    button(page, "Approve 3, reject 1").click()
    mei.sees("× 3 · in all: amount 1140")
    mei.touches(mei.device, True)
    page.reload()
    mei.sees("Your answer is recorded for 4")
    assert statuses(world, plan) == ["approved", "approved", "rejected", "approved", "pending"]
    assert world.case(plan["items"][1]).args["amount"] == 800
    assert verify_store(world.commands.store, world.commands.setup.keyring).signatures == 2
    assert len(on_record(world, "asserted")) == 1
    button(page, "Stop the plan").click()
    mei.sees("Items that will not run: 4")


def test_a_signature_is_for_one_yes_and_the_record_proves_it_offline(world, person, visitor, smtp, tmp_path):
    world.start(rules=RULES)
    mei, ada = person("mei"), person("ada")
    mei.add_passkey()
    request, other = (world.submit(args={"amount": 500}, editable=["amount"]) for _ in range(2))
    button(mei.go(f"/requests/{request['id']}"), "Approve").click()
    mei.sees("you have none that is confirmed")
    button(ada.go("/passkeys"), "Confirm").click()
    ada.sees("Done")
    eventually(
        lambda: len([each for each in smtp.cards("mei@example.com") if "passkey" in each.subject]) == 2
    )

    # The signed form is held back, and sent for other things first.
    held = []
    mei.page.route(
        "**/requests/*",
        lambda route: (
            held.append(route) if "clientData" in (route.request.post_data or "") else route.continue_()
        ),
    )
    button(mei.go(f"/requests/{request['id']}"), "Approve").click(no_wait_after=True)
    eventually(lambda: mei.page.context.cookies() and held)
    form, path = dict(parse_qsl(held[0].request.post_data)), f"/requests/{request['id']}"
    held[0].abort()
    session, omar = visitor("mei"), visitor("omar")
    form.pop("csrf")
    session.submit(f"/requests/{other['id']}", **form)
    session.submit(path, **form | {"f0": "9000"})
    omar.submit(path, **form)
    assert [world.case(each).status for each in (request, other)] == ["pending", "pending"]
    session.submit(path, **form)
    assert world.case(request).status == "approved"

    assert command(world, "audit", "export", export := tmp_path / "record.jsonl").exit_code == 0
    key = command(world, "audit", "key").stdout.split()[0]
    assert "1 signed" in command(world, "audit", "verify", export, "--key", key).stdout
    (asserted,), (signed,) = on_record(world, "asserted"), on_record(world, "signed")
    lines = [each.replace(request["id"], other["id"]) for each in asserted.detail["lines"]]
    world.commands.record_event(replace(asserted, detail=asserted.detail | {"lines": lines}))
    world.commands.record_event(replace(signed, request=other["id"]))
    faults = verify_store(world.commands.store, world.commands.setup.keyring).faults
    assert ["is false" in faults[0].problem, "no passkey of mei signed" in faults[1].problem] == [True, True]


def test_a_choice_and_a_form_are_signed_with_their_answer(world, person):
    world.start(rules=[{"name": "all", "require_passkey": True, **STEPS}])
    mei = person("mei")
    assert command(world, "passkeys", "confirm", "mei", mei.add_passkey()).exit_code == 0
    fields = {"limit": {"type": "number"}, "pin": {"type": "string", "writeOnly": True}}
    choice = world.submit(kind="choose", options=["Checking", "Savings"])
    form = world.submit(kind="input", form={"properties": fields})
    assert world.decide(choice, verdict="answer", choice="Savings").json()["code"] == "passkey"

    page = mei.go(f"/requests/{choice['id']}")
    page.get_by_label("Savings").check()
    page.locator("button[value=yes]").click()
    page.locator(".notice.yes").first.wait_for()
    assert world.read(choice)["decision"]["choice"] == "Savings"
    mei.go(f"/requests/{form['id']}").locator("[name=f0]").fill("12.50")
    page.locator("[name=f1]").fill("zq-7731")
    page.locator("button[value=yes]").click()
    page.locator(".notice.yes").first.wait_for()
    assert world.read(form)["decision"]["values"] == {"limit": 12.5, "pin": "zq-7731"}

    report = verify_store(world.commands.store, world.commands.setup.keyring)
    assert (report.signatures, report.faults) == (2, [])
    signed = [each.detail["lines"][0].split()[3] for each in on_record(world, "asserted")]
    assert signed == [digest(["Savings", {}]), digest([None, {"limit": Decimal("12.50")}])]


def test_only_a_recent_login_at_the_provider_vouches_for_a_first_passkey(world, visitor, provider):
    world.start()
    mei, offer = visitor(), "Sign in again with single sign-on"

    def sign_on(**more):
        return mei.get(
            "/sign-in/oidc", params={"next": "/passkeys?signed_on=1", **more}, follow_redirects=True
        ).text

    assert offer in sign_on()
    now = int(world.clock())
    for auth_time in (None, now - 3600, now * 1000):  # it ignores max_age, or is wrong
        provider.omitted, provider.id_claims = ["auth_time"], {"auth_time": auth_time} if auth_time else {}
        page = sign_on(fresh=1)
        assert offer in page and "did not confirm a recent login" in page
    provider.omitted, provider.id_claims = (), {}
    assert offer not in sign_on(fresh=1)
    world.advance(minutes=11)
    assert offer in mei.read("/passkeys") and offer in sign_on()


def test_a_further_passkey_and_a_removal_need_one_that_exists(world, person, visitor, provider):
    world.start(rules=RULES)
    mei = person("mei")
    mei.go("/sign-in/oidc?next=/passkeys")
    unconfirmed = mei.add_passkey()  # the provider's own session may be days old
    assert command(world, "passkeys", "remove", "mei", unconfirmed).exit_code == 0
    mei.go("/passkeys").get_by_role("link", name="Sign in again").click()
    mei.page.wait_for_url("**/passkeys?signed_on=1")
    first = mei.add_passkey(told="Done")
    mei.touches(mei.device, False)
    usb = mei.plug_in("usb")
    second = mei.add_passkey()

    def usable():
        return [each.fingerprint for each in registry.usable(world.commands, "mei")]

    assert (
        visitor("ada").submit("/passkeys", do="confirm", person="mei", fingerprint=second).status_code == 409
    )
    for what, which in (("confirm", second), ("remove", first)):
        asked = visitor("mei").submit("/passkeys", do=what, fingerprint=which)
        assert "Use your passkey" in asked.text and usable() == [first]
    mei.touches(usb, False)
    mei.touches(mei.device, True)
    button(mei.go("/passkeys"), "Confirm").click()
    mei.sees("Done")
    assert usable() == [first, second]
    backup = registry.passkeys_of(world.commands, "mei")
    visitor("ada").submit("/passkeys", do="remove", person="mei", fingerprint=first)
    world.commands.store.transact(lambda each: write_passkeys(each, "mei", backup))
    verify_store(world.commands.store, world.commands.setup.keyring)
    recovery.replay(world.commands, on_record(world, "passkey_removed"))
    assert usable() == [second]


def test_no_other_way_in_gives_a_yes_and_a_no_needs_nothing(world, visitor, slack):
    via = {"steps": [{"to": ["finance"], "via": ["slack:C0FIN"]}]}
    world.start(rules=[WIRES | via | {"require_passkey": False}, RULES[1]])
    world.decide(world.submit(args={"amount": 500}), grant="30m")
    request = world.submit(agent="other-bot", args={"amount": 500})
    card = eventually(lambda: next((each for each in slack.cards("C0FIN") if "other-bot" in each.text), None))
    world.configure(rules=[WIRES | via, RULES[1]])
    assert world.submit(args={"amount": 500})["status"] == "pending"
    card.click("U_MEI", "Approve")
    eventually(lambda: world.events(request, "refused"))
    assert world.decide(request).json()["code"] == "passkey"
    assert (
        world.decide(world.submit(args={"amount": 5}, editable=["amount"]), args={"amount": 500}).status_code
        == 403
    )
    assert decide(world, propose(world, refunds(500, 5))) == ["passkey", "approved"]
    mei, link = visitor("mei"), personal_link(world.commands.setup, request["id"], "mei")
    mei.submit("/bulk", verdict="yes", pick=f"{request['id']}:1")
    assert visitor().post(link, data={"verdict": "yes", "revision": 1, "confirm": "yes"}).status_code == 403
    drawn = draw(
        world.case(request), world.commands.setup, Audience(locale="en", room=6000), world.clock()
    ).card
    assert drawn.url_label == "Approve with a passkey" and not re.search(
        "Approve|'yes'", str([drawn.buttons, drawn.form])
    )
    assert world.case(request).status == "pending"
    visitor().post(link, data={"verdict": "reject", "revision": 1, "confirm": "yes"})
    assert world.case(request).status == "rejected"


@pytest.mark.parametrize(
    "fields",
    [
        {"approvals": 2, **STEPS},
        {"grace": "1m", **STEPS},
        {"stages": [{"name": each, **STEPS} for each in "ab"]},
    ],
)
def test_a_yes_from_before_the_rule_asked_for_a_passkey_does_not_count(world, fields):
    world.start(rules=[{"name": "r", **fields}])
    world.decide(request := world.submit())
    world.configure(rules=[{"name": "r", "require_passkey": True, **fields}])
    world.advance(seconds=61)
    view = world.read(request)
    assert (view["status"], view["waiting_for"]) == ("pending", ["mei", "omar"])
