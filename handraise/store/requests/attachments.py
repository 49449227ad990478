"""A request's attachment: a file that lasts as long as its case is in Redis, and is shown in parts."""

import logging
from collections.abc import Iterator
from itertools import takewhile

from handraise.model.case import Case
from handraise.model.request import attachment_digest
from handraise.store.redis import keys
from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store

_FOLDER = "attachments/v1"
_PART = 48_000  # small enough to mask and show

log = logging.getLogger("handraise.store")


def held_bytes(transaction: Transaction, agent: str) -> int:
    return int(transaction.read(keys.attachment_bytes(agent)) or 0)


def put_attachment(store: Store, request_id: str, data: bytes) -> None:
    store.files.put(_name(request_id), data)


def count_attachment(transaction: Transaction, case: Case) -> None:
    transaction.write("INCRBY", keys.attachment_bytes(case.agent), case.attachment_bytes)


def discount_attachment(transaction: Transaction, case: Case) -> None:
    if case.attachment_bytes:
        transaction.write("DECRBY", keys.attachment_bytes(case.agent), case.attachment_bytes)


def erase_attachments(store: Store, before_id: str) -> None:
    """Of the earlier cases that have left Redis, or whose commit never reached it."""
    for name, _ in takewhile(lambda each: each.name < _name(before_id), store.files.under(_FOLDER)):
        if not store.redis.exists(keys.case(name.rpartition("/")[2].removesuffix(".txt"))):
            store.files.delete(name)


def read_attachment(store: Store, case: Case) -> str | None:
    """None if it was not kept, or has been erased. A swapped text is never shown."""
    if case.format < 3:
        return "".join(map(str, store.redis.lrange(keys.attachment(case.id), 0, -1))) or None
    if (data := store.files.get(_name(case.id))) is None:
        return None
    if attachment_digest(text := data.decode(errors="replace")) != case.request.attachment:
        log.error("%s was altered, and is withheld.", _name(case.id))
        return None
    return text


def read_parts(store: Store, case: Case) -> list[str]:
    """Empty if there is no text."""
    text = read_attachment(store, case)
    return [] if text is None else list(_parts(text))


def _name(request_id: str) -> str:
    # An id begins with its time, so names sort by age.
    return f"{_FOLDER}/{request_id[4:8]}/{request_id}.txt"


def _parts(text: str) -> Iterator[str]:
    """Cut between lines and outside a PEM block, since half a secret would not be recognised."""
    start = 0
    while len(text) - start > _PART:
        least, end = start + _PART // 2, start + _PART
        if (block := text.rfind("-----BEGIN", least, end)) > text.rfind("-----END", least, end - 200):
            end = block
        breaks = (text.rfind(each, least, end) + 1 for each in "\n;, ")
        end = next(filter(None, breaks), end)
        yield text[start:end]
        start = end
    yield text[start:]
