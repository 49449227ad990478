import csv
import os
from datetime import UTC, datetime

import pytest

from handraise.bot.audit import recorded_events, seal_events, verify_store
from handraise.bot.audit.history.recording import note_setup
from handraise.bot.audit.recovery import hold
from handraise.bot.commands.absence import set_away
from handraise.bot.directory.roster import refresh_roster
from handraise.bot.learning.proposals import propose_rules
from handraise.model.commands import Act, Answer, Cancel, Decide, Tick
from handraise.util import exact_json
from tests.cli.running import handraise
from tests.commands import ADMIN, actor, approved, ask, decide, still_commands
from tests.fakes.slack import FakeSlack
from tests.world import BASE

SHOP = {"from": "tables.shops[args.shop].owner"}
RULES = [
    {"name": "small", "when": 'action == "refund" && args.amount < 5', "autonomy": "allow"},
    {"name": "refunds", "when": 'action.endsWith("fund")', "steps": [{"to": ["finance"]}]},
    {"name": "close", "when": 'action == "close"', "steps": [{"to": [SHOP]}]},
    {
        "name": "leave",
        "when": 'action == "leave"',
        "steps": [{"to": [{"from": "people[requester].manager"}]}],
    },
    {"name": "rest", "steps": [{"to": ["risk"]}]},
]


class March:
    """A company whose record is written in March 2026, a day at a time."""

    def __init__(self, world, **keys):
        self.world = world
        self.move(1)
        sources = {"people_from": ["staff.csv"], "tables": {"shops": {"file": "shops.csv"}}}
        self.commands = still_commands(world, **{"rules": RULES, **sources, **keys})
        self.on(1, staff="wei,,mei,omar\nbo,,wei,\n", shops="1,mei,4242\n")

    def move(self, day):
        self.world.clock.offset += datetime(2026, 3, day, 12, tzinfo=UTC).timestamp() - self.world.clock()

    def on(self, day, staff=None, shops=None, **config):
        self.move(day)
        for name, rows in (("staff", staff), ("shops", shops)):
            if rows is not None:
                head = "id,roles,manager,deputy" if name == "staff" else "id,owner,turnover"
                (path := self.world.folder / f"{name}.csv").write_text(f"{head}\n{rows}")
                os.utime(path, (day, day))
        self.world.configure(**config)
        refresh_roster(self.commands.store, self.commands.setup, self.world.clock(), force=True)
        self.commands.current.look_at_roster()
        note_setup(self.commands)

    def run(self, *words):
        run = handraise(*words, "-c", self.world.config_path)
        assert run.code == 0, run
        return run

    def who_could(self, action, since="2026/3/2"):
        found = self.run(
            "audit", "who-could", action, "--since", since, "--until", "2026-03-31", "--json"
        ).json
        spans = found["people"] + found["unasked"]
        return [(s["person"], int(s["since"][8:10]), int(s["until"][8:10]), s["through"]) for s in spans]

    def events(self, *types):
        events = recorded_events(self.commands.store, self.commands.setup.keyring)
        return [each for each in events if each.type in types]


@pytest.fixture
def march(world):
    return March(world)


def test_someone_who_joins_by_csv_and_leaves_again_is_on_record(march):
    march.on(9, staff="wei,Finance,mei,omar\nbo,,wei,\n")
    march.on(11, staff="wei,,mei,omar\nbo,,wei,\n")
    march.on(20, roles=BASE["roles"] | {"finance": ["mei"]})
    joined = march.events("people_changed")[1].detail["changes"]
    assert joined == [{"id": "wei", "before": {"roles": None}, "after": {"roles": ["finance"]}}]
    seal_events(march.commands, at_once=True)
    assert march.who_could("refund") == [
        ("mei", 2, 31, "finance"),
        ("omar", 2, 20, "finance"),
        ("wei", 9, 11, "finance"),
        (None, 2, 31, "autonomy: allow"),
    ]
    for day, people in ((10, ["mei", "omar", "wei"]), (12, ["mei", "omar"]), (21, ["mei"])):
        then = march.run("explain", "refund", "--arg", "amount=9", "--at", f"2026-03-{day}", "--json").json
        assert sorted(then["steps"][0]["people"]) == people and then["from_record"]
    assert "today's rules and people" in march.run("explain", "x", "--at", "2026-02-01").out
    early = march.run("audit", "who-could", "refund", "--since", "2026-02-01").out
    assert "only from 2026-03-01" in early and "wei" in early
    assert verify_store(march.commands.store, march.commands.setup.keyring).ok


