"""One request as a row of a list."""

from typing import NamedTuple

from msgspec.structs import replace

from handraise.bot.cards.facts import earlier_values, facts_of, fit, formats_of, is_whole
from handraise.bot.web.request_sheet import banner
from handraise.bot.web.visit import Visit
from handraise.connectors.card import Fact
from handraise.engine.actions.signing import needs_passkey
from handraise.engine.approvers.eligibility import progress, waiting_for
from handraise.model.case import Case
from handraise.model.kinds import kind_of
from handraise.privacy.glance import at_a_glance
from handraise.privacy.invisible import one_line
from handraise.privacy.shown import Line
from handraise.util.diffs import first_changes
from handraise.util.text import shorten

_ROW_BYTES, _ROW_FACTS, _TITLE_BYTES = 800, 8, 300
_ROW_DIFF_LINES = 4


class Row(NamedTuple):
    case: Case  # masked
    title: str
    facts: list[Fact]
    banner: str
    waiting: list[str]
    needed: int  # how many approvals it takes
    obstacle: str  # why it cannot be decided from the list
    at: float


def row_of(visit: Visit, real: Case, *, by_closing: bool = False) -> Row:
    """A row shows the time that its list is sorted by."""
    case, large = at_a_glance(real)
    request, say = case.request, visit.say
    formats = formats_of(visit.setup, case)
    facts = facts_of(case.args, formats, visit.locale, private=True, earlier=earlier_values(case))
    facts = [replace(each, value=first_changes(each.value, _ROW_DIFF_LINES)) for each in facts]
    facts = fit(facts, _ROW_BYTES, _ROW_FACTS)
    title = shorten(one_line(request.title), _TITLE_BYTES)
    if request.risk == "critical":
        obstacle = say("Critical: open it to decide")
    elif real.is_open and needs_passkey(real, visit.setup.router):
        obstacle = say("Needs a passkey: open it to decide")
    elif not kind_of(request).permits:
        obstacle = say("Open it to answer")
    elif case.screenshot is not None:
        obstacle = say("Has a screenshot: open it to decide")
    elif large or not is_whole(case, formats, visit.locale, [Line("", title), *facts]):
        obstacle = say("Shortened: open it to decide")
    else:
        obstacle = ""
    waiting = waiting_for(real, visit.setup.router, visit.now)
    quorums = (
        progress(real, visit.setup.router, visit.now) if real.is_open and kind_of(request).permits else []
    )
    needed = max((rule.needed for rule, _ in quorums), default=1)
    at = case.decision.at if by_closing and case.decision else case.created_at
    return Row(case, title, facts, banner(visit, case, visit.caller.name), waiting, needed, obstacle, at)
