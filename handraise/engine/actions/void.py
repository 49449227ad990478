"""A yes that stops counting: whoever gave it is told, and its words outlast only an edit."""

from collections.abc import Collection, Iterable
from typing import Literal

from msgspec.structs import replace

from handraise.engine.change import Change
from handraise.engine.tasks import remove_instructions
from handraise.model.case import Case, Destination, Note, Voided

Reason = Literal["edited", "taken_back"]


def yes_sayers(case: Case) -> list[str]:
    """Those whose yes stands in an open case."""
    waiting = case.grace.decision.by if case.grace else []
    return list(dict.fromkeys([*(each.person for each in case.approvals), *waiting]))


def void(change: Change, people: Collection[str], by: str, reason: Reason) -> None:
    """In an open case. The later stages relied on these approvals, so theirs go too."""
    case, gone, tracks = change.case, set(people), []
    for track in case.tracks:
        names = list(track.passed)
        first = next((n for n, name in enumerate(names) if not gone.isdisjoint(track.passed[name])), None)
        if first is not None:
            kept = (None, *names[: first + 1])
            gone |= {each.person for each in case.approvals if each.stages.get(track.rule) not in kept}
            track = replace(track, passed={name: track.passed[name] for name in names[:first]})
        tracks.append(track)
    if reason == "taken_back":
        note_taken_back(change, people)
        drop_words(change, gone)
    case = change.case
    notes = [
        Note(each.person, each.feedback, each.at, with_yes=True)
        for each in case.approvals
        if each.person in gone and each.feedback
    ]
    change.set(
        approvals=[each for each in case.approvals if each.person not in gone],
        notes=[*case.notes, *notes],
        tracks=tracks,
        grace=None,
    )
    tell(change, [each for each in yes_sayers(case) if each in gone], by, reason)


def note_taken_back(change: Change, people: Collection[str]) -> None:
    """For the figures: nothing else in the case will show that these people had said yes."""
    case = change.case
    given = dict.fromkeys(case.grace.decision.by, case.grace.decision.at) if case.grace else {}
    given |= {each.person: each.at for each in case.approvals}
    change.set(taken_back={person: at for person, at in given.items() if person in people} | case.taken_back)


def drop_words(change: Change, people: Collection[str]) -> None:
    """The notes and the standing instructions that came with these people's yes. The record keeps them."""
    case = change.case
    change.set(
        approvals=[
            replace(each, feedback=None) if each.person in people else each for each in case.approvals
        ],
        notes=[each for each in case.notes if not (each.with_yes and each.by in people)],
    )
    remove_instructions(change, lambda each: each.with_yes and each.request == case.id and each.by in people)


def tell(change: Change, people: Iterable[str], by: str, reason: Reason) -> None:
    """In private, wherever each was asked, and by mail: a card that changes draws nobody's eye."""
    case, policy = change.case, change.policy
    voided = [Voided(each, by, case.revision, reason) for each in people]
    latest = {(each.person, each.by): each for each in case.voided}
    for each in voided:
        latest.pop((each.person, each.by), None)
    change.set(voided=[*latest.values(), *voided])
    if others := [each.person for each in voided if each.person != by]:
        change.record("approval_voided", by, people=others, reason=reason)
    for person in others:
        asked_on = {each.connector for each in case.destinations if person in each.people}
        for connector in policy.personal_connectors:
            if connector in (*asked_on, policy.fallback_connector):
                message = Destination(connector, person=person, people=[person], occasion="voided")
                old = case.destination(message.key)
                change.place(replace(message, nudges=(old.nudges if old else 0) + 1))
