"""Hints for a name that is not known."""

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(name: str, known: Iterable[str]) -> str:
    """The end of an error message: the name that was probably meant, or those there are."""
    by_folded = {each.casefold(): each for each in known}
    if close := get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5):
        return f"did you mean {by_folded[close[0]]!r}?"
    names = sorted(by_folded.values())
    return f"the choices are {', '.join(names[:20])}" if names else "none is defined"
