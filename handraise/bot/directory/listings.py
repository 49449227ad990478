"""Reads `people_from` and `tables`: CSV files and URLs, and the directories of chat platforms."""

import time
from collections.abc import Iterable

from msgspec.structs import replace

from handraise.bot.config.reader import Loaded
from handraise.bot.directory.fetching import Unreadable, fetch
from handraise.connectors.base import Lists, Member
from handraise.core import exact_json
from handraise.routing.people import NAME
from handraise.routing.roster import STALE_AFTER, Roster, Source
from handraise.routing.sheet import BrokenSheet, Sheet, read_sheet
from handraise.routing.sources import SheetSource, Table
from handraise.routing.staff import LEFT, read_people

_MEGABYTES = 50
_SETTLE_SECONDS = 1.0
# A copy that has lost this much at once is more likely cut off than right.
_SHRINK_SHARE, _SHRINK_ROWS = 0.2, 3


def sources_of(loaded: Loaded) -> list[SheetSource]:
    return [*loaded.config.people_from, *loaded.config.tables.values()]


def read_listing(loaded: Loaded, source: SheetSource) -> Sheet:
    """Raises BrokenSheet, Unreadable or DeliveryError."""
    if source.group is not None:
        name, _, group = source.group.partition(":")
        connector = loaded.connectors[name]
        assert isinstance(connector, Lists)
        return _sheet_of(name, connector.people(group))
    data = fetch(loaded.path.parent, source.place, source.headers, _MEGABYTES)
    if isinstance(source, Table):
        return read_sheet(data, [source.key], source.encoding)[0]
    return read_people(data, source.encoding, list(loaded.connectors))


def _sheet_of(connector: str, members: Iterable[Member]) -> Sheet:
    """The account is the id, since people can change their own name and email there."""
    rows = [
        [
            each.account if NAME.fullmatch(each.account) else exact_json.digest(each.account)[:16],
            *(cell or "" for cell in (each.name, each.email, each.mobile, each.manager, each.account)),
            "" if each.active else "yes",
        ]
        for each in members
    ]
    return Sheet(["id", "name", "email", "mobile", "manager", connector, LEFT], "id", sorted(rows))


def stamp_of(loaded: Loaded, source: SheetSource) -> str | None:
    """What tells that a file has changed. None while it may still be being written."""
    try:
        status = (loaded.path.parent / source.file).stat() if source.file else None
    except OSError:
        return "missing"
    if status is None:
        return ""
    is_settled = abs(time.time() - status.st_mtime) >= _SETTLE_SECONDS
    return f"{status.st_size} {status.st_mtime_ns}" if is_settled else None


def taken(last: Source, sheet: Sheet, now: float, *, may_shrink: bool) -> Source:
    """The source once this copy is read: serving it, or holding it back."""
    rows = len(sheet.rows)
    lost = last.rows - rows
    has_shrunk = lost > 0 and (not rows or (lost >= _SHRINK_ROWS and lost > _SHRINK_SHARE * last.rows))
    if has_shrunk and not may_shrink and now - last.read_at < STALE_AFTER:
        problem = (
            f"it shrank from {last.rows:,} rows to {rows:,}, so the last good copy serves."
            " If that is meant, run `handraise sources --accept-shrink`"
        )
        return replace(last, tried_at=now, problems=[problem])
    return Source(now, now, sheet=exact_json.digest(sheet)[:32], rows=rows)


def with_files(loaded: Loaded, roster: Roster, now: float) -> tuple[Roster, list[str]]:
    """The roster with the files as they are on disk, and what is wrong with them. Uses no network."""
    listings, sheets, errors = dict(roster.listings), dict(roster.sheets), []
    for source in sources_of(loaded):
        listings.setdefault(source.source_id, Source())
        if source.file is not None:
            try:
                sheets[source.source_id] = read_listing(loaded, source)
                listings[source.source_id] = Source(now, now, sheet=source.source_id)
            except (BrokenSheet, Unreadable) as error:
                errors.append(f"{source.file}: {error}")
    return replace(roster, listings=listings, sheets=sheets), errors
