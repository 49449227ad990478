"""What can be told of a condition without a request: its shape, and what else it makes true."""

import operator
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from handraise.routing.cel.lexer import Tokens, closing, is_field, pattern_of, split, text_of, tokens_of


class Test(NamedTuple):
    """`subject` against literals. With the relation "", `subject` is all of it and is not understood."""

    subject: str
    relation: str = ""
    values: tuple[str | Decimal, ...] = ()


class Both(NamedTuple):
    joint: Literal["&&", "||"]
    parts: tuple["Shape", ...]


Shape = Test | Both
ALWAYS = Test("true")

_ORDER: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_MIRROR = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


def shape_of(tokens: Tokens) -> Shape:
    if len(split(tokens, "?")) > 1:
        return Test(" ".join(tokens))
    joint: Literal["&&", "||"]
    for joint in ("||", "&&"):
        if len(parts := split(tokens, joint)) > 1:
            return Both(joint, tuple(map(shape_of, parts)))
    if tokens[0] == "(" and closing(tokens, 0) == len(tokens) - 1:
        return shape_of(tokens[1:-1])
    return _test(tokens) or Test(" ".join(tokens))


def _test(tokens: Tokens) -> Test | None:
    relations = [(each, sides) for each in (*_MIRROR, "in") if len(sides := split(tokens, each)) > 1]
    match relations, list(tokens):
        case [], [*subject, ".", "startsWith", "(", literal, ")"] if subject[0] != "!":
            prefix = text_of(literal)
            return None if prefix is None else Test(" ".join(subject), "startsWith", (prefix,))
        case [], [*subject, ".", "matches", "(", literal, ")"] if subject[0] != "!":
            pattern = pattern_of(literal)
            return None if pattern is None else Test(" ".join(subject), "matches", (pattern,))
        case [("in", [subject, ["[", *inside, "]"]])], _:
            values = [_literal(each) for each in split(inside, ",")]
            known = tuple(each for each in values if each is not None)
            return Test(" ".join(subject), "in", known) if len(known) == len(values) else None
        case [(relation, [left, right])], _ if relation != "in":
            if (value := _literal(right)) is None:
                left, relation, value = right, _MIRROR[relation], _literal(left)
            if value is not None:
                return Test(" ".join(left), "in" if relation == "==" else relation, (value,))
    return None


def _literal(tokens: Tokens) -> str | Decimal | None:
    if re.fullmatch(r"-?\d+(\.\d+)?", text := "".join(tokens)):
        return Decimal(text)
    return text_of(text) if len(tokens) == 1 else None


def reads_arguments_first(shape: Shape) -> bool:
    """Whether, judged from the left, it can come to `args` before it has narrowed the action."""
    if isinstance(shape, Test):
        return _first_read(shape) == "args"
    for part in shape.parts:
        if reads_arguments_first(part):
            return True
        if shape.joint == "&&" and _narrows_action(part):
            break
    return False


def _first_read(test: Test) -> str | None:
    tokens = tokens_of(test.subject)
    names = (each for n, each in enumerate(tokens) if each in ("action", "args") and not is_field(tokens, n))
    return next(names, None)


def _narrows_action(shape: Shape) -> bool:
    if isinstance(shape, Test):
        return _first_read(shape) == "action" and shape.relation != "!="
    return (any if shape.joint == "&&" else all)(map(_narrows_action, shape.parts))


def implies(narrow: Shape, wide: Shape) -> bool:
    """True only where `wide` is sure to hold whenever `narrow` does."""
    if wide in (ALWAYS, narrow):
        return True
    if isinstance(wide, Both) and wide.joint == "&&":
        return all(implies(narrow, each) for each in wide.parts)
    if isinstance(narrow, Both) and narrow.joint == "||":
        return all(implies(each, wide) for each in narrow.parts)
    if isinstance(narrow, Test) and narrow.relation == "in" and len(narrow.values) > 1:
        return all(implies(narrow._replace(values=(each,)), wide) for each in narrow.values)
    if isinstance(wide, Both) and any(implies(narrow, each) for each in wide.parts):
        return True
    if isinstance(narrow, Both):
        return any(implies(each, wide) for each in narrow.parts)
    return isinstance(wide, Test) and narrow.subject == wide.subject and _within(narrow, wide)


def _within(narrow: Test, wide: Test) -> bool:
    if not (narrow.values and wide.values) or type(narrow.values[0]) is not type(wide.values[0]):
        return False
    if "matches" in (narrow.relation, wide.relation):
        return False
    mine, theirs = narrow.values[0], wide.values[0]
    if wide.relation == "startsWith":
        return narrow.relation in ("in", "startsWith") and str(mine).startswith(str(theirs))
    if wide.relation in ("in", "!="):
        return narrow.relation == "in" and (mine in wide.values) == (wide.relation == "in")
    same_way = narrow.relation == "in" or narrow.relation[0] == wide.relation[0]
    at_the_edge = mine == theirs and narrow.relation in ("<", ">")
    return same_way and (at_the_edge or _ORDER[wide.relation](mine, theirs))
