"""Proposing, reading, deciding and stopping a plan. Each item goes through the one write path."""

import secrets
from collections.abc import Sequence

from msgspec.structs import replace

from handraise.bot.commands import opening
from handraise.bot.commands.access import may_see
from handraise.bot.commands.commit import in_turn, write_change
from handraise.bot.commands.handler import Commands
from handraise.bot.directory.setup import Caller, Setup
from handraise.engine import lifecycle, plans, tasks
from handraise.engine.change import Change
from handraise.model.case import FORMAT, Case, first_id_at
from handraise.model.commands import Actor, Answer, Cancel, Decide, Halt, Replace, Verdict
from handraise.model.event import Event
from handraise.model.plan import (
    PREFIX,
    ItemAnswer,
    ItemResult,
    Plan,
    PlanAnswer,
    Proposal,
    about_item,
    check_proposal,
    check_size,
)
from handraise.model.request import key_digest
from handraise.model.task import Task
from handraise.store.coordination.stops import is_stopped
from handraise.store.redis.transaction import Transaction
from handraise.store.requests import sidecars
from handraise.store.requests.cases import guard_case, guard_cases, write_events
from handraise.store.requests.plans import find_items, find_plan, load_plan, plan_under_key, write_plan
from handraise.store.requests.tasks import load_task, write_task
from handraise.util import limits
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, invalid

# Six characters, so that a thousand codes neither use the short ones up nor race other requests for them.
_LONG_CODE = 4


def propose(commands: Commands, agent: str, proposal: Proposal) -> tuple[Plan, list[Case], bool]:
    """The plan, its items, and whether it is new. One commit opens all of them, or none."""
    check_proposal(proposal)
    store, setup, now = commands.store, commands.setup, commands.clock()
    plan_id = PREFIX + first_id_at(now).removeprefix("req_") + secrets.token_hex(5)

    def work(transaction: Transaction) -> tuple[Plan, list[Case] | None]:
        if first := plan_under_key(transaction, agent, proposal.key):
            plans.require_same(first, proposal)
            store.confirm(transaction)
            return first, None
        sidecars.require_unspent(transaction, agent, proposal.key)
        earlier = _earlier(transaction, agent, proposal.revises)
        task_id = plans.task_for(proposal, plan_id, earlier)
        task = load_task(transaction, agent, task_id) or Task(
            format=FORMAT, id=task_id, agent=agent, started_at=now, goal=proposal.title
        )
        old = guard_cases(transaction, earlier.items) if earlier else []
        if earlier and len(old) < len(earlier.items):
            raise invalid(f"Some items of {earlier.id} have been archived. Propose a new plan instead.")
        drafts = _drafts(transaction, setup, now, proposal, task)
        layout = plans.lay_out(plan_id, proposal, drafts, task, earlier, old)
        if earlier:
            write_plan(transaction, replace(earlier, replaced_by=plan_id))
        task = replace(task, has_plan=True, exclusive=layout.plan.exclusive)
        items = _write(transaction, setup, layout, task)
        opened = sum(each.is_open for each in items) - sum(each.is_open for each in old)
        opening.check_max_open(transaction, setup, agent, opened)
        return layout.plan, items

    plan, items = store.transact(work)
    return plan, find_items(store, plan.items) if items is None else items, items is not None


def _earlier(transaction: Transaction, agent: str, plan_id: str | None) -> Plan | None:
    found = None if plan_id is None else load_plan(transaction, plan_id)
    if plan_id is not None and (found is None or found.agent != agent):
        raise invalid(f"revises names {plan_id!r}, which is not one of this agent's plans, or is archived.")
    return found


def _drafts(transaction: Transaction, setup: Setup, now: float, proposal: Proposal, task: Task) -> list[Case]:
    drafts = []
    for index, item in in_turn(transaction, enumerate(proposal.items)):
        with about_item(index):
            draft = opening.draft_of(setup, now, task.agent, plans.as_item(item, task))
        # Their ids sort in the plan's order.
        name = f"{first_id_at(now)}{index:03x}{draft.id[-7:]}"
        drafts.append(tasks.inherit(replace(draft, id=name, code=sidecars.draw_code(_LONG_CODE)), task, []))
    sidecars.prefetch_for(transaction, *drafts)
    return drafts


def _write(transaction: Transaction, setup: Setup, layout: plans.Layout, task: Task) -> list[Case]:
    plan, now, kept, items = layout.plan, layout.plan.created_at, set(layout.plan.kept), []
    write_plan(transaction, plan)
    write_task(transaction, task, now)
    detail = {"plan": plan.id, "title": plan.title, "size": len(plan.items), "task": plan.task}
    detail |= {"exclusive": plan.exclusive, "revises": plan.revises, "kept": plan.kept}
    detail |= {"key_digest": digest} if (digest := key_digest(plan.key)) else {}
    write_events(
        transaction, [Event(type="plan_proposed", at=now, agent=plan.agent, detail=detail)], setup.digest
    )
    stopped = is_stopped(transaction, plan.agent)
    for old, successor in in_turn(transaction, layout.replaced):
        change = lifecycle.advance(old, Replace(successor), setup.router, now, task=task, stopped=stopped)
        write_change(transaction, setup, old, task, change)
    for index, item in in_turn(transaction, enumerate(layout.items)):
        if item.id in kept:
            before, change = guard_case(transaction, item.id), Change(item, setup.router, now, task=task)
        else:
            with about_item(index):
                _take_key(transaction, item)
                before, change = None, opening.begin_case(transaction, setup, item, task, None, layout.ruling)
        items.append(write_change(transaction, setup, before, task, change))
    return items


