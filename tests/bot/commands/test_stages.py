"""Stages, lookups, deputies and hand-overs, at the command handler."""

import pytest

from handraise.bot.chat.inbound import ChatFront
from handraise.bot.commands.absence import set_away
from handraise.bot.commands.access import list_cases
from handraise.bot.config.faults import ConfigError
from handraise.bot.directory.setup import Caller
from handraise.connectors.base import Message, Press
from handraise.engine.approvers.eligibility import waiting_for
from handraise.engine.serializers import person_view
from handraise.model.commands import Act, Answer, Decide, Undelivered
from handraise.util.problem import Problem
from tests.commands import ADMIN, actor, ask, still_commands
from tests.fakes.feishu import FakeFeishu
from tests.world import BASE

LINKS = {"lena": {"manager": "otto"}, "otto": {"deputy": "nico"}, "mei": {"deputy": "omar"}}
PEOPLE = {
    name: {"email": f"{name}@example.com", "token": f"{name}-token"} | LINKS.get(name, {})
    for name in (*BASE["people"], "nico")
}
MANAGER = {
    "name": "manager",
    "steps": [{"to": [{"from": "people[requester].manager"}], "wait": "4h"}, {"to": "mei"}],
}
FINANCE = {"name": "finance", "when": "args.amount > 1000", "steps": [{"to": ["finance"]}]}
STAGED = {"name": "refunds", "stages": [MANAGER, FINANCE], "hand_over_to": ["audra", "lena"]}


class Company:
    def __init__(self, world):
        self.world = world

    def open(self, *rules, amount=5000, requester="lena", **keys):
        self.commands = still_commands(
            self.world, **{"people": PEOPLE, "rules": list(rules) or [STAGED]} | keys
        )
        self.id = ask(self.commands, args={"amount": amount}, editable=["amount"], requester=requester).id
        return self

    @property
    def case(self):
        return self.world.case(self.id)

    @property
    def view(self):
        return person_view(self.case, self.commands.setup, self.commands.clock())

    @property
    def waiting(self):
        return waiting_for(self.case, self.commands.setup.router, self.commands.clock())

    def _try(self, command):
        try:
            return self.commands.apply(self.id, command).status
        except Problem as problem:
            return problem.code

    def click(self, person, verdict="approve", **fields):
        return self._try(Decide(actor(person), Answer(verdict, self.case.revision, **fields), saw_whole=True))

    def hand_over(self, person, to, **values):
        return self._try(Act(actor(person), "hand-over", {"to": to, **values}))

    def away(self, person, until="3d"):
        set_away(self.commands, Caller("person", person), "api", person, until)
        self.world.run_periodic_jobs()


@pytest.fixture
def company(world):
    return Company(world)


def test_each_stage_begins_when_the_one_before_is_approved(company):
    company.open()
    assert company.waiting == ["otto"] and company.click("omar") == "not_eligible"
    assert company.click("otto", feedback="Checked") == "pending" and company.waiting == ["mei", "omar"]
    view = company.view
    assert [(each.name, each.status, each.by) for each in view.stages] == [
        ("manager", "approved", ["otto"]),
        ("finance", "current", []),
    ]
    assert [(each.by, each.text) for each in view.notes] == [("otto", "Checked")]
    assert company.click("omar") == "approved" and company.case.decision.by == ["otto", "omar"]
    assert [each.status for each in company.view.stages] == ["approved", "approved"]


def test_a_stage_whose_condition_is_false_is_left_out_until_an_edit_needs_it(company):
    assert company.open(amount=500).click("otto") == "approved"
    assert company.open(amount=500).click("otto", args={"amount": 5000}) == "pending"
    assert company.waiting == ["mei", "omar"]


def test_a_rejection_closes_it_and_an_edit_starts_again(company):
    company.open().click("otto")
    assert company.click("mei", args={"amount": 4000}) == "pending" and company.waiting == ["otto"]
    assert company.click("omar") == "not_eligible" and company.click("otto") == "pending"
    assert company.click("mei", "reject") == "rejected"
    assert [each.status for each in company.view.stages] == ["approved", "stopped"]


def test_each_stage_escalates_by_itself_and_one_person_counts_in_one(company, world):
    company.open()
    world.advance(hours=4)
    assert company.click("mei") == "pending" and company.waiting == ["omar"]
    assert [company.click(each) for each in ("mei", "otto", "omar")] == ["not_eligible"] * 2 + ["approved"]


