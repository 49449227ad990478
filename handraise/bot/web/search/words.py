"""The words that a request is found by, and whether it has those of a query."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple, get_args

from handraise.bot.cards import wording
from handraise.bot.cards.audience import Audience
from handraise.bot.cards.facts import earlier_values, styles_of
from handraise.bot.directory.setup import Setup
from handraise.model.case import Case
from handraise.privacy.cases import masked
from handraise.privacy.shown import argument_lines, form_lines, option_lines
from handraise.util.i18n import Locale

_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")


class Findable(NamedTuple):
    text: str
    ids: str  # each between spaces. Only a whole one matches, since any few digits occur in some id
    people: str  # one a line. They are found by the name that they have at the time of the search


def folded(text: str) -> str:
    """So that "1,200" finds 1200, and the reverse."""
    return _THOUSANDS.sub("", unicodedata.normalize("NFKC", text).casefold())


def words_of(query: str) -> list[str]:
    return list(dict.fromkeys(word.strip('#"“”,?') or word for word in folded(query).split()))


def findable(case: Case, setup: Setup, waiting: Iterable[str] = ()) -> Findable:
    """In both languages. Give it a masked case, or searching would spell out a secret."""
    request, decision = case.request, case.decision
    texts = [request.title, case.agent, request.action, case.rule, request.reasoning, request.goal]
    texts += [*request.steps, *(each.value for each in option_lines(request))]
    texts += [(decision and decision.feedback) or "", *(each.feedback or "" for each in case.approvals)]
    texts += [each.text for each in case.notes] + [each.text for each in case.comments]
    for locale in get_args(Locale):
        styles = styles_of(setup.config.actions.get(request.action, {}), locale)
        tables = (
            argument_lines(case.args, earlier_values(case), styles),
            argument_lines(request.context, {}, styles),
            argument_lines((decision and decision.values) or {}, {}, styles),
            form_lines(request, styles),
        )
        texts += [part or "" for table in tables for line in table.values() for part in line]
        texts += [wording.status_of(case).text(locale), wording.RISKS[request.risk].text(locale)]
        texts.append(wording.banner(case, setup, Audience(locale=locale, room=0)))
    people = {*waiting, *case.editors, *(each.person for each in case.approvals), request.requester or ""}
    people |= {*(decision.by if decision else ()), case.undo.by if case.undo else ""}
    people |= {each.by or "" for each in case.comments}
    return Findable(
        folded("\n".join(dict.fromkeys(texts))).replace("\0", ""),
        folded(f" {case.id} {case.code} {request.task or ''} "),
        "\n".join(sorted(people - {""})),
    )


def names_have(people: str, word: str, setup: Setup) -> bool:
    return any(word in folded(setup.router.display_name(each)) for each in people.splitlines())


def has_words(case: Case, words: list[str], setup: Setup, waiting: list[str]) -> bool:
    def holds(found: Findable) -> bool:
        return all(
            word in found.text or f" {word} " in found.ids or names_have(found.people, word, setup)
            for word in words
        )

    # Masking is slow, so it only confirms a hit.
    return not words or (
        holds(findable(case, setup, waiting)) and holds(findable(masked(case), setup, waiting))
    )
