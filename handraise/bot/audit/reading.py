"""Reads the whole record in order, a segment at a time, while the services go on adding to it."""

import time
from collections.abc import Iterator

from handraise.bot.audit.hash_chain import chain_events
from handraise.bot.audit.lines import Entry, parse, seal_line, segment_name
from handraise.bot.config.keyring import Keyring
from handraise.model.event import Event, read_event
from handraise.store.audit.record import read_head, read_unsealed
from handraise.store.store import Store

_PAGE = 2000


def record_lines(store: Store, keyring: Keyring, now: float, after_segment: int = 0) -> Iterator[bytes]:
    """The segments, the unsealed entries, and a signed closing line that says where Redis has the end."""
    segment, taken = after_segment, 0  # `taken`: lines read from Redis, which may since have been sealed
    while True:
        head, page = read_unsealed(store, taken, _PAGE)
        if head.segment > segment:
            for number in range(segment + 1, head.segment + 1):
                lines = _segment_lines(store, number)
                # The seal is the last line, and was never among those taken.
                skipped = min(taken, max(len(lines) - 1, 0))
                yield from lines[skipped:]
                taken -= skipped
            segment = head.segment
            continue
        yield from page
        taken += len(page)
        if len(page) < _PAGE:
            break
    # Segments that Redis does not know of must not pass unseen. A planned one may be on its way.
    number = segment + 1 + (head.plan is not None)
    while (lines := _segment_lines(store, number)) and _is_unknown(store, number):
        yield from lines
        number += 1
    yield seal_line(keyring, head.segment, head.seq, head.hash, now, closing=True)


def _segment_lines(store: Store, number: int) -> list[bytes]:
    return (store.files.get(segment_name(number)) or b"").splitlines()


def _is_unknown(store: Store, number: int) -> bool:
    head = read_head(store)
    return number > head.segment + (head.plan is not None)


def recorded_events(store: Store, keyring: Keyring) -> Iterator[Event]:
    """Every event committed so far, oldest first. This verifies nothing."""
    now = time.time()
    chain_events(store, now)
    for entry in map(parse, record_lines(store, keyring, now)):
        if isinstance(entry, Entry) and (event := read_event(entry.event)):
            yield event
