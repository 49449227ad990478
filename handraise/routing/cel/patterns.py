"""The texts that a value must contain to match a pattern, so that most patterns need not be run.

It follows the syntax of the library's engine, and promises nothing of a pattern that it does not know.
"""

import re
from collections.abc import Iterator

# At least one text of each set is in the value, once that is case-folded.
Needs = list[frozenset[str]]

_PART = re.compile(
    r"""(?P<open>\((?:\?(?:[imsU-]*:|P?<\w+>))?(?!\?))|(?P<close>\))|(?P<bar>\|)
    |(?P<repeat>(?:[*+?]|\{\d+(?:,\d*)?\})\??)
    |(?P<other>[.^$]|\\[dDwWsSbBAznrt]|\[\^?+(?:\\[^pPxuU]|[^][\\])+\]|\(\?[imsU-]+\))
    |(?P<letter>\\[^\w<>]|[^][\\(){}])|(?P<unknown>.)""",
    re.VERBOSE | re.DOTALL,
)
_OPTIONAL = re.compile(r"[*?]|\{0+[,}]")


def needs_of(pattern: str) -> Needs:
    parts = list(_PART.finditer(pattern))
    if any(each.lastgroup == "unknown" for each in parts):
        return []
    return _group(iter(parts), may_fold=bool(re.search(r"\(\?[msU-]*i", pattern)))


def _group(parts: Iterator[re.Match[str]], may_fold: bool) -> Needs:
    branches: list[list[str | Needs]] = [[]]
    for part in parts:
        kind, items = part.lastgroup, branches[-1]
        if kind == "close":
            break
        if kind == "bar":
            branches.append([])
        elif kind == "open":
            items.append(_group(parts, may_fold))
        elif kind == "repeat" and items:
            last = items.pop()
            once = [frozenset([last])] if isinstance(last, str) else last
            items.append([] if _OPTIONAL.match(part[0]) else once)
        elif kind == "letter" and (part[0].isascii() or not may_fold):
            items.append(part[0][-1].casefold())
        else:
            items.append([])
    needs = [_joined(each) for each in branches]
    if len(needs) == 1:
        return needs[0]
    rarest = [max(each, key=lambda texts: min(map(len, texts))) for each in needs if each]
    return [frozenset().union(*rarest)] if all(needs) else []


def _joined(items: list[str | Needs]) -> Needs:
    needs: Needs = []
    run = ""
    for item in [*items, []]:
        if isinstance(item, str):
            run += item
        else:
            needs += [frozenset([run]), *item] if run else item
            run = ""
    return needs
