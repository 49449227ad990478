"""A count that is kept both in Redis and in a file. If the file is ahead, Redis has gone back in time."""

import time

from msgspec import Struct

from handraise.store.files import Files
from handraise.store.record import read_head
from handraise.store.store import Store
from handraise.store.transaction import Transaction

_KEY, _FILE = "handraise:witness", "witness/v1/count"


class _Mark(Struct, frozen=True):
    count: int = 0
    seq: int = 0  # where the record ended at that count


def advance(store: Store) -> bool:
    """Count one if the record has grown. False, with nothing changed, if Redis is behind."""
    filed = _filed(store.files)

    def work(transaction: Transaction) -> int:
        mark, seq = transaction.load(_KEY, _Mark) or _Mark(), read_head(store).seq
        transaction.makes_room = True
        if mark.count != filed:
            store.confirm(transaction)
        if mark.count < filed or mark.seq == seq:
            return mark.count
        transaction.save(_KEY, _Mark(mark.count + 1, seq))
        return mark.count + 1

    # Redis first, so that a crash between the two never looks like a rewind.
    if (count := store.transact(work)) > filed:
        store.files.put(_FILE, b"%d\n" % count)
    return count >= filed


def is_behind(store: Store) -> bool:
    return _filed(store.files) > (store.load(_KEY, _Mark) or _Mark()).count


def catch_up(store: Store, transaction: Transaction) -> None:
    mark = transaction.load(_KEY, _Mark) or _Mark()
    transaction.save(_KEY, _Mark(max(mark.count, _filed(store.files)), mark.seq))


def mark_restored(files: Files) -> None:
    """For when the files went back too. No count keeps up with the milliseconds, so Redis is behind."""
    files.put(_FILE, b"%d\n" % max(_filed(files) + 1, time.time() * 1000))


def _filed(files: Files) -> int:
    text = (files.get(_FILE) or b"").strip()
    return int(text) if text.isdigit() else 0
