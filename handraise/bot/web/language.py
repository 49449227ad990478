"""The pages' sentences. Those that cards use too come from the core's catalogue."""

from handraise.bot.web.chinese import CHINESE
from handraise.core import language
from handraise.core.language import Locale


def say(locale: Locale, sentence: str, /, **values: object) -> str:
    if locale == "zh-CN" and sentence in CHINESE:
        return CHINESE[sentence].format(**values)
    return language.say(locale, sentence, **values)
