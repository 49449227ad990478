"""Several requests on one card: a plan, a batch that a rule asks for, or the summary of a backlog."""

import secrets
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from handraise.bot.cards.audience import Audience, audience_of, parcel_id
from handraise.bot.cards.batch_card import MOST_ITEMS, draw_batch, item_line
from handraise.bot.cards.copies import fingerprint
from handraise.bot.cards.facts import size_of
from handraise.bot.cards.plan_card import draw_plan, items_on
from handraise.bot.commands.handler import Commands
from handraise.bot.delivery.rate_limit import take_turn
from handraise.bot.delivery.reconciler import SMALLEST_ROOM, Reconciler
from handraise.connectors.base import DeliveryError, Nudges, TooLarge
from handraise.connectors.card import Card
from handraise.engine.approvers.eligibility import rules_of
from handraise.model.case import FORMAT, Case, Destination
from handraise.model.kinds import kind_of
from handraise.privacy.detectors import mask_secrets
from handraise.routing.autonomy.evaluate import CHECK
from handraise.store.delivery import outbox
from handraise.store.delivery.batches import (
    Batch,
    Listing,
    read_batch,
    window_end,
    write_batch,
    write_listing,
    write_window,
)
from handraise.store.delivery.outbox import Delivery
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import read_cases
from handraise.store.requests.plans import find_items, find_plan

_GATHER_SECONDS = 2.0
# A backlog that would take longer than this to send becomes a summary.
_BACKLOG_SECONDS = 30
_NUDGE_EVERY = 60


class Entry(NamedTuple):
    case: Case
    destination: Destination
    delivery: Delivery


def deliver_batches(reconciler: Reconciler, entries: list[Entry]) -> list[Entry]:
    """Deals with the entries that share a card, and returns those that need one of their own."""
    by_batch: defaultdict[str | None, list[Entry]] = defaultdict(list)
    for entry in _form_batches(reconciler, entries):
        by_batch[entry.delivery.batch].append(entry)
    singles = by_batch.pop(None, [])
    for batch_id, members in by_batch.items():
        batch = read_batch(reconciler.commands.store, batch_id or "")
        singles += members if batch is None else _reconcile(reconciler, batch, members)
    return singles


def _form_batches(reconciler: Reconciler, entries: list[Entry]) -> list[Entry]:
    traits, router = reconciler.connector.traits, reconciler.commands.setup.router
    similar: defaultdict[tuple[object, ...], list[Entry]] = defaultdict(list)
    planned: defaultdict[str, list[Entry]] = defaultdict(list)
    foldable, rest = [], []
    for entry in entries:
        case, destination, delivery = entry
        plain = not destination.urgent and case.request.risk != "critical"
        is_own = delivery.tried_at is not None or destination.occasion in ("review", "voided")
        if case.request.plan and not (is_own or traits.wants_data):
            planned[case.request.plan.id].append(entry)
        elif is_own or not plain or not traits.digests:
            rest.append(entry)
        elif (
            traits.interactive
            and case.is_open
            and destination.occasion == "ask"
            and kind_of(case.request).permits
            # A batch has no room for pictures, and the picture may be the question.
            and case.screenshot is None
            # A random check that "approve all" sweeps up would prove nothing.
            and case.basis != CHECK
            and any(rule.batch for rule in rules_of(case, router))
        ):
            request = case.request
            run = case.agent, request.task, request.goal, request.requester
            similar[*run, request.action, case.rule, *destination.people].append(entry)
        else:
            foldable.append(entry)
    for plan_id, members in planned.items():
        rest += _open(reconciler, members, is_summary=False, plan=plan_id)
    chunks = [
        chunk
        for group in similar.values()
        if _is_ripe(reconciler, group)
        for chunk in _chunks(reconciler, group)
    ]
    if len(foldable) + len(chunks) > traits.per_destination * _BACKLOG_SECONDS + traits.burst:
        return rest + _open(
            reconciler, foldable + [entry for chunk in chunks for entry in chunk], is_summary=True
        )
    for chunk in chunks:
        rest += chunk if len(chunk) == 1 else _open(reconciler, chunk, is_summary=False)
    return rest + foldable


