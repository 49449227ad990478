"""The record's entries after a given one, for whoever follows it."""

from bisect import bisect_right

from handraise.bot.audit.lines import Entry, Signed, parse, segment_name
from handraise.store.audit.record import read_head, read_unsealed
from handraise.store.store import Store
from handraise.util.problem import Problem


def entries_after(store: Store, after: int, most: int, hash: str | None = None) -> list[Entry]:
    """In order and with no gap, or else a Problem. A page may be short, and is empty only at the end.

    `hash` is that of entry `after`, as it was read. A restore can give a number to another event.
    """
    head = read_head(store)
    if after > head.seq or (hash and after and _from(store, after, 1)[0].hash != hash):
        fault = (
            f"no such entry {after}; it ends at {head.seq}"
            if after > head.seq
            else f"another hash at {after}"
        )
        detail = (
            f"The record has {fault}. If Redis was restored, go on from"
            " the last entry that was sealed before, and pass over the hashes that you have."
        )
        raise Problem(409, "rewound", detail)
    return _from(store, after + 1, most) if after < head.seq else []


def _from(store: Store, seq: int, most: int) -> list[Entry]:
    while True:
        head, first = read_unsealed(store, 0, 1)
        unsealed = next((each.seq for each in map(parse, first) if isinstance(each, Entry)), head.seq + 1)
        if seq < unsealed:
            number = 1 + bisect_right(range(1, head.segment + 1), seq - 1, key=lambda n: _last_in(store, n))
            lines = _segment(store, number)
            break
        again, lines = read_unsealed(store, seq - unsealed, most)
        if again.segment == head.segment:  # or else a seal has moved them meanwhile
            break
    entries = [each for each in map(parse, lines) if isinstance(each, Entry) and each.seq >= seq][:most]
    whole = next((n for n, each in enumerate(entries) if each.seq != seq + n), len(entries))
    if not whole:
        raise Problem(409, "gap", f"Entry {seq} is missing from the record. Run `handraise audit verify`.")
    return entries[:whole]


def _segment(store: Store, number: int) -> list[bytes]:
    return (store.files.get(segment_name(number)) or b"").splitlines()


def _last_in(store: Store, number: int) -> int:
    """A lost segment counts as empty, so that the others can still be found."""
    for earlier in range(number, 0, -1):
        if (lines := _segment(store, earlier)) and isinstance(signed := parse(lines[-1]), Signed):
            return signed.seal.seq
    return 0
