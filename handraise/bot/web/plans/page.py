"""A plan's page: its totals, its items, and one answer for all that are the viewer's."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from fastapi import Response

from handraise.bot.cards import plan_summary
from handraise.bot.cards.audience import Audience
from handraise.bot.cards.boxes import answer_of
from handraise.bot.commands import plans
from handraise.bot.commands.access import may_see
from handraise.bot.web.answer_form import refusal_text, whole_number
from handraise.bot.web.auth.passkey_prompt import with_signatures
from handraise.bot.web.pages import Pages
from handraise.bot.web.plans.table import tables_of
from handraise.bot.web.rendering import render_inside
from handraise.bot.web.visit import Notice, Visit
from handraise.engine import lifecycle
from handraise.engine.actions.void import yes_sayers
from handraise.engine.plans import can_be_halted, may_stop
from handraise.model.case import Case
from handraise.model.commands import Actor, Answer, Decide
from handraise.model.plan import Plan
from handraise.privacy.cases import masked
from handraise.store.requests.plans import find_items
from handraise.util import limits
from handraise.util.problem import Problem, invalid

pages = Pages()

_MOST_FIELDS = limits.PLAN_ITEMS * (limits.FORM_FIELDS + 1) + 10
_MOST_NOTICES = 10


def _visible(visit: Visit) -> tuple[Plan, list[Case], list[Case]]:
    try:
        return plans.visible_plan(visit.commands, visit.caller, visit.request.path_params["id"])
    except Problem as problem:
        visit.record_refusal("View", problem.code, target=visit.request.path_params["id"][:64])
        raise


@pages.get("/plans/{id}", "person")
def plan_page(visit: Visit) -> Response:
    return _show(visit, *_visible(visit))


def _show(
    visit: Visit, plan: Plan, items: list[Case], seen: list[Case], faults: Mapping[str, Problem] | None = None
) -> Response:
    setup, reader = visit.setup, Audience(locale=visit.locale, room=0, person=visit.person)
    settled = {each.id for each in seen if not each.is_open}.intersection(plan.kept)
    tables = tables_of(visit, plan, [each for each in seen if each.id not in settled])
    dropped = find_items(visit.commands.store, plan.dropped)
    notices = [
        Notice("no", visit.say("Nothing is decided yet.")),
        *_refusals(visit, plan, seen, faults or {}),
    ]
    # Only what was typed over the values that still stand is put back.
    shown = set(visit.form.get("shown", "").split())
    same = {"feedback", *(each.id for each in seen if f"{each.id}:{each.revision}" in shown)}
    return render_inside(
        visit,
        "plan.html",
        422 if faults else 200,
        plan=plan,
        goal=masked(seen[0]).request.goal,
        requester=seen[0].request.requester,
        progress=plan_summary.progress(plan, seen, setup, reader),
        failures=plan_summary.failures(plan, seen, reader),
        notes=plan_summary.notes(plan, reader),
        totals=plan_summary.totals(items, seen, setup, reader),
        standing_out=plan_summary.standing_out(plan, items, seen, setup, reader),
        tables=tables,
        mine=[row.case for table in tables for row in table.rows if row.is_mine],
        unchanged=tables_of(visit, plan, [each for each in seen if each.id in settled]),
        dropped=[masked(each) for each in dropped if may_see(setup, visit.caller, each, visit.now)],
        can_stop=any(map(can_be_halted, items))
        and may_stop(items, visit.caller.name, setup.router, visit.now),
        typed={name: value for name, value in visit.fields if name.partition(".")[0] in same},
        faults=faults or {},
        turn=sum(_answers_of(visit.caller.name, each) for each in seen),
        **({"notices": notices} if faults else {}),
    )


def _answers_of(person: str, case: Case) -> int:
    """It grows with each that the person gives or takes back, which spends their draft."""
    given = [*yes_sayers(case), *(case.decision.by if case.decision else ())]
    return (person in given) + 2 * sum(each.person == person for each in case.voided)


@pages.post("/plans/{id}", "person", most_fields=_MOST_FIELDS)
def answer_plan(visit: Visit) -> Response:
    plan, items, seen = _visible(visit)
    actor, verdict, say = (
        Actor(visit.caller.name, "web", signed_in=True),
        visit.form.get("verdict"),
        visit.say,
    )
    if verdict == "stop":
        count = plans.stop(visit.commands, actor, plan.id, visit.form.get("feedback", "").strip() or None)
        visit.tell(Notice("yes", say("Stopped. Items that will not run: {count}.", count=count)))
        return visit.redirect(f"/plans/{plan.id}")
    if verdict not in ("yes", "reject"):
        raise invalid(say("Press one of the buttons to answer."))
    answers, faults = _answers(visit, actor, seen)
    if faults:  # A typo in one row must not leave the plan half decided.
        return _show(visit, plan, items, seen, faults)
    outcomes = visit.commands.apply_each(with_signatures(visit, answers))
    refused = {
        case.id: each for (case, _), each in zip(answers, outcomes, strict=True) if isinstance(each, Problem)
    }
    counts = {"count": len(answers) - len(refused), "total": len(answers)}
    summary = (
        Notice("warn", say("Your answer is recorded for {count} of {total}. The rest:", **counts))
        if refused
        else Notice("yes", say("Your answer is recorded for {count}.", count=len(answers)))
    )
    visit.tell(summary, *_refusals(visit, plan, seen, refused))
    return visit.redirect(f"/plans/{plan.id}")


def _answers(
    visit: Visit, actor: Actor, seen: Sequence[Case]
) -> tuple[list[tuple[Case, Decide]], dict[str, Problem]]:
    """For each row that the page offered, and what is wrong with what was typed."""
    typed: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name, value in visit.fields:
        item, _, box = name.partition(".")
        typed[item][box] = value
    shown = dict(each.partition(":")[::2] for each in visit.form.get("shown", "").split())
    answers, faults = [], {}
    for case in (each for each in seen if each.id in shown):
        is_no = visit.form["verdict"] == "reject" or "struck" in typed[case.id]
        inputs = {"verdict": "reject" if is_no else "yes", "feedback": visit.form.get("feedback", "")}
        is_current = whole_number(shown[case.id]) == case.revision
        try:
            # With revision 0 it is refused as changed, on record.
            answer = (
                answer_of(case, case.revision, typed[case.id] | inputs) if is_current else Answer("reject", 0)
            )
        except Problem as problem:
            faults[case.id] = problem
            continue
        answers.append((case, command := Decide(actor, answer, saw_whole=True)))
        if answer.args or is_no:
            refusal = lifecycle.advance(case, command, visit.setup.router, visit.now).refusal
            faults |= {case.id: refusal} if refusal and refusal.status == 422 else {}
    return answers, faults


def _refusals(
    visit: Visit, plan: Plan, seen: Sequence[Case], problems: Mapping[str, Problem]
) -> list[Notice]:
    cases = [each for each in seen if each.id in problems]
    notices = [
        Notice(
            "no",
            f"{plan.items.index(c.id) + 1}. {refusal_text(visit, c, problems[c.id])}",
            f"/requests/{c.id}",
        )
        for c in cases[:_MOST_NOTICES]
    ]
    more = len(cases) - _MOST_NOTICES
    return [*notices, Notice("no", visit.say("And {count} more", count=more))] if more > 0 else notices
