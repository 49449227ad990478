"""Times, as a sentence spells them and as a platform needs them in order to show each reader their own."""

from datetime import datetime

from handraise.bot.directory.setup import Setup
from handraise.connectors.card import Moment
from handraise.model.case import Case
from handraise.util.i18n import Locale, Phrase


class ClockTime(Phrase):
    """In the config's time zone."""

    def __init__(self, at: float, setup: Setup, *, with_seconds: bool = False) -> None:
        self.at = at
        self._time, self._with_seconds = datetime.fromtimestamp(at, setup.config.timezone), with_seconds

    def text(self, locale: Locale = "en") -> str:
        time = self._time
        day = f"{time.month}月{time.day}日" if locale == "zh-CN" else f"{time:%b} {time.day},"
        return f"{day} " + time.strftime("%H:%M:%S %Z" if self._with_seconds else "%H:%M %Z")

    def moment(self, locale: Locale) -> Moment:
        return Moment(self.text(locale), int(self._time.timestamp()), self._with_seconds)


def moments_in(text: str, case: Case, setup: Setup, locale: Locale) -> list[Moment]:
    """Those of the case's times that this text spells."""
    ending = case.regret or case.decision
    known = (case.timeout_at, case.expires_at, case.undo_until, case.valid_until)
    times = [
        ClockTime(at, setup)
        for at in (*known, case.grant.until if case.grant else None, ending.at if ending else None)
        if at
    ]
    times += [ClockTime(case.grace.until, setup, with_seconds=True)] if case.grace else []
    return [moment for each in times if (moment := each.moment(locale)).text in text]
