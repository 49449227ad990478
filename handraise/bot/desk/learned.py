"""Learned rules in Redis: the evidence for them, their life, and the list that admins see."""

from collections.abc import Iterable
from math import ceil

from msgspec import Struct
from msgspec.structs import replace

from handraise.bot.bot import Bot
from handraise.bot.cards.facts import value_text
from handraise.bot.directory.setup import Setup
from handraise.core import exact_json
from handraise.core.case import Case
from handraise.core.event import Event
from handraise.core.privacy.masking import one_line, shorten
from handraise.core.problem import Problem
from handraise.routing.allowance import DAY
from handraise.routing.learned import LearnedRule, Span
from handraise.store.cases import write_events
from handraise.store.transaction import Transaction

PROPOSAL_ACTION = "handraise.learn"
INDEX = "handraise:learned"  # rule id -> when it is forgotten
ANSWERED = "handraise:answered"  # situations with an answer that no proposal has weighed yet
EVIDENCE_SECONDS = 30 * DAY
_LEAST_EVIDENCE = 100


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


def rule_key(rule_id: str) -> str:
    return f"handraise:learned:{rule_id}"


def evidence_key(rule_id: str) -> str:
    return f"handraise:evidence:{rule_id}"


def load_rule(transaction: Transaction, rule_id: str, now: float) -> LearnedRule | None:
    learned = transaction.load(rule_key(rule_id), LearnedRule)
    return learned if learned is not None and now < learned.until else None


def note_answer(transaction: Transaction, setup: Setup, case: Case, rule_ids: Iterable[str]) -> None:
    settings = setup.config.learning
    kept = max(_LEAST_EVIDENCE, settings.same_answers, settings.clean_approvals)
    # Evidence is read from the cases in Redis, so it is of no use once they have left.
    seconds = ceil(min(EVIDENCE_SECONDS, setup.config.retention))
    for rule_id in rule_ids:
        key = evidence_key(rule_id)
        transaction.write("LPUSH", key, case.id)
        transaction.write("LTRIM", key, 0, kept - 1)
        transaction.write("EXPIRE", key, seconds)
        transaction.write("SADD", ANSWERED, rule_id)
        transaction.write("EXPIRE", ANSWERED, seconds)


def follow_proposal(transaction: Transaction, setup: Setup, case: Case, now: float) -> None:
    """Within the commit that opens or closes a proposal, so that the rule and the decision never differ."""
    learned = exact_json.decode(exact_json.encode(case.request.signals["learned"]), LearnedRule)
    learned, decision = replace(learned, proposal=case.id), case.decision
    if decision is None:
        _save(transaction, replace(learned, until=(case.expires_at or now) + DAY), now)
        return
    transaction.write("DEL", evidence_key(learned.id))
    if not decision.by:
        transaction.write("DEL", rule_key(learned.id))
        transaction.write("ZREM", INDEX, learned.id)
        return
    learned = replace(learned, status="declined", by=decision.by, until=now + learned.lasts)
    if decision.status == "approved":
        (cap_name,) = case.request.editable
        learned = replace(learned, status="active", cap=int(case.args[cap_name]))
        _record(transaction, setup, learned, "rule_learned", decision.via, now)
    _save(transaction, learned, now)


def end_rule(
    transaction: Transaction, setup: Setup, learned: LearnedRule, by: str | None, via: str, now: float
) -> LearnedRule:
    """It stays on the list for a while, which also keeps it from being proposed again at once."""
    ended = replace(learned, status="revoked", by=[by] if by else [], until=now + learned.lasts)
    _save(transaction, ended, now)
    _record(transaction, setup, ended, "rule_revoked", via, now)
    return ended


def _save(transaction: Transaction, learned: LearnedRule, now: float) -> None:
    seconds = int(learned.until - now) + 1
    transaction.write("SET", rule_key(learned.id), exact_json.dumps(learned), "EX", seconds)
    transaction.write("ZADD", INDEX, learned.until, learned.id)
    transaction.write("ZREMRANGEBYSCORE", INDEX, "-inf", now)


def _record(
    transaction: Transaction, setup: Setup, learned: LearnedRule, type: str, via: str, now: float
) -> None:
    detail = {"learned": learned.id, "proposal": learned.proposal, "cap": learned.cap}
    by = learned.by[-1] if learned.by else None
    event = Event(type=type, at=now, agent=learned.agent, by=by, via=via, detail=detail)
    write_events(transaction, [event], setup.digest)


def read_rules(bot: Bot) -> list[LearnedRule]:
    ids = bot.redis.zrevrangebyscore(INDEX, "+inf", f"({bot.clock()}")
    values = bot.redis.mget([rule_key(each) for each in ids]) if ids else []
    return [exact_json.decode(value, LearnedRule) for value in values if value is not None]


def list_learned(bot: Bot) -> list[LearnedView]:
    """The caller checks that the reader is an admin or an auditor."""
    setup = bot.setup
    return [_view(each, setup) for each in read_rules(bot)]


def revoke(bot: Bot, rule_id: str, *, by: str | None, via: str) -> LearnedView:
    """The caller checks that `by` is an admin. It is None for whoever holds the config file."""
    setup = bot.setup

    def work(transaction: Transaction) -> LearnedRule:
        now = bot.clock()
        learned = load_rule(transaction, rule_id, now)
        if learned is None:
            raise Problem(404, "not_found", "There is no such learned rule; see `handraise learned list`.")
        if learned.status == "proposed":
            raise Problem(409, "not_active", f"This is only proposed. Reject the request {learned.proposal}.")
        return end_rule(transaction, setup, learned, by, via, now) if learned.status == "active" else learned

    return _view(bot.store.transact(work), setup)


def span_text(span: Span) -> str:
    if span.values:
        return " | ".join(map(exact_json.dumps, span.values))
    return "*" if span.least is None else f"{span.least:f} … {span.most:f}"


def _view(learned: LearnedRule, setup: Setup) -> LearnedView:
    rule = setup.router.rule(learned.rule)
    holds = (
        rule is not None
        and rule.digest == learned.rule_digest
        and learned.action not in setup.config.learning.never
    )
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