def test_a_stage_with_nobody_is_never_passed(company, world):
    company.open(roles=BASE["roles"] | {"finance": ["otto", "lena"]})
    assert company.click("otto") == "pending" and company.case.stranded
    world.configure(roles=BASE["roles"])
    world.run_periodic_jobs()
    assert not company.case.stranded and {"mei", "omar"} <= set(company.case.asked)


def test_admins_are_told_when_no_card_of_a_later_stage_arrives(company, slack):
    stages = [{"name": name, "steps": [{"to": name, "via": "slack"}]} for name in ("otto", "mei")]
    company.open({"name": "r", "stages": stages}).click("otto")
    company.commands.apply(company.id, Undelivered("slack:@mei", "gone"))
    assert company.case.destination("slack:@ada").occasion == "stranded"


@pytest.mark.parametrize(
    ("rule", "fields", "message"),
    [
        ({"name": "r", "stages": [FINANCE]}, {"args": {"amount": 5}}, "No stage"),
        (STAGED, {"requester": "lena"}, "lacks"),
        (STAGED, {"args": {"amount": 5}}, "missing requester"),
        (
            STAGED,
            {"args": {"amount": 5000}, "requester": "lena", "kind": "choose", "options": ["a", "b"]},
            "skip",
        ),
    ],
)
def test_what_cannot_be_routed_is_refused(world, rule, fields, message):
    with pytest.raises(Problem, match=message):
        ask(still_commands(world, people=PEOPLE, rules=[rule]), **fields)


def test_a_reload_passes_no_stage(company, world):
    company.open().click("otto")
    world.configure(
        rules=[STAGED | {"stages": [MANAGER, {"name": "risk", "steps": [{"to": "audra"}]}, FINANCE]}]
    )
    assert company.click("mei") == "not_eligible" and company.waiting == ["audra"]
    world.configure(rules=[STAGED | {"stages": [MANAGER]}])
    world.run_periodic_jobs()
    assert company.case.is_open and company.click("otto") == "approved"


def test_the_manager_is_whoever_it_is_at_the_click(company, world):
    company.open()
    world.configure(people=PEOPLE | {"lena": {"manager": "NICO@example.com"}})
    assert company.click("otto") == "not_eligible"
    world.run_periodic_jobs()
    assert list_cases(
        company.commands.store, company.commands.setup, Caller("person", "nico"), world.clock(), mine=True
    )[0]
    assert company.click("nico") == "pending"


@pytest.mark.parametrize("said", ["LENA", " Lena@Example.com", "l.berg", "u123", "slack:U123"])
def test_a_requester_is_known_by_any_of_their_names(company, said):
    people = PEOPLE | {"lena": PEOPLE["lena"] | {"aliases": ["L.Berg"], "slack": "U123"}}
    assert company.open(requester=said, people=people).case.request.requester == "lena"


@pytest.mark.parametrize("said", [None, "mei", "nobody"])
def test_a_tied_agent_acts_for_its_person_whatever_it_says(company, said):
    agents = {"order-bot": {"token": "order-bot-token", "requester": "lena"}}
    assert company.open(requester=said, agents=agents).case.request.requester == "lena"


@pytest.mark.parametrize(
    "expression",
    [
        "args.to",
        "'mei'",
        "has(args.to) ? args.to : people[requester].manager",
        "[people[requester].manager, args.to]",
    ],
)
def test_an_agent_cannot_pick_its_approver(world, expression):
    with pytest.raises(ConfigError, match="among"):
        still_commands(world, rules=[{"name": "r", "steps": [{"to": [{"from": expression}]}]}])


def test_among_limits_what_a_lookup_gives(world):
    rules = [{"name": "r", "steps": [{"to": [{"from": "args.to", "among": "finance"}]}, {"to": "ada"}]}]
    commands = still_commands(world, rules=rules)
    assert [ask(commands, args={"to": to}).asked for to in (["MEI", "otto"], "otto")] == [["mei"], ["ada"]]


def test_the_deputy_is_asked_about_what_is_open_and_the_decision_says_for_whom(company, world):
    company.open(amount=500)
    assert company.click("nico") == "not_eligible"
    company.away("otto")
    assert company.waiting == ["nico"] and world.events(company.id, "also_asked")[0].detail["people"] == [
        "nico"
    ]
    assert company.click("nico") == "approved" and company.view.decision.on_behalf_of == {"nico": "otto"}


def test_an_absence_ends(company, world):
    company.open().away("otto", "2h")
    world.advance(hours=2)
    assert company.waiting == ["otto"] and company.click("nico") == "not_eligible"


