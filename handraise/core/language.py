"""Sentences for people. The English sentence is the key to its translation."""

from typing import Literal

from handraise.core.chinese import CHINESE

Locale = Literal["en", "zh-CN"]


def say(locale: Locale, sentence: str, /, **values: object) -> str:
    template = CHINESE.get(sentence, sentence) if locale == "zh-CN" else sentence
    return template.format(**values) if values else template


class Phrase:
    """A sentence whose reader, and so whose language, is not known yet."""

    def __init__(self, sentence: str, /, **values: object) -> None:
        self.sentence = sentence
        self.values = values

    def text(self, locale: Locale = "en") -> str:
        values = {
            name: value.text(locale) if isinstance(value, Phrase) else value
            for name, value in self.values.items()
        }
        return say(locale, self.sentence, **values)

    def __str__(self) -> str:
        return self.text()
