"""All that can happen to a case once it is open."""

from typing import Any, Literal

from msgspec import Struct

from handraise.model.case import Correction, GrantEndReason, Purpose

Verdict = Literal["approve", "reject", "return", "answer"]


class Answer(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What a person says. Who says it comes from their credential, never from here."""

    verdict: Verdict
    revision: int
    args: dict[str, Any] | None = None
    choice: str | None = None
    values: dict[str, Any] | None = None
    feedback: str | None = None
    correction: Correction | None = None
    for_task: bool = False  # the feedback stands for the rest of the task
    stop_task: bool = False
    grant: str | None = None  # a length such as 30m, for which the yes also covers what follows


class Actor(Struct, frozen=True):
    """Who gives a command, and how that is known. No evidence has a default: each way in states its own."""

    person: str
    via: str
    signed_in: bool  # false where a link in an email is the only credential


class Signature(Struct, frozen=True):
    """The actor's passkey has signed these lines, and that has been verified and put on record."""

    challenge: str
    lines: frozenset[str]


class Decide(Struct, frozen=True):
    actor: Actor
    answer: Answer
    saw_whole: bool  # false where the card cut or masked the arguments
    saw_terms: str | None = None  # names the rule as it was when a grant's offer was drawn
    signature: Signature | None = None


class Act(Struct, frozen=True):
    """A person uses one of `verbs.VERBS`."""

    actor: Actor
    verb: str
    values: dict[str, str] = {}  # by the names of its fields


class Review(Struct, frozen=True):
    """A person opens the whole request. With `copy`, it goes to their DM as a card of its own."""

    actor: Actor
    copy: bool = False
    whole_revision: int | None = None  # the revision that a dialog shows them uncut


class Overrule(Struct, frozen=True):
    """An admin rejects a request that is not theirs to decide, to clear what an agent has asked."""

    actor: Actor
    feedback: str | None = None


class TakeOver(Struct, frozen=True):
    """A person takes the agent's screen, is still at work, leaves it, or has got to what it waited for."""

    actor: Actor
    step: Literal["take", "keep", "leave", "finish"] = "take"


class ShareScreen(Struct, frozen=True):
    """An agent's ScreenReport, with the digest of its picture."""

    key: str
    hosts: list[str]
    picture: str | None


class Halt(Struct, frozen=True):
    """A person who may stop this item's plan has done so."""

    actor: Actor
    note: str | None = None


class Tick(Struct, frozen=True):
    """A deadline may have passed."""


class Recheck(Struct, frozen=True):
    """The config, the directory or someone's absence has changed."""


class Cancel(Struct, frozen=True):
    reason: str | None = None


class Replace(Struct, frozen=True):
    """The agent has asked again, in a request that revises this one."""

    by: str


class Undelivered(Struct, frozen=True):
    """A card failed for good, or for long enough that other ways must be tried."""

    destination: str
    error: str


class Delivered(Struct, frozen=True):
    """A card that was given up on has arrived after all."""

    destination: str


class Scanned(Struct, frozen=True):
    """The service has scanned the screenshot, or failed to."""

    picture: str | None = None
    covered: int | None = None
    error: str | None = None


class TakeClaim(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    claim_id: str | None = None
    purpose: Purpose = "act"
    knows_revoked: bool = False  # it resumes with the revocation, not with a yes that it read earlier
    together: list[str] = []  # other requests of this agent: all are claimed, or none


class Report(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    ok: bool
    detail: str = ""
    purpose: Purpose = "act"


class Redeem(Struct, frozen=True):
    """A service has been shown this case's receipt, and is about to do `action`."""

    service: str
    action: str
    args: dict[str, Any]
    attempt: str | None = None  # the same on a retry


class AgentComment(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    text: str
    answers: int | None = None  # the id of a person's comment


class EndGrant(Struct, frozen=True):
    """Someone said no to, took back or asked to undo a request that this case's grant covers."""

    reason: GrantEndReason
    by: str
    via: str


class Release(Struct, frozen=True):
    """The stop switch was lifted."""


PersonCommand = Decide | Review | Act | Overrule | TakeOver | Halt
Command = (
    PersonCommand
    | Tick
    | Recheck
    | Cancel
    | Replace
    | Undelivered
    | Delivered
    | Scanned
    | TakeClaim
    | Report
    | Redeem
    | AgentComment
    | ShareScreen
    | EndGrant
    | Release
)


def actor_of(command: Command) -> Actor | None:
    return command.actor if isinstance(command, PersonCommand) else None
