"""Reads `people_from` and `tables`: files and URLs, and the directories of chat platforms."""

import hashlib
import time
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from handraise.bot.config.reader import Loaded
from handraise.bot.config.rule_checks import expressions
from handraise.bot.directory.fetching import Unreadable, fetch
from handraise.connectors.base import Lists, Member
from handraise.engine.rule import split_name
from handraise.routing.cel.rewrite import PEOPLE
from handraise.routing.people.merge import LEFT, read_people, require_manager_column
from handraise.routing.people.person import NAME
from handraise.routing.people.roster import LIST_LASTS, Roster, Source
from handraise.routing.people.sources import Table, TableFileSource
from handraise.routing.people.table_file import BrokenTableFile, TableFile, read_sheet
from handraise.routing.router import compiled
from handraise.util import exact_json

_MEGABYTES = 50
_SETTLE_SECONDS = 1.0
# A table that has lost this much at once is more likely cut off than right.
_SHRINK_SHARE, _SHRINK_ROWS = 0.2, 3


def sources_of(loaded: Loaded) -> list[TableFileSource]:
    return [*loaded.config.people_from, *loaded.config.tables.values()]


def read_listing(loaded: Loaded, source: TableFileSource) -> TableFile:
    """Raises BrokenSheet, Unreadable or DeliveryError."""
    if source.group is not None:
        name, _, group = source.group.partition(":")
        connector = loaded.connectors[name]
        assert isinstance(connector, Lists)
        return _sheet_of(name, connector.people(group))
    data = fetch(loaded.path.parent, source.place, source.headers, _MEGABYTES)
    if isinstance(source, Table):
        return read_sheet(data, [source.key], source.encoding, source.columns)
    sheet = read_people(data, source.encoding, list(loaded.connectors), source.columns)
    if _asks_managers(loaded):
        require_manager_column(sheet)
    return sheet


def _asks_managers(loaded: Loaded) -> bool:
    # An included file must not be able to make everyone's list of people count as broken.
    own = (rule for rule in loaded.config.rules if split_name(rule.name)[0] is None)
    sources = (source for rule in own for _, source in expressions(rule, ()))
    return any((PEOPLE, "manager") in compiled(each).rewritten.columns for each in sources)


def _sheet_of(connector: str, members: Iterable[Member]) -> TableFile:
    """The account is the id, since people can change their own name and email there."""
    rows = [
        [
            each.account if NAME.fullmatch(each.account) else exact_json.digest(each.account)[:16],
            *(cell or "" for cell in (each.name, each.email, each.mobile, each.manager, each.account)),
            "" if each.active else "yes",
        ]
        for each in members
    ]
    return TableFile(["id", "name", "email", "mobile", "manager", connector, LEFT], "id", sorted(rows))


def stamp_of(loaded: Loaded, source: TableFileSource) -> str | None:
    """Equal for equal copies of a file that are read alike. None while it may still be being written."""
    how = exact_json.digest([source.encoding, source.columns])[:4] if source.columns or source.file else ""
    if source.file is None:
        return how
    try:
        status = (path := loaded.path.parent / source.file).stat()
        if abs(time.time() - status.st_mtime) < _SETTLE_SECONDS:
            return None
        return _digest_of(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns) + how
    except OSError:
        return "missing"


@lru_cache(maxsize=1024)
def _digest_of(path: Path, *status: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def taken(last: Source, sheet: TableFile, now: float, *, may_shrink: bool) -> Source:
    """The source once this copy is read: serving it, or holding it back."""
    rows = len(sheet.rows)
    if has_shrunk(last.rows, rows) and not may_shrink and now - last.read_at < LIST_LASTS:
        problem = (
            f"it shrank from {last.rows:,} rows to {rows:,}, so the last good copy serves for up to a day."
            " If that is meant, run `handraise sources --accept-shrink`"
        )
        return replace(last, tried_at=now, problems=[problem], failing_since=last.failing_since or now)
    return Source(now, now, sheet=exact_json.digest(sheet)[:32], rows=rows)


def has_shrunk(before: int, rows: int) -> bool:
    lost = before - rows
    return lost > 0 and (not rows or (lost >= _SHRINK_ROWS and lost > _SHRINK_SHARE * before))


def disputed(source: TableFileSource, last: Source, common: TableFile, now: float) -> Source:
    """While the hosts' copies differ, only what they have in common with the last agreed one serves."""
    since, is_table = last.failing_since or now, isinstance(source, Table)
    effect = (
        "lookups in it refuse" if is_table else "only people whose rows are the same in all of them count"
    )
    problems = [f"the hosts have different copies of it, so {effect}; give each host the same file"]
    state = replace(last, tried_at=now, problems=problems, failing_since=since)
    if is_table:  # A row that is missing could let a request through.
        return replace(state, sheet="", rows=0)
    return replace(state, read_at=now, sheet=exact_json.digest(common)[:32], rows=len(common.rows))


def with_files(loaded: Loaded, roster: Roster, now: float) -> tuple[Roster, list[str]]:
    """The roster with the files as they are on disk, and what is wrong with them. Uses no network."""
    listings, sheets, errors = dict(roster.listings), dict(roster.sheets), []
    for source in sources_of(loaded):
        listings.setdefault(source.source_id, Source())
        if source.file is not None:
            try:
                sheets[source.source_id] = read_listing(loaded, source)
                listings[source.source_id] = Source(now, now, sheet=source.source_id)
            except (BrokenTableFile, Unreadable) as error:
                errors.append(f"{source.file}: {error}")
    return replace(roster, listings=listings, sheets=sheets), errors
