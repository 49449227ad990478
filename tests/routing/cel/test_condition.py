import subprocess
import sys
from decimal import Decimal

import pytest

from handraise.engine.rule import Rule
from handraise.model.request import Request
from handraise.routing.cel.condition import Condition
from handraise.routing.router import Router
from handraise.util.problem import Problem


def matches(when, **args):
    rules = [Rule(name="strict", when=when, autonomy="deny"), Rule(name="lax", autonomy="allow")]
    request = Request("refund", "Refund?", args=args)
    return Router(rules=rules, persons={}).match("order-bot", request, args, 1772445600).name == "strict"


@pytest.mark.parametrize(
    ("when", "args", "expected"),
    [
        ('action == "refund" && agent != "x" && risk in ["high"]', {}, True),
        ("args.n > 50", {"n": Decimal("50.01")}, True),
        ('sql(args.q).reads_only && sql(args.q, "MySQL").tables == ["t"]', {"q": "select * from T"}, True),
        (
            '"DELETE" in sql(args.q).statements && "Users" in sql(args.q).tables',
            {"q": "delete from users"},
            True,
        ),
        (
            'sql(args.q).statements.all(s, s == "select") || !sql(args.q).unbounded',
            {"q": "not sql at all"},
            False,
        ),
        ("args.n > 50.5", {"n": 50}, False),
        ("args.n == 600", {"n": Decimal("600.00")}, True),
        ("args.n in [1, 600.0]", {"n": 600}, True),
        ("args.n > 1", {"n": 10**30}, True),
        ("args.n + 1 == 2 * 3", {"n": 5}, True),
        ('args.s == "a == b && c, (d"', {"s": "a == b && c, (d"}, True),
        (r"args.s.matches(r'^\d+$') == true // why == not", {"s": "12"}, True),
        ('action == "other" && args.missing > 1', {}, False),
        ("has(args.n) && args.n != 3", {}, False),
        ('"n" in args ? args.n == 1 : false', {"n": 1}, True),
        ("args.items.exists(item, item.n == 2)", {"items": [{"n": 1}, {"n": 2}]}, True),
        ('{"a": 1}["a"] == 1 && !(args.n != -1)', {"n": -1}, True),
        ("confidence == null && args.n < 1e3", {"n": 1}, True),
        ("args.l.filter(x, x.n > 1).map(x, x.n * 2) == [4, 6]", {"l": [{"n": n} for n in (1, 2, 3)]}, True),
        ("args.l.map(x, x != 2, args.l.filter(y, y < x).size()) == [0, 2]", {"l": [1, 2, 3]}, True),
        (
            "!args.l.exists_one(x, x > 1) && args.m.filter(k, k == 'a') == ['a']",
            {"l": [], "m": {"a": 1}},
            True,
        ),
        ("args.people.all(people, people > 0) && args.tables == 1", {"people": [1], "tables": 1}, True),
        ("args.rows.filter(r, r.amount > 0).size() > 5", {"rows": [{"amount": 1, "sku": "a"}] * 4000}, True),
        ("args.n > 0 // more than none\n&& args.n < 5 // see http://wiki/a - or ask", {"n": 9}, False),
        ("now.getHours() == 10 && now.getHours('Asia/Shanghai') == 18 && now.getDayOfWeek() == 1", {}, True),
    ],
)
def test_it_judges(when, args, expected):
    assert matches(when, **args) is expected


