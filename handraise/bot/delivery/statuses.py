"""How a request stood while it was open, for a connector that reports each change and not only the last."""

from handraise.connectors.base import Status
from handraise.model.case import Case
from handraise.store.requests.cases import read_timeline
from handraise.store.store import Store


def statuses_of(store: Store, case: Case) -> list[Status]:
    statuses: list[Status] = []
    closed_at = case.decision and case.decision.at
    for event in read_timeline(store, case.id):
        if event.type == "timed_out" and event.detail.get("strategy") == "pause":
            name = "paused"
        elif event.type == "resumed":
            name = "pending"
        # One that closed in the same moment never waited in this form.
        elif event.type in ("asked", "edited") and event.at != closed_at:
            name = statuses[-1].name if statuses else "pending"
        else:
            continue
        statuses.append(Status(name, event.revision or 1, event.at))
    # The record was read after the case, and may be ahead of it.
    now = case.status, case.revision
    while case.is_open and statuses and (statuses[-1].name, statuses[-1].revision) != now:
        statuses.pop()
    return statuses
