"""A request as agents and API clients see it."""

from datetime import UTC, datetime
from typing import Any, Literal

from msgspec import Struct

from handraise.model.case import Correction, GrantEndReason, Purpose, Status
from handraise.model.request import Request


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class InstructionView(Struct, frozen=True):
    text: str
    by: str
    at: datetime


class DecisionView(Struct, frozen=True, kw_only=True):
    status: Status
    by: list[str]
    on_behalf_of: dict[str, str] = {}
    via: str
    at: datetime
    args: dict[str, Any]
    edited: bool
    choice: str | None
    values: dict[str, Any] | None
    feedback: str | None
    correction: Correction | None = None
    instructions: list[InstructionView] = []
    task_stopped: bool = False
    valid_until: datetime | None = None
    withdrawn: str | None = None  # why nothing can act on it any more: replaced, task_ended or revoked
    revoked_by: str | None = None
    grant: str | None = None  # the id of the grant that approved it
    # Secret fields that `values` lacks: they go only to the agent's own read, and only for 10 minutes.
    withheld_fields: list[str] = []
    receipt: str | None = None  # of an approval, for its agent alone


class ClaimView(Struct, frozen=True):
    at: datetime
    ok: bool | None  # None: the outcome is unknown
    detail: str


class RedemptionView(Struct, frozen=True):
    service: str
    at: datetime


class UndoView(Struct, frozen=True):
    until: datetime | None  # while it can still be asked for
    by: str | None


class StageView(Struct, frozen=True):
    rule: str
    name: str
    status: Literal["approved", "current", "later", "stopped"]  # stopped: it closed here without a yes
    by: list[str]
    needed: int | None


class HandOverView(Struct, frozen=True):
    by: str
    to: str
    at: datetime
    note: str | None


class NoteView(Struct, frozen=True):
    """What someone said with a yes, after it, or on escalating."""

    by: str
    text: str


class CommentView(Struct, frozen=True):
    id: int
    by: str
    from_agent: bool
    text: str
    at: datetime
    answers: int | None


class GrantOffer(Struct, frozen=True):
    max_seconds: float
    covers: str


class GrantView(Struct, frozen=True, kw_only=True):
    id: str  # that of the request on which it was given
    by: str
    at: datetime
    until: datetime
    agent: str
    task: str | None
    requester: str | None
    rule: str
    action: str
    same: dict[str, Any]
    covers: str
    ended_at: datetime | None
    ended_by: str | None
    end_reason: GrantEndReason | None
    uses: int | None = None  # only under /v1/grants


class GrantPage(Struct, frozen=True):
    items: list[GrantView]
    next: str | None


class RequestView(Struct, frozen=True, kw_only=True):
    id: str
    status: Status
    revision: int
    version: int  # grows with every change, so the newer of two views is known
    url: str
    agent: str
    key: str | None
    rule: str
    rule_file: str | None = None  # the included file that has it
    request: Request  # as first asked, without its screenshot and checkpoint
    args: dict[str, Any]  # those of this revision
    screenshot_url: str | None
    created_at: datetime
    timeout_at: datetime | None
    waiting_for: list[str]
    approvals: list[str]
    notes: list[NoteView] = []
    comments: list[CommentView] = []
    grace_until: datetime | None = None  # it has its yes, and closes then unless that is taken back
    grant_offer: GrantOffer | None = None
    grant: GrantView | None = None  # given on this request
    stages: list[StageView] = []
    hand_overs: list[HandOverView] = []
    warning: str | None
    decision: DecisionView | None
    claims: dict[Purpose, ClaimView]
    redemption: RedemptionView | None = None
    undo: UndoView | None
    has_checkpoint: bool
    checkpoint: Any = None  # only for its agent, and only when read by id


class Page(Struct, frozen=True):
    items: list[RequestView]
    next: str | None


class StepView(Struct, frozen=True):
    text: str
    at: datetime


class TaskView(Struct, frozen=True, kw_only=True):
    id: str
    agent: str
    goal: str
    requester: str | None
    status: str
    detail: str
    started_at: datetime
    ended_at: datetime | None
    instructions: list[InstructionView]
    stopped_by: str | None
    steps: list[StepView]


class AbsenceView(Struct, frozen=True):
    person: str
    until: datetime | None  # None: they are not away
    deputy: str | None
    deputy_is_out: bool = False  # away too, or deactivated, so nobody is asked instead
    uncovered: list[str] = []  # while they are away: the others who are, and whose deputy they are


class TokenView(Struct, frozen=True):
    """An enrolled agent's token, without the token itself."""

    id: str
    agent: str
    person: str
    created_at: datetime
    expires_at: datetime
    last_used_at: datetime | None  # to the minute


class TokenPage(Struct, frozen=True):
    items: list[TokenView]
