"""Several requests on one card: a batch where the rule asks for it, a summary where cards cannot keep up."""

import secrets
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from handraise.bot.cards.audience import audience_of, parcel_id
from handraise.bot.cards.batch_card import MOST_ITEMS, draw_batch, item_line
from handraise.bot.cards.copies import fingerprint
from handraise.bot.cards.facts import size_of
from handraise.bot.delivery.courier import SMALLEST_ROOM, Courier
from handraise.bot.delivery.pace import take_turn
from handraise.connectors.base import DeliveryError, Nudges, TooLarge
from handraise.connectors.card import Card
from handraise.core import exact_json
from handraise.core.case import FORMAT, Case, Destination
from handraise.core.eligibility import rules_of
from handraise.routing.judgement import CHECK
from handraise.store import outbox
from handraise.store.batches import Batch, Listing, batch_key, read_batch, window_key, write_listing
from handraise.store.cases import read_cases
from handraise.store.outbox import Delivery
from handraise.store.transaction import Transaction

_GATHER_SECONDS = 2.0
# A backlog that would take longer than this to send becomes a summary.
_BACKLOG_SECONDS = 30
_NUDGE_EVERY = 60


class Entry(NamedTuple):
    case: Case
    destination: Destination
    delivery: Delivery


def deliver_batches(courier: Courier, entries: list[Entry]) -> list[Entry]:
    """Deals with the entries that share a card, and returns those that need one of their own."""
    by_batch: defaultdict[str | None, list[Entry]] = defaultdict(list)
    for entry in _form_batches(courier, entries):
        by_batch[entry.delivery.batch].append(entry)
    singles = by_batch.pop(None, [])
    for batch_id, members in by_batch.items():
        batch = read_batch(courier.bot.redis, batch_id or "")
        singles += members if batch is None else _reconcile(courier, batch, members)
    return singles


def _form_batches(courier: Courier, entries: list[Entry]) -> list[Entry]:
    traits, router = courier.connector.traits, courier.bot.setup.router
    similar: defaultdict[tuple[object, ...], list[Entry]] = defaultdict(list)
    foldable, rest = [], []
    for entry in entries:
        case, destination, delivery = entry
        plain = (
            destination.occasion != "review" and not destination.urgent and case.request.risk != "critical"
        )
        if delivery.tried_at is not None or not plain or not traits.digests:
            rest.append(entry)
        elif (
            traits.interactive
            and case.is_open
            and destination.occasion == "ask"
            and case.request.kind == "approve"
            # A batch has no room for pictures, and the picture may be the question.
            and case.screenshot is None
            # A random check that "approve all" sweeps up would prove nothing.
            and case.basis != CHECK
            and any(rule.batch for rule in rules_of(case, router))
        ):
            similar[case.request.action, case.rule, *destination.people].append(entry)
        else:
            foldable.append(entry)
    chunks = [
        chunk for group in similar.values() if _is_ripe(courier, group) for chunk in _chunks(courier, group)
    ]
    if len(foldable) + len(chunks) > traits.per_destination * _BACKLOG_SECONDS + traits.burst:
        return rest + _open(
            courier, foldable + [entry for chunk in chunks for entry in chunk], is_summary=True
        )
    for chunk in chunks:
        rest += chunk if len(chunk) == 1 else _open(courier, chunk, is_summary=False)
    return rest + foldable


def _is_ripe(courier: Courier, group: list[Entry]) -> bool:
    """Otherwise the group is put off until its window ends, to gather more."""
    redis, now, key = courier.bot.redis, courier.bot.clock(), group[0].destination.key
    ends = min(entry.case.created_at for entry in group) + _GATHER_SECONDS
    gathering = float(redis.get(window_key(key)) or 0)
    if min(entry.case.created_at for entry in group) <= gathering:
        ends = min(ends, gathering)
    if ends <= now:
        return True
    redis.set(window_key(key), ends, ex=60)
    redis.zadd(outbox.entries_key(key), {entry.case.id: ends for entry in group}, xx=True)
    return False


def _chunks(courier: Courier, group: list[Entry]) -> Iterator[list[Entry]]:
    setup = courier.bot.setup
    audience = audience_of(setup, courier.connector, group[0].destination)
    chunk: list[Entry] = []
    size = 0
    for entry in sorted(group, key=lambda each: each.case.id):
        cost = size_of([item_line(entry.case, MOST_ITEMS, setup, audience)[0]])
        if chunk and (len(chunk) == MOST_ITEMS or size + cost > audience.room):
            yield chunk
            chunk, size = [], 0
        chunk.append(entry)
        size += cost
    yield chunk


def _lifetime(courier: Courier) -> int:
    config = courier.bot.setup.config
    return int(config.max_age + config.retention)


