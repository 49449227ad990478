"""Holds the stored requests against the record: what the inbox and the API show must be what it says."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Any

from msgspec import DecodeError

from handraise.bot.audit.checking import Report
from handraise.bot.audit.ledger import Fact, Ledger
from handraise.model.case import Case, Decision
from handraise.privacy.masking import without_secrets
from handraise.store.requests import archive
from handraise.store.requests.cases import ids_in_redis
from handraise.store.requests.lookup import stored_case
from handraise.store.store import Store
from handraise.util import exact_json


def compare_stored(
    store: Store,
    ledger: Ledger,
    report: Report,
    is_true: Callable[[str], bool | None],
    read_on: Callable[[], None],
) -> None:
    """`is_true` checks a screenshot. `read_on` adds to the ledger what has happened since it was filled."""
    report.requests, doubtful = 0, ledger.marks("doubtful")

    def faults(request_id: str) -> list[tuple[int, str]]:
        facts = ledger.facts(request_id)
        try:
            case = stored_case(store, request_id)
        except (DecodeError, ValueError):
            return [
                (min((each.seq for each in facts.values()), default=report.entries + 1), "cannot be read")
            ]
        found = list(_differences(case, facts, report.entries + 1, is_true)) if case else []
        if not found and "decided" in facts:
            # Not a fault: a restored backup lacks later requests, and a law may have one erased.
            absent = case is None or "voided" in facts
            report.requests_absent += absent
            report.requests = (report.requests or 0) + (not absent)
        return found

    stored = chain(ids_in_redis(store), archive.case_ids(store.files))
    for request_id in chain(ledger.requests(), (each for each in stored if not ledger.is_decided(each))):
        if faults(request_id):
            doubtful.add(request_id, 0)
    # The services have gone on meanwhile, so a request may only be ahead of what was read.
    read_on()
    for request_id, _ in doubtful:
        for seq, problem in faults(request_id):
            report.fault(seq, f"the stored request {request_id} {problem}")


def _differences(
    case: Case, facts: Mapping[str, Fact], end: int, is_true: Callable[[str], bool | None]
) -> Iterator[tuple[int, str]]:
    for seq, event in facts.values():
        if event.type == "claimed" and event.detail.get("purpose") not in case.claims:
            yield seq, "lacks this claim, so it could be claimed again"
        if event.type == "redeemed" and case.redemption is None:
            yield seq, "lacks this redemption, so its receipt could be redeemed again"
        if event.type == "scanned" and case.scan and case.scan.picture not in (None, event.new_picture):
            yield seq, "names another scanned screenshot"
    if "revoked" in facts and "voided" not in facts and not (case.decision and case.decision.revocation):
        yield facts["revoked"].seq, f"was revoked here, yet is {case.status}"
    if grant := case.live_grant:
        given = facts["granted"].event if "granted" in facts else None
        if "grant_ended" in facts:
            yield facts["grant_ended"].seq, "had its grant ended here, yet that is in force"
        elif given is None or (given.by, float(given.detail.get("until", 0))) != (grant.by, grant.until):
            yield end, "has a grant that is not on record"
    if "voided" in facts:
        if case.status != "cancelled":
            yield facts["voided"].seq, f"was voided here, yet is {case.status}"
    elif "decided" not in facts:
        if not case.is_open or case.decision is not None:
            yield end, f"is {case.status}, and no decision is on record"
    elif case.decision is None:
        yield facts["decided"].seq, "was decided here, yet is open"
    elif differing := _differing(case, case.decision, facts):
        yield facts["decided"].seq, f"differs from this in its {' and '.join(differing)}"
    elif (shot := case.screenshot) and shot.digest != shot.marked and is_true(shot.digest) is False:
        yield facts["decided"].seq, f"had its unmarked screenshot swapped: it is not {shot.digest}"


def _differing(case: Case, decision: Decision, facts: Mapping[str, Fact]) -> list[str]:
    event = facts["decided"].event
    masked = facts["masked"].event.detail.get("digest") if "masked" in facts else None
    # A revocation leaves who approved what, and takes away the yes and its answer.
    said = {"status": "cancelled"} if "revoked" in facts and decision.revocation else event.detail
    agree = {
        "status": case.status == decision.status == said.get("status"),
        "deciders": _is_on_record(decision.by, event.detail.get("people")),
        "choice": _is_on_record(decision.choice, said.get("choice")),
        "form values": _is_on_record(decision.values, said.get("values")),
        "arguments": exact_json.digest(case.args) in (event.args_digest, masked),
        "screenshot": (case.screenshot and case.screenshot.marked) == event.screenshot_digest,
    }
    return [name for name, agrees in agree.items() if not agrees]


def _is_on_record(stored: Any, recorded: Any) -> bool:
    """The record is masked, and perhaps by an earlier version that masked less."""
    return bool(stored == recorded or without_secrets(stored) in (recorded, without_secrets(recorded)))
