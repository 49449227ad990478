"""Which of many conditions need to be judged for a request.

A condition is passed over only where judging it would give false and raise no doubt. CEL judges from the
left, so that takes a test that fails, with none before it that could refuse the request. Each way in which a
condition could hold is one bit, and all tests of one value are answered in one look-up.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property, reduce
from itertools import accumulate, compress, takewhile
from operator import or_
from typing import Any, NamedTuple

from handraise.routing.cel.implication import Both, Shape, Test, implies
from handraise.routing.cel.patterns import needs_of
from handraise.util.exact_json import is_number

_ALWAYS_TEXT = ("agent", "action", "kind", "risk", "title")
_PATH = re.compile(r"(has \( )?([A-Za-z_]\w*(?: \. [A-Za-z_]\w*)*)(?(1) \))")
_ONE = re.compile("1")
_EXACT = 2**53  # below this, CEL and Python compare whole numbers and fractions alike
_MOST_WAYS = 64
_ABSENT = object()

Value = str | float


class _Question(NamedTuple):
    """What some tests have in common. Whether they raise a doubt depends on nothing else."""

    path: tuple[str, ...]
    relation: str
    of_text: bool

    def value_in(self, variables: dict[str, Any]) -> Any:
        """_ABSENT where the tests must be judged."""
        parent: Any = _ABSENT
        value: Any = variables
        for key in self.path:
            parent, value = value, value.get(key, _ABSENT) if isinstance(value, dict) else _ABSENT
        if self.relation == "has":
            return self.path[-1] in parent if isinstance(parent, dict) else _ABSENT
        if value is None and self.relation in ("in", "!="):
            return None
        if self.of_text:
            return value if isinstance(value, str) else _ABSENT
        return float(value) if is_number(value) and -_EXACT < value < _EXACT else _ABSENT


class _Check(NamedTuple):
    question: _Question
    values: tuple[Value, ...]


def _check_of(test: Test) -> _Check | None:
    if not (found := _PATH.fullmatch(test.subject)):
        return None
    path = tuple(found[2].split(" . "))
    if found[1]:
        return None if test.relation or len(path) < 2 else _Check(_Question(path, "has", False), (True,))
    texts = tuple(each for each in test.values if isinstance(each, str))
    numbers = tuple(float(each) for each in test.values if isinstance(each, Decimal) and abs(each) < _EXACT)
    values = texts if test.relation[:1] not in "<>" and texts else numbers
    if not values or len(values) < len(test.values):
        return None
    return _Check(_Question(path, test.relation, bool(texts)), values)


def _ways(shape: Shape) -> list[list[_Check | None]]:
    """The tests that each way takes, in order. None is one that is not understood."""
    if not isinstance(shape, Both):
        return [[_check_of(shape)]]
    parts = list(map(_ways, shape.parts))
    if shape.joint == "||":
        return [way for part in parts for way in part]
    ways: list[list[_Check | None]] = [[]]
    for part in parts:
        if len(ways) > 1 and len(part) > 1 and len(ways) * len(part) > _MOST_WAYS:
            return [[*way, None] for way in ways]
        ways = [way + more for way in ways for more in part]
    return ways


class _Column:
    """The ways that ask one question after the same others."""

    def __init__(self) -> None:
        self.ways = 0
        self.by_value: defaultdict[Value, int] = defaultdict(int)

    @cached_property
    def _bounds(self) -> tuple[list[Any], list[int], list[int]]:
        """The values in order, and for each place the ways before it and from it on."""
        bounds = sorted(self.by_value)
        ways = [self.by_value[each] for each in bounds]
        return bounds, [0, *accumulate(ways, or_)], [0, *accumulate(reversed(ways), or_)][::-1]

    @cached_property
    def _lengths(self) -> set[int]:
        return {len(str(each)) for each in self.by_value}

    @cached_property
    def _needs(self) -> dict[frozenset[str], int]:
        """Of patterns: some texts, and the ways that fail unless the value has one of them."""
        needs: defaultdict[frozenset[str], int] = defaultdict(int)
        for pattern, ways in self.by_value.items():
            for texts in needs_of(str(pattern)):
                needs[texts] |= ways
        return needs

    @cached_property
    def _sought(self) -> set[str]:
        return {text for texts in self._needs for text in texts}

    def failing(self, relation: str, value: Any) -> int:
        if relation == "matches":
            found = set(filter(value.casefold().__contains__, self._sought))
            return reduce(or_, compress(self._needs.values(), map(found.isdisjoint, self._needs)), 0)
        equal = self.by_value.get(value, 0)
        if relation == "!=":
            return equal
        if relation == "startsWith":
            for length in self._lengths:
                equal |= self.by_value.get(value[:length], 0)
        if relation[0] not in "<>":
            return self.ways & ~equal
        bounds, before, after = self._bounds
        place = bisect_left(bounds, value)
        beyond = (after if relation[0] == ">" else before)[place]
        return beyond & ~equal if relation.endswith("=") else beyond | equal


class RuleIndex:
    def __init__(self, shapes: Sequence[Shape]) -> None:
        self._owners: list[int] = []  # the condition of each way
        columns: defaultdict[tuple[_Question, tuple[_Question, ...]], _Column] = defaultdict(_Column)
        for number, shape in enumerate(shapes):
            for way in _ways(shape):
                bit = 1 << len(self._owners)
                self._owners.append(number)
                earlier: tuple[_Question, ...] = ()
                for question, values in _understood(way):
                    if not (column := columns[question, earlier]).ways & bit:
                        column.ways |= bit
                        for value in values:
                            column.by_value[value] |= bit
                    if not (question.of_text and ".".join(question.path) in _ALWAYS_TEXT):
                        earlier = tuple(sorted({*earlier, question}))
        # The widest first, since what they rule out is not looked at again.
        self._columns = sorted(columns.items(), key=lambda each: -each[1].ways.bit_count())

    def candidates(self, variables: dict[str, Any]) -> list[int]:
        """Their positions, in order. A variable that is left out rules nothing out."""
        left = (1 << len(self._owners)) - 1
        for (question, earlier), column in self._columns:
            if left & column.ways:
                values = [each.value_in(variables) for each in (question, *earlier)]
                if _ABSENT not in values:
                    left &= ~column.failing(question.relation, values[0])
        return list(dict.fromkeys([self._owners[each.start()] for each in _ONE.finditer(f"{left:b}"[::-1])]))


def _understood(way: Sequence[_Check | None]) -> Iterator[_Check]:
    return filter(None, takewhile(bool, way))


def shadows(shapes: Sequence[Shape]) -> dict[int, int]:
    """For each condition that is never the first to hold, an earlier one that holds whenever it does."""
    rule_index, found = RuleIndex(shapes), {}
    for number, shape in enumerate(shapes):
        actions = [
            values[0]
            for (path, relation, _), values in _understood(_ways(shape)[0])
            if path == ("action",) and relation in ("in", "startsWith")
        ]
        others = rule_index.candidates({"action": actions[0]}) if actions else range(number)
        first = next((each for each in others if each < number and implies(shape, shapes[each])), None)
        if first is not None:
            found[number] = first
    return found
