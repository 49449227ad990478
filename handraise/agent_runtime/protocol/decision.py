"""How a request closed, and the one right to act on that."""

import logging
import secrets
from collections.abc import Sequence
from types import TracebackType
from typing import Any, Self

from msgspec.structs import replace

from handraise.agent_runtime.errors import HandraiseError, Refused, Unavailable
from handraise.agent_runtime.protocol import exchange, models, numbers, task_scope
from handraise.agent_runtime.protocol.session import Flow, Session, run, run_async
from handraise.agent_runtime.transports.base import Call
from handraise.model.case import YES, Purpose
from handraise.model.commands import Report, TakeClaim
from handraise.model.form import as_text, is_secret
from handraise.model.view import RequestView
from handraise.util import exact_json, limits

log = logging.getLogger("handraise")


class Decision:
    """True only if the request was approved or answered."""

    def __init__(
        self, session: Session, view: RequestView, args: dict[str, Any] | None = None, form: Any = None
    ) -> None:
        outcome = view.decision
        assert outcome is not None
        asked, checkpoint = numbers.unpack(view.request.args, view.checkpoint)
        self.request_id = view.id
        self.url = view.url
        self.key = view.key
        self.action = view.request.action
        self.task = view.request.task
        self.status = outcome.status
        self.by = outcome.by
        self.via = outcome.via
        self.at = outcome.at
        self.args: dict[str, Any] = numbers.like(asked if args is None else args, outcome.args)
        self.edited = outcome.edited
        self.choice = outcome.choice
        self.values: Any = outcome.values
        self.feedback = outcome.feedback
        self.correction = outcome.correction
        self.instructions = task_scope.as_prompt(outcome.instructions)
        self.task_stopped = outcome.task_stopped
        self.valid_until = outcome.valid_until
        self.receipt = outcome.receipt
        self.checkpoint: Any = checkpoint
        self.undone_by = view.undo.by if view.undo else None
        self.revoked_by = outcome.revoked_by
        self.notes = [(each.by, each.text) for each in view.notes]
        self._session = session
        fields = view.request.form["properties"] if view.request.form else {}
        values = outcome.values or {}
        self._secrets = [as_text(values[name]) for name in values if is_secret(fields[name])]
        if scope := task_scope.current.get():
            scope.parked.discard(view.id)
            scope.secrets += self._secrets
        required = view.request.form.get("required", []) if fields else []
        if lost := [name for name in outcome.withheld_fields if name in required and name not in values]:
            detail = f"{', '.join(lost)} was secret, and was erased 10 minutes after the answer. Ask again."
            raise Refused({"status": 410, "code": "secret_erased", "detail": detail})
        if outcome.values is not None and models.is_model(form):
            self.values = models.instance_of(form, outcome.values, view.id)

    def __bool__(self) -> bool:
        return self.status in YES

    def __repr__(self) -> str:
        return f"<Decision {self.request_id} {self.status} by={self.by} via={self.via}>"

    @property
    def _was_seen(self) -> bool:
        """A grant names its giver, who saw only the request that it was given on."""
        return bool(self.by) and self.via != "grant"

    @property
    def summary(self) -> str:
        """What happened, for a log or a model. Silence is never worded as a person's refusal."""
        who = ", ".join(self.by) or "a rule"
        who = f"a grant of {who}" if self.via == "grant" else who
        silence = "Nobody answered in time, so the request"
        sentences = [
            {
                "approved": f"Approved by {who}{', with edits' if self.edited else ''}.",
                "answered": f"Answered by {who}.",
                "rejected": f"Rejected by {who}. Do not do this, and do not ask again unchanged.",
                "returned": f"Sent back by {who}. Revise the proposal and ask again.",
                "skipped": f"{silence} was skipped. Nobody refused it, and it is not approved.",
                "expired": f"{silence} expired. Nobody refused it, and it is not approved.",
                "cancelled": f"{self.revoked_by} took the approval back. Do not do this."
                if self.revoked_by
                else "The request was withdrawn.",
                "abstained": "A rule left this to the agent's own permissions. Nobody has approved it.",
                "noted": "Noted. This approves nothing.",
            }[self.status]
        ]
        if self.task_stopped:
            sentences.append("A person stopped the whole task.")
        if self.feedback:
            sentences.append(f"Feedback: {self.feedback}")
        sentences += [
            f"Note from {by}: {text}" for by, text in self.notes if text not in (self.feedback or "")
        ]
        return " ".join(sentences)

    def claim(self, purpose: Purpose = "act") -> "Claim":
        """Enter with `with` or `async with`. The block runs at most once, in any process."""
        wanted = TakeClaim(purpose=purpose, knows_revoked=self.revoked_by is not None)
        return Claim(self._session, self.request_id, self.key, wanted, self._secrets)

    def _as_revoked(self) -> Flow["Decision"]:
        """What this yes has become, after its claim raised Revoked."""
        call = Call("read", self.request_id)
        view = yield from exchange.fetch(self._session, call, RequestView, self.key)
        return Decision(self._session, view, self.args)


class Claim:
    """Takes the right on entry, and reports on exit whether the block succeeded."""

    def __init__(
        self, session: Session, request_id: str, key: str | None, wanted: TakeClaim, hidden: list[str]
    ) -> None:
        self.detail = ""  # set it in the block to say what was done
        self._session = session
        self._request_id = request_id
        self._key = key
        self._wanted = wanted
        self._hidden = hidden

    def __enter__(self) -> Self:
        run(self._take())
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        run(self._report(error))

    async def __aenter__(self) -> Self:
        await run_async(self._take())
        return self

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await run_async(self._report(error))

    def _take(self, patience: float | None = None) -> Flow[None]:
        # A new id for each entry: it makes this entry's retries safe, and no other entry's.
        body = exact_json.encode(replace(self._wanted, claim_id=secrets.token_hex(16)))
        yield from exchange.send(self._session, Call("claim", self._request_id, body), patience, self._key)

    def _report(self, error: BaseException | None) -> Flow[None]:
        if error is not None and not isinstance(error, Exception):
            return  # cut off part-way, so the record rightly says that the outcome is unknown
        detail = str(self.detail) if error is None else describe(error)
        report = Report(error is None, as_detail(detail, self._hidden), self._wanted.purpose)
        for request_id in (self._request_id, *self._wanted.together):
            call = Call("result", request_id, exact_json.encode(report))
            # The action has happened. Raising now would tell the caller that it had not.
            try:
                yield from exchange.send(self._session, call)
            except Unavailable:
                self._session.background.post(call)
            except HandraiseError as refused:
                log.warning("The result of request %s was not recorded: %s", request_id, refused)


def claim_together(decisions: Sequence[Decision]) -> Claim:
    """One claim for several yeses of one client: all are taken, or none."""
    first, *others = decisions
    wanted = TakeClaim(together=[each.request_id for each in others])
    return Claim(first._session, first.request_id, first.key, wanted, first._secrets)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def as_detail(text: str, hidden: list[str]) -> str:
    """Text for the record, without the secret answers that it may quote."""
    for secret in hidden:
        from handraise.privacy.masking import HIDDEN  # slow to import, and seldom needed

        text = text.replace(secret, HIDDEN)
    return text[: limits.FEEDBACK_LENGTH].encode(errors="replace").decode()


class Declined(HandraiseError):
    """A gated function did not run, because its request closed without a yes."""

    def __init__(self, decision: Decision, reason: str | None = None) -> None:
        super().__init__(decision)
        self.decision = decision
        self._reason = reason

    def __str__(self) -> str:
        return self._reason or self.decision.summary