def test_tables_managers_and_rules_are_those_of_the_time(march):
    march.on(5, shops="1,omar,4242\n", staff="wei,,mei,omar\nbo,,lena,\n")
    (march.world.folder / "team.yaml").write_text("rules: [{name: all, steps: [{to: [otto]}]}]")
    march.on(8, rules=[{"include": "team.yaml", "actions": ["close"]}, *RULES])
    assert [each[:3] for each in march.who_could("close")] == [("mei", 2, 5), ("omar", 5, 8), ("otto", 8, 31)]
    assert [each[:3] for each in march.who_could("leave")] == [("lena", 5, 31), ("mei", 2, 31), ("wei", 2, 5)]
    assert "= mei;" in march.run("explain", "close", "--arg", "shop=1", "--at", "2026-03-03").out
    assert "in team.yaml" in march.run("explain", "close", "--at", "2026-03-03", "--current").out
    assert "= wei;" in march.run("explain", "leave", "--requester", "bo", "--at", "2026-03-03").out
    assert "4242" not in exact_json.dumps([each.detail["changes"] for each in march.events("table_changed")])


def test_deputies_hand_overs_shifts_and_directory_groups_count(world):
    with FakeSlack() as slack:
        slack.add_user("U1", "otto@example.com")
        slack.add_user_group("S1", [])
        march = March(
            world,
            connectors={"slack": slack.settings("http")},
            roles=BASE["roles"] | {"tokens": ["wei", "slack:S1"]},
            schedules={
                "duty": {"rotation": {"people": ["mei", "ada"], "start": "2026-03-01", "every": "2w"}}
            },
            rules=[{"name": "r", "hand_over_to": ["risk"], "steps": [{"to": ["tokens", "duty"]}]}],
        )
        march.on(3)
        set_away(march.commands, ADMIN, "api", "wei", "2d")
        march.on(7)
        case = ask(march.commands)
        march.commands.apply(case.id, Act(actor("wei"), "hand-over", values={"to": "lena"}))
        march.on(8)
        decide(march.commands, case)
        slack.add_user_group("S1", ["U1"])
        march.on(15)
    text = exact_json.dumps(march.events("config_changed", "people_changed"))
    assert not any(
        each in text for each in (slack.BOT_TOKEN, "mei-token", "order-bot-token", world.redis.url)
    )
    assert march.who_could("refund") == [
        ("ada", 15, 31, "duty"),
        ("lena", 7, 8, f"wei handed {case.id} over"),
        ("mei", 2, 15, "duty"),
        ("omar", 3, 5, "deputy of wei"),
        ("otto", 15, 31, "tokens"),
        ("wei", 2, 31, "tokens"),
    ]


def test_a_grant_is_listed_for_the_actions_that_it_covers(world):
    rule = {"name": "r", "steps": [{"to": ["mei"]}], "grants": {"max": "5d"}}
    march = March(world, rules=[rule])
    march.on(3)
    narrow = decide(march.commands, ask(march.commands), grant="2d")
    march.on(10, rules=[rule | {"grants": {"max": "5d", "any_action": True}}])
    wide = decide(march.commands, ask(march.commands, task="t"), grant="5d")
    march.on(12)
    march.commands.apply(wide.id, Act(actor("mei"), "end-grant"))
    both = {("mei", 2, 31, "mei"), ("mei", 10, 12, f"their grant on {wide.id}")}
    march.on(31)
    assert set(march.who_could("close")) == both
    assert set(march.who_could("refund")) == both | {("mei", 3, 5, f"their grant on {narrow.id}")}


