"""Secrets that only the item before them gives away, as in `["mysql", "--password", "X"]`."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from handraise.privacy.secret_values import HEADER_NAME, REREADS, find_secrets, is_secret_name

_ANNOUNCER = re.compile(rf"--[\w-]{{1,60}}|{HEADER_NAME}")
# An option, a variable or a path is no secret, and may be the very thing to approve.
_NO_SECRET = re.compile(r"-|\$[A-Z{(]|[.~]*/|$")


def secrets_in_list(items: Sequence[Any], program: str) -> list[tuple[int, int, int]]:
    """(index, start, end) of each, in order. The items are read as the words of `program`'s command line."""
    words = [str(each) if type(each) in (str, int) else "" for each in items]
    if not any(word.startswith("-") or _ANNOUNCER.fullmatch(word) for word in words):
        return []
    line = " ".join([program, *words])
    starts = list(accumulate((len(word) + 1 for word in words), initial=len(program) + 1))
    found: dict[int, list[tuple[int, int]]] = {}
    for start, end in find_secrets(line):
        index = bisect_right(starts, start) - 1
        if index >= 0 and end < starts[index + 1]:
            found.setdefault(index, []).append((start - starts[index], end - starts[index]))
    # No shell splits an item, so all of it is the secret, unless the command hands its words to one.
    if not REREADS.search(line):
        for index, (before, word) in enumerate(pairwise(words), 1):
            if _ANNOUNCER.fullmatch(before) and is_secret_name(before) and not _NO_SECRET.match(word):
                found[index] = [(0, len(word))]
            elif index in found and before in ("-u", "--user", "-p", "-a"):
                found[index] = [(found[index][0][0], len(word))]
    return [(index, start, end) for index in sorted(found) for start, end in found[index]]
