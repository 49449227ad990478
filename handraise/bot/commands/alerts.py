"""What Handraise itself tells or asks the admins."""

from contextlib import suppress
from weakref import WeakKeyDictionary

from handraise.bot.commands.handler import Commands
from handraise.bot.directory.roster import all_states, listing_states
from handraise.bot.directory.setup import Setup
from handraise.engine.rule import Rule, Step
from handraise.model.case import OWN_AGENT
from handraise.model.request import Request
from handraise.util import exact_json
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem

_DAY = 86400
_HICCUP = 900  # a platform or a calendar that is back within this is not worth anyone's attention

_told: WeakKeyDictionary[Commands, set[str]] = WeakKeyDictionary()


def to_admins(setup: Setup, name: str, via: list[str] | None = None) -> Rule:
    """By default in every chat that can reach them, or else by mail."""
    personal = list(setup.router.personal_connectors)
    chats = [each for each in personal if each != setup.router.fallback_connector]
    return Rule(name=name, steps=[Step(to=["admin"], via=chats or personal if via is None else via)])


def report_sources(commands: Commands) -> None:
    """A periodic job: tell of each source that does not serve as it is, at once and then daily."""
    setup, now = commands.setup, commands.clock()
    files = listing_states(setup)
    faults = [
        (title, each.problems[0], (now - each.failing_since) // _DAY, each.failing_since)
        for title, each in all_states(setup).items()
        if each.failing_since and each.problems and (title in files or now >= each.failing_since + _HICCUP)
    ]
    faults += [("people_from", each, now // _DAY, 0) for each in setup.router.staff.clashes[:1]]
    broken = {each.file: each for each in setup.loaded.includes if each.errors}
    faults += [(file, "\n".join(each.errors[:5]), now // _DAY, 0) for file, each in broken.items()]
    notices = {f"source-{exact_json.digest(each)[:32]}": each for each in faults}
    for key in notices.keys() - _told.get(commands, set()):
        title, problem, *_ = notices[key]
        if title not in broken:
            heading = Phrase("A source of approvers needs attention: {source}", source=title)
        elif broken[title].data:
            heading = Phrase("{file} is broken, so its last good rules stay in force", file=title)
        else:
            heading = Phrase("{file} is broken, so its actions are refused", file=title)
        notice = Request(
            "handraise.source",
            heading.text(setup.config.locale),
            kind="notify",
            reasoning=problem,
            key=key,  # so that several hosts send one
        )
        with suppress(Problem):
            commands.submit(OWN_AGENT, notice, own_rule=to_admins(setup, notice.action))
    _told[commands] = set(notices)
