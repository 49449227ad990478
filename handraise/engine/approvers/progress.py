"""The stages of a case and where it stands in them, for cards, pages and views."""

from handraise.engine.approvers.eligibility import quorums
from handraise.engine.approvers.stages import stages_of
from handraise.engine.policy import Policy
from handraise.model.case import YES, Case
from handraise.model.kinds import kind_of
from handraise.model.view import StageView


def chain_of(case: Case, policy: Policy, now: float) -> list[StageView]:
    """Empty where no rule of the case has stages. A closed case shows what happened, whatever the config."""
    if not kind_of(case.request).asks or not any(track.stage for track in case.tracks):
        return []
    return _open(case, policy, now) if case.is_open else _closed(case)


def _open(case: Case, policy: Policy, now: float) -> list[StageView]:
    chain = []
    for seats in quorums(case, policy, now):
        track = seats.track
        for stage in stages_of(case, seats.rule, policy):
            needed = seats.rule.at(stage.name).needed
            if stage.name == track.stage:
                chain.append(StageView(track.rule, stage.name, "current", list(seats.counted), needed))
            elif (filled := track.passed.get(stage.name)) is not None:
                chain.append(StageView(track.rule, stage.name, "approved", list(filled), len(filled)))
            else:
                chain.append(StageView(track.rule, stage.name, "later", [], needed))
    return chain


def _closed(case: Case) -> list[StageView]:
    chain = []
    for track in case.tracks if case.decision and case.timeout is not None else ():
        for name, filled in track.passed.items():
            chain.append(StageView(track.rule, name, "approved", list(filled), len(filled)))
        if track.stage and track.stage not in track.passed and case.status not in YES:
            chain.append(StageView(track.rule, track.stage, "stopped", [], None))
    return chain
