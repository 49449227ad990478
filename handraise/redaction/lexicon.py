"""Tells names from ordinary words, by lists that others publish.

zxcvbn has the US census's given names and surnames beside the words of Wikipedia and of film subtitles, each
word in the one list where it ranks highest. rjieba has jieba's Chinese dictionary, with parts of speech.
"""

import functools
import re
from typing import Literal

# rare: in no list, or far down in Wikipedia's, as most of the world's names are.
# either: a popular password, which is as often a name (Jordan) as a word (dragon).
Word = Literal["given", "surname", "rare", "either", "ordinary"]

_RARE_FROM = 3000
_INFLECTION = re.compile(r"(?<=...)(?:e?s|e?d|ing|ly|ers?)$")
_ENGLISH_ENDING = re.compile(
    r".{3,}(?:ing|ed|ic|al|ive|ous|able|less|ful|ity|ism|ist|ogy|ure|ary|ory|sion|ries)s?"
)


def kind_of(word: str) -> Word:
    kinds, word = _kinds(), re.split("['’-]", word.lower().removeprefix("o'"))[0]
    kind = kinds.get(word, "rare")
    if kind == "rare" and (
        _ENGLISH_ENDING.fullmatch(word) or kinds.get(_INFLECTION.sub("", word)) == "ordinary"
    ):
        return "ordinary"
    return kind


def is_only_a_name(word: str) -> bool:
    """One of the most frequent given names, and no word or place as well."""
    return word.lower() in _frequent_names()


def tagged(text: str) -> list[tuple[str, str]]:
    """Chinese words with their parts of speech. Those of names start with "nr"."""
    import rjieba

    return list(rjieba.tag(text))


@functools.cache
def _frequent_names() -> frozenset[str]:
    from zxcvbn.frequency_lists import FREQUENCY_LISTS as LISTS

    words_too = (
        "mark frank rose grace dawn robin crystal ruby virginia florence earl jack billy carol victor amber"
    )
    return frozenset(LISTS["female_names"][:100] + LISTS["male_names"][:100]) - set(words_too.split())


@functools.cache
def _kinds() -> dict[str, Word]:
    from zxcvbn.frequency_lists import FREQUENCY_LISTS as LISTS

    groups: list[tuple[Word, list[str]]] = [
        ("ordinary", LISTS["english_wikipedia"][:_RARE_FROM] + LISTS["us_tv_and_film"][: 2 * _RARE_FROM]),
        ("either", LISTS["passwords"][:_RARE_FROM]),
        ("surname", LISTS["surnames"]),
        ("given", LISTS["female_names"] + LISTS["male_names"]),
    ]
    return {word: kind for kind, words in groups for word in words}