def _open(courier: Courier, entries: list[Entry], *, is_summary: bool) -> list[Entry]:
    now, key = courier.bot.clock(), entries[0].destination.key
    items = sorted(entry.case.id for entry in entries)
    batch = Batch(
        format=FORMAT, id=f"batch_{secrets.token_hex(8)}", destination=key, items=items, is_summary=is_summary
    )
    joined = [
        entry._replace(delivery=replace(entry.delivery, batch=batch.id, tried_at=now)) for entry in entries
    ]

    def work(transaction: Transaction) -> None:
        transaction.write("SET", batch_key(batch.id), exact_json.dumps(batch), "EX", _lifetime(courier))
        for case, _, delivery in joined:
            outbox.write_delivery(transaction, case.id, key, delivery, now)

    courier.bot.store.transact(work)
    return joined


def _save(courier: Courier, batch: Batch, listing: Listing | None = None) -> Batch:
    def work(transaction: Transaction) -> None:
        transaction.write("SET", batch_key(batch.id), exact_json.dumps(batch), "KEEPTTL")
        if listing is not None:
            write_listing(transaction, listing, courier.bot.setup.config.max_age)

    courier.bot.store.transact(work)
    return batch


def _reconcile(courier: Courier, batch: Batch, entries: list[Entry]) -> list[Entry]:
    """Returns the entries that are also owed a Review of their own."""
    bot, destination = courier.bot, entries[0].destination
    pipeline = bot.redis.pipeline(transaction=False)
    for entry in entries:
        pipeline.pttl(outbox.hold_key(entry.case.id, courier.connector.name))
    if (hold := max(pipeline.execute())) > 0:
        bot.redis.zadd(
            outbox.entries_key(destination.key), {e.case.id: bot.clock() + hold / 1000 for e in entries}
        )
        return []
    try:
        batch, card, listing = _show(courier, batch, replace(destination, occasion="ask"))
        _nudge(courier, batch, card, entries)
    except DeliveryError as error:
        courier.fail([entry.case for entry in entries], destination, error)
        return []
    whole = {each.id: each.revision for each in listing.items.values() if each.whole}
    reviews = []
    for entry in entries:
        case, own, old = entry
        if own.occasion == "review":
            reviews.append(entry)
            continue
        delivery = replace(
            old, sent_at=old.sent_at or bot.clock(), whole_revision=whole.get(case.id), nudges=own.nudges
        )
        events = (
            []
            if old.sent_at
            else [courier.event(case, "delivered", own, batch=batch.id, whole=case.id in whole)]
        )
        courier.finish(case, own, delivery, events)
    return reviews


def _show(courier: Courier, batch: Batch, destination: Destination) -> tuple[Batch, Card, Listing]:
    bot, connector = courier.bot, courier.connector
    cases = read_cases(bot.redis, batch.items)
    while True:
        audience = audience_of(bot.setup, connector, destination, batch.room)
        card, listing = draw_batch(batch, cases, bot.setup, audience, bot.clock())
        if batch.ref is not None and fingerprint(card) == batch.shown:
            return batch, card, listing
        take_turn(bot.redis, connector, destination.key, update=batch.ref is not None)
        parcel = courier.parcel(parcel_id(batch.id, destination.key), card, destination, batch.tried_at)
        batch = _save(courier, replace(batch, tried_at=batch.tried_at or bot.clock()), listing)
        try:
            ref = connector.send(parcel) if batch.ref is None else connector.update(batch.ref, parcel)
        except TooLarge:
            if audience.room <= SMALLEST_ROOM:
                raise
            batch = _save(courier, replace(batch, room=audience.room * 2 // 3))
        else:
            return _save(courier, replace(batch, ref=ref, shown=fingerprint(card))), card, listing


def _nudge(courier: Courier, batch: Batch, card: Card, entries: list[Entry]) -> None:
    """One nudge speaks for the whole card."""
    owed = [
        each.destination
        for each in entries
        if each.case.is_open and each.delivery.nudges < each.destination.nudges
    ]
    now, connector = courier.bot.clock(), courier.connector
    if (
        not owed
        or batch.ref is None
        or now - batch.nudged_at < _NUDGE_EVERY
        or not isinstance(connector, Nudges)
    ):
        return
    take_turn(courier.bot.redis, connector, batch.destination, update=False)
    text = audience_of(courier.bot.setup, connector, owed[0]).say("Still waiting: {title}", title=card.title)
    parcel = courier.parcel(parcel_id(batch.id, f"{batch.nudged_at}"), card, owed[0])
    connector.nudge(batch.ref, parcel, text, urgent=any(each.urgent for each in owed))
    _save(courier, replace(batch, nudged_at=now))
