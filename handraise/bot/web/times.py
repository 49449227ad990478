"""The one way that a page prints a time, by itself or within a sentence."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from markupsafe import Markup, escape

from handraise.bot.cards.audience import Audience
from handraise.bot.cards.times import ClockTime
from handraise.bot.web.visit import Visit
from handraise.privacy.invisible import visible
from handraise.util.i18n import Phrase

Style = Literal["exact", "relative", "countdown"]


def when(visit: Visit, seconds: float, style: Style = "exact") -> Markup:
    """In the config's time zone, until the page's script puts it in the reader's."""
    moment = datetime.fromtimestamp(float(seconds), visit.setup.config.timezone)
    return _element(moment.isoformat(timespec="seconds"), style, f"{moment:%Y-%m-%d %H:%M %Z}")


def day(date: str) -> Markup:
    """A day of the calendar, which is the same in every zone."""
    return _element(date, "day", date)


def _element(moment: str, style: str, text: str) -> Markup:
    return Markup('<time datetime="{}" data-style="{}">{}</time>').format(moment, style, text)


def _has_time(value: object) -> bool:
    if isinstance(value, ClockTime | Markup):
        return True
    return isinstance(value, Phrase) and any(map(_has_time, value.values.values()))


def said(visit: Visit, phrase: Phrase, style: Style = "exact") -> str:
    """Markup where a value is a time, be it from `when` or from the wording of cards."""
    if not _has_time(phrase):
        return phrase.text(visit.locale)

    def drawn(value: object) -> str:
        if isinstance(value, ClockTime):
            return when(visit, value.at, style)
        if isinstance(value, Phrase):
            value = said(visit, value, style)
        return value if isinstance(value, Markup) else visible(str(value))

    template = escape(visit.say(phrase.sentence))
    return template.format(**{name: drawn(each) for name, each in phrase.values.items()})


@dataclass(frozen=True, kw_only=True)
class Reader(Audience):
    """Whoever reads a card's sentences on a page."""

    visit: Visit
    style: Style = "exact"

    def say(self, sentence: str, /, **values: object) -> str:
        return said(self.visit, Phrase(sentence, **values), self.style)


def reader(visit: Visit, person: str, style: Style = "exact") -> Reader:
    return Reader(locale=visit.locale, room=0, person=person, interactive=False, visit=visit, style=style)
