"""What someone is told of an absence, in a chat and on the web."""

from handraise.bot.cards.wording import clock_time
from handraise.bot.directory.setup import Setup
from handraise.model.view import AbsenceView
from handraise.util.i18n import Phrase


def absence_phrase(absence: AbsenceView, setup: Setup) -> Phrase:
    if not absence.uncovered:
        return _own_phrase(absence, setup)
    return Phrase(
        "{absence} Nobody now stands in for {others}, who is away too.",
        absence=_own_phrase(absence, setup),
        others=", ".join(map(setup.router.display_name, absence.uncovered)),
    )


def _own_phrase(absence: AbsenceView, setup: Setup) -> Phrase:
    who = setup.router.display_name(absence.person)
    if absence.until is None:
        return Phrase("{who} is not away, and is asked as usual.", who=who)
    time = clock_time(absence.until.timestamp(), setup)
    if absence.deputy is None:
        return Phrase(
            "{who} is away until {time} and has no deputy, so requests go to others or to their next step.",
            who=who,
            time=time,
        )
    deputy = setup.router.display_name(absence.deputy)
    if absence.deputy_is_out:
        return Phrase(
            "{who} is away until {time}. Their deputy {deputy} cannot stand in now, so requests go to others"
            " or to their next step.",
            who=who,
            time=time,
            deputy=deputy,
        )
    return Phrase("{who} is away until {time}. {deputy} is asked instead.", who=who, time=time, deputy=deputy)
