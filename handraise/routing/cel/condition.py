"""`when` and `from`: CEL, held to a stricter standard so that a doubt never reads as "no match"."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timezone
from decimal import Decimal
from importlib import import_module
from operator import attrgetter
from typing import Any
from zoneinfo import ZoneInfo

from handraise.model.plan import plan_facts
from handraise.model.request import Request, options_of
from handraise.routing.cel.functions import SQL_DIALECTS, calls_in, check_calls
from handraise.routing.cel.implication import shape_of
from handraise.routing.cel.lexer import (
    OPENING,
    TOKEN,
    Tokens,
    closing,
    is_field,
    paths,
    pattern_of,
    split,
    tokens_of,
)
from handraise.routing.cel.rewrite import LOOPS, PEOPLE, Loop, Rewritten
from handraise.util.exact_json import is_number
from handraise.util.imports import without_init
from handraise.util.limits import SQL_LENGTH
from handraise.util.spelling import nearest

with without_init("cel"):  # which loads its own command line: 12 MB in every process
    import cel.cel as cel

VARIABLES = (
    "agent", "kind", "action", "title", "args", "before", "context", "signals", "options", "suggested",
    "reasoning", "goal", "trigger", "risk", "confidence", "task", "requester", "undo_for", "scanned", "now",
    "defaults", "plan",
)  # fmt: skip
MOST_STEPS = 500_000  # in the loops of all the conditions that one request meets

_SQL_STEPS = 1000
_OWN = [name for name in VARIABLES if name not in ("agent", "options", "now")]
_own_values = attrgetter(*_OWN)
_KNOWN = (*VARIABLES, "people", "tables")
_TYPE_NAMES = {"int", "uint", "double", "bool", "string", "bytes", "list", "map", "type", "null_type"}
_BOUND = re.compile(rf"\.\s*(?:{'|'.join(LOOPS)})\s*\(\s*(\w+)\s*,")
_CARRIES_ON = re.compile(r"(?<=\s)(?:[-+*/%<>=!?.\[]|in\b)")

# A table's name and a key in, the row out. It may raise Unjudgeable.
Rows = Callable[[str, Any], Mapping[str, Any] | None]


class Unjudgeable(Exception):
    """The expression has no value for this request."""


class Condition:
    def __init__(self, source: str) -> None:
        """Raises ValueError, with the cause, if `source` is not an expression over a request."""
        _check_comments(source)
        _check_names(source)
        self.tokens = tokens_of(source)
        check_calls(self.tokens)
        _check_patterns(self.tokens)
        if "sql" in self.tokens:  # now, so that no request waits for it
            import_module("handraise.util.sql.effects")
        self.shape = shape_of(self.tokens)
        self.reads = frozenset(path[:2] for path in paths(self.tokens, VARIABLES))
        self.rewritten = Rewritten(self.tokens, VARIABLES, _BOUND.findall(source))
        self.program = _compile(self.rewritten.source)

    @property
    def is_from_directory(self) -> bool:
        """Whether its value comes from rows, with the request used only to pick rows and branches."""
        return bool(self.rewritten.tables) and not _gives_request(self.tokens)


def _gives_request(tokens: Tokens) -> bool:
    # What comes before a `?` only picks a branch.
    for branch in (split(each, "?")[-1] for each in split(tokens, ":")):
        index, in_row = 0, False
        while index < len(branch):
            token = branch[index]
            if token in OPENING:
                end = closing(branch, index)
                picks = (in_row and token == "[") or branch[index - 1 : index] == ["filter"]
                if not picks and _gives_request(branch[index + 1 : end]):
                    return True
                index = end
            elif not is_field(branch, index) and token != ".":
                if token in VARIABLES:
                    return True
                in_row = token in ("people", "tables")
            index += 1
    return False


def _compile(source: str) -> Any:
    try:
        return cel.compile(source)
    except ValueError as error:
        cause = str(error).partition("ERROR: <input>:")[2].splitlines()[:1] or [str(error)]
        raise ValueError(f"this is not valid CEL (at {cause[0]})") from None


def _check_names(source: str) -> None:
    for name in set(_compile(source).variables()) - {*_KNOWN, *_TYPE_NAMES, *_BOUND.findall(source)}:
        raise ValueError(f"{name!r} is not a field of a request; {nearest(name, _KNOWN)}")


def _check_patterns(tokens: Tokens) -> None:
    for _, name, arguments, _ in calls_in(tokens):
        if name == "matches" and len(arguments[0]) == 1 and pattern_of(arguments[0][0]) is not None:
            try:
                cel.compile(f'"".matches({arguments[0][0]})').execute(cel.Context())
            except RuntimeError as error:
                cause = str(error).rpartition("error: ")[2].partition(". Check")[0]
                raise ValueError(f"{arguments[0][0]} is not a valid pattern ({cause})") from None


def _check_comments(source: str) -> None:
    """YAML joins the lines of a wrapped value, so a comment takes the next line with it."""
    for token in TOKEN.finditer(source):
        if not token[0].startswith("//"):
            continue
        hidden = [token[0][each.start() :] for each in re.finditer(r"&&|\|\|", token[0])]
        for each in _CARRIES_ON.finditer(token[0]):
            with suppress(ValueError):
                _check_names(source[: token.start()] + source[token.start() + each.start() :])
                hidden.append(token[0][each.start() :])
        if hidden:
            raise ValueError(
                f"a // comment hides {max(hidden, key=len).strip()!r}, since YAML joins wrapped lines;"
                " move the comment to a # line above the key"
            )


def sent(agent: str, request: Request, args: Mapping[str, Any]) -> dict[str, Any]:
    """The variables that are the request's own values."""
    values = dict(zip(_OWN, _own_values(request), strict=True))
    values.update(agent=agent, args=args, plan=plan_facts(request, args))
    return values