def _take_key(transaction: Transaction, item: Case) -> None:
    if first := sidecars.take_key(transaction, item):
        detail = (
            f"Its key {item.request.key!r} has been used. Leave it out of the plan, or give it a new key."
        )
        raise Problem(409, "key_conflict", detail, request_id=first.id)


def _no_such_plan() -> Problem:
    return Problem(404, "not_found", Phrase("There is no such plan, or it is not yours to see."))


def visible_plan(commands: Commands, caller: Caller, plan_id: str) -> tuple[Plan, list[Case], list[Case]]:
    """The plan, all of its items, and those that this caller may see."""
    setup, now, plan = commands.setup, commands.clock(), find_plan(commands.store, plan_id)
    items = find_items(commands.store, plan.items) if plan else []
    seen = [each for each in items if may_see(setup, caller, each, now)]
    if plan is None or not seen:
        raise _no_such_plan()
    return plan, items, seen


def decide(commands: Commands, actor: Actor, plan_id: str, answer: PlanAnswer) -> list[ItemResult]:
    verdicts: dict[Verdict, Sequence[ItemAnswer]] = {"approve": answer.approve, "reject": answer.reject}
    named = [each.id for items in verdicts.values() for each in items]
    check_size(len(named))
    if len(set(named)) < len(named):
        raise invalid("An item is named twice. Name each once, under approve or under reject.")
    try:
        known = set(visible_plan(commands, Caller("person", actor.person), plan_id)[0].items)
    except Problem as problem:
        commands.record(
            "refused", actor.person, actor.via, command="Decide", reason=problem.code, target=plan_id[:64]
        )
        raise
    asked = [
        (
            each.id,
            Decide(
                actor, Answer(verdict, each.revision, each.args, feedback=answer.feedback), saw_whole=True
            ),
        )
        for verdict, items in verdicts.items()
        for each in items
        if each.id in known
    ]
    outcomes = dict(zip((each for each, _ in asked), commands.apply_each(asked), strict=True))
    stray = Problem(404, "not_found", "This is no item of this plan.")
    return [_result(each, outcomes.get(each, stray)) for each in named]


def _result(item_id: str, outcome: Case | Problem) -> ItemResult:
    if isinstance(outcome, Problem):
        return ItemResult(item_id, False, code=outcome.code, detail=str(outcome))
    return ItemResult(item_id, True, outcome.status)


def stop(commands: Commands, actor: Actor, plan_id: str, note: str | None = None) -> int:
    """Reject what is open and take back what has not run, in its revisions too. Returns how many."""
    store, plan = commands.store, find_plan(commands.store, plan_id)
    if len(note or "") > limits.FEEDBACK_LENGTH:
        raise invalid(Phrase("Enter at most {limit} characters.", limit=limits.FEEDBACK_LENGTH))
    if plan is None or not plans.may_stop(
        find_items(store, plan.items), actor.person, commands.setup.router, commands.clock()
    ):
        commands.record(
            "refused", actor.person, actor.via, command="Halt", reason="forbidden", target=plan_id[:64]
        )
        raise Problem(
            403, "forbidden", Phrase("Only those who were asked about a plan, or an admin, can stop it.")
        )

    def mark(transaction: Transaction) -> list[str]:
        # In the same commit as the look at `replaced_by`, so that no revision slips out from under it.
        latest, items = load_plan(transaction, plan_id), []
        while latest is not None:
            items += latest.items
            if latest.stopped_by is None:
                write_plan(transaction, replace(latest, stopped_by=actor.person))
                event = Event(
                    type="plan_stopped",
                    at=commands.clock(),
                    agent=latest.agent,
                    by=actor.person,
                    via=actor.via,
                    detail={"plan": latest.id, "text": note},
                )
                write_events(transaction, [event], commands.setup.digest)
            latest = load_plan(transaction, latest.replaced_by) if latest.replaced_by else None
        return list(dict.fromkeys(items))

    ids = [each.id for each in find_items(store, store.transact(mark)) if plans.can_be_halted(each)]
    outcomes = commands.apply_each([(each, Halt(actor, note)) for each in ids])
    return sum(isinstance(each, Case) and each.status != "approved" for each in outcomes)


def cancel(commands: Commands, agent: str, plan_id: str, reason: str | None) -> None:
    """Withdraw the items that are still open."""
    _, items, _ = visible_plan(commands, Caller("agent", agent), plan_id)
    command = Cancel(reason and reason[: limits.FEEDBACK_LENGTH])
    commands.apply_each([(each.id, command) for each in items if each.is_open])
