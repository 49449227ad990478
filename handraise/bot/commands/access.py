"""Who may see and do what, and pages of the cases that they may see."""

from collections.abc import Callable
from itertools import islice
from typing import Any, get_args

from handraise.bot.directory.setup import Caller, Setup
from handraise.engine.approvers import eligibility
from handraise.engine.approvers.eligibility import waiting_for
from handraise.model.case import OPEN, Case, Status
from handraise.model.request import Risk
from handraise.store.requests.cases import newest_first
from handraise.store.requests.lookup import find_case
from handraise.store.store import Store
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, invalid, not_found

# Whoever can read the config and the store, as the CLI on the host does.
OPERATOR = Caller("operator", "")
STATUS_FILTERS = ("open", "closed", *get_args(Status))
MOST_PER_PAGE = 200
# A filter that matches little returns a short page with a cursor, rather than reading everything.
_MOST_READ = 2000


def require_admin(setup: Setup, caller: Caller, now: float) -> None:
    if caller != OPERATOR and not (caller.person and setup.router.is_admin(caller.name, now)):
        raise Problem(403, "forbidden", Phrase("Only an admin may do this."))


def require_overseer(setup: Setup, caller: Caller, now: float) -> None:
    if caller != OPERATOR and not (caller.person and setup.router.sees_all(caller.name, now)):
        raise Problem(403, "forbidden", Phrase("This page is for admins and auditors."))


def may_see(setup: Setup, caller: Caller, case: Case, now: float) -> bool:
    if caller.kind != "person":
        return caller == OPERATOR or case.agent == caller.name
    return eligibility.may_see(case, caller.name, setup.router, now)


def visible_case(store: Store, setup: Setup, caller: Caller, request_id: str, now: float) -> Case:
    case = find_case(store, request_id)
    if case is None or not may_see(setup, caller, case, now):
        raise not_found()
    return case


def list_cases(
    store: Store,
    setup: Setup,
    caller: Caller,
    now: float,
    *,
    status: str | None = None,
    mine: bool = False,
    unclaimed: bool = False,
    resumable: bool = False,
    agent: str | None = None,
    task: str | None = None,
    conversation: str | None = None,
    where: Callable[[Case], bool] = lambda case: True,
    cursor: str | None = None,
    limit: int = 50,
) -> tuple[list[Case], str | None]:
    """A page, newest first, and the cursor of the next. `mine`: those that wait for this person."""
    if status is not None and status not in STATUS_FILTERS:
        raise invalid(f"status is {status!r}; use one of {', '.join(STATUS_FILTERS)}.")
    if not 0 < limit <= MOST_PER_PAGE:
        raise invalid(f"limit is {limit}; it must be from 1 to {MOST_PER_PAGE}.")
    is_agent = caller.kind == "agent"
    agent = caller.name if is_agent else agent
    only_open = mine or status in ("open", *OPEN)
    if unclaimed or resumable:
        if not is_agent:
            raise invalid("unclaimed is for an agent's own requests.")
        names = [f"resumable:{agent}" if resumable else f"unclaimed:{agent}"]
    elif conversation is not None and agent is not None:
        names = [f"conversation:{agent}:{conversation}"]
    elif task is not None and agent is not None:
        names = [f"task:{agent}:{task}"]
    elif is_agent:
        names = [f"agent-open:{agent}", "withheld"] if only_open else [f"agent:{agent}"]
    elif (caller == OPERATOR or setup.router.sees_all(caller.name, now)) and not mine:
        narrow = f"status:{status}" if status in get_args(Status) else f"agent:{agent}" if agent else "all"
        names = ["open" if status == "open" else narrow]
    else:
        names = [f"rule-open:{rule}" for rule in setup.router.rules_naming(caller.name, now)]
        names.append(f"person-open:{caller.name}" if only_open else f"person:{caller.name}")

    def wanted(case: Case) -> bool:
        seen = "pending" if is_agent and case.withheld else case.status
        return (
            status in (None, seen, "open" if seen in OPEN else "closed")
            and agent in (None, case.agent)
            and task in (None, case.request.task)
            and conversation in (None, case.request.conversation)
            and may_see(setup, caller, case, now)
            and (not mine or caller.name in waiting_for(case, setup.router, now))
            and where(case)
        )

    page: list[Case] = []
    cases = newest_first(store, names, cursor, limit + 1)
    for read, case in enumerate(islice(cases, _MOST_READ), 1):
        if wanted(case):
            if len(page) == limit:
                return page, page[-1].id
            page.append(case)
        if read == _MOST_READ:
            return page, case.id
    return page, None


def all_open(store: Store, setup: Setup, caller: Caller, now: float, **filters: Any) -> list[Case]:
    """Every open case that `list_cases` would page through. Urgency and totals need them all."""
    found: list[Case] = []
    options: dict[str, Any] = {"status": "open", **filters, "limit": MOST_PER_PAGE, "cursor": None}
    while True:
        page, options["cursor"] = list_cases(store, setup, caller, now, **options)
        found += page
        if options["cursor"] is None:
            return found


def urgency(case: Case) -> str:
    """Sorts by risk, and then by deadline. A paused case is past its own. As text, it is a cursor too."""
    rank = get_args(Risk)[::-1].index(case.request.risk)
    return f"{rank}-{case.timeout_at or 0:012.0f}-{case.id}"