def test_admins_count_while_a_task_that_asks_about_everything_waits_for_them(world):
    slow = {"name": "slow", "when": 'action == "close"', "steps": [{"to": ["mei"]}]}
    march = March(world, rules=[slow | {"ask_all_after_timeout": True}, {"name": "r", "autonomy": "allow"}])
    first = ask(march.commands, action="close", task="t")
    march.on(3)
    march.commands.apply(first.id, Tick())
    case = ask(march.commands, task="t")
    march.on(5)
    march.commands.apply(case.id, Cancel(""))
    march.on(31)
    assert march.who_could("refund") == [("ada", 3, 5, "admin"), (None, 2, 31, "autonomy: allow")]


def test_a_proposal_and_its_learned_rule_are_listed(world):
    rule = {"name": "r", "steps": [{"to": ["mei"]}]}
    march = March(world, rules=[rule], learning={"lasts": "20d"})
    march.on(3)
    for _ in range(5):
        approved(march.commands)
    propose_rules(march.commands)
    (proposed,) = march.events("rule_proposed")
    proposal, learned = proposed.detail["proposal"], proposed.detail["learned"]
    march.on(5)
    march.commands.apply(
        proposal, Decide(actor("ada"), Answer(verdict="approve", revision=1), saw_whole=True)
    )
    march.on(8, rules=[rule | {"require_reason": True}])
    march.on(10, rules=[rule])
    march.on(12, learning={"never": ["refund"]})
    march.on(14, learning={})
    march.on(31)
    through = f"learned rule {learned}, approved by ada"
    assert march.who_could("refund") == [
        ("ada", 3, 5, f"admin, by the proposal {proposal}"),
        ("mei", 2, 31, "mei"),
        *((None, *days, through) for days in ((5, 8), (10, 12), (14, 25))),
    ]
    assert march.who_could("close") == [("mei", 2, 31, "mei")]


def test_a_mistyped_action_is_pointed_out_and_a_piped_row_is_one_line(world):
    name = "a-rule-with-a-name-that-is-too-long-for-eighty-columns"
    march = March(world, rules=[{"name": name, "steps": [{"to": ["mei"]}]}])
    ask(march.commands)
    assert "Did you mean refund?" in march.run("audit", "who-could", "Refunds").out
    _, _, row = march.run("audit", "who-could", "refund").out.strip().splitlines()
    assert name in row


def test_nothing_is_recorded_twice_but_all_is_after_a_restore(march):
    kinds = "config_changed", "people_changed", "table_changed"
    march.on(2)
    note_setup(still_commands(march.world))
    assert [each.type for each in march.events(*kinds)] == list(kinds)
    march.commands.store.transact(lambda transaction: hold(march.commands, transaction))
    march.on(4, staff="wei,,mei,omar\n")
    assert [each[:3] for each in march.who_could("leave")] == [("mei", 2, 31), ("wei", 2, 4)]


def test_the_record_and_its_csv_show_what_was_approved_masked_as_on_a_card(world):
    commands = still_commands(world, actions={"refund": {"token": {"mask": False}}})
    args = {
        "essay": "word " * 5000,
        "amount": 1200,
        "token": "USDT",
        "password": "hunter2",
        "to": "a@example.com",
    }
    approved(commands, args=args)
    decide(commands, ask(commands, args=args), "reject")
    path = world.folder / "r.csv"
    assert handraise("audit", "export", path, "-c", world.config_path).code == 0
    with path.open(encoding="utf-8-sig") as file:
        (cell,) = [row["args"] for row in csv.DictReader(file) if row["args"]]
    shown = exact_json.loads(cell)
    assert (shown["amount"], shown["token"], shown["password"]) == (1200, "USDT", "••••")
    assert "a@example.com" not in cell and shown["essay"].endswith("…") and 3000 < len(cell) < 4300
