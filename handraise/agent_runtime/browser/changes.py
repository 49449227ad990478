"""Which changes of a page's text undo an answer. text.js puts each block into a zone:

- watched: the target, what the caller watches, and what its form would send. Any change counts.
- near: the target's row, form or dialog, in sight or not. Any change counts, unless a clock made it.
- page: the rest of what the person saw. So too, but what keeps moving is excused unless it may be money.
- menu: headers and navigation, where the small number of a badge may change as well.
- aside: sidebars, banners, and other sites' frames and links. Only what may be money or a fact counts.
- prose: plain text outside <main>, or beside a row or dialog that speaks for itself. As an aside.
- clock: marked as one, so its numbers may change.
- noise: adverts, the other rows of the target's list, and what the caller ignores. Nothing counts.
"""

import re
import time
from difflib import SequenceMatcher
from itertools import zip_longest

from handraise.agent_runtime.browser.dom import Block
from handraise.agent_runtime.guarding.figures import TIMES, is_money, is_price, shape, timeless

Change = tuple[Block | None, Block | None]


class Comparison:
    """Compares one reading with later ones, and so learns what keeps moving."""

    def __init__(self, shown: list[Block], since: float) -> None:
        self._shown, self._since = shown, since
        self._became: dict[int, set[str]] = {}

    def changes(self, now: list[Block]) -> list[Change]:
        found = _differences(self._shown, now)
        for old, new in found:
            if old and new:
                self._became.setdefault(id(old), set()).add(new.text)
        return [(old, new) for old, new in found if not self._is_excused(old, new)]

    def _is_excused(self, old: Block | None, new: Block | None) -> bool:
        sides = [each for each in (old, new) if each]
        zones, money = {each.zone for each in sides}, any(is_money(each.text) for each in sides)
        if "watched" in zones:
            return False
        if "near" not in zones and not any(each.seen or each.around for each in sides):
            return True
        if (
            zones <= {"aside", "prose"}
            and not money
            and not any(re.search(r"\D[:：]", each.text) for each in sides)
        ):
            return True
        if old is None or new is None:
            # A clock is often empty until its first tick.
            return new is not None and zones <= {"clock", "menu"} and _is_time_of_day(new.text)
        moving = len(self._became[id(old)]) > 1
        if timeless(old.text) == timeless(new.text):
            times = zip(TIMES.findall(old.text), TIMES.findall(new.text), strict=True)
            elapsed = time.time() - self._since
            return moving or zones == {"clock"} or all(_keeps_time(*pair, elapsed) for pair in times)
        if zones <= {"clock", "menu"} and shape(old.text) == shape(new.text):
            return not (is_price(new.text) if zones == {"clock"} else money)
        return moving and not money and "near" not in zones


def _differences(before: list[Block], after: list[Block]) -> list[Change]:
    # By their shapes, so that a line is paired with what it became even where its neighbours came or went.
    first, second = ([shape(each.text) for each in side] for side in (before, after))
    matcher = SequenceMatcher(None, first, second, autojunk=False)
    return [
        (old, new)
        for _, a, b, c, d in matcher.get_opcodes()
        for old, new in zip_longest(before[a:b], after[c:d])
        if old is None or new is None or old.text != new.text
    ]


def _keeps_time(old: str, new: str, elapsed: float) -> bool:
    """Whether a clock would have gone from one to the other. A meeting moved from 10:00 to 10:30 has not."""
    if old == new or all(re.search("ago|now|前|刚", each, re.IGNORECASE) for each in (old, new)):
        return True
    first, second = ([int(n) for n in re.findall(r"\d+", each.partition(".")[0])] for each in (old, new))
    if len(first) != len(second) or len(first) < 2:
        return False
    moved = sum((b - a) * unit for a, b, unit in zip(first, second, (3600, 60, 1), strict=False)) % (
        12 * 3600
    )
    moved = min(moved, 12 * 3600 - moved)
    if len(first) == 3:
        return moved <= 60 or abs(moved - elapsed) <= 5
    return moved <= 60 or (abs(moved - elapsed) <= 65 and _is_time_of_day(new))


def _is_time_of_day(text: str) -> bool:
    """Whether it is the present time, in some time zone. Those differ by quarters of an hour."""
    minute = re.match(r"\d+:(\d+)", text) if TIMES.fullmatch(text) else None
    return minute is not None and (int(minute[1]) - time.gmtime().tm_min) % 15 in (14, 0, 1)
