"""Reads the whole record in order, a segment at a time, while the bots go on adding to it."""

from collections.abc import Iterator

from handraise.bot.audit.chain import chain_events, read_event, read_head, read_unsealed
from handraise.bot.audit.lines import Entry, parse, seal_line, segment_name
from handraise.bot.bot import Bot
from handraise.core.event import Event

_PAGE = 2000


def record_lines(bot: Bot) -> Iterator[bytes]:
    """The segments, the unsealed entries, and a signed closing line that says where Redis has the end."""
    segment, taken = 0, 0  # `taken`: lines read from Redis, which may since have been sealed
    while True:
        head, page = read_unsealed(bot.redis, taken, _PAGE)
        if head.segment > segment:
            for number in range(segment + 1, head.segment + 1):
                lines = _segment_lines(bot, number)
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
    while (lines := _segment_lines(bot, number)) and _is_unknown(bot, number):
        yield from lines
        number += 1
    yield seal_line(bot.keyring, head.segment, head.seq, head.hash, bot.clock(), closing=True)


def _segment_lines(bot: Bot, number: int) -> list[bytes]:
    return (bot.files.get(segment_name(number)) or b"").splitlines()


def _is_unknown(bot: Bot, number: int) -> bool:
    head = read_head(bot.redis)
    return number > head.segment + (head.plan is not None)


def recorded_events(bot: Bot) -> Iterator[Event]:
    """Every event committed so far, oldest first. This verifies nothing."""
    chain_events(bot)
    for entry in map(parse, record_lines(bot)):
        if isinstance(entry, Entry) and (event := read_event(entry.event)):
            yield event
