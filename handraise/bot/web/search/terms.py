"""Text as tokens, and a query as the terms that must all be among them."""

import re
import unicodedata
from typing import NamedTuple

LONGEST_QUERY = 500

_ACCENTS = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
# Chinese and Japanese have no spaces, so each character is a token, and a word is a run of them.
_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_FRACTION = "·"
_TOKEN = re.compile(
    # The commas of [100,200] are no thousands marks.
    r"((?<![\[\d])(?<!\d,)\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.(\d+))?"
    rf"|([{_IDEOGRAPHS}]|[^\W\d_{_IDEOGRAPHS}]+)"
)
_SCRIPT_RUN = re.compile(f"[{_IDEOGRAPHS}]+|[^{_IDEOGRAPHS}]+")
_AROUND_AN_ID = "#\"'“”‘’,.;:?!()[]<>、。"
_CHUNK = re.compile(r".{1,4000}\S*", re.DOTALL)


def folded(text: str) -> str:
    """Without letter case, accents or full-width forms."""
    if text.isascii():
        return text.lower()
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold().translate(_PLAIN_LETTERS)
    return unicodedata.normalize("NFC", plain)


def tokens_of(text: str) -> list[str]:
    """12,500.50 and 12500.5 give the same two: the whole number, and its fraction."""
    tokens = []
    for whole, fraction, word in _TOKEN.findall(folded(text)):
        tokens.append(word or whole.replace(",", ""))
        if fraction := fraction.rstrip("0"):
            tokens.append(_FRACTION + fraction)
    return tokens


class Run(NamedTuple):
    """Tokens that must follow each other. A word may be only the start of one, but a number may not."""

    text: str
    is_prefix: bool

    def may_be_in(self, rough: str) -> bool:
        """A quick look at `roughly(text)`, which rules most texts out."""
        return all(each.removeprefix(_FRACTION) in rough for each in self.text.split())

    def is_in(self, text: str) -> bool:
        wanted = f" {self.text}" if self.is_prefix else f" {self.text} "
        chunks = (each for each in _CHUNK.findall(text) if self.may_be_in(roughly(each)))
        return any(wanted in f" {' '.join(tokens_of(each))} " for each in chunks)


def roughly(text: str) -> str:
    return folded(text).replace(",", "")


class Term(NamedTuple):
    """One word of a query. It is met by all of its runs, or by an id that is all of it."""

    runs: tuple[Run, ...]
    ids: frozenset[str]

    def is_in(self, text: str) -> bool:
        return bool(self.runs) and all(each.is_in(text) for each in self.runs)


def terms_of(query: str) -> list[Term]:
    terms = []
    for word in dict.fromkeys(folded(query).split()):
        runs = (tokens_of(each) for each in _SCRIPT_RUN.findall(word))
        ids = frozenset({word, word.strip(_AROUND_AN_ID) or word})
        terms.append(Term(tuple(Run(" ".join(each), each[-1].isalpha()) for each in runs if each), ids))
    # A dash or a currency sign between words asks for nothing.
    return [each for each in terms if each.runs] or terms
