"""Sentences for people. The English sentence is the key to its translation in zh_CN.po."""

from functools import cache
from pathlib import Path
from typing import Literal

Locale = Literal["en", "zh-CN"]
CATALOGUE = Path(__file__).with_name("zh_CN.po")
# Chinese has no plural, and most sentences are worded to need none.
_SINGULARS = {
    "A plan of {count} items": "A plan of 1 item",
    "{count} requests": "1 request",
    "{count} earlier events are in the audit export": "1 earlier event is in the audit export",
}


@cache
def _chinese() -> dict[str, str]:
    # Read as it is, so that no compiled copy can go stale. Babel itself is too large for the client.
    import polib

    return {each.msgid: each.msgstr for each in polib.pofile(str(CATALOGUE)).translated_entries()}


def translate(locale: Locale, sentence: str, /, **values: object) -> str:
    english = _SINGULARS.get(sentence, sentence) if values.get("count") == 1 else sentence
    template = _chinese().get(sentence, sentence) if locale == "zh-CN" else english
    said = {name: each.text(locale) if isinstance(each, Phrase) else each for name, each in values.items()}
    return template.format(**said) if said else template


class Phrase:
    """A sentence whose reader, and so whose language, is not known yet."""

    def __init__(self, sentence: str, /, **values: object) -> None:
        self.sentence = sentence
        self.values = values

    def text(self, locale: Locale = "en") -> str:
        return translate(locale, self.sentence, **self.values)

    def __str__(self) -> str:
        return self.text()
