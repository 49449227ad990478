"""What a person can do to a request besides answer it. Chat, the web, the API and the CLI all read this."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from handraise.engine import tasks
from handraise.engine.actions import claim, comment, delegate, grant, revoke
from handraise.engine.actions.checks import has_spent_link, require_approver, require_open
from handraise.engine.approvers import escalation
from handraise.engine.approvers.eligibility import (
    can_escalate,
    governing,
    has_later_people,
    is_admin,
    quorums,
)
from handraise.engine.change import Change
from handraise.engine.notes import add_note
from handraise.engine.policy import Policy
from handraise.model.case import Case
from handraise.model.commands import Act, Actor, Command
from handraise.util import limits
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, invalid, invalid_fields
from handraise.util.spelling import nearest


class VerbField(NamedTuple):
    """Something that a person gives with a verb: a key of the API's body, a CLI option, a form's control.

    Typed in a chat, each takes one word after the code, and the last takes the rest.
    """

    name: str
    label: Phrase
    help: str
    is_required: bool = False
    # For a field that names a person: those on offer to this person, or with None to anyone.
    people: Callable[[Case, Policy, float, str | None], list[str]] | None = None


class Verb(NamedTuple):
    name: str  # in a URL, a button's token, a form and the CLI
    apply: Callable[[Change, Actor, Mapping[str, str]], None]  # raises a Problem to refuse
    help: str
    button: Phrase
    done: Phrase | Callable[[Case], Phrase]
    words: tuple[str, ...]  # typed in a chat, before a request's code
    on_record: str  # how a refusal names it
    on_card: Callable[[Case, Policy, float], bool] = lambda case, policy, now: False
    is_drastic: bool = False
    fields: tuple[VerbField, ...] = ()
    # Refuses whoever may not use it whatever they fill in, so that a form is offered only to those who may.
    admit: Callable[[Change, Actor], None] = lambda change, actor: None
    # Whose private card has its button. With None, that of anyone who is being asked.
    owners: Callable[[Case], list[str]] | None = None
    path: str = ""  # the end of its route, where that is not its name
    # Whether this person's mailed link is enough. A mail can be forwarded.
    by_link: Callable[[Case, Actor], bool] = lambda case, actor: (
        case.is_open and not has_spent_link(case, actor)
    )

    @property
    def needs_form(self) -> bool:
        """Otherwise one press is enough, and a form's Note box fills its `note`."""
        return any(each.is_required for each in self.fields)

    def news(self, case: Case) -> Phrase:
        return self.done if isinstance(self.done, Phrase) else self.done(case)

    def use(self, change: Change, actor: Actor, given: Mapping[str, str]) -> None:
        self.admit(change, actor)
        if not (actor.signed_in or self.by_link(change.case, actor)):
            raise Problem(403, "sign_in", Phrase("A link is not enough for this. Sign in."))
        names = [each.name for each in self.fields]
        for name in given.keys() - names:
            raise invalid(f"{self.name} takes no {name[:60]!r}; {nearest(name, names)}")
        values = {name: value.strip() for name, value in given.items() if value.strip()}
        errors = {
            each.name: Phrase("This is required.")
            for each in self.fields
            if each.is_required and each.name not in values
        }
        for name in (name for name, value in values.items() if len(value) > limits.FEEDBACK_LENGTH):
            errors[name] = Phrase("Enter at most {limit} characters.", limit=limits.FEEDBACK_LENGTH)
        if errors:
            raise invalid_fields(errors)
        self.apply(change, actor, values)


def _escalate(change: Change, actor: Actor, values: Mapping[str, str]) -> None:
    require_approver(change, actor)
    if not can_escalate(change.case, change.policy, change.now):
        raise Problem(409, "last_step", Phrase("There is nobody further to escalate to."))
    add_note(change, actor, values.get("note"))
    for seats in filter(has_later_people, quorums(change.case, change.policy, change.now)):
        escalation.move_on(change, seats.track, seats.rule, "asked", by=actor.person)


