"""The words of closed requests, in SQLite's full-text index. It is a copy, made again if it is lost."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from handraise.util import exact_json

# The text comes as tokens between spaces, and this tokenizer leaves each as it is.
_TABLES = """
create table if not exists cases (number integer primary key, id text unique, version, key, agent, risk);
create virtual table if not exists words using fts5(text, tokenize = 'ascii', columnsize = 0);
create table if not exists people (name text primary key);
create table if not exists progress (only integer primary key, value);
"""
# Another process may have been quicker with a later version.
_WRITE = """
insert into cases (id, version, key, agent, risk) values (?, ?, ?, ?, ?)
on conflict (id) do update set version = excluded.version where version <= excluded.version
returning number
"""
_ID, _PERSON, _SEER = "§", "¶", "†"


class Row(NamedTuple):
    id: str
    version: int
    key: str  # what it is sorted by
    agent: str
    risk: str
    seers: Iterable[str]
    people: Iterable[str]
    ids: Iterable[str]
    tokens: Iterable[str]


class Wanted(NamedTuple):
    """It is met by all of its runs of tokens, or by any of its ids or people."""

    runs: Iterable[tuple[str, bool]]  # each with whether its last token may go on
    ids: Iterable[str]
    people: Iterable[str]


def _whole(mark: str, names: Iterable[str]) -> list[str]:
    """Each as one token, which no word can be or begin."""
    return [mark + each.encode().hex() for each in names]


def _match(wanted: Wanted) -> str:
    runs = " AND ".join(f'"{text}"{"*" * is_prefix}' for text, is_prefix in wanted.runs)
    others = [f'"{each}"' for each in (*_whole(_ID, wanted.ids), *_whole(_PERSON, wanted.people))]
    return f"({' OR '.join([f'({runs})', *others] if runs else others)})"


class Progress(Struct, frozen=True, kw_only=True):
    edition: str  # of the words: all are written again when it changes
    segment: int  # the record has been followed to here
    seq: int
    filling_since: float | None  # requests made since then may not be in yet


class SearchFile:
    """Each method raises OSError when the file cannot be used."""

    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / "search-v2.sqlite"

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._path.touch(0o600)
        try:
            with closing(sqlite3.connect(self._path, timeout=10)) as database, database:
                database.executescript(_TABLES)
                yield database
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                self._path.unlink(missing_ok=True)
            raise OSError(f"{self._path}: {error}") from error

    def progress(self) -> Progress | None:
        with self._open() as database:
            found = database.execute("select value from progress").fetchone()
        return exact_json.decode(found[0], Progress) if found else None

    def write(self, rows: Iterable[Row], progress: Progress, *, afresh: bool = False) -> None:
        with self._open() as database:
            if afresh:
                self._path.with_name("search-v1.sqlite").unlink(missing_ok=True)
                for table in ("cases", "words", "people"):
                    database.execute(f"delete from {table}")
            for row in rows:
                marked = (*_whole(_ID, row.ids), *_whole(_PERSON, row.people), *_whole(_SEER, row.seers))
                for (number,) in database.execute(_WRITE, row[:5]).fetchall():
                    text = " ".join([*row.tokens, *marked])
                    database.execute("replace into words (rowid, text) values (?, ?)", [number, text])
                database.executemany("replace into people values (?)", zip(row.people))
            database.execute("replace into progress values (1, ?)", [exact_json.dumps(progress)])

    def people(self) -> list[str]:
        with self._open() as database:
            return [name for (name,) in database.execute("select name from people")]

    def find(self, wanted: Sequence[Wanted], *, agent: str, risk: str, seer: str) -> list[str]:
        """The keys of those that meet all that is wanted, ascending. A filter that is empty lets all pass."""
        seen = [f'"{each}"' for each in _whole(_SEER, [seer] if seer else [])]
        filters = {
            "number in (select rowid from words where words match ?)": " AND ".join(
                [*map(_match, wanted), *seen]
            ),
            "agent = ?": agent,
            "risk = ?": risk,
        }
        tests = {test: value for test, value in filters.items() if value}
        # As one text, since making a row for each of 100,000 hits takes longer than finding them.
        query = f"select group_concat(key, ' ') from cases where {' and '.join(tests) or 1}"
        with self._open() as database:
            (keys,) = database.execute(query, list(tests.values())).fetchone()
        return sorted((keys or "").split())
