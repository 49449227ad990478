"""A count that is kept both in Redis and in a file. If the file is ahead, Redis has gone back in time.

The count shows a log that has lost its end. A key that is written once shows one that has lost its start.
"""

import time

from msgspec import Struct

from handraise.store.audit.record import read_head
from handraise.store.blobs.files import Files
from handraise.store.redis.keys import WITNESS
from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store

_FILE = "witness/v1/count"
_ANCHOR = "handraise:witness:anchor"


class _Mark(Struct, frozen=True):
    count: int = 0
    seq: int = 0  # where the record ended at that count
    anchored: bool = False


def advance(store: Store) -> bool:
    """Count one if the record has grown. False, with nothing changed, if Redis is behind."""
    filed = _filed(store.files)

    def work(transaction: Transaction) -> int:
        mark, seq = _load(transaction), read_head(store).seq
        transaction.makes_room = True
        if mark.count != filed:
            store.confirm(transaction)
        if mark.count < filed or mark.seq == seq:
            return mark.count
        _save(transaction, mark.count + 1, seq)
        return mark.count + 1

    # Redis first, so that a crash between the two never looks like a rewind.
    if (count := store.transact(work)) > filed:
        store.files.put(_FILE, b"%d\n" % count)
    return count >= filed


def is_behind(store: Store) -> bool:
    return _filed(store.files) > _load(store.reading()).count


def follow(store: Store) -> None:
    """Keep `store.marker_count` up. It comes down only on the file's word that nothing was lost."""
    count = (store.load(WITNESS, _Mark) or _Mark()).count
    if count >= store.marker_count or not is_behind(store):
        store.marker_count = count


def catch_up(store: Store, transaction: Transaction) -> None:
    mark = _load(transaction)
    _save(transaction, max(mark.count, _filed(store.files)), mark.seq)


def _load(transaction: Transaction) -> _Mark:
    transaction.prefetch(WITNESS, _ANCHOR)
    mark = transaction.load(WITNESS, _Mark) or _Mark()
    return _Mark(-1, mark.seq) if mark.anchored and transaction.read(_ANCHOR) is None else mark


def _save(transaction: Transaction, count: int, seq: int) -> None:
    if transaction.read(_ANCHOR) is None:
        transaction.write("SET", _ANCHOR, 1)
    transaction.save(WITNESS, _Mark(count, seq, anchored=True))


def mark_restored(files: Files) -> None:
    """For when the files went back too. No count keeps up with the milliseconds, so Redis is behind."""
    files.put(_FILE, b"%d\n" % max(_filed(files) + 1, time.time() * 1000))


def _filed(files: Files) -> int:
    text = (files.get(_FILE) or b"").strip()
    return int(text) if text.isdigit() else 0