@pytest.mark.parametrize(
    ("when", "args", "cause"),
    [
        ("args.amount > 500", {}, "lacks"),
        ("args.amount > 500", {"amount": "600"}, "different types"),
        ("args.amount > 500", {"amount": None}, "different types"),
        ("args.amount == 600", {"amount": "600"}, "text against a number"),
        ("args.amount != 600", {"amount": "600"}, "text against a number"),
        ("args.amount in [500, 600]", {"amount": "600"}, "text against a number"),
        ("600 in args.list", {"list": ["600", 1]}, "a number against text"),
        ("args.list == [600]", {"list": ["600"]}, "text against a number"),
        ('args.order == "8812"', {"order": 8812}, "a number against text"),
        ("args.force == true", {"force": "true"}, "text against true or false"),
        ("args.items.exists(x, x == 600)", {"items": ["600"]}, "text against a number"),
        ("sql(args.q).reads_only", {"q": ["select 1"]}, "takes text"),
        ("args.l.all(q, sql(q).reads_only)", {"l": [f"select {n}" + " " * 30000 for n in range(4)]}, "steps"),
        ("args.amount", {"amount": 1}, "not true or false"),
        ("args.amount / 0.0 > 1.0", {"amount": Decimal(0)}, "cannot judge"),
        ("double(args.amount) > 500.0", {"amount": "NaN"}, "cannot judge"),
        ("double(args.amount) == 500.0", {"amount": "NaN"}, "NaN"),
        ("args.l.filter(x, x.n > 1).size() > 0", {"l": [{"n": 2}, {}]}, "lacks"),
        ("args.l.filter(x, x).size() > 5", {"l": [1]}, "cannot judge"),
        ("args.l.all(x, true)", {"l": 5}, "cannot judge"),
        ("now.getHours('Mars') > 1", {}, "time zone"),
        ("args.l.all(a, args.l.all(b, a + b > 0)) || true", {"l": [1] * 4000}, "500,000 steps"),
        ("args.l.all(a, a == args.l[0])", {"l": [1] * 4000}, "500,000 steps"),
        ("args.l.all(a, a.l.all(b, b == a.l[0]))", {"l": [{"l": [1] * 4000}]}, "500,000 steps"),
        ("args.l.all(a, a.matches('x'))", {"l": ["x"] * 4000}, "500,000 steps"),
    ],
)
def test_a_doubt_never_falls_through_to_a_laxer_rule(when, args, cause):
    with pytest.raises(Problem, match=cause) as refusal:
        matches(when, **args)
    assert (refusal.value.status, refusal.value.members) == (422, {"rule": "strict"})


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ("acton == 'x'", "did you mean 'action'"),
        ("sqll(args.q).reads_only", r"no function sqll\(\); did you mean 'sql'"),
        ("action.startswith('a')", "did you mean 'startsWith'"),
        ("args.l.all(e, e.lower() == 'a')", r"no function .lower\(\)"),
        ("matches(action, 'a')", r"write x.matches"),
        ("strictEquals(1, 1)", "no function"),
        ("action.startsWith('a', 'b')", "takes 1"),
        ("action.matches('(')", "not a valid pattern .unclosed group"),
        ("sql(args.q).read_only", "did you mean 'reads_only'"),
        ("sql(args.q, 'oracle').reads_only", "no dialect"),
        ("a = 1", "not valid CEL"),
        ("action == 'refund' // small ones && args.amount <= 50\n", "hides '&& args.amount <= 50'"),
        ("50 > args.amount // with the fee + args.fee", r"hides '\+ args.fee'"),
        ("action == 'refund' // small ones && arg.amount <= 50", "# line"),
        ("args.l.filter() == []", "a name and an expression"),
        ("args.l.all(e, true, e > 5)", "a name and an expression"),
        ("people.size() > 1", "look up one row"),
        ("tables.shops.all(shop, true)", r"tables.shops\["),
    ],
)
def test_a_bad_condition_is_refused_when_read(when, message):
    with pytest.raises(ValueError, match=message):
        Condition(when)


def test_sqlglot_is_loaded_only_for_a_condition_that_needs_it():
    program = """
import sys, handraise.bot.api.app
from handraise.routing.router import compiled
compiled("args.n > 1"); assert "sqlglot" not in sys.modules
compiled("sql(args.q).reads_only"); assert "sqlglot" in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("earlier", "denial", "is_always"),
    [
        ("false", 'action.endsWith("pay") && agent == "bot"', True),
        ("false", 'action.endsWith("pay") && agent == "other"', False),
        ("false", 'action == "pay" && args.amount > 5', False),
        ("false", "!(signals.readOnlyHint && args.n > 1) || args.n > 5", True),
        ("false", "signals.element == 'Pay' || now.getHours() >= 0", False),
        ("args.amount < 5", "true", False),
        ("args.amount < 5 && action.contains('refund')", "true", True),
        ("requester in people", "true", False),
    ],
)
def test_what_is_always_denied(earlier, denial, is_always):
    rules = [Rule(name="lax", when=earlier, autonomy="allow"), Rule(name="no", when=denial, autonomy="deny")]
    request = Request("pay", "Pay?", signals={"readOnlyHint": False})
    assert Router(rules=rules, persons={}).always_denies("bot", request) is is_always
