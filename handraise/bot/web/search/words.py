"""The words that a request is found by, and whether an open one has those of a query."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple, get_args

from msgspec.structs import replace

from handraise.bot.cards import wording
from handraise.bot.cards.audience import Audience
from handraise.bot.cards.facts import earlier_values, styles_of
from handraise.bot.directory.setup import Setup
from handraise.bot.web.search.terms import Term, folded, roughly
from handraise.model.case import Case
from handraise.privacy.cases import masked
from handraise.privacy.glance import at_a_glance
from handraise.privacy.shown import form_lines, option_lines
from handraise.util import exact_json
from handraise.util.i18n import Locale

_REMEMBERED = 100
_MARGIN, _FIRST_ITEMS, _CUT = 4000, 20, "\n…"


class Findable(NamedTuple):
    text: str
    ids: set[str]  # only a whole one matches, since any few digits occur in some id
    people: set[str]  # they are found by the name that they have at the time of the search


def findable(case: Case, setup: Setup) -> Findable:
    """In both languages. Give it a masked case, or searching would spell out a secret."""
    request, decision = case.request, case.decision
    texts = [request.title, case.agent, request.action, case.rule]
    texts += [each.value for each in option_lines(request)]
    texts += [(decision and decision.feedback) or "", *(each.feedback or "" for each in case.approvals)]
    texts += [each.text for each in case.notes] + [each.text for each in case.comments]
    texts += [each.note or "" for each in case.hand_overs]
    values = (decision and decision.values) or {}
    for locale in get_args(Locale):
        styles = styles_of(setup.config.actions.get(request.action, {}), locale)
        texts += _labels(case, values, setup, locale)
        texts += [part or "" for line in form_lines(request, styles).values() for part in line]
        texts += [wording.status_of(case).text(locale), wording.RISKS[request.risk].text(locale)]
        texts.append(wording.banner(case, setup, Audience(locale=locale, room=0)))
    texts += _leaves([values, _bulk(case)])
    people = {*case.editors, *(each.person for each in case.approvals), request.requester or ""}
    people |= {*(decision.by if decision else ()), case.undo.by if case.undo else ""}
    people |= {each.by or "" for each in case.comments}
    ids = {folded(each) for each in (case.id, case.code, request.task) if each}
    return Findable("\n".join(dict.fromkeys(texts)), ids, people - {""})


def _bulk(case: Case) -> list[Any]:
    """All that `at_a_glance` may leave out."""
    request = case.request
    return [case.args, earlier_values(case), request.context, request.reasoning, request.goal, request.steps]


def _labels(case: Case, values: dict[str, Any], setup: Setup, locale: Locale) -> list[str]:
    styles = styles_of(setup.config.actions.get(case.request.action, {}), locale)
    names = {*case.args, *case.request.context, *values}
    return [part for name, style in styles.items() if name in names for part in style if part]


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _leaves(each)
    else:
        yield (
            value
            if isinstance(value, str)
            else f"{value:f}"
            if isinstance(value, Decimal)
            else exact_json.dumps(value)
        )


def named(term: Term, people: Iterable[str], setup: Setup) -> list[str]:
    return [each for each in people if term.is_in(setup.router.display_name(each))]


def has_terms(case: Case, terms: list[Term], setup: Setup, waiting: list[str]) -> bool:
    """`waiting`: those whom its row says that it waits for."""
    glance = findable(at_a_glance(case)[0], setup)
    labels = [each for locale in get_args(Locale) for each in _labels(case, {}, setup, locale)]
    text, people = "\n".join([glance.text, *labels]), {*glance.people, *waiting}
    missing = [
        run
        for term in terms
        if not (term.ids & glance.ids or term.is_in(text) or named(term, people, setup))
        for run in term.runs or [None]
        if run is None or not run.is_in(text)
    ]
    if not missing:
        return True
    # Masking is slow, so it only confirms a hit.
    rough = roughly("\n".join(_leaves(_bulk(case))))
    if not all(run and run.may_be_in(rough) for run in missing):
        return False
    return all(run and (run.is_in(_masked_start(case)) or run.is_in(_masked_bulk(case))) for run in missing)


def _masked_leaves(case: Case) -> Iterator[str]:
    # Unedited, the arguments as first asked are the same ones again.
    once = replace(case, request=replace(case.request, args={})) if case.revision == 1 else case
    return _leaves(_bulk(masked(once)))


@lru_cache(maxsize=_REMEMBERED)
def _memo(request_id: str, revision: int) -> dict[str, str]:
    """An open page repeats its search at every change, and a revision's values never change."""
    return {}


def _masked_bulk(case: Case) -> str:
    memo = _memo(case.id, case.revision)
    if "whole" not in memo:
        memo["whole"] = "\n".join(_masked_leaves(case))
    return memo["whole"]


def _masked_start(case: Case) -> str:
    """A word that many requests have is seldom far in. Near a cut may lie half a secret."""
    memo = _memo(case.id, case.revision)
    if "start" not in memo:
        request = replace(case.request, args={}, before={}, context={}, reasoning="", goal="", steps=[])
        leaves = _masked_leaves(replace(case, request=request, args=_start(case.args), revised_args=None))
        memo["start"] = "\n".join(each[:-_MARGIN] if each.endswith(_CUT) else each for each in leaves)
    return memo["start"]


def _start(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _start(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_start(each) for each in value[:_FIRST_ITEMS]]
    return value[: 2 * _MARGIN] + _CUT if isinstance(value, str) and len(value) > 2 * _MARGIN else value
