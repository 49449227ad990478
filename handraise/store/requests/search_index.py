"""The words of closed requests, in an SQLite file. It is only a copy, and is made again if it is lost."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from handraise.util import exact_json

_TABLES = """
create table if not exists cases (id text primary key, version, agent, risk, seers, people, ids, text);
create index if not exists cases_by_people on cases (people);
create table if not exists progress (only integer primary key, value);
"""
# Another process may have been quicker with a later version.
_WRITE = """
replace into cases select ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8
where not exists (select 1 from cases where id = ?1 and version > ?2)
"""


class Row(NamedTuple):
    id: str
    version: int
    agent: str
    risk: str
    seers: str  # each between line breaks
    people: str
    ids: str
    text: str


class Progress(Struct, frozen=True, kw_only=True):
    edition: str  # of the words: all are written again when it changes
    segment: int  # the record has been followed to here
    seq: int
    filling_since: float | None  # requests made since then may not be in yet


class SearchFile:
    """Each method raises OSError when the file cannot be used."""

    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / "search-v1.sqlite"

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
                database.execute("delete from cases")
            database.executemany(_WRITE, rows)
            database.execute("replace into progress values (1, ?)", [exact_json.dumps(progress)])

    def find(
        self,
        words: Sequence[str],
        names_have: Callable[[str, str], bool],
        *,
        agent: str,
        risk: str,
        seer: str,
    ) -> list[str]:
        """The ids of all that have every word, oldest first. A filter that is empty lets all pass."""
        filters = {"agent = ?": agent, "risk = ?": risk, "instr(seers, ?)": seer and f"\n{seer}\n"}
        tests = [test for test, value in filters.items() if value]
        values = [value for value in filters.values() if value]
        with self._open() as database:
            groups = [each for (each,) in database.execute("select distinct people from cases")]
            for word in words:
                test = "instr(text, ?) or instr(ids, ?)"
                if named := [group for group in groups if names_have(group, word)]:
                    test = f"people in (select value from json_each(?)) or {test}"
                    values.append(exact_json.dumps(named))
                tests.append(f"({test})")
                values += [word, f" {word} "]
            # As one text, since making a row for each of 100,000 hits takes longer than finding them.
            query = f"select group_concat(id, ' ') from cases where {' and '.join(tests) or 1}"
            (ids,) = database.execute(query, values).fetchone()
        return sorted((ids or "").split())
