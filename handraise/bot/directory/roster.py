"""Reads calendars, directories and tables in the background, and keeps the last good copy of each."""

import logging
import random
import socket
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from msgspec.structs import replace

from handraise.bot.directory.contacts import contact_of, identity_of
from handraise.bot.directory.fetching import Unreadable, fetch, is_feed
from handraise.bot.directory.listings import disputed, read_listing, sources_of, stamp_of, taken
from handraise.bot.directory.setup import Setup
from handraise.connectors.base import DeliveryError, Directory
from handraise.routing.oncall.calendar import BrokenCalendar, Names, read_shifts
from handraise.routing.oncall.schedule import Schedule
from handraise.routing.people.roster import LIST_LASTS, Roster, Shift, Source
from handraise.routing.people.sources import Table, TableFileSource
from handraise.routing.people.table_file import BrokenTableFile, TableFile
from handraise.store.coordination.lease import Lease
from handraise.store.directory import (
    compare_copies,
    read_account,
    read_roster,
    read_sheet_in_force,
    update_roster,
)
from handraise.store.store import Store

_Section = Literal["schedules", "groups", "deactivated", "listings"]

_FRESH_SECONDS, _RETRY_SECONDS = 300, 60
_AHEAD = 14 * 86400
_CALENDAR_MEGABYTES = 10
_MOST_PROBLEMS = 20
_MOST_FINDS = 100  # in one read, for people who are not in the config itself

log = logging.getLogger("handraise.roster")


def is_remote(schedule: Schedule) -> bool:
    return is_feed(schedule.ical.get_secret_value()) if schedule.ical else schedule.pagerduty is not None


def read_schedule(setup: Setup, schedule: Schedule, now: float) -> Source:
    """Raises BrokenCalendar, Unreadable or DeliveryError."""
    names, shifts = Names(setup.config.people), []
    if schedule.ical is not None:
        place, folder = schedule.ical.get_secret_value(), setup.loaded.path.parent
        data = fetch(folder, place, schedule.headers, _CALENDAR_MEGABYTES)
        shifts = read_shifts(data, schedule, setup.config.timezone, names, now - 86400, now + _AHEAD)
    elif (feed := schedule.pagerduty) is not None:
        from handraise.connectors.pagerduty.people import fetch_oncalls

        filters = {"schedule_ids[]": feed.schedule, "escalation_policy_ids[]": feed.escalation_policy}
        wanted = {name: value for name, value in filters.items() if value}
        rows = fetch_oncalls(feed.api_url, feed.token.get_secret_value(), wanted, now - 60, now + _AHEAD)
        shifts = [Shift(row.start, row.end, names.people([row.name]), -row.level) for row in rows]
    return Source(now, now, shifts, problems=list(names.problems)[:_MOST_PROBLEMS])


def _accounts(store: Store, setup: Setup, connector: str) -> dict[str, str]:
    """Person -> account. Finding them here also means that a first click needs no lookup."""
    last = setup.router.roster.deactivated.get(connector, Source()).accounts
    own, accounts = setup.loaded.config.people, {}
    for person, known in setup.config.people.items():
        identity = identity_of(setup, person)
        account = known.accounts.get(connector) or setup.router.linked_account(connector, person)
        account = account or read_account(store, connector, identity)
        # A platform may no longer find a leaver by email.
        accounts[person] = account or last.get(identity, "")
    unknown = [person for person, account in accounts.items() if not account and person not in own]
    for person in (*own, *random.sample(unknown, min(len(unknown), _MOST_FINDS))):
        accounts[person] = (
            contact_of(store, setup, setup.connectors[connector], person).account or accounts[person]
        )
    return {person: account for person, account in accounts.items() if account}


