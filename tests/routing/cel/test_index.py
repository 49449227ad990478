"""Passing over rules changes no result and no refusal."""

from decimal import Decimal

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from handraise.engine.rule import Rule
from handraise.model.request import Request
from handraise.routing.cel.condition import cel
from handraise.routing.cel.index import RuleIndex
from handraise.routing.cel.patterns import needs_of
from handraise.routing.router import Router, compiled
from handraise.util.problem import Problem

BIG = 2**53
SUBJECTS = ["action", "agent", "requester", "confidence", "args.n", "args.n", "args.s", "args.s", "args.m.n"]
NUMBERS, TEXTS = ["5", "5.0", "-1", "0.1", "9", str(BIG + 1)], ['"a"', "'ab'", '""', '"5"']
OTHERS = [
    "true", "false", "has(args.n)", "has(args.s)", "has(args.m.n)", "!has(args.n)", "has(args.n) == true",
    "args.n", "args.n + 1 > 5", "args.s == null", 'args.s.matches("a")', '!args.s.startsWith("a")',
    'args["s"] == "a"', "-args.n > 5", 'args.s.size() > 1', 'action == "a" == false',
    "args.m.all(k, k == 'n')",
]  # fmt: skip
VALUES = [
    5,
    9,
    -1,
    0,
    Decimal("5.0"),
    Decimal("0.1"),
    BIG,
    BIG + 1,
    10**30,
    "a",
    "ab",
    "5",
    "",
    None,
    True,
    [5],
]

pick = st.sampled_from
subjects, literals, relations = (
    pick(SUBJECTS),
    pick(NUMBERS + TEXTS),
    pick(["==", "!=", "<", "<=", ">", ">="]),
)
tests = st.one_of(
    st.builds("args.n {} {}".format, relations, pick(NUMBERS)),
    st.builds("{} {} {}".format, pick(["action", "args.s", "requester"]), pick(["==", "!="]), pick(TEXTS)),
    st.builds("{} {} {}".format, subjects, relations, literals),
    st.builds("{2} {1} {0}".format, subjects, relations, literals),
    st.builds("{} in [{}, {}]".format, subjects, literals, literals),
    st.builds("{}.startsWith({})".format, subjects, pick(TEXTS)),
    st.builds("{}.matches({})".format, subjects, pick(['"^a$"', "'b'", '"a?b"', 'r"\\d|ab"', '"(?i)A"'])),
    pick(OTHERS),
)
joints = pick(["{} && {}", "{} && {}", "{} || {}", "({}) && ({})", "!({}) && {}", "({} ? {} : true)"])
conditions = st.recursive(tests, lambda inner: st.builds(str.format, joints, inner, inner), max_leaves=5)
values = pick(VALUES)
requests = st.builds(
    Request,
    pick(["a", "ab", "b"]),
    st.just("?"),
    args=st.fixed_dictionaries(
        {},
        optional={
            "n": pick(VALUES[:6]) | values,
            "s": pick(["a", "ab", "b"]) | values,
            "m": values | st.dictionaries(st.just("n"), values),
        },
    ),
    requester=pick([None, "a"]),
    confidence=pick([None, 0.1]),
)


class Everything:
    def __init__(self, count):
        self.candidates = lambda variables: range(count)


def outcome(router, request):
    try:
        return router.match("a", request, request.args, 0).name
    except Problem as problem:
        return problem.code, str(problem)


@settings(max_examples=300)
@given(st.lists(conditions, min_size=1, max_size=6), st.lists(requests, min_size=8, max_size=8))
@example(
    [f"args.n != {BIG + 1}", f"args.n > {BIG}"], [Request("a", "?", args={"n": BIG + n}) for n in (0, 1)]
)
@example(["has(args.m.n)"], [Request("a", "?", args=args) for args in ({}, {"m": 5}, {"m": {"n": None}})])
def test_it_matches_and_refuses_as_judging_every_rule_does(sources, asked):
    rules = [Rule(name=f"r{number}", when=each, autonomy="deny") for number, each in enumerate(sources)]
    # A refusal hides the rules after it, so each gets its turn at the head.
    for start in range(len(rules)):
        indexed, plain = (Router(rules=rules[start:], persons={}) for _ in range(2))
        vars(plain)["_rule_index"] = Everything(len(rules) - start)
        assert [outcome(indexed, each) for each in asked] == [outcome(plain, each) for each in asked]


@pytest.mark.parametrize(
    ("source", "judged"),
    [
        ('agent == "bot" && action == "a{n}" && args.n > 1', [7]),
        ('args.shop in ["s{n}", "t{n}"] && action == "a7"', [7]),
        ('has(args.shop) && args.shop.startsWith("s{n}")', [7]),
        ('(action == "a{n}" || requester == "p{n}") && args.shop.matches("s")', [7]),
        ("args.n >= {n} && args.n < {n}.5", [7]),
        ("args.n > {n} && args.n <= {n}.5", []),
        ("args.n <= {n}", [7, 8, 9]),
        ("has(args.other) && args.other == {n}", []),
        ('args.shop.matches("s") && action == "a{n}"', [7]),
        ('args.shop.matches("^s{n}$")', [7]),
        ('args.shop.matches(r"(?i)^(S{n}|t{n})\\d*$")', [7]),
        ('args.shop.matches("^[a-z]{n}?$")', range(10)),
        ('args.n.matches("{n}")', range(10)),
        ('args.shop > {n} && action == "other"', range(10)),
    ],
)
def test_which_are_judged(source, judged):
    rule_index = RuleIndex([compiled(source.format(n=n)).shape for n in range(10)])
    variables = {"agent": "bot", "action": "a7", "requester": None, "args": {"n": 7, "shop": "s7"}}
    assert rule_index.candidates(variables) == list(judged)


def test_many_alternatives_do_not_multiply():
    source = " && ".join(f"(args.a{n} == 1 || args.a{n} == 2)" for n in range(30))
    rule_index = RuleIndex([compiled(source).shape])
    assert [rule_index.candidates({"args": {"a0": value}}) for value in (2, 3)] == [[0], []]


PIECES = [
    *"abKſß1.^$|()*+?{}[]-", "(?i)", "(?x)", "(?:", "(?-i:", "(?P<n>", "{0}", "{0,1}", "{2}", "[ab]",
    "[^a]", "[]a]", "[a[b]]", r"[\]a]", r"\d", r"\b", r"\.", r"\<", r"\x61", r"\pL", "(a|b)", "ab",
    " ", "#",
]  # fmt: skip


@settings(max_examples=1000)
@given(st.lists(pick(PIECES), max_size=6).map("".join), st.lists(st.text("abABkK\u212asSß1.] ", max_size=4)))
def test_no_text_that_a_pattern_matches_lacks_what_it_is_said_to_need(pattern, texts):
    program = cel.compile("text.matches(pattern)")
    for text in [*texts, "", "a", "b", "ab", "aa", "1"]:
        try:
            matches = program.execute(cel.Context(variables={"text": text, "pattern": pattern}))
        except RuntimeError:
            return
        assert not matches or all(any(e in text.casefold() for e in each) for each in needs_of(pattern))