class Facts:
    """One request, as these conditions see it. `now` is when it was made, in the config's time zone."""

    def __init__(
        self,
        agent: str,
        request: Request,
        args: Mapping[str, Any],
        now: datetime,
        rows: Rows,
        conditions: Iterable[Condition],
    ) -> None:
        reads = {path for each in conditions for path in each.reads}
        values, variables = sent(agent, request, args), {}
        for name in {path[0] for path in reads}:
            value = values.get(name)
            if name not in values:
                value = _with_offset(now) if name == "now" else [each.label for each in options_of(request)]
            if (name,) not in reads and isinstance(value, dict):
                value = {key: item for key, item in value.items() if (name, key) in reads}
            variables[name] = _plain(value)
        run = self._run = _Run(variables, rows)
        functions: dict[str, Callable[..., Any]] = {
            "strictEquals": run.equals,
            "strictIn": run.contains,
            "metered": run.metered,
            "gather": run.gather,
            "gathered": lambda _, loop: run.gathered.pop(loop),
            "row": run.row,
            "hasRow": lambda key, table: run.find(key, table) is not None,
            "inZone": run.in_zone,
            "sql": run.sql,
        }
        self._context = cel.Context(variables=variables, functions=functions)

    def value_of(self, condition: Condition) -> Any:
        doubts, result = self._run.doubts, None
        self._run.loops, self._run.roles = (
            condition.rewritten.loops,
            set() if "roles" in condition.tokens or "sql" in condition.tokens else None,
        )
        try:
            result = condition.program.execute(self._context)
        except KeyError as error:
            doubts.append(f"it reads the key {error}, which the request or the row lacks")
        except TypeError:
            doubts.append(
                "it mixes different types, such as text and a number (in arithmetic, write double(x) * 2.0)"
            )
        except Exception as error:
            doubts.append(str(error))
        if doubts:
            raise Unjudgeable(doubts[0])
        return result

    def satisfy(self, condition: Condition) -> bool:
        if not isinstance(result := self.value_of(condition), bool):
            raise Unjudgeable(f"it gives a {type(result).__name__}, not true or false")
        return result

    def names_from(self, expression: Condition) -> list[str]:
        value = self.value_of(expression)
        names = [each for each in (value if isinstance(value, list) else [value]) if each is not None]
        for each in names:
            if not isinstance(each, str):
                raise Unjudgeable(f"`from` gives {_sort(each)}, not a person, a role or a list of them")
        return names


