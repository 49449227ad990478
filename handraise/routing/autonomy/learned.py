"""A learned rule, and which requests it covers."""

from decimal import Decimal
from typing import Any, Literal
from zoneinfo import ZoneInfo

from msgspec import Struct

from handraise.engine.rule import Rule
from handraise.model.form import form_fields
from handraise.model.kinds import kind_of
from handraise.model.request import Request, Risk, options_of
from handraise.routing.autonomy.budget import DAY, Charge, period
from handraise.routing.autonomy.settings import LearningSettings
from handraise.util import exact_json

# answer: one question, always answered alike. tier: an action that people always approve.
Sort = Literal["answer", "tier"]

# These ask what is in front of the agent this time, which no earlier answer can say.
_ABOUT_THE_MOMENT = ("low_confidence", "ambiguous", "verification")


class Span(Struct, frozen=True, omit_defaults=True):
    """What one argument may be under a tier rule: one of `values`, else within the bounds, else any text."""

    values: list[Any] = []
    least: Decimal | None = None
    most: Decimal | None = None

    def holds(self, value: Any) -> bool:
        if self.values:
            return any(exact_json.same(value, each) for each in self.values)
        if self.least is None or self.most is None:
            return isinstance(value, str)
        return exact_json.is_number(value) and self.least <= Decimal(str(value)) <= self.most


class LearnedRule(Struct, frozen=True, kw_only=True):
    format: int = 1
    id: str
    sort: Sort
    agent: str
    action: str
    risk: Risk
    rule: str  # the config rule that it relaxes
    rule_digest: str
    title: str = ""  # this and `args` are the question's, for an answer rule
    args: dict[str, Any] = {}
    answer: Any = None
    spans: dict[str, Span] = {}
    cap: int  # per task for an answer rule, per day for a tier rule
    evidence: int  # how many answers in a row it rests on
    lasts: float
    status: Literal["proposed", "active", "declined", "revoked"] = "proposed"
    proposal: str = ""  # the id of the request to the admins
    by: list[str] = []  # who gave it this status
    reason: str = ""  # why it was revoked
    until: float = 0.0  # when it is forgotten, whatever its status

    def covers(self, request: Request) -> bool:
        """For a request that has this rule's id among its `situations`."""
        return self.sort == "answer" or (
            request.args.keys() == self.spans.keys()
            and all(span.holds(request.args[name]) for name, span in self.spans.items())
        )

    def charge(self, request: Request, now: float, timezone: ZoneInfo) -> Charge:
        if self.sort == "answer" and request.task is not None:
            per, scope, keep_for = "task", request.task, self.lasts + DAY
        else:
            per, scope, keep_for = "day", period("day", now, timezone), 3 * DAY
        refusal = f"The learned rule {self.id} has reached its cap of {self.cap} per {per}."
        return Charge(f"learned:{self.id}:{per}:{scope}", Decimal(1), Decimal(self.cap), keep_for, refusal)


def situations(agent: str, request: Request, rule: Rule, settings: LearningSettings) -> dict[Sort, str]:
    """The ids under which a rule may be learned for this request. A changed config rule gives new ids."""
    if (
        request.risk == "critical"
        or not kind_of(request).asks
        or kind_of(request).is_live
        or request.trigger in _ABOUT_THE_MOMENT
        or request.action in settings.never
        or rule.autonomy == "deny"
        or rule.needed > 1
        or rule.stages
        or rule.require_sign_in
        or rule.require_passkey
        or (kind_of(request).has_form and any(field.secret for field in form_fields(request.form)))
    ):
        return {}
    scope = [agent, request.action, request.risk, rule.digest]
    options = sorted((each.id, each.label, each.needs_text) for each in options_of(request))
    question = [request.kind, request.title, request.args, request.before, options, request.form]
    if kind_of(request).permits:
        # An approval holds only where, and for whom, it was given.
        question += [request.context, request.suggested, request.requester]
        question += [request.preview] if request.preview else []
    found: dict[Sort, str] = {"answer": _id([*scope, question])}
    if kind_of(request).permits and rule.autonomy == "ask":
        found["tier"] = _id(scope)
    return found


def _id(parts: list[Any]) -> str:
    # Long enough that an agent cannot search for another question with the same id.
    return f"lr_{exact_json.digest(parts)[:24]}"