def _read_group(store: Store, setup: Setup, directory: Directory, name: str, now: float) -> Source:
    connector, _, group = name.partition(":")
    owners = {account: person for person, account in _accounts(store, setup, connector).items()}
    members = directory.members(group)
    strangers = [each for each in members if each not in owners]
    problems = (
        [f"not under `people`, so they cannot decide: {', '.join(strangers[:10])}"] if strangers else []
    )
    return Source(now, now, people=[owners[each] for each in members if each in owners], problems=problems)


def _read_deactivated(store: Store, setup: Setup, directory: Directory, connector: str, now: float) -> Source:
    """Only an active account lets a leaver back in."""
    accounts = _accounts(store, setup, connector)
    gone = set(directory.deactivated(list(dict.fromkeys(accounts.values()))) if accounts else [])
    people = [person for person, account in accounts.items() if account in gone]
    before = read_roster(store, whole=False).deactivated.get(connector, Source()).people
    people += [person for person in before if person not in accounts]
    known = {identity_of(setup, person): account for person, account in accounts.items()}
    return Source(now, now, people=people, accounts=known)


class _Pass:
    """One round over the sources. Each is saved as soon as it is read, so a slow one holds back no other."""

    def __init__(self, store: Store, setup: Setup, now: float, force: bool) -> None:
        self.store, self.setup, self.now, self.force = store, setup, now, force
        self.old = read_roster(store, whole=False)
        self._sheet: TableFile | None = None

    def refresh(
        self,
        section: _Section,
        key: str,
        title: str,
        read: Callable[[], Source],
        *,
        at_once: bool,
        calls: int = 0,
        **marks: Any,
    ) -> Source:
        """`calls` is about how many a read makes; a platform gets at most one a second on average."""
        last: Source = getattr(self.old, section).get(key, Source())
        rest = max(calls, _FRESH_SECONDS if last.read_at == last.tried_at else _RETRY_SECONDS)
        if not (at_once or self.force) and 0 <= self.now - last.tried_at < rest:
            return last
        # Only spares the platforms: two processes that both read get the same answer.
        lease = Lease(self.store, f"roster-lock:{title}:{last.tried_at}", 30 + calls / 5)
        if not lease.take() and not (at_once or self.force):
            return last
        try:
            source = read()
        except (BrokenCalendar, BrokenTableFile, Unreadable, DeliveryError) as error:
            since = last.failing_since or self.now
            source = replace(last, tried_at=self.now, problems=[str(error)], failing_since=since)
            if self.now - last.read_at >= LIST_LASTS:
                source = replace(source, sheet="", rows=0)
        source = replace(source, **marks)
        for problem in set(source.problems) - set(last.problems):
            log.warning("%s: %s", title, problem)

        def put(roster: Roster) -> Roster:
            stored = getattr(roster, section).get(key, Source())
            # Without a sheet of its own to save, a failed read must not bring back one that has gone.
            if source.problems and stored.read_at > source.read_at:
                return roster
            return replace(roster, **{section: getattr(roster, section) | {key: source}})

        update_roster(self.store, put, self._sheet)
        return source

    def refresh_listing(self, source: TableFileSource, *, may_shrink: bool = False) -> Source:
        known, loaded = self.old.listings.get(source.source_id), self.setup.loaded
        last, own = known or Source(), stamp_of(loaded, source)
        if own is None and known is not None and not self.force:
            return last
        host = f"{socket.gethostname()}:{loaded.path}"
        copies = compare_copies(self.store, source.source_id, host, own, self.now) if source.file else set()
        stamp = " ".join(sorted(copies)) or own or ""
        heard = last.heard if stamp == last.stamp else []

        def read() -> Source:
            self._sheet = read_listing(loaded, source)
            if len(copies - {"missing"}) > 1:
                served = read_sheet_in_force(self.store, last.sheet) or replace(
                    self._sheet, rows=[], numbers=[]
                )
                self._sheet = served.shared_with(self._sheet)
                return disputed(source, last, self._sheet, self.now)
            # Someone who is missing from a list of people may have been taken off it for good reason.
            return taken(last, self._sheet, self.now, may_shrink=may_shrink or not isinstance(source, Table))

        return self.refresh(
            "listings",
            source.source_id,
            source.title,
            read,
            at_once=known is None or (own or "") not in heard,
            calls=last.rows if source.group else 0,
            stamp=stamp,
            heard=sorted({*heard, own or ""}),
        )


