"""Whether a WHERE can leave any row out, whatever the table holds."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import pairwise, product
from typing import Any

from sqlglot import exp

from handraise.util.sql.arithmetic import RELATIONS, constant_truth

_MOST_STEPS = 50_000
_OPPOSITES: dict[type, type] = {exp.NEQ: exp.EQ, exp.GTE: exp.LT, exp.LTE: exp.GT}

# A made-up row: a value for each column that is held against literals, and a truth for each other test.
Row = dict[tuple[str, type], Any]
Check = Callable[[Row], bool]


def restricts(condition: exp.Expr | None, table: exp.Expr) -> bool:
    """True if some row of `table` fails it. A test that does not depend on the row is taken to pass."""
    if condition is None:
        return False
    rows = _Rows(table)
    passes = rows.check(condition, True)
    samples = [_samples(kind, literals) for (_, kind), literals in rows.literals.items()]
    tried: Iterator[tuple[Any, ...]] = product(*samples)
    # Past the limit, the two rows at its ends stand for the rest.
    if math.prod(map(len, samples)) * rows.tests > _MOST_STEPS:
        tried = (tuple(each[end] for each in samples) for end in (0, -1))
    return any(not passes(dict(zip(rows.literals, values, strict=True))) for values in tried)


def condition_of(statement: exp.Expr) -> exp.Expr | None:
    where = statement.args.get("where")
    return where.this if where else None


def _samples(kind: type, literals: set[Any]) -> list[Any]:
    """Each literal, and a value in each gap between them."""
    known = sorted(literals)
    if kind is bool:
        return [False, True]
    if kind is str:
        return ["", *known, *(f"{each}\0" for each in known)]
    return [known[0] - 1, *known, *((low + high) / 2 for low, high in pairwise(known)), known[-1] + 1]


def _literal(node: exp.Expr) -> str | Decimal | None:
    node = node.unnest()
    if node.is_string:
        return node.name
    return Decimal(node.to_py()) if node.is_number else None


class _Rows:
    def __init__(self, table: exp.Expr) -> None:
        self.literals: defaultdict[tuple[str, type], set[Any]] = defaultdict(set)
        self.tests = 0
        self._table = table

    def check(self, node: exp.Expr, wanted: bool) -> Check:
        """Whether `node` can come out as `wanted`, for a row."""
        node = node.unnest() if isinstance(node, exp.Paren) else node
        if isinstance(node, exp.Not):
            return self.check(node.this, not wanted)
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Boolean):
            return self.check(node.this, (wanted == node.expression.this) != bool(node.args.get("negate")))
        if isinstance(node, exp.And | exp.Or):
            parts = [self.check(each, wanted) for each in node.flatten()]
            joint = all if isinstance(node, exp.And) == wanted else any
            return lambda row: joint(each(row) for each in parts)
        self.tests += 1
        test = self._test(node)
        return (lambda row: True) if test is None else (lambda row: test(row) == wanted)

    def _test(self, node: exp.Expr) -> Check | None:
        if isinstance(node, exp.Boolean):
            return lambda row: node.this
        relation = RELATIONS.get(type(node))
        left, right = (_literal(node.this), _literal(node.expression)) if relation else (None, None)
        if relation and isinstance(left, Decimal) and isinstance(right, Decimal):
            return lambda row: relation(left, right)
        if not self._reads_the_row(node) or self._is_vain(node):
            return None
        if (constant := constant_truth(node)) is not None:
            return lambda row: constant
        if relation and (literal := right if left is None else left) is not None:
            key = (node.this if left is None else node.expression).unnest().sql().lower(), type(literal)
            self.literals[key].add(literal)
            return lambda row: relation(row[key], right) if left is None else relation(left, row[key])
        is_opposite = bool(node.args.get("negate")) != (type(node) in _OPPOSITES)
        plain = _OPPOSITES.get(type(node), type(node))(**node.copy().args | {"negate": None})
        self.literals[truth := (plain.sql().lower(), bool)].add(True)
        return lambda row: row[truth] != is_opposite

    def _reads_the_row(self, node: exp.Expr) -> bool:
        own, outer = self._table.alias_or_name.lower(), node.parent_select
        correlated = {}
        for column in node.find_all(exp.Column):
            query = column.parent_select
            if query is outer:
                if column.table.lower() in ("", own):
                    return True
            elif query and column.table.lower() == own:
                correlated[id(query)] = query
        # Only those directly inside, or the deeper ones would be judged again at each level.
        return any(
            own not in {each.alias_or_name.lower() for each in query.find_all(exp.Table)}
            and restricts(condition_of(query), self._table)
            for query in correlated.values()
            if query.parent_select is outer
        )

    def _is_vain(self, node: exp.Expr) -> bool:
        """id = id, name LIKE '%', or id IN (SELECT id FROM the same table)."""
        if isinstance(node, exp.Like | exp.ILike) and node.expression.is_string:
            return set(node.expression.name) == {"%"}
        if isinstance(node, exp.Case | exp.Coalesce | exp.Xor | exp.If):
            return True
        if not isinstance(node, exp.Predicate) or not isinstance(node.this, exp.Expr):
            return False
        if node.this.unnest().find(exp.Predicate, exp.Connector) and not node.this.find(exp.Query):
            return True  # a truth that is compared again
        mine = self._names(node.this)
        others = [each for each in node.iter_expressions() if each is not node.this]
        if not (query := next(filter(None, (each.find(exp.Select) for each in others)), None)):
            return any(
                self._names(each) == mine and (bool(mine) or isinstance(node, exp.In)) for each in others
            )
        return self._gives_every_row(query)

    def _names(self, node: exp.Expr) -> set[tuple[str, str]]:
        own = self._table.alias_or_name
        return {((each.table or own).lower(), each.name.lower()) for each in node.find_all(exp.Column)}

    def _gives_every_row(self, query: exp.Select) -> bool:
        if (
            query.args.get("limit")
            or query.args.get("having")
            or any(e.find(exp.AggFunc) for e in query.selects)
        ):
            return False
        source = query.args["from_"].this if query.args.get("from_") else None
        if source is None or restricts(condition_of(query), source):
            return False
        if isinstance(source, exp.Table) and source.name.lower() == self._table.name.lower():
            return not query.args.get("joins")
        named = (
            each.this for each in query.root().find_all(exp.CTE) if each.alias.lower() == source.name.lower()
        )
        inner = source.unnest() if isinstance(source, exp.Subquery) else next(named, None)
        return isinstance(inner, exp.Select) and inner is not query and self._gives_every_row(inner)
