"""The life of learned rules, within the commits of the cases that bear on them."""

from collections.abc import Iterable
from math import ceil

from msgspec.structs import replace

from handraise.bot.directory.setup import Setup
from handraise.model.case import OWN_AGENT, Case
from handraise.model.event import Event, EventType
from handraise.routing.autonomy.budget import DAY
from handraise.routing.autonomy.learned import LearnedRule
from handraise.store import learning
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import write_events
from handraise.util import exact_json

PROPOSAL_ACTION = "handraise.learn"
EVIDENCE_SECONDS = 30 * DAY
_LEAST_EVIDENCE = 100


def note_answer(transaction: Transaction, setup: Setup, case: Case, rule_ids: Iterable[str]) -> None:
    settings = setup.config.learning
    kept = max(_LEAST_EVIDENCE, settings.same_answers, settings.clean_approvals)
    # Evidence is read from the cases in Redis, so it is of no use once they have left.
    seconds = ceil(min(EVIDENCE_SECONDS, setup.config.retention))
    for rule_id in rule_ids:
        learning.add_evidence(transaction, rule_id, case.id, kept, seconds)


def proposed_in(case: Case) -> LearnedRule | None:
    if case.agent != OWN_AGENT or case.request.action != PROPOSAL_ACTION or not case.request.signals:
        return None
    return exact_json.decode(exact_json.encode(case.request.signals["learned"]), LearnedRule)


def fits_config(learned: LearnedRule, setup: Setup) -> bool:
    rule = setup.router.rule(learned.rule)
    unchanged = rule is not None and rule.digest == learned.rule_digest
    return unchanged and learned.action not in setup.config.learning.never


def outdated_rule(case: Case, setup: Setup) -> str | None:
    """For a proposal, the name of the rule that it would relax, if the config has changed for that since."""
    learned = proposed_in(case)
    return None if learned is None or fits_config(learned, setup) else learned.rule


def follow_proposal(transaction: Transaction, setup: Setup, case: Case, now: float) -> None:
    """Within the commit that opens or closes a proposal, so that the rule and the decision never differ."""
    learned = proposed_in(case)
    assert learned is not None
    learned, decision = replace(learned, proposal=case.id), case.decision
    if decision is None:
        learning.write_rule(transaction, replace(learned, until=(case.expires_at or now) + DAY), now)
        _record(transaction, setup, learned, "rule_proposed", None, now)
        return
    learning.forget_evidence(transaction, learned.id)
    if not decision.by:
        learning.forget_rule(transaction, learned.id)
        return
    learned = replace(learned, status="declined", by=decision.by, until=now + learned.lasts)
    if decision.status == "approved":
        (cap_name,) = case.request.editable
        learned = replace(learned, status="active", cap=int(case.args[cap_name]))
        _record(transaction, setup, learned, "rule_learned", decision.via, now)
    learning.write_rule(transaction, learned, now)


def end_rule(
    transaction: Transaction,
    setup: Setup,
    learned: LearnedRule,
    by: str | None,
    via: str,
    now: float,
    reason: str = "",
) -> LearnedRule:
    """It stays on the list for a while, which also keeps it from being proposed again at once."""
    ended = replace(
        learned, status="revoked", by=[by] if by else [], until=now + learned.lasts, reason=reason
    )
    learning.write_rule(transaction, ended, now)
    _record(transaction, setup, ended, "rule_revoked", via, now)
    return ended


def _record(
    transaction: Transaction, setup: Setup, learned: LearnedRule, type: EventType, via: str | None, now: float
) -> None:
    detail = {"learned": learned.id, "proposal": learned.proposal, "cap": learned.cap}
    detail |= {"action": learned.action, "rule": learned.rule}
    if type == "rule_learned":
        detail |= {"rule_digest": learned.rule_digest, "until": learned.until}
    detail |= {"feedback": learned.reason} if learned.reason else {}
    by = learned.by[-1] if learned.by else None
    event = Event(type=type, at=now, agent=learned.agent, by=by, via=via, detail=detail)
    write_events(transaction, [event], setup.digest)
