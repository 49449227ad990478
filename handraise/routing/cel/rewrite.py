"""Rewrites CEL so that comparisons, loops and lookups call the functions of `condition.Facts`."""

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from handraise.routing.cel.lexer import CLOSING, OPENING, Tokens, closing, is_field, paths, split, text_of

LOOPS = ("all", "exists", "exists_one", "existsOne", "map", "filter")
PEOPLE = ""  # where a table's name is expected

_STRICT = {"==": "strictEquals", "!=": "!strictEquals", "in": "strictIn"}
_SEPARATORS = {"&&", "||", "?", ":", ","}
CLOCK = {"getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear"}
CLOCK |= {"getHours", "getMinutes"}
_MATCH_STEPS = 500  # the library compiles a pattern each time that it is used


class Loop(NamedTuple):
    variable: str
    steps: int  # for each item
    reads: list[tuple[str, ...]]  # the library copies these for each item


class Rewritten:
    def __init__(self, tokens: Tokens, variables: Collection[str], bound: Collection[str]) -> None:
        """`bound` are the variables of its loops. Raises ValueError."""
        self.loops: list[Loop] = []
        self.tables: set[str] = set()
        self.columns: set[tuple[str, str]] = set()
        self._variables = variables
        self._sources = {"people", "tables"} - set(bound)
        self.source = _strict(iter(self._calls(tokens, ())))

    def _calls(self, tokens: Tokens, outer: tuple[str, ...]) -> list[str]:
        done: list[str] = []
        index = 0
        while index < len(tokens):
            token, field = tokens[index], is_field(tokens, index)
            if field and token in (*LOOPS, *CLOCK) and list(tokens[index + 1 : index + 2]) == ["("]:
                end = closing(tokens, index + 1)
                inside = tokens[index + 2 : end]
                if token in LOOPS:
                    over_roles = (
                        list(tokens[index - 3 : index]) == [".", "roles", "."] and PEOPLE in self.tables
                    )
                    done += self._loop(token, _in_any_case(inside) if over_roles else inside, outer)
                else:
                    done += ["inZone", "(", *self._calls(inside, outer), ")", "."] if inside else []
                    done += [token, "(", ")"]
                index = end + 1
            elif token in self._sources and not field:
                index = self._lookup(tokens, index, done, outer)
            else:
                done.append(token)
                index += 1
        return done

    def _loop(self, name: str, inside: Tokens, outer: tuple[str, ...]) -> list[str]:
        first, *rest = split(inside, ",")
        if len(first) != 1 or not all(rest) or len(rest) not in ((1, 2) if name == "map" else (1,)):
            raise ValueError(f"{name} takes a name and an expression, as in args.items.{name}(x, x > 0)")
        variable, number = first[0], str(len(self.loops))
        reads = list(paths(inside, {*self._variables, *outer} - {variable}))
        self.loops.append(Loop(variable, len(inside) + _MATCH_STEPS * inside.count("matches"), reads))
        parts = [self._calls(each, (*outer, variable)) for each in rest]
        start = ["metered", "(", number, ")", "."]
        if name not in ("map", "filter"):
            return [*start, name, "(", variable, ",", *parts[0], ")"]
        # The library copies the result so far for each item, which takes seconds for 4,000 of them.
        keep = parts[0] if name == "filter" or len(parts) > 1 else ["true"]
        gather = ["gather", "(", number, ",", *([variable] if name == "filter" else parts[-1]), ")"]
        body = ["(", *keep, ")", "?", *gather, ":", "true"]
        return [*start, "all", "(", variable, ",", *body, ")", ".", "gathered", "(", number, ")"]

    def _lookup(self, tokens: Tokens, index: int, done: list[str], outer: tuple[str, ...]) -> int:
        """One row is fetched, so a lookup costs the same in a table of any size."""
        table: str | None = PEOPLE
        end = index + 1
        if tokens[index] == "tables":
            table, end = _selected(tokens, end)
        follows = tokens[end] if end < len(tokens) else ""
        if table is None or not (follows == "[" or (done[-1:] == ["in"] and follows != ".")):
            example = "people[requester]" if table == PEOPLE else f"tables.{table or 'NAME'}[args.id]"
            raise ValueError(f"look up one row, as in {example}, or test for it with `in`")
        self.tables.add(table)
        if follows != "[":
            done += ["tableNamed", json.dumps(table, ensure_ascii=False)]
            return end
        last = closing(tokens, end)
        done += ["row", "(", *self._calls(tokens[end + 1 : last], outer), ","]
        done += [json.dumps(table, ensure_ascii=False), ")"]
        if column := _selected(tokens, last + 1)[0]:
            self.columns.add((table, column))
        return last + 1


def _in_any_case(loop: Tokens) -> Tokens:
    """For a loop over a person's roles, which are in lower case: so is the text that is sought in each."""
    tokens = list(loop)
    for index in range(4, len(tokens)):
        name, dot, method, _, literal = tokens[index - 4 : index + 1]
        if (name, dot) == (tokens[0], ".") and (text := text_of(literal)) is not None:
            if method in ("startsWith", "endsWith", "contains"):
                tokens[index] = json.dumps(text.casefold(), ensure_ascii=False)
            elif method == "matches":
                tokens[index] = json.dumps(f"(?i){text}", ensure_ascii=False)
    return tokens


def _selected(tokens: Tokens, index: int) -> tuple[str | None, int]:
    """The name in `.name` or `["name"]`, and the index after it."""
    match tokens[index : index + 3]:
        case [".", name, *rest] if rest != ["("]:
            return name, index + 2
        case ["[", literal, "]"]:
            return text_of(literal) or None, index + 3
    return None, index


def _strict(tokens: Iterator[str]) -> str:
    """The expression up to its closing bracket, with ==, != and `in` turned into calls.

    CEL answers `"600" == 600` with a plain false, which would let a request fall to a laxer rule.
    """
    done: list[str] = []
    operand: list[str] = []
    call = ""

    def relation() -> str:
        return f"{call}{' '.join(operand)})" if call else " ".join(operand)

    previous = ""
    for token in tokens:
        if token in CLOSING:
            return " ".join([*done, relation(), token])
        if token in OPENING:
            operand.append(f"{token} {_strict(tokens)}")
        elif token in _SEPARATORS:
            done += [relation(), token]
            operand, call = [], ""
        elif token in _STRICT:
            operand, call = [], f"{_STRICT[token]}({relation()}, "
        elif previous == "in" and token == "tableNamed":
            call = call.replace(_STRICT["in"], "hasRow", 1)
        elif call and token in ("<", "<=", ">", ">="):
            operand, call = [relation(), token], ""
        else:
            operand.append(token)
        previous = token
    return " ".join([*done, relation()])
