"""What `sql()` says in a condition, and the query that counts the rows which a change meets."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from sqlglot import Dialect, exp

from handraise.util.sql.parsing import DIALECTS, Reading, readings_of
from handraise.util.sql.where import condition_of, restricts

_CHANGES = (exp.Insert, exp.Update, exp.Delete, exp.Merge)
_VERBS: dict[type, str] = {exp.TruncateTable: "truncate", exp.Transaction: "begin", exp.Values: "select"}
# These touch no row that is there. Any other statement but a read is unbounded, unless a WHERE holds it.
_ADDING = (exp.Insert, exp.Create, exp.Transaction, exp.Commit, exp.Rollback, exp.Set, exp.Use, exp.Comment)
_READING_PRAGMAS = {"table_info", "table_xinfo", "table_list", "index_list", "index_info", "foreign_key_list"}
# Built in and harmless, though sqlglot has no class for them.
_PURE = """age cardinality clock_timestamp datetime every field find_in_set format_type json_array_length
json_build_array json_build_object json_each json_valid jsonb_agg jsonb_array_elements jsonb_array_length
jsonb_build_array jsonb_build_object jsonb_each jsonb_typeof julianday make_date now octet_length
pg_database_size pg_relation_size pg_size_pretty pg_total_relation_size pg_typeof printf quote regexp_match
regexp_matches row_to_json to_json to_jsonb total unix_timestamp unixepoch"""


class Effects(NamedTuple):
    reads_only: bool
    statements: tuple[str, ...]
    tables: tuple[str, ...]
    unbounded: bool


# Not empty lists, of which `all` would hold.
_UNKNOWN = Effects(False, ("unknown",), ("unknown",), True)


@lru_cache(maxsize=32)  # several rules ask about one text
def effects_of(text: str, dialect: str | None = None) -> Effects:
    """With no dialect, the worst that any of them makes of it."""
    readings = _readings(text, dialect)
    statements = [each for reading in readings.values() for each in reading]
    if not statements:
        return _UNKNOWN
    try:
        verbs = [[verb for each in reading for verb in _verbs(each)] for reading in readings.values()]
        longest = max(verbs, key=len)
        return Effects(
            reads_only=all(map(_only_reads, statements)),
            statements=(*longest, *sorted({verb for each in verbs for verb in each} - {*longest})),
            tables=tuple(sorted({name for each in statements for name in _tables(each)})),
            unbounded=any(map(_is_unbounded, statements)),
        )
    except Exception:  # a tree that is too deep, or of a shape that no database would take
        return _UNKNOWN


def counting_query(text: str, dialect: str | None = None, column: str = "matched") -> str | None:
    """A SELECT for the rows that the text's changes meet. None if it changes none that are there.

    Raises ValueError if they cannot be counted by reading alone.
    """
    readings = _readings(text, dialect)
    if not readings:
        raise ValueError("the SQL cannot be parsed")
    name, statements = next(iter(readings.items()))
    statements = [each for each in statements if not isinstance(each, exp.Transaction | exp.Commit)]
    changes = [each for statement in statements for each in _changes(statement)]
    counts = [count for each in changes for count in _counts(each)]
    if not counts:
        return None
    if len(changes) > 1 and any(not isinstance(each, exp.TruncateTable | exp.Drop) for each in changes):
        raise ValueError("it has several changes, and each may alter what the next one meets")
    total = " + ".join(f"({each.sql(name, comments=False)})" for each in counts)
    query = f"SELECT {total} AS {column}"
    if not effects_of(query, dialect).reads_only:
        raise ValueError("its condition does more than read")
    return query


def _readings(text: str, dialect: str | None) -> dict[str, Reading]:
    readings = readings_of(text, [dialect] if dialect else DIALECTS)
    # To MySQL alone "id" is text, which would make each such WHERE a constant.
    for statement in () if dialect else readings.get("mysql", ()):
        for each in list(statement.find_all(exp.Literal)):
            if each.is_string and text[each.meta.get("start", len(text)) :][:1] == '"':
                each.replace(exp.column(each.name, quoted=True))
    return readings


def _changes(statement: exp.Expr) -> Iterator[exp.Expr]:
    """Those inside WITH, and then the statement itself unless it is a query."""
    yield from (each.this for each in statement.find_all(exp.CTE) if isinstance(each.this, _CHANGES))
    if not isinstance(statement, exp.Query | exp.Values):
        yield statement


def _verbs(statement: exp.Expr) -> Iterator[str]:
    for each in _changes(statement):
        yield each.name.lower() if isinstance(each, exp.Command) else _VERBS.get(type(each), each.key)
    if isinstance(statement, exp.Query | exp.Values):
        yield "create" if statement.find(exp.Into) else "select"


def _tables(statement: exp.Expr) -> Iterator[str]:
    changed = {id(each.this) for each in statement.find_all(*_CHANGES)}
    for table in statement.find_all(exp.Table):
        if table.name and (table.db or id(table) in changed or not _names_a_query(table)):
            yield table.name.lower()


def _names_a_query(table: exp.Table) -> bool:
    """A name of WITH counts only after its definition, and only in its own statement."""
    node: exp.Expr = table
    while parent := node.parent:
        named = parent.args.get("with_")
        if isinstance(parent, exp.With):
            seen = parent.expressions if parent.recursive else parent.expressions[: node.index]
        else:
            seen = named.expressions if named and named is not node else []
        if any(each.args["alias"].this == table.this for each in seen):
            return True
        node = parent
    return False


def _is_a_look(statement: exp.Expr) -> bool:
    if isinstance(statement, exp.Pragma):
        named = statement.this.this if isinstance(statement.this, exp.EQ) else statement.this
        return named.name.lower() in _READING_PRAGMAS
    return isinstance(statement, exp.Query | exp.Values | exp.Show | exp.Describe | exp.Command)


def _only_reads(statement: exp.Expr) -> bool:
    if not _is_a_look(statement) or statement.find(*_CHANGES, exp.Into, exp.Lock, exp.NextValueFor):
        return False
    # Any other function may write: nextval, pg_terminate_backend, or one of the database's own.
    return isinstance(statement, exp.Pragma) or all(
        each.name.lower() in _pure_functions() and not isinstance(each.parent, exp.Dot)
        for each in statement.find_all(exp.Anonymous)
    )


@cache
def _pure_functions() -> set[str]:
    parsers = [Dialect.get_or_raise(each).parser_class for each in DIALECTS]
    return {name.lower() for each in parsers for name in each.FUNCTIONS} | {*_PURE.split()}


def _is_unbounded(statement: exp.Expr) -> bool:
    for each in _changes(statement):
        if isinstance(each, exp.Update | exp.Delete):
            if not all(restricts(condition_of(each), table) for table in _targets(each)):
                return True
        elif isinstance(each, exp.Merge):
            on_the_rest = any(when.args.get("source") for when in each.find_all(exp.When))
            if on_the_rest or not restricts(each.args.get("on"), each.this):
                return True
        elif not (isinstance(each, _ADDING) or _is_a_look(each)) or each.args.get("replace"):
            return True
    return False


def _targets(change: exp.Expr) -> list[exp.Expr]:
    """MySQL names them apart from the tables that it joins."""
    if isinstance(change, exp.Delete):
        return change.args.get("tables") or [change.this]
    columns = (each.this for each in change.expressions if isinstance(each.this, exp.Column))
    named = {each.table.lower() for each in columns if each.table} - {change.this.alias_or_name.lower()}
    return [exp.table_(each) for each in named] or [change.this]


def _counts(change: exp.Expr) -> Iterator[exp.Select]:
    count = exp.select("COUNT(*)")
    if isinstance(change, exp.TruncateTable) or (change.args.get("kind") == "TABLE" and change.key == "drop"):
        yield from (count.from_(each.copy()) for each in change.find_all(exp.Table))
    elif isinstance(change, exp.Update | exp.Delete):
        if change.args.get("tables") or not change.this or change.this.args.get("joins"):
            raise ValueError("it joins tables")
        rows, condition = exp.select("1").from_(change.this.copy()), condition_of(change)
        others = [change.args["from_"].this] if change.args.get("from_") else change.args.get("using")
        if others:
            joined = exp.select("1").from_(others[0].copy())
            joined.set("joins", [exp.Join(this=each.copy()) for each in others[1:]])
            condition = exp.Exists(this=joined.where(condition and condition.copy()))
        rows = rows.where(condition and condition.copy())
        for clause in ("with_", "limit"):
            rows.set(clause, change.args[clause].copy() if change.args.get(clause) else None)
        yield count.from_(rows.subquery("met"))
    elif isinstance(change, exp.Merge):
        raise ValueError("it is a MERGE")