def test_a_deputy_fills_one_seat(company):
    company.open({"name": "r", "approvals": 2, "steps": [{"to": ["mei", "omar", "otto"]}]}).away("mei")
    assert [company.click("omar"), company.click("omar")] == ["pending", "counted"]
    company.open({"name": "r", "approvals": 2, "steps": [{"to": ["otto", "audra"]}]}).away("otto")
    assert [company.click(each) for each in ("nico", "otto", "audra")] == ["pending", "counted", "approved"]


def test_a_deputy_is_never_the_requester_and_passes_nothing_on(company):
    people = PEOPLE | {"nico": {"deputy": "audra"}}
    rule = {
        "name": "r",
        "allow_requester": True,
        "hand_over_to": "audra",
        "steps": [{"to": "otto"}, {"to": "ada"}],
    }
    company.open(rule, requester="nico", people=people).away("otto")
    assert company.click("nico") == "not_eligible" and company.waiting == ["ada"]
    assert company.open(rule, people=people).hand_over("nico", "audra") == "no_receiver"
    company.away("nico")
    assert company.click("audra") == "not_eligible" and company.waiting == ["ada"]


def test_only_that_person_or_an_admin_sets_an_absence(company):
    commands = company.open().commands
    for caller in (Caller("person", "nico"), Caller("agent", "otto")):
        with pytest.raises(Problem, match="Only an admin"):
            set_away(commands, caller, "api", "otto", "3d")
    for until in ("", "3", "2020-01-01", "03/04/2030", "9999d"):
        with pytest.raises(Problem, match="last day away"):
            set_away(commands, ADMIN, "api", "otto", until)
    assert set_away(commands, ADMIN, "api", "Otto@example.com", "3d").deputy == "nico"


def test_a_hand_over_moves_one_seat(company, world):
    company.open(amount=500)
    assert [company.hand_over("otto", each) for each in ("lena", "mei", "otto", "")] == ["invalid"] * 4
    assert company.hand_over("otto", "Audra@example.com", note="You know them") == "pending"
    assert company.waiting == ["audra"] and company.click("otto") == "not_eligible"
    assert company.hand_over("audra", "nico") == "no_receiver"
    assert world.events(company.id, "handed_over")[0].detail == {"to": "audra", "text": "You know them"}
    assert company.click("audra", "reject") == "rejected"
    assert company.case.decision.on_behalf_of == {"audra": "otto"}


def test_the_next_step_starts_when_a_step_has_nobody_left_who_could_help(company):
    steps = [{"to": "managers", "wait": "4h"}, {"to": "finance"}]
    roles = BASE["roles"] | {"managers": ["otto", "nico"]}
    company.open({"name": "r", "approvals": {"managers": 1, "finance": 1}, "steps": steps}, roles=roles)
    assert company.click("otto") == "pending" and company.waiting == ["mei", "omar"]
    assert company.click("mei") == "approved"


@pytest.mark.parametrize(
    "others", [[], [{"name": "rest", "steps": [{"to": "audra"}]}]], ids=["alone", "stand-in"]
)
def test_a_rule_that_was_missing_for_a_moment_goes_on(company, world, others):
    steps = [{"to": "mei", "wait": "1m"}, {"to": "omar", "wait": "1m"}, {"to": "otto"}]
    rules = [{"name": "r", "when": "action == 'refund'", "steps": steps}, *others]
    company.open(*rules)
    world.configure(rules=others or [{"name": "x", "when": "action == 'x'", "autonomy": "deny"}])
    world.advance(seconds=61)
    world.configure(rules=rules)
    world.advance(seconds=4)
    assert company.waiting == ["mei", "omar"]
    world.advance(seconds=61)
    assert company.waiting == ["mei", "omar", "otto"]


def test_without_dialogs_the_button_says_what_to_type(company):
    people = PEOPLE | {"otto": PEOPLE["otto"] | {"feishu": "ou_otto", "locale": "zh-CN"}}
    with FakeFeishu() as feishu:
        company.open(people=people, connectors={"feishu": feishu.settings("http")})
        front, code = ChatFront(company.commands, "feishu"), company.case.code
        hint = front.press(Press(account="ou_otto", event_id="1", token=f"hand-over:{company.id}:1:")).text
        assert f"转交 {code}" in hint and "audra, nico" in hint
        assert front.message(
            Message(account="ou_otto", event_id="2", text=f"转交 {code} 给 nico，我在出差")
        ).ok
    assert [(each.to, each.note) for each in company.case.hand_overs] == [("nico", "我在出差")]