def _is_ripe(reconciler: Reconciler, group: list[Entry]) -> bool:
    """Otherwise the group is put off until its window ends, to gather more."""
    store, now, key = reconciler.commands.store, reconciler.commands.clock(), group[0].destination.key
    ends = min(entry.case.created_at for entry in group) + _GATHER_SECONDS
    gathering = window_end(store, key)
    if min(entry.case.created_at for entry in group) <= gathering:
        ends = min(ends, gathering)
    # Far ahead, it was set before the clock went back.
    if not now < ends < now + 2 * _GATHER_SECONDS:
        return True

    def work(transaction: Transaction) -> None:
        write_window(transaction, key, ends)
        outbox.put_off(transaction, [entry.case.id for entry in group], key, ends)

    store.transact(work)
    return False


def _chunks(reconciler: Reconciler, group: list[Entry]) -> Iterator[list[Entry]]:
    setup = reconciler.commands.setup
    audience = audience_of(setup, reconciler.connector, group[0].destination)
    chunk: list[Entry] = []
    size = 0
    for entry in sorted(group, key=lambda each: each.case.id):
        try:
            cost = size_of([item_line(entry.case, MOST_ITEMS, setup, audience)[0]])
        except Exception as error:
            reconciler.as_failure(error, entry.case)
            yield [entry]
            continue
        if chunk and (len(chunk) == MOST_ITEMS or size + cost > audience.room):
            yield chunk
            chunk, size = [], 0
        chunk.append(entry)
        size += cost
    if chunk:
        yield chunk


def _lifetime(reconciler: Reconciler) -> int:
    config = reconciler.commands.setup.config
    return int(config.max_age + config.retention)


def _open(
    reconciler: Reconciler, entries: list[Entry], *, is_summary: bool, plan: str | None = None
) -> list[Entry]:
    """A plan has one batch at a destination, which later entries join."""
    now, key = reconciler.commands.clock(), entries[0].destination.key
    items = sorted(entry.case.id for entry in entries)
    name = f"batch_{parcel_id(plan, key)[:16] if plan else secrets.token_hex(8)}"
    batch = Batch(format=FORMAT, id=name, destination=key, items=items, is_summary=is_summary, plan=plan)
    is_new = plan is None or read_batch(reconciler.commands.store, name) is None
    joined = [
        entry._replace(delivery=replace(entry.delivery, batch=batch.id, tried_at=now)) for entry in entries
    ]

    def work(transaction: Transaction) -> None:
        if is_new:
            write_batch(transaction, batch, _lifetime(reconciler))
        for case, _, delivery in joined:
            outbox.write_delivery(transaction, case.id, key, delivery, now)

    reconciler.commands.store.transact(work)
    return joined


def _save(reconciler: Reconciler, batch: Batch, listing: Listing | None = None) -> Batch:
    def work(transaction: Transaction) -> None:
        write_batch(transaction, batch)
        if listing is not None:
            write_listing(transaction, listing, reconciler.commands.setup.config.max_age)

    reconciler.commands.store.transact(work)
    return batch


def _reconcile(reconciler: Reconciler, batch: Batch, entries: list[Entry]) -> list[Entry]:
    """Returns the entries that are owed a card of their own: a Review, or all if the batch is no good."""
    commands, destination = reconciler.commands, entries[0].destination
    ids = [entry.case.id for entry in entries]
    if reconciler.waits_for_hold(ids, destination):
        return []
    unseen = set(ids).difference(batch.items)
    # An edit draws nobody's eye to an item that has reached a plan's card late, as a later stage's does.
    late = [each for each in entries if each.case.id in unseen] if batch.ref else []
    batch = replace(batch, items=[*batch.items, *sorted(unseen)])
    try:
        batch, card, listing = _show(reconciler, batch, replace(destination, occasion="ask"))
        _nudge(
            reconciler,
            batch,
            card,
            [*late, *(e for e in entries if e.delivery.nudges < e.destination.nudges)],
        )
    except Exception as error:
        failure = reconciler.as_failure(error, entries[0].case)
        # A summary shows no request's text, so the platform would refuse each card just as it did that.
        is_about_content = failure is not error or not (failure.retryable or batch.is_summary or batch.plan)
        if is_about_content and batch.ref is None:
            return _break_up(reconciler, batch, entries, failure)
        reconciler.fail([entry.case for entry in entries], destination, failure)
        return []
    whole = {each.id: each.revision for each in listing.items.values() if each.whole}
    reviews = []
    for entry in entries:
        case, own, old = entry
        if own.occasion == "review":
            reviews.append(entry)
            continue
        delivery = replace(
            old, sent_at=old.sent_at or commands.clock(), whole_revision=whole.get(case.id), nudges=own.nudges
        )
        events = (
            []
            if old.sent_at
            else [reconciler.event(case, "delivered", own, batch=batch.id, whole=case.id in whole)]
        )
        reconciler.finish(case, own, delivery, events)
    return reviews


