"""What a draft config would have done to past requests. It changes nothing."""

from decimal import Decimal

from msgspec import Struct, field

from handraise.bot.commands.autonomy import Stored
from handraise.bot.config.reader import Loaded
from handraise.bot.directory.listings import with_files
from handraise.bot.directory.setup import Setup
from handraise.bot.reports.insights import check_days
from handraise.model.case import OWN_AGENT, YES, Case
from handraise.model.kinds import kind_of
from handraise.routing.autonomy.answers import by_grant, by_people, plain_answer, treatment
from handraise.routing.autonomy.budget import DAY, Charge
from handraise.routing.autonomy.evaluate import CHECK, Moment, judge
from handraise.store.directory import read_roster
from handraise.store.requests.lookup import all_cases
from handraise.store.store import Store
from handraise.util.problem import Problem

_EXAMPLES = 3
_MOST_LISTED = 100


class Difference(Struct, kw_only=True):
    """Requests that the draft treats otherwise, or under another rule."""

    action: str
    rule: str
    was: str  # ask, notify, allow or deny
    draft_rule: str | None
    would: str  # the same, or refuse where no rule can judge the request
    count: int = 0
    examples: list[str] = field(default_factory=list)


class Replay(Struct, kw_only=True):
    days: int
    requests: int = 0
    asked: int = 0
    would_ask: int = 0
    differences: list[Difference] = field(default_factory=list)
    # People refused or changed these, and the draft would have let them through.
    overruled: int = 0
    overruled_ids: list[str] = field(default_factory=list)  # the first 100
    # People said yes to these, and the draft would have denied or refused them.
    blocked: int = 0


class _Rehearsal(Stored):
    """Today's calibration and learned rules, with budgets and caps counted afresh in memory."""

    def __init__(self, store: Store, setup: Setup, now: float) -> None:
        super().__init__(store.reading(), setup, now)
        self._totals: dict[str, Decimal] = {}

    def used(self, counter: str) -> Decimal:
        return self._totals.get(counter, Decimal(0))

    def use(self, charge: Charge, total: Decimal) -> None:
        self._totals[charge.counter] = total


def replay(store: Store, draft: Loaded, now: float, days: int) -> Replay:
    check_days(days)
    setup = Setup(draft, with_files(draft, read_roster(store), now)[0], draft.data_dir)
    knowledge, report = _Rehearsal(store, setup, now), Replay(days=days)
    differences: dict[tuple[str | None, ...], Difference] = {}
    for case in all_cases(store, now - days * DAY):
        if case.agent == OWN_AGENT:
            continue
        was = "ask" if by_grant(case) else treatment(case)  # as its rule has it
        rule, would, answer = _under(setup, knowledge, case)
        report.requests += 1
        report.asked += was == "ask"
        report.would_ask += would == "ask"
        if by_people(case):
            report.blocked += case.status in YES and would in ("deny", "refuse")
            if would in ("allow", "notify") and plain_answer(case) != answer:
                report.overruled += 1
                report.overruled_ids = [*report.overruled_ids, case.id][:_MOST_LISTED]
        if (rule, would) != (case.rule, was):
            action = case.request.action
            new = Difference(action=action, rule=case.rule, was=was, draft_rule=rule, would=would)
            difference = differences.setdefault((action, case.rule, was, rule, would), new)
            difference.count += 1
            difference.examples = [*difference.examples, case.id][-_EXAMPLES:]
    report.differences = sorted(differences.values(), key=lambda each: -each.count)
    return report


def _under(setup: Setup, knowledge: _Rehearsal, case: Case) -> tuple[str | None, str, object]:
    """The draft's rule, what it does, and the answer that it would go ahead with."""
    request = case.request
    try:
        rule = setup.router.match(case.agent, request, request.args, case.created_at)
    except Problem as problem:
        return problem.members.get("rule"), "refuse", None
    moment = Moment(case.created_at, setup.config.timezone, picked=case.basis == CHECK)
    ruling = judge(case.agent, request, rule, knowledge, moment)
    return rule.name, ruling.autonomy, True if kind_of(request).permits else ruling.answer
