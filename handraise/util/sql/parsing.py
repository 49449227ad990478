"""SQL text as each database would read it. They disagree on where a string or a comment ends."""

import logging
import re
from collections.abc import Sequence

from sqlglot import Dialect, exp
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from handraise.util.limits import SQL_LENGTH

# It quotes the text whenever it meets a statement that it does not know.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)

DIALECTS = ("postgres", "mysql", "sqlite")

_RUN_BY_MYSQL = re.compile(r"/\*M?!")
_EXPLAIN_OPTIONS = re.compile(r"\s*(?:\([\w\s,]*\)|(?:(?:analy[sz]e|verbose|query\s+plan)\s+)*)", re.I)
# With one of these, text can start a statement, call a function, store a result or widen a WHERE.
_TELLING = (TokenType.SEMICOLON, TokenType.L_PAREN, TokenType.INTO, TokenType.OR)

_SPARE_NODES = 2000

Reading = list[exp.Expr]


def readings_of(text: str, dialects: Sequence[str]) -> dict[str, Reading]:
    """The statements, for each dialect that takes the text. Empty if nobody can say what it does."""
    if len(text) > SQL_LENGTH or "\0" in text or ("mysql" in dialects and _RUN_BY_MYSQL.search(text)):
        return {}
    readings, understood, doubtful = {}, set[int](), set[int]()
    for name in dialects:
        dialect = Dialect.get_or_raise(name)
        tokens, is_whole = _tokens(dialect, text)
        statements = _statements(dialect, tokens, text) if is_whole else None
        if statements:
            readings[name] = statements
        telling = {each.start for each in tokens if each.token_type in _TELLING}
        (understood if statements else doubtful).update(telling)
    # A database may run what sqlglot cannot parse, and see code in what the others took for a string.
    return {} if doubtful - understood else readings


def _tokens(dialect: Dialect, text: str) -> tuple[list[Token], bool]:
    tokenizer = dialect.tokenizer()
    try:
        return tokenizer.tokenize(text), True
    except TokenError:
        return tokenizer.tokens, False  # SQLite runs the statements before the fault


def _statements(dialect: Dialect, tokens: list[Token], text: str) -> Reading | None:
    try:
        parsed = _parse(dialect, tokens, text)
        found = [_explained(dialect, each) for each in parsed if each and not isinstance(each, exp.Semicolon)]
    except Exception:  # besides its own errors, it runs out of stack, or trips over odd text
        return None
    is_known = all(not isinstance(each, exp.Command) or each.name.upper() == "SHOW" for each in found)
    # A stray word or two parse as a column and its alias.
    return (
        found if is_known and not any(isinstance(each, exp.Condition | exp.Alias) for each in found) else None
    )


def _parse(dialect: Dialect, tokens: list[Token], text: str) -> list[exp.Expr | None]:
    """Within a budget, since the parser goes back and tries again, for some short texts without end."""
    return dialect.parser(max_nodes=3 * len(tokens) + _SPARE_NODES).parse(tokens, text)


def _explained(dialect: Dialect, statement: exp.Expr) -> exp.Expr:
    """EXPLAIN counts as its statement, since with ANALYZE it runs it."""
    if isinstance(statement, exp.Command) and statement.name.upper() == "EXPLAIN":
        text = _EXPLAIN_OPTIONS.sub("", statement.text("expression"), count=1)
        (inner,) = _parse(dialect, dialect.tokenize(text), text)
        return inner or statement
    if isinstance(statement, exp.Describe) and not isinstance(statement.this, exp.Table):
        return statement.this  # type: ignore[no-any-return]
    return statement
