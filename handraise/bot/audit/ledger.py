"""What the record has said of each request so far. It is kept in a temporary file, so memory stays flat."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from handraise.bot.audit.checking import Report
from handraise.model.event import Event
from handraise.util import exact_json

# The events that a stored request is held against. The last of each kind counts.
KEPT = ("decided", "claimed", "masked", "revoked", "voided", "scanned", "granted", "grant_ended", "redeemed")
# Never both. A claim to resume may follow a revocation: the agent carries on with the no.
_RIVALS = {"revoked": ("claimed act", "redeemed"), "claimed act": ("revoked",), "redeemed": ("revoked",)}

_TABLES = """
PRAGMA journal_mode = OFF;
CREATE TABLE facts (request TEXT, kind TEXT, seq INTEGER, event BLOB, PRIMARY KEY (request, kind));
CREATE TABLE marks (name TEXT, key TEXT, seq INTEGER, PRIMARY KEY (name, key)) WITHOUT ROWID;
"""


class Fact(NamedTuple):
    seq: int
    event: Event


class Marks:
    """Keys, each with the entry at which it was first added."""

    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self._run, self._name = database.execute, name

    def add(self, key: str, seq: int) -> None:
        self._run("INSERT OR IGNORE INTO marks VALUES (?, ?, ?)", (self._name, key, seq))

    def remove(self, key: str) -> bool:
        return self._run("DELETE FROM marks WHERE name = ? AND key = ?", (self._name, key)).rowcount > 0

    def __iter__(self) -> Iterator[tuple[str, int]]:
        return self._run("SELECT key, seq FROM marks WHERE name = ?", (self._name,))


class Ledger:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._database = sqlite3.connect("")
        self._database.executescript(_TABLES)

    def see(self, seq: int, event: Event) -> None:
        """Reports what cannot happen twice and did."""
        self._report.rewinds += event.type == "redis_rewound"
        if event.request is None or event.type not in KEPT or event.detail.get("repeat"):
            return
        kind = f"claimed {event.detail.get('purpose')}" if event.type == "claimed" else event.type
        if event.type in ("decided", "claimed", "redeemed") and (
            first := self.facts(event.request).get(kind)
        ):
            was, now = (each.detail.get("status", each.type) for each in (first.event, event))
            self._report.fault(
                seq, f"{event.request} was {was} at entry {first.seq}, and is {now} here again"
            )
        for first in filter(None, (self.facts(event.request).get(each) for each in _RIVALS.get(kind, ()))):
            problem = f"{event.request} was {first.event.type} at entry {first.seq}, and is {event.type} here"
            self._report.fault(seq, problem)
        if event.type == "decided" and (grant := event.detail.get("grant")):
            self._check_use(seq, event, grant)
        row = event.request, kind, seq, exact_json.encode(event)
        self._database.execute("INSERT OR REPLACE INTO facts VALUES (?, ?, ?, ?)", row)

    def _check_use(self, seq: int, event: Event, grant: str) -> None:
        facts = self.facts(grant)
        given, ended = facts.get("granted"), facts.get("grant_ended")
        if ended or (given and event.at >= given.event.detail.get("until", 0)):
            self._report.fault(seq, f"{event.request} is approved here by the grant {grant}, which was over")

    def facts(self, request_id: str) -> dict[str, Fact]:
        """By type; a claim's is "claimed PURPOSE"."""
        rows = self._database.execute("SELECT kind, seq, event FROM facts WHERE request = ?", (request_id,))
        return {kind: Fact(seq, exact_json.decode(event, Event)) for kind, seq, event in rows}

    def is_decided(self, request_id: str) -> bool:
        query = "SELECT 1 FROM facts WHERE request = ? AND kind = 'decided'"
        return self._database.execute(query, (request_id,)).fetchone() is not None

    def requests(self) -> Iterator[str]:
        return (each for (each,) in self._database.execute("SELECT DISTINCT request FROM facts"))

    def marks(self, name: str) -> Marks:
        return Marks(self._database, name)

    def close(self) -> None:
        self._database.close()
