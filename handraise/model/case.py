"""A case: one request, and all that has happened to it. This is the stored form."""

from typing import Any, Literal

from msgspec import Struct, field

from handraise.model.marks import Arguments, Public
from handraise.model.request import Request

# Raise it when an earlier version would misread what is stored.
FORMAT = 3

# The agent that makes Handraise's own requests, and who takes a yes back when a rule objects.
OWN_AGENT = "handraise"
LEARNED_BASIS = "The learned rule "  # starts the basis of what such a rule let through

Status = Literal[
    "pending", "paused",
    "approved", "rejected", "answered", "skipped", "expired", "cancelled", "noted", "returned", "abstained",
]  # fmt: skip
OPEN: tuple[Status, ...] = ("pending", "paused")
YES: tuple[Status, ...] = ("approved", "answered")

# act: do what was approved. resume: carry on from a checkpoint, whatever the outcome. undo: take it back.
Purpose = Literal["act", "resume", "undo"]
# Why nothing can act on a request any more.
Obsolete = Literal["replaced", "task_ended", "revoked"]
GrantEndReason = Literal[
    "expired", "revoked", "rejected", "stopped", "task_ended", "rule_changed", "not_eligible"
]
# ask: a step's card. review: one person's private, whole view. The others inform and ask nothing.
# voided: no card, but a message to someone whose yes no longer counts.
Occasion = Literal["ask", "review", "timeout", "stranded", "webhook", "voided"]


class Screenshot(Struct, frozen=True):
    """Two files, named by their SHA-256: the masked picture, and the same with the boxes drawn on it."""

    digest: str
    marked: str
    width: int
    height: int


class Scan(Struct, frozen=True):
    """The service's own scan, of a screenshot that the agent did not scan."""

    picture: str | None  # the marked picture with its covers, which cards show; None if the scan failed


class Instruction(Struct, frozen=True, omit_defaults=True):
    """Feedback that stands for the rest of a task."""

    text: str
    by: Public[str]
    at: float
    request: Public[str | None] = None  # the one that it was given on; unknown before format 3
    with_yes: bool = False  # it goes when that yes is taken back


