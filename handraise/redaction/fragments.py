"""Parts of values: what an ellipsis leaves, a key's prefix, a wrapped last digit."""

import re
from collections.abc import Iterator, Mapping, Sequence

from handraise.redaction.labelled import has_own_label
from handraise.redaction.lines import Piece, Placed

_PREFIX = r"(?:[sr]k[-_ ](?:(?:live|test|proj|ant)[-_ ])?|(?:gh[pousr]|whsec)[_ ]|(?:xox[a-z]|glpat)-)"
_CUT = r"(?:\.{2,}|…)"
_CUT_EMAIL = re.compile(rf"(?<![\w.+-])[\w.+-]++@[\w.-]*?{_CUT}", re.ASCII)
_CUT_KEY = re.compile(rf"\b(?:{_PREFIX}(?<! )|AKIA|AIza|LTAI|eyJ)[\w-]+{_CUT}\w*", re.ASCII)
_PREFIX_AT_END = re.compile(rf"\b{_PREFIX}$")
_TAIL = re.compile(r"[\dXx]{1,3}|\.?[a-z]{1,3}|(?=.*\d)(?=.*[A-Za-z])[A-Za-z\d]{2,6}")


def find_fragments(placed: Sequence[Placed], hidden: Mapping[Placed, set[int]]) -> Iterator[Piece]:
    """`hidden` holds the characters of the whole values that were found."""
    for line in placed:
        text, covered = line.text, hidden[line]
        yield from (Piece("emails", line, *each.span(), True) for each in _CUT_EMAIL.finditer(text))
        yield from (Piece("secrets", line, *each.span(), True) for each in _CUT_KEY.finditer(text))
        for start in (index for index in covered if index - 1 not in covered):
            # OCR takes an underscore for a space, and a browser wraps after a hyphen.
            for before in [line] if start else filter(None, (line.before, line.above)):
                lead = (
                    before.text[:start] if before is line else before.text + " " * before.text[-1].isalpha()
                )
                if prefix := _PREFIX_AT_END.search(lead):
                    yield Piece("fragments", before, prefix.start(), min(prefix.end(), len(before.text)))
        below = line.wrapped if len(text) - 1 in covered and len(covered) >= 9 else None
        if below and _TAIL.fullmatch(below.text) and not has_own_label(below):
            yield Piece("fragments", below, 0, len(below.text))
