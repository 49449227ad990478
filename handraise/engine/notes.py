"""What people write beside an answer, and how it reaches the agent."""

from msgspec.structs import replace

from handraise.engine.change import Change
from handraise.model.case import Case, Decision, Note
from handraise.model.commands import Actor
from handraise.util import limits
from handraise.util.i18n import Phrase
from handraise.util.problem import invalid_fields


def notes_of(case: Case) -> list[Note]:
    """Oldest first."""
    given = [Note(each.person, each.feedback, each.at) for each in case.approvals if each.feedback]
    return sorted([*given, *case.notes], key=lambda note: note.at)


def add_note(change: Change, actor: Actor, text: str | None, *, with_yes: bool = False) -> bool:
    """False where there is nothing new, as after a double click."""
    case = change.case
    if not text or any((each.by, each.text) == (actor.person, text) for each in notes_of(case)):
        return False
    if len(case.notes) >= limits.REMARKS:
        raise invalid_fields({"feedback": Phrase("This request has room for no more notes.")})
    change.set(notes=[*case.notes, Note(actor.person, text, change.now, with_yes)])
    change.record("note", actor.person, actor.via, text=text)
    return True


def with_notes(decision: Decision, case: Case) -> Decision:
    lines = [decision.feedback, *(f"{each.by}: {each.text}" for each in case.notes)]
    return replace(decision, feedback="\n".join(filter(None, lines)) or None)
