"""The learned rules as admins see and revoke them."""

from collections.abc import Mapping
from typing import Any, get_args

from msgspec import Struct

from handraise.bot.commands.access import require_overseer
from handraise.bot.commands.handler import Commands
from handraise.bot.commands.learned import end_rule, fits_config, proposed_in
from handraise.bot.directory.setup import Caller, Setup
from handraise.model.case import Case
from handraise.model.form import form_fields
from handraise.model.request import Request, options_of
from handraise.privacy.invisible import one_line
from handraise.privacy.masking import without_secrets
from handraise.privacy.shown import value_text
from handraise.routing.autonomy.evaluate import learned_basis
from handraise.routing.autonomy.learned import LearnedRule, Span
from handraise.store.learning import load_rule, read_rules
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.lookup import find_case
from handraise.store.store import Store
from handraise.util import limits
from handraise.util.i18n import Locale, translate
from handraise.util.problem import Problem, invalid
from handraise.util.text import shorten


class LearnedView(Struct, frozen=True):
    """`summary` holds an agent's words, so show it as text."""

    id: str
    sort: str  # answer or tier
    status: str  # proposed, active, suspended (the config changed under it), declined or revoked
    agent: str
    action: str
    rule: str
    summary: str
    cap: int
    cap_per: str  # task or day
    evidence: int
    proposal: str  # a request's id
    by: list[str]
    until: float
    reason: str  # why it was revoked


def list_learned(
    store: Store, setup: Setup, caller: Caller, now: float, locale: Locale = "en"
) -> list[LearnedView]:
    require_overseer(setup, caller, now)
    return [_view(store, each, setup, locale) for each in read_rules(store, now)]


def learned_from(store: Store, setup: Setup, case: Case, now: float) -> LearnedView | None:
    """What has become of the rule that `case` proposed, while that is remembered."""
    proposed = proposed_in(case)
    learned = proposed and load_rule(store.reading(), proposed.id, now)
    return _view(store, learned, setup) if learned and learned.proposal == case.id else None


def learned_behind(store: Store, setup: Setup, case: Case, now: float, locale: Locale) -> LearnedView | None:
    """The rule that decided `case`, while that is remembered."""
    rules = read_rules(store, now) if case.basis else []
    return next(
        (_view(store, each, setup, locale) for each in rules if case.basis == learned_basis(each.id)), None
    )


def revoke(commands: Commands, caller: Caller, via: str, rule_id: str, reason: str = "") -> LearnedView:
    commands.admit_admin(caller, via, "Revoke")
    setup, by, reason = commands.setup, caller.person, without_secrets(reason.strip())
    if len(reason) > limits.FEEDBACK_LENGTH:
        raise invalid(f"A reason may have {limits.FEEDBACK_LENGTH} characters. Shorten it.")

    def work(transaction: Transaction) -> LearnedRule:
        now = commands.clock()
        learned = load_rule(transaction, rule_id, now)
        if learned is None:
            raise Problem(404, "not_found", "There is no such learned rule; see `handraise learned list`.")
        if learned.status == "proposed":
            raise Problem(409, "not_active", f"This is only proposed. Reject the request {learned.proposal}.")
        return (
            end_rule(transaction, setup, learned, by, via, now, reason)
            if learned.status == "active"
            else learned
        )

    return _view(commands.store, commands.store.transact(work), setup)


def span_text(span: Span, locale: Locale) -> str:
    if span.values:
        return " | ".join(map(value_text, span.values))
    return translate(locale, "Any text") if span.least is None else f"{span.least:f} … {span.most:f}"


def answer_text(learned: LearnedRule, example: Request, locale: Locale) -> str:
    """An answer rule's answer as people gave it to `example`: by its labels."""
    if learned.answer is True:
        return translate(locale, "Approve")
    if isinstance(learned.answer, dict):
        labels = {field.name: field.label for field in form_fields(example.form)}
        return ", ".join(
            f"{labels.get(name, name)}: {value_text(each)}" for name, each in learned.answer.items()
        )
    return next(
        (each.label for each in options_of(example) if each.id == learned.answer), str(learned.answer)
    )


def _proposed_answer(store: Store, learned: LearnedRule) -> str:
    """The rule keeps an option's id and a form's keys. Its proposal has the words that people saw."""
    proposal = find_case(store, learned.proposal)
    given = (proposal.args.get(translate(each, "Answer")) for each in get_args(Locale) if proposal)
    answer = next((each for each in given if each is not None), learned.answer)
    return _pairs(answer) if isinstance(answer, dict) else value_text(answer)


def _pairs(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}: {value_text(each)}" for name, each in values.items())


def _summary(store: Store, learned: LearnedRule, locale: Locale) -> str:
    if learned.sort == "tier":
        bounds = ", ".join(f"{name}: {span_text(span, locale)}" for name, span in learned.spans.items())
        effect = translate(locale, "Go ahead, and tell people")
        return f"{learned.action} ({bounds}) → {effect}"
    answer = translate(locale, "Approve") if learned.answer is True else _proposed_answer(store, learned)
    return f"{learned.title}{f' ({_pairs(learned.args)})' if learned.args else ''} → {answer}"


def _view(store: Store, learned: LearnedRule, setup: Setup, locale: Locale = "en") -> LearnedView:
    holds, summary = fits_config(learned, setup), _summary(store, learned, locale)
    return LearnedView(
        id=learned.id,
        sort=learned.sort,
        status="suspended" if learned.status == "active" and not holds else learned.status,
        agent=learned.agent,
        action=learned.action,
        rule=learned.rule,
        summary=shorten(one_line(summary), 600),
        cap=learned.cap,
        cap_per="task" if learned.sort == "answer" else "day",
        evidence=learned.evidence,
        proposal=learned.proposal,
        by=learned.by,
        until=learned.until,
        reason=learned.reason,
    )
