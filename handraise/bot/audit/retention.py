"""Moves closed requests and idle tasks to the archive, and expires screenshots."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from typing import Literal

from msgspec import DecodeError

from handraise.bot.audit.hash_chain import chain_events
from handraise.bot.commands.handler import Commands
from handraise.bot.directory.setup import Setup
from handraise.engine.change import event_about
from handraise.model.case import FORMAT, OWN_AGENT, Case, first_id_at
from handraise.privacy.cases import masked
from handraise.store.coordination.lease import Lease
from handraise.store.delivery import outbox
from handraise.store.requests import archive, retention
from handraise.store.requests.archive import ArchivedCase
from handraise.store.requests.attachments import erase_attachments
from handraise.store.requests.cases import newest_first, read_cases, read_timeline
from handraise.store.requests.plans import archive_plan
from handraise.store.store import Store
from handraise.util import exact_json

_TURN_SECONDS = 30
_BATCH = 100
_KINDS: tuple[Literal["cases", "tasks", "plans"], ...] = ("cases", "tasks", "plans")
# After each of these the agent still has something to do: claim, undo or report.
_AGENTS_TURN = ("released", "undo_asked", "claimed")

log = logging.getLogger("handraise.retention")


def archive_closed(store: Store, setup: Setup, now: float) -> None:
    cutoff, until = now - setup.config.retention, time.monotonic() + _TURN_SECONDS
    retention.trim_replies(store, [*setup.config.agents, OWN_AGENT], setup.config.retention, now)
    if not any(retention.older_than(store, what, cutoff, 0, 1) for what in _KINDS):
        return

    def move(what: str, names: list[str]) -> int:
        if what == "tasks":
            return sum(pool.map(partial(retention.archive_task, store, cutoff), names))
        if what == "plans":
            return sum(pool.map(partial(archive_plan, store), names))
        # Each is in the archive before it leaves Redis, and leaves only if it has not changed since.
        copies = list(filter(None, pool.map(partial(_copy_case, store, setup, now), names)))
        # The record has the digest of the arguments as they were, and must vouch for the masked ones too.
        events = [
            event_about(case, "masked", now, digest=exact_json.digest(copy.args))
            for case, copy in copies
            if copy.args != case.args
        ]
        moved = retention.erase_unchanged(store, [case for case, _ in copies], events, setup.digest)
        if any(case.attachment_bytes for case, _ in copies):
            erase_attachments(store, first_id_at(cutoff))
        return moved

    # One process at a time, so that a slow one cannot put an older copy over a newer.
    with Lease(store, "retention:lease", 120).kept(wait=2) as held, ThreadPoolExecutor(8, "archive") as pool:
        for what in _KINDS if held else ():
            staying = 0
            while names := retention.older_than(store, what, cutoff, staying, _BATCH):
                staying += len(names) - move(what, names)
                if time.monotonic() > until:
                    return


def _copy_case(store: Store, setup: Setup, now: float, request_id: str) -> tuple[Case, Case] | None:
    """The case, and its copy in the archive, which has no secret in clear."""
    cutoff = now - setup.config.retention
    try:
        for case in read_cases(store, [request_id]):
            if _is_in_use(store, setup, now, case):
                continue
            timeline = read_timeline(store, case.id)
            if not any(event.type in _AGENTS_TURN and event.at > cutoff for event in timeline):
                copy, deliveries = masked(case), outbox.read_deliveries(store, case.id)
                archive.put_case(store.files, ArchivedCase(FORMAT, copy, timeline, deliveries))
                return case, copy
    except DecodeError:
        log.exception("A request cannot be read, and stays in Redis", extra={"request": request_id})
    return None


def _is_in_use(store: Store, setup: Setup, now: float, case: Case) -> bool:
    """It can still be released, undone or claimed within `valid_for`, or a card does not show its end."""
    claimable = not case.is_taken_up and (case.valid_until or 0) > now
    return (
        case.withheld
        or claimable
        or case.deadline is not None
        or any(
            outbox.is_owed(store, case.id, each.key)
            for each in case.destinations
            if each.connector in setup.connectors
        )
    )


def expire_screenshots(commands: Commands) -> None:
    """A picture goes once it was last sent, and its last request closed, that long ago."""
    keep, now = commands.setup.config.screenshot_retention, commands.clock()
    if keep is None or not commands.store.transact(
        lambda each: retention.is_sweep_due(each, now, min(keep / 10, 3600))
    ):
        return
    cutoff = now - keep
    shown = _still_shown(commands.store, cutoff)
    expired = (digest for digest in commands.store.screenshots.sent_before(cutoff) if digest not in shown)
    while digests := list(islice(expired, _BATCH)):
        # In the chain first, so that `audit verify` can tell this from someone deleting evidence.
        commands.record("screenshots_expired", digests=digests)
        chain_events(commands.store, commands.clock())
        for digest in digests:
            commands.store.screenshots.delete_unless_sent_since(digest, cutoff)


def _still_shown(store: Store, cutoff: float) -> set[str]:
    # Open ones first: a case that closes meanwhile is then seen twice, rather than never.
    cases = chain(newest_first(store, ["open"], size=_BATCH), retention.closed_since(store, cutoff))
    return {digest for case in cases for digest in case.pictures}
