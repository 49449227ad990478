"""A rule's `when`: CEL, held to a stricter standard so that a doubt never reads as "no match"."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

import cel

from handraise.core.exact_json import is_number
from handraise.core.request import Request, options_of
from handraise.core.spelling import nearest

VARIABLES = (
    "agent", "kind", "action", "title", "args", "before", "context", "signals", "options", "suggested",
    "reasoning", "goal", "trigger", "risk", "confidence", "task", "requester", "undo_for", "scanned",
)  # fmt: skip
_TYPE_NAMES = {"int", "uint", "double", "bool", "string", "bytes", "list", "map", "type", "null_type"}

_TOKEN = re.compile(
    r"""//[^\n]*|[bB]?[rR](?:\"\"\".*?\"\"\"|'''.*?'''|"[^"]*"|'[^']*')"""
    r"""|[bB]?(?:\"\"\"(?:\\.|.)*?\"\"\"|'''(?:\\.|.)*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
    r"""|(?:\d+\.\d+|\d+)[eE][+-]?\d+|\d+\.\d+|\w+|&&|\|\||[=!<>]=|\.\?|\[\?|\S""",
    re.DOTALL,
)
_BOUND = re.compile(r"\.\s*(?:all|exists|exists_one|existsOne|map|filter)\s*\(\s*(\w+)\s*,")
_STRICT = {"==": "strictEquals", "!=": "!strictEquals", "in": "strictIn"}
_SEPARATORS = {"&&", "||", "?", ":", ","}


class Unjudgeable(Exception):
    """The condition is neither true nor false for this request."""


class Condition:
    def __init__(self, source: str) -> None:
        """Raises ValueError, with the cause, if `source` is not a condition over a request."""
        try:
            names = cel.compile(source).variables()
        except ValueError as error:
            cause = str(error).partition("ERROR: <input>:")[2].splitlines()[:1] or [str(error)]
            raise ValueError(f"this is not valid CEL (at {cause[0]})") from None
        for name in set(names) - {*VARIABLES, *_TYPE_NAMES, *_BOUND.findall(source)}:
            raise ValueError(f"{name!r} is not a field of a request; {nearest(name, VARIABLES)}")
        tokens = [token for token in _TOKEN.findall(source) if not token.startswith("//")]
        self.names = frozenset(names) & frozenset(VARIABLES)
        self._program = cel.compile(_strict(iter(tokens)))


class Facts:
    """One request, as conditions see it."""

    def __init__(self, agent: str, request: Request, args: Mapping[str, Any], names: frozenset[str]) -> None:
        special = {
            "agent": agent,
            "args": dict(args),
            "options": [each.label for each in options_of(request)],
        }
        variables = {
            name: _plain(special[name] if name in special else getattr(request, name)) for name in names
        }
        # A list shared with the comparisons, and not an exception, since CEL may swallow one.
        doubts: list[str] = []
        self._doubts = doubts
        self._context = cel.Context(
            variables=variables,
            functions={
                "strictEquals": lambda left, right: _equals(left, right, doubts),
                "strictIn": lambda item, items: _contains(item, items, doubts),
            },
        )

    def satisfy(self, condition: Condition) -> bool:
        try:
            result = condition._program.execute(self._context)
        except KeyError as error:
            raise Unjudgeable(f"it reads the key {error}, which the request lacks") from None
        except TypeError:
            raise Unjudgeable(
                "it mixes different types, such as text and a number (in arithmetic, write double(x) * 2.0)"
            ) from None
        except Exception as error:
            raise Unjudgeable(str(error)) from None
        if self._doubts:
            raise Unjudgeable(self._doubts[0])
        if not isinstance(result, bool):
            raise Unjudgeable(f"it gives a {type(result).__name__}, not true or false")
        return result


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    too_big = isinstance(value, int) and abs(value) >= 2**63
    return float(value) if isinstance(value, Decimal) or too_big else value


def _sort(value: Any) -> str:
    if is_number(value):
        return "a number"
    return {bool: "true or false", str: "text", list: "a list", dict: "a map"}.get(
        type(value), "another type"
    )


def _equals(left: Any, right: Any, doubts: list[str]) -> bool:
    if any(isinstance(side, float) and side != side for side in (left, right)):
        doubts.append("it compares NaN")
    elif left is not None and right is not None and _sort(left) != _sort(right):
        doubts.append(f"it holds {_sort(left)} against {_sort(right)}")
    elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        return all(_equals(one, other, doubts) for one, other in zip(left, right, strict=True))
    elif isinstance(left, dict) and isinstance(right, dict) and left.keys() == right.keys():
        return all(_equals(left[key], right[key], doubts) for key in left)
    return bool(left == right)


def _contains(item: Any, items: Any, doubts: list[str]) -> bool:
    if not isinstance(items, list | dict):
        doubts.append(f"it looks for a value in {_sort(items)}, not in a list or a map")
        return False
    among: list[str] = []
    if any(_equals(item, each, among) and _sort(each) == _sort(item) for each in items):
        return True
    doubts += among[:1]
    return False


def _strict(tokens: Iterator[str]) -> str:
    """The expression up to its closing bracket, with ==, != and `in` turned into calls.

    CEL answers `"600" == 600` with a plain false, which would let a request fall to a laxer rule.
    """
    done: list[str] = []
    operand: list[str] = []
    call = ""

    def relation() -> str:
        return f"{call}{' '.join(operand)})" if call else " ".join(operand)

    for token in tokens:
        if token in (")", "]", "}"):
            return " ".join([*done, relation(), token])
        if token in ("(", "[", "[?", "{"):
            operand.append(f"{token} {_strict(tokens)}")
        elif token in _SEPARATORS:
            done += [relation(), token]
            operand, call = [], ""
        elif token in _STRICT:
            operand, call = [], f"{_STRICT[token]}({relation()}, "
        elif call and token in ("<", "<=", ">", ">="):
            operand, call = [relation(), token], ""
        else:
            operand.append(token)
    return " ".join([*done, relation()])
