"""The learned rules as admins see and revoke them."""

from msgspec import Struct

from handraise.bot.desk.access import require_overseer
from handraise.bot.desk.desk import Desk
from handraise.bot.desk.learned import end_rule, fits_config, proposed_in
from handraise.bot.directory.setup import Caller, Setup
from handraise.core import exact_json
from handraise.core.case import Case
from handraise.core.privacy.masking import one_line, shorten
from handraise.core.privacy.shown import value_text
from handraise.core.problem import Problem
from handraise.routing.learned import LearnedRule, Span
from handraise.store.learning import load_rule, read_rules
from handraise.store.store import Store
from handraise.store.transaction import Transaction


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


def list_learned(store: Store, setup: Setup, caller: Caller, now: float) -> list[LearnedView]:
    require_overseer(setup, caller, now)
    return [_view(each, setup) for each in read_rules(store, now)]


def learned_from(store: Store, setup: Setup, case: Case, now: float) -> LearnedView | None:
    """What has become of the rule that `case` proposed, while that is remembered."""
    proposed = proposed_in(case)
    learned = proposed and load_rule(store.reading(), proposed.id, now)
    return _view(learned, setup) if learned and learned.proposal == case.id else None


def revoke(desk: Desk, caller: Caller, via: str, rule_id: str) -> LearnedView:
    desk.admit_admin(caller, via, "Revoke")
    setup, by = desk.setup, caller.person

    def work(transaction: Transaction) -> LearnedRule:
        now = desk.clock()
        learned = load_rule(transaction, rule_id, now)
        if learned is None:
            raise Problem(404, "not_found", "There is no such learned rule; see `handraise learned list`.")
        if learned.status == "proposed":
            raise Problem(409, "not_active", f"This is only proposed. Reject the request {learned.proposal}.")
        return end_rule(transaction, setup, learned, by, via, now) if learned.status == "active" else learned

    return _view(desk.store.transact(work), setup)


def span_text(span: Span) -> str:
    if span.values:
        return " | ".join(map(exact_json.dumps, span.values))
    return "*" if span.least is None else f"{span.least:f} … {span.most:f}"


def _view(learned: LearnedRule, setup: Setup) -> LearnedView:
    holds = fits_config(learned, setup)
    if learned.sort == "answer":
        answer = "approve" if learned.answer is True else learned.answer
        args = ", ".join(f"{name}: {value_text(value)}" for name, value in learned.args.items())
        summary = f"{learned.title}{f' ({args})' if args else ''} → {value_text(answer)}"
    else:
        bounds = ", ".join(f"{name}: {span_text(span)}" for name, span in learned.spans.items())
        summary = f"{learned.action}({bounds}) → notify"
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
    )
