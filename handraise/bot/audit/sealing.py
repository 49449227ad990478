"""Seals the chain into signed segments: plan in Redis, write the file, then trim.

A kill between any two of these leaves a state that the next run finishes. A segment that exists is kept.
"""

import errno
import logging
from functools import partial

from msgspec.structs import replace

from handraise.bot.audit import recovery
from handraise.bot.audit.hash_chain import chain_events, extend
from handraise.bot.audit.lines import Entry, Seal, Signed, link, parse, public_keys, seal_line, segment_name
from handraise.bot.commands.handler import Commands
from handraise.bot.config.keyring import Keyring
from handraise.model.event import read_event
from handraise.store.audit import record, rollback_marker
from handraise.store.audit.record import START, Head, Plan, read_head, read_unsealed
from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store

SEAL_SECONDS = 60
SEGMENT_ENTRIES = 2000

log = logging.getLogger("handraise.audit")


def seal_events(commands: Commands, *, at_once: bool = False) -> None:
    """Seal what has waited a minute or fills a segment; with `at_once`, all that is committed."""
    if at_once:
        chain_events(commands.store, commands.clock())
    goal = read_head(commands.store).seq if at_once else 0
    while True:
        number = read_head(commands.store).segment + 1
        data = commands.store.files.get(segment_name(number))
        if data is None:
            plan = commands.store.transact(
                lambda transaction: _plan(commands.store, transaction, commands.clock(), goal)
            )
            head, lines = read_unsealed(commands.store, 0, SEGMENT_ENTRIES)
            if head.segment + 1 != number or head.plan != plan:
                continue
            if head.plan is None:
                return
            data = _segment(commands.setup.keyring, number, lines[: head.plan.entries], head.plan.at)
            commands.store.files.put(segment_name(number), data)
        _take_up(commands, number, data)


def notice_rollback(commands: Commands) -> None:
    if not rollback_marker.advance(commands.store):
        commands.store.transact(partial(recovery.hold, commands))
        seal_events(commands)


def _plan(store: Store, transaction: Transaction, now: float, goal: int) -> Plan | None:
    head = record.load_head(transaction)
    waiting = record.unsealed_count(store)
    is_due = abs(now - (head.unsealed_since or 0)) >= SEAL_SECONDS or head.seq - waiting < goal
    if head.plan is None and waiting and (is_due or waiting >= SEGMENT_ENTRIES):
        head = replace(head, plan=Plan(min(waiting, SEGMENT_ENTRIES), now))
    if head.plan is not None:
        # Also one that was there already: a replica must have it before a file does.
        record.write_head(transaction, head)
    return head.plan


def _segment(keyring: Keyring, number: int, lines: list[bytes], at: float) -> bytes:
    """The lines as they stand. If someone broke the chain in Redis, the break is kept as evidence."""
    entries = (each for each in map(parse, reversed(lines)) if isinstance(each, Entry))
    last = next(entries, Entry(0, START, b""))
    return b"\n".join([*lines, seal_line(keyring, number, last.seq, last.hash, at), b""])


def _take_up(commands: Commands, number: int, data: bytes) -> None:
    """Drop from Redis what the segment holds."""
    *lines, last = data.splitlines() or [b""]
    signed = parse(last)
    if not isinstance(signed, Signed) or not signed.holds() or signed.seal.segment != number:
        raise OSError(
            errno.EEXIST,
            "This has no valid seal, and holds up sealing. Find out who wrote it, then move it away.",
            segment_name(number),
        )
    chain_events(commands.store, commands.clock())
    head, mine = read_unsealed(commands.store, 0, len(lines))
    if head.segment + 1 == number and mine[: len(lines)] != lines:
        # Before Redis takes the segment up, so that a kill in between only repeats this.
        commands.store.transact(partial(recovery.hold, commands))
        entries = (each for each in map(parse, lines) if isinstance(each, Entry))
        if _is_ours(commands, signed.seal, lines):
            recovery.replay(commands, filter(None, (read_event(each.event) for each in entries)))

    def work(transaction: Transaction) -> bool:
        head = record.load_head(transaction)
        if head.segment + 1 != number:
            return False
        _, mine = read_unsealed(commands.store, 0, len(lines) + 1)
        if mine[: len(lines)] != lines:
            _rejoin(commands, transaction, signed.seal, lines)
            return True
        since = None if mine == lines else signed.seal.at
        record.drop_unsealed(transaction, len(lines))
        record.write_head(transaction, replace(head, segment=number, plan=None, unsealed_since=since))
        return True

    if commands.store.transact(work):
        # A log that is shipped elsewhere is a witness against a later roll-back.
        log.info("sealed", extra={"segment": number, "head": f"{signed.seal.seq}:{signed.seal.hash}"})


def _is_ours(commands: Commands, seal: Seal, lines: list[bytes]) -> bool:
    """Whoever can write a file must not gain an approval by it."""
    *_, before = (commands.store.files.get(segment_name(seal.segment - 1)) or b"").splitlines() or [b""]
    previous = parse(before)
    last = previous.seal.hash if isinstance(previous, Signed) else START
    for entry in map(parse, lines):
        last = link(entry.seq, last, entry.event).hash if isinstance(entry, Entry) else ""
    return last == seal.hash and seal.key in public_keys(commands.setup.keyring)


def _rejoin(commands: Commands, transaction: Transaction, seal: Seal, lines: list[bytes]) -> None:
    """Redis was restored, or lost writes. The archive stands, and what only Redis has is chained after it."""
    sealed = {each.event for each in map(parse, lines) if isinstance(each, Entry)}
    mine = map(parse, record.take_unsealed(transaction))
    events = [each.event for each in mine if isinstance(each, Entry) and each.event not in sealed]
    extend(transaction, Head(seq=seal.seq, hash=seal.hash, segment=seal.segment), events, commands.clock())
