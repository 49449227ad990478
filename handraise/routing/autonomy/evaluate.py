"""How much freedom a request gets under its rule. Any doubt means ask."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Literal, NamedTuple, Protocol
from zoneinfo import ZoneInfo

from handraise.engine.lifecycle import Ruling
from handraise.engine.rule import Rule
from handraise.model.case import LEARNED_BASIS
from handraise.model.kinds import kind_of
from handraise.model.request import Request
from handraise.routing.autonomy.budget import EXACT, Charge, budget_charge
from handraise.routing.autonomy.calibration import Calibration, reaches
from handraise.routing.autonomy.learned import LearnedRule

TELL_BAND = 0.2
# Stored as a case's basis, by which its answer is later known for a check.
CHECK = "A random check of what would have gone ahead."


class Knowledge(Protocol):
    """What is known so far: in Redis for the service, in memory for a replay or a simulation."""

    def calibration(self, agent: str, action: str) -> Calibration: ...

    def learned(self, agent: str, request: Request, rule: Rule) -> Sequence[LearnedRule]:
        """Those in force for this request's situations."""

    def used(self, counter: str) -> Decimal: ...

    def use(self, charge: Charge, total: Decimal) -> None: ...


class Moment(NamedTuple):
    now: float
    timezone: ZoneInfo
    picked: bool  # chance picked this request as a check, should it qualify to go ahead


def judge(agent: str, request: Request, rule: Rule, knowledge: Knowledge, moment: Moment) -> Ruling:
    """The ruling. Where it goes ahead, its budget and cap are used up in `knowledge`."""
    if rule.autonomy == "deny":
        return Ruling("deny")
    if not kind_of(request).asks:
        return Ruling("allow" if rule.autonomy == "allow" else "notify")
    ruling = _by_rule(agent, request, rule, knowledge, moment)
    if ruling.autonomy != "ask":
        return within_limits(ruling, [], agent, request, rule, knowledge, moment)
    if ruling.basis == CHECK:
        return ruling
    for learned in knowledge.learned(agent, request, rule):
        if learned.covers(request):
            autonomy: Literal["allow", "notify"] = "allow" if learned.sort == "answer" else "notify"
            offer = Ruling(autonomy, learned_basis(learned.id), learned.answer)
            cap = learned.charge(request, moment.now, moment.timezone)
            # One rule decides: a tier rule must not carry on where an answer rule's cap stops.
            return within_limits(offer, [cap], agent, request, rule, knowledge, moment)
    return ruling


def learned_basis(rule_id: str) -> str:
    return f"{LEARNED_BASIS}{rule_id}."


def band(confidence: float, threshold: float) -> Literal["allow", "notify", "ask"]:
    if confidence >= threshold:
        return "allow"
    return "notify" if confidence >= round(threshold - TELL_BAND, 9) else "ask"


def _by_rule(agent: str, request: Request, rule: Rule, knowledge: Knowledge, moment: Moment) -> Ruling:
    if rule.autonomy == "ask":
        return Ruling("ask")
    if rule.autonomy == "abstain":
        if request.can_abstain and kind_of(request).permits:
            return Ruling("abstain")
        return Ruling("ask", "This agent has no permissions of its own to leave it to.")
    answer = None if kind_of(request).permits else request.suggested
    if not kind_of(request).permits and answer is None:
        return Ruling("ask", "The agent suggested no answer.")
    if rule.autonomy != "confidence":
        return Ruling(rule.autonomy, answer=answer)
    confidence = request.confidence
    if request.risk == "critical":
        return Ruling("ask", "Critical risk always asks.")
    if confidence is None:
        return Ruling("ask", "The agent gave no confidence.")
    threshold = getattr(rule.thresholds, request.risk)
    autonomy = band(confidence, threshold)
    basis = f"Confidence {confidence} against a threshold of {threshold}."
    if autonomy == "ask" or rule.precision is False:
        return Ruling(autonomy, basis, answer)
    calibration = knowledge.calibration(agent, request.action)
    tally = calibration.tally(confidence)
    history = f"People agreed with {tally.answers - tally.failures} of {tally.answers} at this confidence"
    if not reaches(tally, rule.precision):
        return Ruling("ask", f"{history}, which does not show a precision of {rule.precision}.")
    if moment.picked or calibration.check_owed:
        return Ruling("ask", CHECK)
    return Ruling(autonomy, f"{basis} {history}.", answer)


def within_limits(
    ruling: Ruling,
    charges: list[Charge],
    agent: str,
    request: Request,
    rule: Rule,
    knowledge: Knowledge,
    moment: Moment,
) -> Ruling:
    if rule.budget is not None:
        spending = budget_charge(agent, request, rule.name, rule.budget, moment.now, moment.timezone)
        if spending is None:
            return Ruling("ask", f"The budget counts {rule.budget.of!r}, which is not a number from 0 up.")
        charges = [*charges, spending]
    totals = [(each, EXACT.add(knowledge.used(each.counter), each.amount)) for each in charges]
    for charge, total in totals:
        if total > charge.limit:
            return Ruling("ask", charge.refusal)
    for charge, total in totals:
        knowledge.use(charge, total)
    return ruling
