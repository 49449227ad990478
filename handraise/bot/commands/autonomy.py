"""Joins the judgement in `routing` to the store: what it reads and uses up, and what answers teach."""

import logging
import secrets
from decimal import Decimal

import msgspec

from handraise.bot.commands import grants, learned
from handraise.bot.directory.setup import Setup
from handraise.engine.change import event_about
from handraise.engine.lifecycle import Ruling
from handraise.engine.rule import Rule
from handraise.model.case import OWN_AGENT, Case, Revocation, Undo
from handraise.model.request import Request
from handraise.model.task import Task
from handraise.routing.autonomy.answers import agreed, by_people, regret_of
from handraise.routing.autonomy.budget import Charge
from handraise.routing.autonomy.calibration import Calibration
from handraise.routing.autonomy.evaluate import CHECK, Moment, judge, learned_basis, within_limits
from handraise.routing.autonomy.learned import LearnedRule, Sort, situations
from handraise.store import learning
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import write_events
from handraise.store.requests.tasks import load_task

_UNREADABLE = (msgspec.DecodeError, ArithmeticError)

log = logging.getLogger("handraise.autonomy")
chance = secrets.SystemRandom()


class Stored:
    """Implements `Knowledge`. The commit holds each charge against its limit again."""

    def __init__(self, transaction: Transaction, setup: Setup, now: float) -> None:
        self._transaction = transaction
        self._setup = setup
        self._now = now

    def calibration(self, agent: str, action: str) -> Calibration:
        return learning.load_calibration(self._transaction, agent, action) or Calibration()

    def learned(self, agent: str, request: Request, rule: Rule) -> list[LearnedRule]:
        if request.plan is not None:  # What people said of one alone says nothing of a thousand.
            return []
        ids = situations(agent, request, rule, self._setup.config.learning).values()
        active = [
            each for each in learning.load_rules(self._transaction, ids, self._now) if each.status == "active"
        ]
        return [] if active and self._people_stepped_in(agent, request) else active

    def _people_stepped_in(self, agent: str, request: Request) -> bool:
        """What a person said about this very run outranks what people usually say."""
        task = None if request.task is None else load_task(self._transaction, agent, request.task)
        return request.revises is not None or bool(task and task.instructions)

    def used(self, counter: str) -> Decimal:
        return learning.load_counter(self._transaction, counter)

    def use(self, charge: Charge, total: Decimal) -> None:
        learning.charge(self._transaction, charge)


def ruling(transaction: Transaction, setup: Setup, case: Case, rule: Rule, task: Task | None) -> Ruling:
    """Called within the commit that opens `case`, unless a stop switch or its task already says to ask."""
    picked = rule.autonomy == "confidence" and chance.random() < setup.config.learning.check_share
    moment = Moment(case.created_at, setup.config.timezone, picked)
    about = case.agent, case.request, rule, Stored(transaction, setup, moment.now), moment
    try:
        ruled = judge(*about)
        if ruled.autonomy == "ask" and (origin := grants.covering(transaction, setup, case, rule, task)):
            return within_limits(Ruling("allow", granted_on=origin), [], *about)
        return ruled
    except _UNREADABLE:
        log.exception("What is stored about the autonomy of %s cannot be read", case.agent)
        return Ruling("ask", "What is stored about this agent's autonomy cannot be read.")


def observe(transaction: Transaction, setup: Setup, before: Case | None, case: Case, now: float) -> None:
    """Called within every commit that changes a case."""
    closed = before is not None and before.is_open and not case.is_open
    if case.agent == OWN_AGENT:
        if case.request.action == learned.PROPOSAL_ACTION and (before is None or closed):
            learned.follow_proposal(transaction, setup, case, now)
    elif closed and case.request.plan and case.status == "approved" and case.revision == 1:
        return  # One press for a whole plan is no evidence about each of its items.
    elif closed:
        _calibrate(transaction, setup, case, now)
        if by_people(case):
            _learn(transaction, setup, case, now)
    elif before is not None and before.regret is None and (regret := regret_of(case)):
        _count_regret(transaction, setup, before, case, now)
        _revoke_undone(transaction, setup, case, regret, now)


def _count_regret(transaction: Transaction, setup: Setup, before: Case, case: Case, now: float) -> None:
    if (confidence := case.request.confidence) is None:
        return
    old = new = _calibration_of(transaction, setup, case, now)
    if had_agreed := agreed(before):
        new = old.after_regret(confidence)
    elif had_agreed is None and case.undo is None:
        new = old.after_answer(confidence, False)  # It went ahead unasked, so this is the first word on it.
    if case.undo is not None or (had_agreed and case.basis == CHECK):
        new = new.after_check(False, now)
    _write_calibration(transaction, setup, case, old, new, now)


def _calibrate(transaction: Transaction, setup: Setup, case: Case, now: float) -> None:
    confidence = case.request.confidence
    if confidence is None or ((verdict := agreed(case)) is None and case.basis != CHECK):
        return
    old = _calibration_of(transaction, setup, case, now)
    if verdict is None:
        new = old.after_missed_check()
    else:
        new = old.after_answer(confidence, verdict)
        new = new.after_check(verdict, now) if case.basis == CHECK else new
    _write_calibration(transaction, setup, case, old, new, now)


def _calibration_of(transaction: Transaction, setup: Setup, case: Case, now: float) -> Calibration:
    try:
        return Stored(transaction, setup, now).calibration(case.agent, case.request.action)
    except _UNREADABLE:
        return Calibration()  # A person's answer must still land.


def _write_calibration(
    transaction: Transaction, setup: Setup, case: Case, old: Calibration, new: Calibration, now: float
) -> None:
    learning.write_calibration(transaction, case.agent, case.request.action, new)
    if new.lost_at != old.lost_at:
        event = event_about(case, "autonomy_lost", now, action=case.request.action)
        write_events(transaction, [event], setup.digest)


def _situations_of(setup: Setup, case: Case) -> dict[Sort, str]:
    rule = setup.router.rule(case.rule)
    return {} if rule is None else situations(case.agent, case.request, rule, setup.config.learning)


def _learn(transaction: Transaction, setup: Setup, case: Case, now: float) -> None:
    ids, decision = _situations_of(setup, case), case.decision
    if setup.config.learning.propose:
        learned.note_answer(transaction, setup, case, ids.values())
    # Not for an answer rule: to give up after its three retries does not contradict it.
    if "tier" in ids and decision is not None and not agreed(case):
        found = learning.load_rule(transaction, ids["tier"], now)
        if found is not None and found.status == "active" and found.covers(case.request):
            learned.end_rule(transaction, setup, found, decision.by[-1], decision.via, now)


def _revoke_undone(
    transaction: Transaction, setup: Setup, case: Case, undo: Undo | Revocation, now: float
) -> None:
    for rule_id in _situations_of(setup, case).values():
        found = (
            learning.load_rule(transaction, rule_id, now) if case.basis == learned_basis(rule_id) else None
        )
        if found is not None and found.status == "active":
            learned.end_rule(transaction, setup, found, undo.by, undo.via, now)
