"""Spells out whatever would draw as nothing, or push other text out of sight."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

# Controls, format characters, surrogates, private use, unassigned, and line and paragraph separators.
_INKLESS_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp"})
# Unicode files the other characters without ink as letters, marks or symbols, and says so in their names.
_INKLESS_NAME = re.compile(
    r"\b(FILLER|PATTERN BLANK|VARIATION SELECTOR|GRAPHEME JOINER|VOWEL INHERENT|NULL NOTEHEAD)\b|^OBJECT REPL"
)
_EMOJI_SELECTORS = "\ufe0e\ufe0f"

# These match a text's shape, which has one letter for each of its characters. See `_shape_of`.
_SUSPECT = re.compile(r"(?P<hidden>(?:0|(?<!s)v)+|(?<=mmmm)m+)|[ w\t\n]{4,}")
_WIDTHS = {" ": 1, "w": 2, "\t": 4}
_WIDEST_GAP, _MOST_BREAKS = 48, 3


@lru_cache(maxsize=16_384)
def _shape_of(character: str) -> str:
    """0: no ink. v: picks a symbol's (s) style. m: stacks on another. w: a wide space. x: any other."""
    if character in " \t\n":
        return character
    if character in _EMOJI_SELECTORS:
        return "v"
    category = unicodedata.category(character)
    if category in _INKLESS_CATEGORIES or _INKLESS_NAME.search(unicodedata.name(character, "")):
        return "0"
    if category in ("So", "Sm") and not character.isascii():
        return "s"
    return {"Zs": "w", "Mn": "m", "Me": "m"}.get(category, "x")


def _hiding_places(text: str) -> Iterator[tuple[int, int]]:
    shape = text.translate({ord(each): _shape_of(each) for each in set(text)})
    for found in _SUSPECT.finditer(shape):
        width = sum(size * found[0].count(blank) for blank, size in _WIDTHS.items())
        if found["hidden"] or width > _WIDEST_GAP or found[0].count("\n") > _MOST_BREAKS:
            yield found.span()


def _spelt(hidden: str) -> str:
    runs = ((f"\\u{ord(character):04x}", len(list(run))) for character, run in groupby(hidden))
    return "".join(code * count if count < 4 else f"{code}{{×{count}}}" for code, count in runs)


def visible(text: str) -> str:
    r"""U+202E becomes `\u202e`, and 500 spaces become `\u0020{×500}`."""
    if text.isascii() and text.isprintable() and "    " not in text:
        return text
    text, pieces, done = text.replace("\r\n", "\n"), [], 0
    for start, end in _hiding_places(text):
        pieces += [text[done:start], _spelt(text[start:end])]
        done = end
    return "".join(pieces) + text[done:]


def one_line(text: str) -> str:
    """A line break could pass off the rest of a value as another field."""
    return visible(text).replace("\n", " ⏎ ")


def unspelt(edited: str, original: str) -> str:
    """An edit of `visible(original)`, with what was spelt out put back: the spelling is no part of it."""
    original = original.replace("\r\n", "\n")
    hidden = {original[start:end] for start, end in _hiding_places(original)}
    for each in sorted(hidden, key=lambda each: -len(_spelt(each))):
        if _spelt(each) not in original:
            edited = edited.replace(_spelt(each), each)
    return edited
