"""A request's attachment, kept beside its case in parts that are each small enough to mask and show."""

from collections.abc import Iterator

from handraise.store import keys
from handraise.store.store import Store
from handraise.store.transaction import Transaction

_PART = 48_000


def write_attachment(transaction: Transaction, request_id: str, text: str) -> None:
    transaction.write("RPUSH", keys.attachment(request_id), *_parts(text))


def read_part(store: Store, request_id: str, number: int) -> tuple[str, int, int]:
    """The nearest part that exists, its number from 1, and how many there are: 0 if it was not kept."""
    count = int(store.redis.llen(keys.attachment(request_id)))
    number = max(min(number, count), 1)
    return str(store.redis.lindex(keys.attachment(request_id), number - 1) or ""), number, count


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