class _Run:
    """What rewritten CEL calls. These note a doubt and do not raise, since CEL may swallow an exception."""

    def __init__(self, variables: Mapping[str, Any], rows: Rows) -> None:
        self.doubts: list[str] = []
        self.loops: list[Loop] = []
        self.roles: set[str] | None = None  # those of the people who were read, and the names in SQL
        self.gathered: dict[int, list[Any]] = {}
        self._variables, self._rows = variables, rows
        self._steps = 0
        self._parsed: set[str] = set()
        self._weights: dict[tuple[str, ...], int] = {}
        self._heaviest: dict[str, int] = {}  # by a loop's variable: the weight of its largest item

    def _afford(self, steps: int) -> bool:
        self._steps += steps
        if self._steps > MOST_STEPS and not self.doubts:
            self.doubts.append(
                f"its loops would take more than {MOST_STEPS:,} steps (send fewer items, or a total)"
            )
        return not self.doubts

    def metered(self, items: Any, number: int) -> Any:
        """A loop is paid for before it runs, and gets no items if it costs too much."""
        loop, self.gathered[number] = self.loops[number], []
        if not isinstance(items, list | dict):
            return items
        if not self._afford(len(items) * (loop.steps + sum(map(self._weight_at, loop.reads)))):
            return []
        weights = [_weight(each) for each in items]
        self._heaviest[loop.variable] = max([self._heaviest.get(loop.variable, 0), *weights])
        return items if self._afford(sum(weights)) else []

    def _weight_at(self, path: tuple[str, ...]) -> int:
        if path not in self._weights:
            value = self._variables.get(path[0])
            for key in path[1:]:
                value = value.get(key) if isinstance(value, dict) else None
            self._weights[path] = _weight(value)
        return max(self._weights[path], self._heaviest.get(path[0], 0))

    def gather(self, number: int, item: Any) -> bool:
        self.gathered[number].append(item)
        return True

    def _as_role(self, value: Any) -> Any:
        """Roles, like SQL's verbs and tables, are in lower case, and match in any."""
        if self.roles and isinstance(value, list):
            return [self._as_role(each) for each in value]
        return (
            value.casefold()
            if self.roles and isinstance(value, str) and value.casefold() in self.roles
            else value
        )

    def equals(self, left: Any, right: Any) -> bool:
        return _equals(self._as_role(left), self._as_role(right), self.doubts)

    def contains(self, item: Any, items: Any) -> bool:
        if not isinstance(items, list | dict):
            self.doubts.append(f"it looks for a value in {_sort(items)}, not in a list or a map")
            return False
        if isinstance(items, list):
            item, items = self._as_role(item), self._as_role(items)
        if isinstance(item, str) and item in items:
            return True
        among: list[str] = []
        if self.loops and not self._afford(2 * len(items)):
            return False
        if any(_equals(item, each, among) and _sort(each) == _sort(item) for each in items):
            return True
        self.doubts += among[:1]
        return False

    def find(self, key: Any, table: str) -> Mapping[str, Any] | None:
        try:
            return None if key is None else self._rows(table, key)
        except Unjudgeable as doubt:
            self.doubts.append(str(doubt))
            return None

    def row(self, key: Any, table: str) -> dict[str, Any]:
        if (found := self.find(key, table)) is None:
            where = "people" if table == PEOPLE else f"the table {table}"
            self.doubts.append(
                f"it looks in {where} for a value that is not set, such as a missing requester"
                if key is None
                else f"there is no {str(key)[:80]!r} in {where}"
            )
        elif table == PEOPLE and self.roles is not None:
            self.roles.update(found["roles"])
        return dict(found or {})

    def sql(self, text: Any, dialect: Any = None) -> dict[str, Any]:
        from handraise.util.sql.effects import effects_of

        known = SQL_DIALECTS.get(str(dialect).lower())
        if not isinstance(text, str):
            self.doubts.append(f"sql() takes text, not {_sort(text)}")
        elif dialect is not None and known is None:
            self.doubts.append(f"sql() knows no dialect {str(dialect)[:40]!r}")
        elif text not in self._parsed:
            self._parsed.add(text)
            self._afford(_SQL_STEPS + 8 * min(len(text), SQL_LENGTH))
        effects = effects_of("" if self.doubts else text, known)
        if self.roles is not None:
            self.roles.update(effects.statements, effects.tables)
        return effects._asdict() | {"statements": list(effects.statements), "tables": list(effects.tables)}

    def in_zone(self, moment: Any, zone: Any) -> Any:
        try:
            return _with_offset(moment.astimezone(ZoneInfo(zone)))
        except (AttributeError, KeyError, OSError, TypeError, ValueError):
            self.doubts.append(f"it needs a time and a time zone such as Europe/Berlin, not {zone!r}")
            return moment


def _with_offset(moment: datetime) -> datetime:
    """The library takes no named zone."""
    offset = moment.utcoffset()
    return moment if offset is None else moment.replace(tzinfo=timezone(offset))


def _weight(value: Any) -> int:
    """The steps that it takes to copy a value."""
    if isinstance(value, dict):
        return 1 + len(value) + sum(map(_weight, value.values()))
    if isinstance(value, list):
        return 1 + sum(map(_weight, value))
    return 1 + len(value) // 100 if isinstance(value, str) else 1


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
