"""Tests that name a column and yet do not depend on it, such as `id * 0 = 0` or `abs(id) >= 0`."""

import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from typing import Any

from sqlglot import exp

RELATIONS: dict[type, Callable[[Any, Any], bool]] = {
    exp.EQ: operator.eq, exp.NEQ: operator.ne, exp.GT: operator.gt, exp.GTE: operator.ge,
    exp.LT: operator.lt, exp.LTE: operator.le,
}  # fmt: skip
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    exp.Add: operator.add, exp.Sub: operator.sub, exp.Mul: operator.mul, exp.Div: operator.truediv,
    exp.Mod: operator.mod, exp.Pow: operator.pow, exp.Abs: abs, exp.Length: abs,
    exp.Sign: lambda value: value.compare(0),
}  # fmt: skip
_OPERATIONS: dict[type, Callable[..., Any]] = {
    **RELATIONS, **_ARITHMETIC, exp.Neg: operator.neg, exp.Paren: lambda value: value,
    exp.Between: lambda value, low, high: low <= value <= high, exp.In: lambda value, *among: value in among,
}  # fmt: skip
_USUAL = (0, 1, -1, 2, 7, 10**12 + 1, -(10**12))
_MOST_LITERALS = 3


def constant_truth(test: exp.Expr) -> bool | None:
    """Its result, if it does arithmetic and that is the same for all the whole numbers that are tried."""
    if not test.find(*_ARITHMETIC) or not all(map(_is_computable, test.walk(prune=_is_leaf))):
        return None
    results = set()
    for row in _rows(test):
        with suppress(ArithmeticError):  # such as a division by zero
            results.add(bool(_value(test, row)))
        if len(results) > 1:
            return None
    return results.pop() if results else None


def _is_leaf(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column | exp.Literal)


def _is_computable(node: exp.Expr) -> bool:
    return type(node) in _OPERATIONS or (_is_leaf(node) and not node.is_string)


def _rows(test: exp.Expr) -> Iterator[dict[str, Decimal]]:
    """With all columns equal, and with each unlike the next."""
    names = sorted({each.name.lower() for each in test.find_all(exp.Column)})
    values = [Decimal(each) for each in _USUAL]
    for literal in islice(test.find_all(exp.Literal), _MOST_LITERALS):
        with suppress(ArithmeticError):
            values += [Decimal(literal.name).to_integral_value() + step for step in (-1, 0, 1)]
    for stride in (0, 1) if len(names) > 1 else (0,):
        for start in range(len(values)):
            yield {name: values[(start + stride * at) % len(values)] for at, name in enumerate(names)}


def _value(node: exp.Expr, row: dict[str, Decimal]) -> Decimal:
    if isinstance(node, exp.Column):
        return row[node.name.lower()]
    if isinstance(node, exp.Literal):
        return Decimal(node.name)
    given = (node.args.get(each) for each in ("this", "expression", "low", "high"))
    operands = [*filter(None, given), *node.expressions]
    return Decimal(_OPERATIONS[type(node)](*(_value(each, row) for each in operands)))
