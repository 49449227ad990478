"""A plan's items as tables, one for each action. Nothing in them is cut, so a yes may rest on them."""

from collections.abc import Sequence
from typing import NamedTuple

from handraise.bot.cards import plan_summary
from handraise.bot.cards.facts import earlier_values, facts_of, formats_of
from handraise.bot.commands.commit import sharing_the_cpu
from handraise.bot.web.answer_form import Control, controls_of
from handraise.bot.web.request_sheet import banner
from handraise.bot.web.visit import Visit
from handraise.connectors.card import Fact
from handraise.engine.approvers.eligibility import waiting_for
from handraise.model.case import Case
from handraise.model.plan import Plan
from handraise.privacy.cases import masked
from handraise.util import exact_json

# With more, each row lists its own arguments in one cell.
_MOST_COLUMNS = 8


class Cell(NamedTuple):
    fact: Fact
    number: str  # its value, if it sorts as a number
    control: Control | None


class Row(NamedTuple):
    case: Case  # masked
    number: int
    cells: dict[str, Cell]
    is_mine: bool  # it waits for the viewer
    waiting: list[str]
    needs_others: bool
    banner: str


class Table(NamedTuple):
    action: str
    columns: dict[str, str] | None  # each argument's label
    rows: list[Row]


def tables_of(visit: Visit, plan: Plan, items: Sequence[Case]) -> list[Table]:
    numbers, tables = {each: number for number, each in enumerate(plan.items, 1)}, []
    for group in plan_summary.by_action(items).values():
        rows = [_row(visit, case, numbers[case.id]) for case in sharing_the_cpu(group)]
        columns = {name: cell.fact.label for row in rows for name, cell in row.cells.items()}
        tables.append(
            Table(rows[0].case.request.action, columns if len(columns) <= _MOST_COLUMNS else None, rows)
        )
    return tables


def _row(visit: Visit, real: Case, number: int) -> Row:
    case, waiting = masked(real), waiting_for(real, visit.setup.router, visit.now)
    is_mine, earlier = visit.person in waiting, earlier_values(case)
    facts = facts_of(case.args, formats_of(visit.setup, case), visit.locale, private=True, earlier=earlier)
    controls = {each.field.name: each for each in controls_of(visit, real)} if is_mine else {}
    cells = {
        name: Cell(
            fact, str(value) if exact_json.is_number(value := case.args.get(name)) else "", controls.get(name)
        )
        for name, fact in zip(case.args | earlier, facts, strict=True)
    }
    shared = real.is_open and plan_summary.needs_others(real, visit.setup)
    return Row(case, number, cells, is_mine, waiting, shared, banner(visit, case, visit.caller.name))