class Correction(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What the highlighted element really is, or where the right one is in the screenshot's pixels."""

    label: str | None = None
    point: Public[tuple[int, int] | None] = None


class Revocation(Struct, frozen=True):
    by: str
    via: str
    at: float
    was_told: bool  # the agent could already read the yes


class Decision(Struct, frozen=True, kw_only=True):
    status: Public[Status]
    via: Public[str]
    at: float
    by: Public[list[str]] = []
    on_behalf_of: Public[dict[str, str]] = {}  # for those of them who stood in for someone
    choice: str | None = None
    values: dict[str, Any] | None = None  # without secret fields
    secret_fields: Public[list[str]] = []  # those that were filled in
    feedback: str | None = None
    correction: Correction | None = None
    stopped_task: bool = False
    withdrawn: Public[Obsolete | None] = None  # on a yes: it can no longer be claimed
    revocation: Public[Revocation | None] = None  # it was a yes, and is now cancelled
    grant: Public[str | None] = None  # the id of the grant that approved it; `by` is then its giver


class Approval(Struct, frozen=True, omit_defaults=True):
    person: Public[str]
    via: Public[str]
    at: float
    feedback: str | None = None
    on_behalf_of: Public[str | None] = None
    stages: Public[dict[str, str]] = {}  # by rule: the stage that it was given in, and counts in
    signed: bool = False  # with a passkey


class Grace(Struct, frozen=True):
    """A yes that is enough, and that closes the case at `until` unless it is taken back."""

    decision: Decision
    until: float


class GrantEnd(Struct, frozen=True):
    reason: GrantEndReason
    at: float
    by: str | None = None


class Grant(Struct, frozen=True):
    by: str
    via: str
    seconds: float
    scope: str  # the digest of all that a request must share with this one
    same: list[str]
    step: int  # how far this request had escalated
    any_action: bool = False
    until: float | None = None  # None while its yes waits out a grace
    end: GrantEnd | None = None


class Voided(Struct, frozen=True):
    """A yes that no longer counts."""

    person: str
    by: str
    revision: int
    reason: Literal["edited", "taken_back"]


class Note(Struct, frozen=True, omit_defaults=True):
    """Words for the agent and the other approvers, which no standing approval carries."""

    by: Public[str]
    text: str
    at: float
    with_yes: bool = False  # it goes when that yes is taken back


class Comment(Struct, frozen=True, omit_defaults=True):
    """Its id is its place among the case's comments, from 1."""

    by: Public[str | None]  # None: the agent
    text: str
    at: float
    answers: Public[int | None] = None


class HandOver(Struct, frozen=True):
    by: Public[str]
    to: Public[str]
    at: float
    note: str | None = None


class Track(Struct, frozen=True, omit_defaults=True):
    """How far one rule has escalated. An edit that meets a second rule starts a second track."""

    rule: str
    step: int = 0
    reached: int = 0  # the furthest step so far; `repeat` starts again without taking rights away
    round: int = 0
    advance_at: float | None = None
    remind_at: float | None = None
    destinations: list[str] = []  # the keys of the current step's destinations
    stage: str = ""  # the fields above are about this stage
    asked: list[str] = []  # in this stage
    passed: dict[str, dict[str, str]] = {}  # by stage: each approver, and whose seat they filled
    stands_in: bool = False  # for the first rule, while the config lacks that
    missing_since: float | None = None  # its rule is not in the config
    look_at: float | None = None  # when to see whether it is back

    @property
    def deadlines(self) -> tuple[float | None, ...]:
        return (self.advance_at, self.remind_at) if self.look_at is None else (self.look_at,)


class Destination(Struct, frozen=True, omit_defaults=True):
    """Where one copy of the card belongs: a group (`address`), a person's DM, or the connector itself."""

    connector: str
    address: str | None = None
    person: str | None = None
    people: list[str] = []  # those whom this copy asks
    occasion: Occasion = "ask"
    urgent: bool = False
    nudges: int = 0  # how many times its people should have been reminded by now
    failed: bool = False
    direct: bool = False  # if it fails, the next connector that can reach its person takes over

    @property
    def key(self) -> str:
        if self.person is not None:
            return f"{self.connector}:@{self.person}" + (":voided" if self.occasion == "voided" else "")
        return f"{self.connector}:{self.address or ''}"


class Result(Struct, frozen=True):
    ok: bool
    detail: str
    at: float


class Claim(Struct, frozen=True):
    id: str | None
    at: float
    result: Result | None = None


class Redemption(Struct, frozen=True):
    service: str
    at: float
    attempt: str | None = None  # the digest of its Idempotency-Key


class Mismatch(Struct, frozen=True):
    """The latest attempt to redeem its receipt for something else."""

    service: Public[str]
    tried: str
    count: int


class Undo(Struct, frozen=True):
    by: str
    via: str
    at: float


class SharedScreen(Struct, frozen=True, omit_defaults=True):
    """All that is kept of a take-over."""

    key: str = ""  # the digest of the secret that opens the agent's socket
    holder: str | None = None  # who has the screen now
    idle_at: float = 0  # when they lose it, unless they do something
    was_taken: bool = False
    hosts: list[str] = []
    after: str | None = None  # the digest of the picture afterwards


class Case(Struct, frozen=True, kw_only=True, omit_defaults=True):
    format: int
    id: Public[str]
    agent: Public[str]
    request: Request  # as first asked, without its screenshot and checkpoint
    args: Arguments[dict[str, Any]]  # those of the current revision
    rule: Public[str]
    created_at: float
    version: int = 0  # counts commits
    revision: int = 1  # counts edits
    code: Public[str] = ""  # names this revision in a typed answer
    status: Public[Status] = "pending"
    screenshot: Public[Screenshot | None] = None
    scan: Public[Scan | None] = None
    has_checkpoint: bool = False
    knows_requester: bool = False  # the service said who that is, and not the agent
    attachment_bytes: int = 0  # of the file that is kept
    unmasked: Public[list[str]] = []  # arguments that the config says are no secret, whatever their name
    own_rule: Public[dict[str, Any] | None] = (
        None  # for Handraise's own questions, which no config rule covers
    )
    basis: str = ""  # why it was, or was not, let through without asking
    revised_args: Arguments[dict[str, Any] | None] = None  # those of the request that this one revises
    replaced_by: Public[str | None] = None  # the request that revises this one
    joined: bool = False  # it is a plan's item, and a later request has taken it as its own
    instructions: list[Instruction] = []
    tracks: Public[list[Track]] = []
    destinations: Public[list[Destination]] = []
    asked: Public[list[str]] = []  # everyone who has been eligible
    approvals: list[Approval] = []
    voided: Public[list[Voided]] = []
    taken_back: Public[dict[str, float]] = {}  # whose yes, while it was open, and when they had given it
    notes: list[Note] = []
    comments: list[Comment] = []
    grace: Grace | None = None
    grant: Public[Grant | None] = None
    hand_overs: list[HandOver] = []
    editors: Public[list[str]] = []
    reviewers: Public[list[str]] = []  # who was shown the whole of this revision
    timeout_at: float | None = None
    timeout: float | None = None
    expires_at: float | None = None
    stranded: bool = False  # nobody could be reached
    decision: Decision | None = field(default=None, name="outcome")
    valid_until: float | None = None
    stopped: bool = False  # open while the stop switch is on for its agent
    withheld: bool = False  # approved while the stop switch was on, so the agent is not told yet
    expects_claim: bool = False  # its agent is known to claim this action before it acts
    claims: dict[Purpose, Claim] = {}
    redemption: Public[Redemption | None] = None
    mismatch: Mismatch | None = None
    undo_until: float | None = None
    undo: Public[Undo | None] = None
    screen: Public[SharedScreen | None] = None

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def is_taken_up(self) -> bool:
        """Its agent has claimed it, or a service has redeemed its receipt."""
        return bool(self.claims or self.redemption)

    @property
    def holder(self) -> str | None:
        """Who has taken over its agent's screen."""
        return self.screen.holder if self.screen and self.is_open else None

    @property
    def regret(self) -> Undo | Revocation | None:
        """Someone's second thoughts, after it closed with a yes."""
        return self.undo or (self.decision.revocation if self.decision else None)

    @property
    def live_grant(self) -> Grant | None:
        return self.grant if self.grant and self.grant.until and not self.grant.end else None

    @property
    def deadline(self) -> float | None:
        """When the clock next changes this case."""
        if self.grace is not None:
            return self.grace.until  # The yes came in time, so nothing else falls due meanwhile.
        if self.screen and self.holder:
            return self.screen.idle_at  # Someone is at work, so nothing escalates or times out under them.
        times = [self.undo_until, self.live_grant.until if self.live_grant else None]
        if self.is_open:
            times += [self.timeout_at, self.expires_at]
            times += [time for track in self.tracks for time in track.deadlines]
        return min((time for time in times if time is not None), default=None)

    @property
    def pictures(self) -> list[str]:
        """The digests of its screenshot's files."""
        sent = [self.screenshot.digest, self.screenshot.marked] if self.screenshot else []
        sent += [self.screen.after] if self.screen and self.screen.after else []
        return [*sent, self.scan.picture] if self.scan and self.scan.picture else sent

    def destination(self, key: str) -> Destination | None:
        return next((each for each in self.destinations if each.key == key), None)


def first_id_at(time: float) -> str:
    """An id begins with its time, so those of later cases sort after this."""
    return f"req_{max(int(time * 1e6), 0):013x}"
