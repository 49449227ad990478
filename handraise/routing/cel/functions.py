"""The functions that a condition may call. The library finds a wrong one only when a request meets it."""

from collections.abc import Iterator

from handraise.routing.cel.lexer import Tokens, closing, is_field, split, text_of
from handraise.routing.cel.rewrite import CLOCK, LOOPS
from handraise.util.spelling import nearest

SQL_FIELDS = ("reads_only", "statements", "tables", "unbounded")
SQL_DIALECTS = {"postgres": "postgres", "postgresql": "postgres", "mysql": "mysql", "sqlite": "sqlite"}

_ONE = ("has", "size", "string", "bytes", "double", "int", "uint", "type", "dyn", "duration", "timestamp")
# With the numbers of arguments that each takes.
FUNCTIONS: dict[str, tuple[int, ...]] = dict.fromkeys(_ONE, (1,)) | {"sql": (1, 2)}
METHODS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("size", "getSeconds", "getMilliseconds", "hasValue", "value", "none"), (0,)),
    **dict.fromkeys(("contains", "startsWith", "endsWith", "matches"), (1,)),
    **dict.fromkeys(("of", "ofNonZeroValue", "or", "orValue"), (1,)),
    **dict.fromkeys(sorted(CLOCK), (0, 1)),
    **dict.fromkeys(LOOPS, (2, 3)),
}


def check_calls(tokens: Tokens) -> None:
    """Raises ValueError."""
    for index, name, arguments, end in calls_in(tokens):
        is_method = is_field(tokens, index)
        known, others = (METHODS, FUNCTIONS) if is_method else (FUNCTIONS, METHODS)
        if name not in known:
            form = f"{name}(x)" if is_method else f"x.{name}(…)"
            advice = f"write {form}" if name in others else nearest(name, list(known))
            raise ValueError(f"there is no function {'.' * is_method}{name}(); {advice}")
        if len(arguments) not in known[name] and name not in LOOPS:
            counts = " or ".join(map(str, known[name]))
            raise ValueError(f"{name}() takes {counts} between its brackets, not {len(arguments)}")
        if name == "sql":
            _check_sql(arguments, tokens[end + 1 : end + 3])


def calls_in(tokens: Tokens) -> Iterator[tuple[int, str, list[list[str]], int]]:
    """Where each starts, its name, its arguments, and where its bracket closes."""
    for index, name in enumerate(tokens[:-1]):
        if tokens[index + 1] == "(" and name.isidentifier() and name != "in":
            end = closing(tokens, index + 1)
            yield index, name, list(filter(None, split(tokens[index + 2 : end], ","))), end


def _check_sql(arguments: list[list[str]], after: Tokens) -> None:
    if after and after[0] == "." and after[1] not in SQL_FIELDS:
        raise ValueError(f"sql() has no field {after[1]!r}; {nearest(after[1], SQL_FIELDS)}")
    dialect = text_of("".join(arguments[1])) if arguments[1:] else None
    if dialect is not None and dialect.lower() not in SQL_DIALECTS:
        raise ValueError(f"sql() knows no dialect {dialect!r}; {nearest(dialect, list(SQL_DIALECTS))}")