def _break_up(
    reconciler: Reconciler, batch: Batch, entries: list[Entry], failure: DeliveryError
) -> list[Entry]:
    """One request may be the cause, so each gets its own card. Once tried, none joins a batch again."""
    singles = [entry._replace(delivery=replace(entry.delivery, batch=None)) for entry in entries]
    detail = {"batch": batch.id, "error": mask_secrets(str(failure))[:1000], "for_good": False}
    for case, destination, delivery in singles:
        reconciler.save(
            case, destination, delivery, [reconciler.event(case, "delivery_failed", destination, **detail)]
        )
    return singles


def draw_stored(commands: Commands, batch: Batch, audience: Audience) -> tuple[Card, Listing, list[Case]]:
    """Its card as things stand, and the cases that are on it."""
    store, setup, now = commands.store, commands.setup, commands.clock()
    if plan := batch.plan and find_plan(store, batch.plan):
        items = find_items(store, plan.items)
        return *draw_plan(batch, plan, items, setup, audience, now), items_on(batch, plan, items)
    cases = read_cases(store, batch.items)
    return *draw_batch(batch, cases, setup, audience, now), cases


def _show(reconciler: Reconciler, batch: Batch, destination: Destination) -> tuple[Batch, Card, Listing]:
    commands, connector = reconciler.commands, reconciler.connector
    while True:
        audience = audience_of(commands.setup, connector, destination, batch.room)
        card, listing, cases = draw_stored(commands, batch, audience)
        if batch.plan:
            batch = replace(batch, items=[each.id for each in cases])
        if batch.ref is not None and fingerprint(card) == batch.shown:
            return batch, card, listing
        take_turn(commands.store, connector, destination.key, update=batch.ref is not None)
        parcel = reconciler.parcel(parcel_id(batch.id, destination.key), card, destination, batch.tried_at)
        batch = _save(reconciler, replace(batch, tried_at=batch.tried_at or commands.clock()), listing)
        try:
            ref = reconciler.put(batch.ref, parcel)
        except TooLarge:
            if audience.room <= SMALLEST_ROOM:
                raise
            batch = _save(reconciler, replace(batch, room=audience.room * 2 // 3))
        else:
            return _save(reconciler, replace(batch, ref=ref, shown=fingerprint(card))), card, listing


def _nudge(reconciler: Reconciler, batch: Batch, card: Card, entries: list[Entry]) -> None:
    """One nudge speaks for the whole card."""
    owed = [each.destination for each in entries if each.case.is_open]
    now, connector = reconciler.commands.clock(), reconciler.connector
    if (
        not owed
        or batch.ref is None
        or now - batch.nudged_at < _NUDGE_EVERY
        or not isinstance(connector, Nudges)
    ):
        return
    take_turn(reconciler.commands.store, connector, batch.destination, update=False)
    text = audience_of(reconciler.commands.setup, connector, owed[0]).say(
        "Still waiting: {title}", title=card.title
    )
    parcel = reconciler.parcel(parcel_id(batch.id, f"{batch.nudged_at}"), card, owed[0])
    connector.nudge(batch.ref, parcel, text, urgent=any(each.urgent for each in owed))
    _save(reconciler, replace(batch, nudged_at=now))
