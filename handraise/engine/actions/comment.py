"""Comments: what people and the agent say about an open request. None decides anything."""

from collections.abc import Mapping

from handraise.engine.actions.checks import require_open
from handraise.engine.approvers.eligibility import may_see
from handraise.engine.change import Change
from handraise.model.case import Case, Comment
from handraise.model.commands import Actor, AgentComment
from handraise.privacy.detectors import mask_secrets
from handraise.util import limits
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, invalid, not_found


def admit(change: Change, actor: Actor) -> None:
    if not may_see(change.case, actor.person, change.policy, change.now):
        raise not_found()
    require_open(change.case, change.policy)


def comment(change: Change, actor: Actor, values: Mapping[str, str]) -> None:
    _add(change, Comment(actor.person, mask_secrets(values["text"]), change.now), actor.via)


def comment_as_agent(change: Change, command: AgentComment) -> None:
    comments, answers, text = change.case.comments, command.answers, command.text.strip()
    require_open(change.case, change.policy)
    if not 0 < len(text) <= limits.FEEDBACK_LENGTH:
        raise invalid(f"text must have 1 to {limits.FEEDBACK_LENGTH:,} characters.")
    if answers is not None and not (0 < answers <= len(comments) and comments[answers - 1].by):
        raise invalid(f"answers is {answers}, which is not the id of a person's comment on this request.")
    # A question gets one answer, however many processes wait or retry.
    if answers is None or all(each.answers != answers for each in comments):
        _add(change, Comment(None, mask_secrets(text), change.now, answers), "api")


def _add(change: Change, new: Comment, via: str) -> None:
    comments = change.case.comments
    if any((each.by, each.text, each.answers) == (new.by, new.text, new.answers) for each in comments[-1:]):
        return  # a double click, or a retry
    # Each side has its own half, so that an agent cannot crowd people out.
    if sum((each.by is None) == (new.by is None) for each in comments) >= limits.REMARKS // 2:
        raise Problem(409, "full", Phrase("This request has room for no more comments."))
    change.set(comments=[*comments, new])
    change.record("commented", new.by, via, text=new.text, answers=new.answers)


def outcome(case: Case) -> Phrase:
    """What to tell whoever just commented."""
    if case.request.on_question:
        return Phrase(
            "Sent to the agent and to colleagues. It decides nothing. The answer will be on the request."
        )
    return Phrase(
        "Added for colleagues. It decides nothing, and this agent does not read comments:"
        " to tell it something, send the request back."
    )
