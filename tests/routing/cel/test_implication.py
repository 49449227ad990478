"""What follows from a condition's shape, held against judging every condition."""

from datetime import UTC, datetime
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handraise.model.request import Request
from handraise.routing.cel.condition import Facts, Unjudgeable
from handraise.routing.cel.implication import implies
from handraise.routing.cel.index import RuleIndex, shadows
from handraise.routing.router import compiled

TESTS = [
    'action == "a"', "'ab' == action", 'action in ["a", "b"]', 'action != "a"', 'action.startsWith("a")',
    '!action.startsWith("a")', '!(action == "b")', 'action == "a" == false', "action == 1", 'agent == "bot"',
    "args.n > 5", "args.n >= 5", "5 > args.n", "args.n <= 9", "args.n == 5", "args.n in [1, 9]", "true",
]  # fmt: skip
conditions = st.recursive(
    st.sampled_from(TESTS),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["{} && {}", "{} || {}", "({}) && ({})", "({} ? {} : true)"]),
        inner,
        inner,
    ),
    max_leaves=4,
)


def judged(source, action, n):
    condition, now = compiled(source), datetime.now(UTC)
    facts = Facts("bot", Request(action, "?"), {"n": n}, now, lambda table, key: None, [condition])
    try:
        return facts.satisfy(condition)
    except Unjudgeable:
        return None


@settings(max_examples=200)
@given(conditions, conditions)
def test_what_is_told_without_a_request_holds_for_every_request(one, other):
    rule_index, follows = (
        RuleIndex([compiled(one).shape]),
        implies(compiled(one).shape, compiled(other).shape),
    )
    for action, n in product(["a", "ab", "b", "c"], [1, 5, 9, "5"]):
        result = judged(one, action, n)
        assert rule_index.candidates({"action": action}) or result is False
        assert not (follows and result and judged(other, action, n) is False)


@pytest.mark.parametrize(
    ("first", "second", "shadowed"),
    [
        ('action == "refund"', 'args.amount > 5 && action == "refund"', True),
        ('action == "a" && args.amount > 500', "action == 'a' && 2000 <= args.amount", True),
        ('action == "a" && args.amount > 2000', 'action == "a" && args.amount > 500', False),
        ("args.amount > 5", "args.amount >= 5", False),
        ('action.startsWith("shop.")', 'action in ["shop.open", "shop.close"]', True),
        ('action == "a" || action == "b"', 'action in ["b", "a"] && has(args.x)', True),
        ('action == "a"', 'action in ["a", "b"]', False),
    ],
)
def test_shadows(first, second, shadowed):
    assert shadows([compiled(first).shape, compiled(second).shape]) == ({1: 0} if shadowed else {})
