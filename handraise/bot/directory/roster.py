"""Reads calendars and directories in the background, and keeps the last good copy of each in Redis."""

import logging
import re
import time
from collections.abc import Callable
from functools import partial

import httpx
from msgspec.structs import replace

from handraise.bot.config.reader import Loaded
from handraise.bot.directory.contacts import contact_of, identity_of
from handraise.bot.directory.setup import Setup
from handraise.connectors.base import DeliveryError, Directory
from handraise.connectors.pagerduty.oncalls import fetch_oncalls
from handraise.core.proxies import proxied
from handraise.routing.calendar import BrokenCalendar, Names, read_shifts
from handraise.routing.roster import Roster, Shift, Source
from handraise.routing.schedule import Schedule
from handraise.store.directory import read_roster, write_roster
from handraise.store.lease import Lease
from handraise.store.store import Store

_FRESH_SECONDS, _RETRY_SECONDS = 300, 60
_AHEAD = 14 * 86400
_MOST_BYTES, _FETCH_SECONDS = 10 * 1024 * 1024, 30
_MOST_PROBLEMS = 20

log = logging.getLogger("handraise.roster")


def read_schedule(loaded: Loaded, schedule: Schedule, now: float) -> Source:
    """Raises BrokenCalendar or DeliveryError."""
    names, shifts = Names(loaded.config.people), []
    if schedule.ical is not None:
        zone = schedule.timezone or loaded.config.timezone
        data = _fetch(loaded, schedule.ical.get_secret_value(), schedule)
        shifts = read_shifts(data, schedule, zone, names, now - 86400, now + _AHEAD)
    elif (feed := schedule.pagerduty) is not None:
        filters = {"schedule_ids[]": feed.schedule, "escalation_policy_ids[]": feed.escalation_policy}
        wanted = {name: value for name, value in filters.items() if value}
        rows = fetch_oncalls(feed.api_url, feed.token.get_secret_value(), wanted, now - 60, now + _AHEAD)
        shifts = [Shift(row.start, row.end, names.people([row.name]), -row.level) for row in rows]
    return Source(now, now, shifts, problems=list(names.problems)[:_MOST_PROBLEMS])


def is_feed(place: str) -> bool:
    return re.match(r"(https?|webcal)://", place, re.IGNORECASE) is not None


def _fetch(loaded: Loaded, place: str, schedule: Schedule) -> bytes:
    """No message repeats a feed's address, which is its secret."""
    too_big = BrokenCalendar("a calendar may be 10 MB and take 30 s to read; export a shorter period")
    if not is_feed(place):
        path = loaded.path.parent / place
        try:
            if path.stat().st_size > _MOST_BYTES:
                raise too_big
            return path.read_bytes()
        except OSError as error:
            raise BrokenCalendar(
                f"{path.name}: {error.strerror}; give its path from the config's folder"
            ) from None
    url = re.sub(r"(?i)^webcal:", "https:", place)
    headers = {name: value.get_secret_value() for name, value in schedule.headers.items()}
    data, until = bytearray(), time.monotonic() + _FETCH_SECONDS
    try:
        with (
            httpx.Client(transport=proxied(httpx.HTTPTransport), timeout=15, follow_redirects=True) as client,
            client.stream("GET", url, headers=headers) as response,
        ):
            if not response.is_success:
                raise BrokenCalendar(f"the feed answered {response.status_code}; copy its address again")
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > _MOST_BYTES or time.monotonic() > until:
                    raise too_big
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise BrokenCalendar(
            f"the feed could not be fetched ({type(error).__name__}); check its address"
        ) from None
    return bytes(data)


def _accounts(store: Store, setup: Setup, connector: str) -> dict[str, str]:
    """Account -> person. Finding them here also means that a first click needs no lookup."""
    contacts = (
        contact_of(store, setup, setup.connectors[connector], person) for person in setup.config.people
    )
    return {contact.account: contact.person for contact in contacts if contact.account}


def _read_group(store: Store, setup: Setup, directory: Directory, name: str, now: float) -> Source:
    connector, _, group = name.partition(":")
    accounts, members = _accounts(store, setup, connector), directory.members(group)
    strangers = [each for each in members if each not in accounts]
    problems = (
        [f"not under `people`, so they cannot decide: {', '.join(strangers[:10])}"] if strangers else []
    )
    return Source(
        now, now, people=[accounts[each] for each in members if each in accounts], problems=problems
    )


def _read_deactivated(
    store: Store, setup: Setup, directory: Directory, connector: str, last: Source, now: float
) -> Source:
    """A platform may no longer find a leaver by email. Only an active account lets them back in."""
    found = {person: account for account, person in _accounts(store, setup, connector).items()}
    accounts = {
        person: account
        for person in setup.config.people
        if (account := found.get(person) or last.accounts.get(identity_of(setup, person)))
    }
    gone = set(directory.deactivated(list(dict.fromkeys(accounts.values()))) if accounts else [])
    people = [person for person, account in accounts.items() if account in gone]
    people += [person for person in last.people if person not in accounts and person in setup.config.people]
    known = {identity_of(setup, person): account for person, account in accounts.items()}
    return Source(now, now, people=people, accounts=known)


def refresh_roster(store: Store, setup: Setup, now: float, *, force: bool = False) -> None:
    old = read_roster(store)
    force = force or old.config != setup.digest
    directories = {name: each for name, each in setup.connectors.items() if isinstance(each, Directory)}
    groups = {member for members in setup.config.roles.values() for member in members if ":" in member}

    def fresh(title: str, last: Source | None, read: Callable[[], Source]) -> Source:
        last = last or Source()
        if not force and now - last.tried_at < (
            _FRESH_SECONDS if last.read_at == last.tried_at else _RETRY_SECONDS
        ):
            return last
        # Only spares the platforms: two processes that both read get the same answer.
        if not Lease(store, f"roster-lock:{title}:{last.tried_at}", 30).take() and not force:
            return last
        try:
            source = read()
        except (BrokenCalendar, DeliveryError) as error:
            source = replace(last, tried_at=now, problems=[str(error)])
        for problem in set(source.problems) - set(last.problems):
            log.warning("%s: %s", title, problem)
        return source

    new = Roster(
        config=setup.digest,
        schedules={
            each.source_id: fresh(
                f"schedule {name}",
                old.schedules.get(each.source_id),
                partial(read_schedule, setup.loaded, each, now),
            )
            for name, each in setup.config.schedules.items()
            if each.rotation is None
        },
        groups={
            name: fresh(
                name,
                old.groups.get(name),
                partial(_read_group, store, setup, directories[name.partition(":")[0]], name, now),
            )
            for name in sorted(groups)
        },
        deactivated={
            name: fresh(
                name,
                old.deactivated.get(name),
                partial(
                    _read_deactivated, store, setup, each, name, old.deactivated.get(name, Source()), now
                ),
            )
            for name, each in directories.items()
        },
    )
    if new != old:
        write_roster(store, new)
