import pytest

from handraise.bot.api.agents import read
from handraise.bot.commands.alerts import report_sources
from handraise.bot.config.faults import ConfigError
from handraise.bot.config.includes import keep_copies
from handraise.bot.config.reader import load_config
from handraise.bot.directory.current import Current
from handraise.model.request import LOST_HYPHENS, Request
from handraise.routing.cel.implication import reads_arguments_first
from handraise.routing.router import compiled
from handraise.store.requests.lookup import all_cases
from handraise.util.problem import Problem
from tests.cli.running import handraise
from tests.commands import ask, decide, still_commands
from tests.fakes.waiting import eventually

RULES = [
    {"include": "shop.yaml", "actions": ["ship", "stock.*"]},
    {"include": "pay.yaml", "actions": "refund"},
    {"name": "rest", "autonomy": "allow"},
]
PAY = "rules:\n  - {name: all, steps: [{to: [finance]}]}\n"
SHOP = "rules:\n- {name: heavy, when: args.kilos > 9, autonomy: deny}\n- {name: all, steps: [{to: [risk]}]}\n"


@pytest.fixture
def save(world):
    def save(**files):
        for name, text in files.items():
            (world.folder / f"{name}.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())

    save(pay=PAY, shop=SHOP)
    still_commands(world, rules=RULES)
    return save


def test_a_file_meets_only_its_own_actions_and_keeps_its_own_names(world, save):
    commands = world.commands
    refund, ship = ask(commands), ask(commands, action="stock.move", args={"kilos": 1})
    assert (refund.rule, refund.asked, ship.asked) == ("pay.yaml#all", ["mei", "omar"], ["lena"])
    assert ask(commands, action="stock", args={"kilos": 99}).rule == "rest"
    with pytest.raises(Problem, match=r"shop\.yaml#heavy"):
        ask(commands, action="ship")
    view = read(commands, "order-bot", refund.id)
    assert (view.rule, view.rule_file) == ("all", "pay.yaml")
    assert world.events(refund, "routed")[0].detail["rule"] == "pay.yaml#all"
    world.configure()
    save(shop="""rules: [{name: x, when: 'true || action == "re-fund"', autonomy: deny}]""")
    eventually(lambda: commands.setup.router.rule("shop.yaml#x"))
    assert decide(commands, refund).status == "approved"
    assert commands.setup.router.spelled(Request("re_fund", "?", signals={LOST_HYPHENS: True})) == "re_fund"
    assert not commands.setup.router.always_denies("order-bot", Request("refund", "?"))


BOMB = "a: &a0 [1, 1]\n" + "".join(f"b{n}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("rules: [", "not valid YAML"),
        ("", "expected `rules:`"),
        (b"\xff\x00\x01", "UTF-8"),
        (PAY + "roles: {finance: [otto]}", "shop.yaml:3: roles: an included file has only `rules`"),
        (PAY.replace("finance", "finanse"), "shop.yaml:2: rules[0].steps[0].to[0]: unknown"),
        (PAY.replace("all", '"${PATH}"'), "reads no ${VARIABLE}"),
        ("rules: [{include: pay.yaml, actions: [x]}]", "unknown key"),
        ("rules: [{name: x, when: 'true) || (true', autonomy: allow}]", "not valid CEL"),
        pytest.param(BOMB, "50,000 values", id="aliases"),
        pytest.param("rules:\n" + "- " * 600 + "x", "nest 32 deep", id="nesting"),
        pytest.param("rules: " + "[" * 50_000, "nest 32 deep", id="brackets"),
        pytest.param("#" * 300_000, "256 KB", id="size"),
    ],
)
def test_a_broken_file_keeps_its_last_good_copy_while_the_others_reload(world, save, text, words):
    save(shop=text, pay=b"\xef\xbb\xbf" + PAY.replace("finance", "ada").replace("\n", "\r\n").encode())
    world.configure()
    assert ask(world.commands).asked == ["ada"]
    assert ask(world.commands, action="ship", args={"kilos": 1}).asked == ["lena"]
    report_sources(world.commands)
    (notice,) = (each for each in all_cases(world.commands.store) if each.agent == "handraise")
    assert notice.asked == ["ada"] and "shop.yaml is broken" in notice.request.title
    assert words in notice.request.reasoning


def test_after_a_restart_it_has_its_copy_or_refuses_and_never_falls_through(world, save):
    def rule(current):
        current.close()
        return current.setup.router.match("order-bot", Request("refund", "?"), {}, 0).name

    in_force = world.commands.setup
    (world.folder / "pay.yaml").unlink()
    with pytest.raises(Problem, match=r"in pay\.yaml, cannot be read"):
        rule(Current(world.config_path))
    assert rule(Current(world.config_path, world.commands.current.handover())) == "pay.yaml#all"
    keep_copies(in_force.data_dir, in_force.loaded.includes)
    assert rule(Current(world.config_path)) == "pay.yaml#all"
    checked = handraise("check", "-c", world.config_path)
    assert checked.code == 1 and "pay.yaml: No such file" in checked.err


def test_check_test_and_explain_name_the_file(world, save):
    def run(*words):
        return handraise(*words, "-c", world.config_path)

    checked = run("check")
    assert checked.code == 0 and "shop.yaml:2: rules[0].when: 'shop.yaml#heavy' reads an" in checked.out
    explained = run("explain", "refund").out
    assert "Rule all in pay.yaml" in explained and "heavy" not in explained
    save(cases="- {name: a, request: {action: refund}, expect: {rule: all, outcome: allow}}")
    assert "by the rule pay.yaml#all" in run("test", world.folder / "cases.yaml").out
    world.write(rules=[*RULES[:2], {"name": "late", "when": 'action == "refund"', "autonomy": "deny"}])
    assert "rules[2]: 'late' is never reached: 'pay.yaml#all'" in run("check").err


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"include": "a.yaml"}, "'actions' is missing"),
        ({"include": "a.yaml", "actions": ["*.delete"]}, "is no action"),
        ({"include": "teams/", "actions": ["a"]}, "ends in .yaml"),
        (RULES[0], "included twice"),
    ],
)
def test_a_wrong_include_is_the_configs_own_fault(world, entry, words):
    world.write(rules=[entry, *RULES])
    with pytest.raises(ConfigError, match=words):
        load_config(world.config_path)


@pytest.mark.parametrize(
    ("condition", "warns"),
    [
        ("args.amount > 5", True),
        ('args.amount > 5 && action == "a"', True),
        ('action == "a" || args.amount > 5', True),
        ('action != "a" && has(args.amount)', True),
        ('(action == "a" || risk == "low") && args.amount > 5', True),
        ('risk == "low" && action in ["a", "b"] && (args.x > 5 || args.y > 5)', False),
        ('action.matches("^a") && args.amount > 5', False),
        ('action == "a" ? args.amount > 5 : false', False),
        ('title == "args" && context.args == 1', False),
    ],
)
def test_a_condition_should_test_the_action_first(condition, warns):
    assert reads_arguments_first(compiled(condition).shape) == warns


def test_explain_names_the_bad_row_of_a_people_file(world):
    (world.folder / "staff.csv").write_text("id,email\nwei,not an address\n")
    world.write(people=None, roles=None, people_from=["staff.csv"], rules=RULES[2:])
    run = handraise("explain", "refund", "--requester", "wei", "-c", world.config_path)
    assert run.code == 1 and "staff.csv: row 2" in run.err