def refresh_listings(store: Store, setup: Setup, now: float, *, may_shrink: bool) -> list[str]:
    """Read each at once. Returns those for which a copy that was held back now serves."""
    this = _Pass(store, setup, now, force=True)
    accepted = []
    for source in sources_of(setup.loaded):
        last, new = (
            this.old.listings.get(source.source_id),
            this.refresh_listing(source, may_shrink=may_shrink),
        )
        if may_shrink and isinstance(source, Table) and last is not None and new.rows < last.rows:
            accepted.append(source.title)
    return accepted


def listing_states(setup: Setup) -> dict[str, Source]:
    """By title, for the operator. What is wrong only once the lists are merged stands under `people_from`."""
    router = setup.router
    unread = Source(problems=["it has not been read yet"])
    states = {
        each.title: router.roster.listings.get(each.source_id, unread) for each in sources_of(setup.loaded)
    }
    merged = Source(rows=len(router.staff.people), problems=router.staff.problems[:_MOST_PROBLEMS])
    return states | ({"people_from": merged} if setup.config.people_from else {})


def all_states(setup: Setup) -> dict[str, Source]:
    """Of every list, table, group, directory, calendar and broken included file, by title."""
    roster = setup.router.roster
    calendars = {
        name: roster.schedules[each.source_id]
        for name, each in setup.config.schedules.items()
        if each.source_id in roster.schedules
    }
    files = {each.file: Source(problems=each.errors) for each in setup.loaded.includes if each.errors}
    return files | listing_states(setup) | roster.groups | roster.deactivated | calendars


def refresh_roster(store: Store, setup: Setup, now: float, *, force: bool = False) -> None:
    this, sources = _Pass(store, setup, now, force), sources_of(setup.loaded)
    for source in (each for each in sources if each.group is None):
        this.refresh_listing(source)
    # Names are matched against the people of this moment, so other people mean another read.
    lists = (setup.router.roster.listings.get(each.source_id, Source()) for each in setup.config.people_from)
    people = setup.digest + "".join(each.sheet for each in lists)
    is_new = this.old.config != people
    directories = {name: each for name, each in setup.connectors.items() if isinstance(each, Directory)}
    groups = {member for members in setup.config.roles.values() for member in members if ":" in member}
    schedules = {name: each for name, each in setup.config.schedules.items() if each.rotation is None}
    # Leavers first, so that no shift or group gives one a right for even a moment.
    for name, directory in directories.items():
        read = partial(_read_deactivated, store, setup, directory, name, now)
        this.refresh("deactivated", name, name, read, at_once=is_new, calls=len(setup.config.people))
    for name, schedule in schedules.items():
        read = partial(read_schedule, setup, schedule, now)
        this.refresh("schedules", schedule.source_id, f"schedule {name}", read, at_once=is_new)
    for name in sorted(groups):
        read = partial(_read_group, store, setup, directories[name.partition(":")[0]], name, now)
        this.refresh("groups", name, name, read, at_once=is_new)
    for source in (each for each in sources if each.group is not None):
        this.refresh_listing(source)
    wanted: dict[_Section, set[str]] = {
        "schedules": {each.source_id for each in schedules.values()},
        "groups": groups,
        "deactivated": set(directories),
        "listings": {each.source_id for each in sources},
    }

    def pruned(roster: Roster) -> Roster:
        kept = {
            section: {key: each for key, each in getattr(roster, section).items() if key in keys}
            for section, keys in wanted.items()
        }
        return replace(roster, config=people, **kept)

    update_roster(store, pruned)
