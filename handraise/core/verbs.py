"""What a person can do to a request besides answer it. Chat, the web, the API and the CLI all read this."""

from collections.abc import Callable
from typing import NamedTuple

from handraise.core import claiming, escalation
from handraise.core.case import Case
from handraise.core.change import Change
from handraise.core.commands import Act, Actor, Command
from handraise.core.deciding import require_approver, require_open
from handraise.core.eligibility import can_escalate, governing, has_later_people
from handraise.core.language import Phrase
from handraise.core.policy import Policy
from handraise.core.problem import Problem


class Verb(NamedTuple):
    name: str  # in a URL, a button's token, a form and the CLI
    apply: Callable[[Change, Actor], None]  # raises a Problem to refuse
    help: str
    button: Phrase
    done: Phrase
    words: tuple[str, ...]  # typed in a chat, before a request's code
    on_record: str  # how a refusal names it
    on_card: Callable[[Case, Policy, float], bool] = lambda case, policy, now: False
    is_drastic: bool = False


def _escalate(change: Change, actor: Actor) -> None:
    require_approver(change, actor)
    if not can_escalate(change.case, change.policy, change.now):
        raise Problem(409, "last_step", Phrase("There is nobody further to escalate to."))
    for track, rule in governing(change.case, change.policy):
        if has_later_people(change.case, track, rule, change.policy, change.now):
            escalation.move_on(change, track, rule, "asked", by=actor.person)


def _resume(change: Change, actor: Actor) -> None:
    # Asking again decides nothing, so an admin may do it too.
    if actor.person in change.policy.people(["admin"], change.now):
        require_open(change.case, change.policy)
    else:
        require_approver(change, actor)
    if change.case.status != "paused":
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
    ),
    Verb(
        name="undo",
        apply=claiming.ask_undo,
        help="Ask the agent to take back what it did.",
        button=Phrase("Undo"),
        done=Phrase("The agent is asked to undo it."),
        words=("undo", "撤销"),
        on_record="AskUndo",
        on_card=lambda case, policy, now: case.undo_until is not None,
        is_drastic=True,
    ),
)
VERBS = {verb.name: verb for verb in _ROWS}


def name_on_record(command: Command) -> str:
    return VERBS[command.verb].on_record if isinstance(command, Act) else type(command).__name__