def _resume(change: Change, actor: Actor, values: Mapping[str, str]) -> None:
    # Asking again decides nothing, so an admin may do it too.
    if is_admin(actor.person, change.policy, change.now):
        require_open(change.case, change.policy)
    else:
        require_approver(change, actor)
    if change.case.status != "paused" or change.case.grace:
        raise Problem(409, "not_paused", Phrase("This is not paused."))
    change.set(status="pending", timeout_at=change.now + (change.case.timeout or 0))
    change.record("resumed", actor.person, actor.via)
    for track, rule in governing(change.case, change.policy):
        escalation.enter(change, track, rule, 0, 0)


_ROWS = (
    Verb(
        name="resume",
        apply=_resume,
        help="Ask a paused request again, from its first step.",
        button=Phrase("Resume: ask everyone again"),
        done=Phrase("Everyone is asked again."),
        words=("resume", "恢复"),
        on_record="Resume",
    ),
    Verb(
        name="escalate",
        apply=_escalate,
        help="Ask the next step now.",
        button=Phrase("Escalate"),
        done=Phrase("Escalated to the next step."),
        words=("escalate", "升级"),
        on_record="Escalate",
        on_card=can_escalate,
        fields=(VerbField("note", Phrase("Note"), "For those who are asked next, and for the agent."),),
    ),
    Verb(
        name="hand-over",
        admit=delegate.admit,
        apply=delegate.hand_over,
        help="Give your part in a request to your deputy, or to someone whom its rule names.",
        button=Phrase("Hand over"),
        done=Phrase("Handed over. They are being asked."),
        words=("hand over", "hand-over", "handover", "转交"),
        on_record="HandOver",
        on_card=lambda case, policy, now: bool(delegate.receivers(case, policy, now, None)),
        fields=(
            VerbField("to", Phrase("To"), "Who decides in your place.", True, delegate.receivers),
            VerbField("note", Phrase("Note"), "What they should know."),
        ),
    ),
    Verb(
        name="comment",
        path="comments",
        admit=comment.admit,
        apply=comment.comment,
        help="Ask or say something about an open request. It decides nothing.",
        button=Phrase("Post"),
        done=comment.outcome,
        words=("comment", "ask", "评论", "提问"),
        on_record="Comment",
        fields=(VerbField("text", Phrase("Comment"), "What you ask or say.", True),),
    ),
    Verb(
        name="revoke",
        admit=revoke.admit,
        apply=revoke.take_back,
        help="Take a yes back, unless the agent has claimed it.",
        button=Phrase("Take back"),
        done=revoke.outcome,
        words=("revoke", "take back", "撤回"),
        on_record="Revoke",
        on_card=revoke.is_on_card,
        owners=revoke.whose_yes,
        by_link=lambda case, actor: actor.person in revoke.whose_yes(case),
        is_drastic=True,
        fields=(VerbField("note", Phrase("Note"), "Why. The agent reads this."),),
    ),
    Verb(
        name="end-grant",
        admit=grant.admit,
        apply=grant.revoke,
        help="End the grant that was given on this request.",
        button=Phrase("End grant"),
        done=Phrase("The grant has ended. The agent must ask again."),
        words=("end grant", "end-grant", "结束授权"),
        on_record="EndGrant",
        on_card=lambda case, policy, now: case.live_grant is not None,
        owners=grant.giver,
        by_link=lambda case, actor: False,
        is_drastic=True,
    ),
    Verb(
        name="undo",
        apply=lambda change, actor, values: claim.ask_undo(change, actor),
        help="Ask the agent to take back what it did.",
        button=Phrase("Undo"),
        done=lambda case: revoke.with_what_ended(Phrase("The agent is asked to undo it."), case),
        words=("undo", "撤销"),
        on_record="AskUndo",
        on_card=lambda case, policy, now: case.undo_until is not None,
        # Where nobody was asked, Undo is the one answer that the mail was sent for.
        by_link=lambda case, actor: case.decision is not None and not case.decision.by,
        is_drastic=True,
    ),
    Verb(
        name="remove-instruction",
        apply=tasks.take_instruction_back,
        help="Remove the standing instruction that you gave on this request.",
        button=Phrase("Remove the standing instruction"),
        done=Phrase("Removed. The agent may already have read it."),
        words=("remove instruction", "remove-instruction", "删除指示"),
        on_record="RemoveInstruction",
        by_link=lambda case, actor: False,
    ),
)
VERBS = {verb.name: verb for verb in _ROWS}


def name_on_record(command: Command) -> str:
    return VERBS[command.verb].on_record if isinstance(command, Act) else type(command).__name__
