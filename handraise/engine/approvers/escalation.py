"""Reaching people: steps, reminders, fallback, and what happens when nobody can be reached."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from handraise.engine.approvers.eligibility import governing, has_later_people, quorums
from handraise.engine.approvers.quorum import Quorum
from handraise.engine.approvers.stages import has_next_stage, standing
from handraise.engine.change import Change
from handraise.engine.policy import Policy
from handraise.engine.rule import DIRECT, Rule, Step
from handraise.model.case import Destination, Occasion, Track
from handraise.model.commands import Delivered, Undelivered

# A rule that the config has lost is looked for soon at first, and then ever less often.
_SOONEST_LOOK, _LATEST_LOOK = 2.0, 300.0


def destinations_of(step: Step, people: list[str], policy: Policy) -> list[Destination]:
    found = []
    for via in step.via:
        connector, _, address = via.partition(":")
        if via == DIRECT:
            found += [
                Destination(first, person=p, people=[p], urgent=step.urgent, direct=True)
                for p in people
                for first in policy.direct_connectors(p)[:1]
            ]
        elif address or connector not in policy.personal_connectors:
            found.append(Destination(connector, address or None, people=people, urgent=step.urgent))
        else:
            found += [Destination(connector, person=p, people=[p], urgent=step.urgent) for p in people]
    return found


def start(change: Change, rule: Rule) -> None:
    enter(change, *standing(change.case, Track(rule.name), rule, change.policy), 0, 0)


def _seats(change: Change, track: Track, rule: Rule) -> Quorum:
    return Quorum(change.case, track, rule, change.policy, change.now)


def enter(change: Change, track: Track, rule: Rule, index: int, round: int) -> None:
    """Ask the people of one step, passing over steps that have nobody who could help."""
    now, stage = change.now, track.stage or None
    for step_index in range(index, len(rule.ladder)):
        step = rule.ladder[step_index]
        if people := _seats(change, track, rule).of_use_in([step]):
            break
        change.record(
            "step_skipped", rule=rule.name, stage=stage, step=step_index + 1, reason="nobody", to=step.written
        )
    else:
        _pass_the_end(change, track, rule, index, round)
        return
    wait = rule.wait_after(step_index, round)
    track = replace(
        track,
        step=step_index,
        reached=max(track.reached, step_index),
        round=round,
        advance_at=None if wait is None else now + wait,
        remind_at=None if step.remind is None else now + step.remind,
        destinations=[],
    )
    _ask_people(change, track, step, people)
    change.record("step_started", rule=rule.name, stage=stage, step=step_index + 1, people=people)


def _ask_people(change: Change, track: Track, step: Step, people: list[str]) -> Track:
    destinations = destinations_of(step, people, change.policy)
    for destination in destinations:
        _ask(change, destination, _asked(change, track))
    track = replace(
        track,
        destinations=list(dict.fromkeys([*track.destinations, *(each.key for each in destinations)])),
        asked=list(dict.fromkeys([*track.asked, *people])) if track.stage else [],
    )
    _put(change, track)
    change.set(asked=list(dict.fromkeys([*change.case.asked, *people])), stranded=False)
    return track


def _asked(change: Change, track: Track) -> set[str]:
    return set(track.asked if track.stage else change.case.asked)


def _pass_the_end(change: Change, track: Track, rule: Rule, index: int, round: int) -> None:
    """The steps from `index` on have nobody. Whoever comes on call for them later may still decide."""
    last = len(rule.ladder) - 1
    track = replace(track, reached=last, round=round, advance_at=None)
    if round < rule.repeat and index > 0:
        enter(change, track, rule, 0, round + 1)
        return
    if wait := rule.wait_after(last, round):
        track = replace(track, step=last, advance_at=change.now + wait, remind_at=None)
    _put(change, track)
    if _is_stuck(change, _seats(change, track, rule)):
        strand(change)


def _is_stuck(change: Change, seats: Quorum) -> bool:
    nobody_left = not (seats.is_met or seats.of_use_in(seats.rule.ladder))
    return nobody_left or (_all_failed(change, seats.track) and not has_later_people(seats))


def _put(change: Change, track: Track) -> None:
    by_rule = {each.rule: each for each in change.case.tracks} | {track.rule: track}
    change.set(tracks=list(by_rule.values()))


def _ask(change: Change, destination: Destination, asked: set[str]) -> None:
    """A place that already has the card is nudged instead of being sent a second one."""
    old = change.case.destination(destination.key)
    if old is None:
        change.place(replace(destination, nudges=int(destination.urgent)))
        return
    change.place(
        replace(
            destination,
            people=list(
                dict.fromkeys([*(each for each in old.people if each in asked), *destination.people])
            ),
            occasion="review" if old.occasion == "review" else "ask",
            nudges=old.nudges + 1,
        )
    )


def move_on(change: Change, track: Track, rule: Rule, reason: str, by: str | None = None) -> None:
    if track.step + 1 < len(rule.ladder):
        index, round = track.step + 1, track.round
    elif track.round < rule.repeat:
        index, round = 0, track.round + 1
    else:
        _put(change, replace(track, advance_at=None))
        return
    change.record("escalated", by=by, rule=rule.name, reason=reason)
    enter(change, track, rule, index, round)


def pass_stages(change: Change, found: list[Quorum]) -> bool:
    """Move each track whose quorum is met to its next stage. True once all are met at their last."""
    met = [seats for seats in found if seats.is_met]
    going_on = [each for each in met if has_next_stage(change.case, each.track, each.rule, change.policy)]
    is_done = bool(found) and len(met) == len(found) and not going_on
    for seats in met if is_done else going_on:
        if (track := seats.track).stage:
            _put(change, replace(track, passed=track.passed | {track.stage: seats.counted}))
            change.record("stage_passed", rule=track.rule, stage=track.stage, people=list(seats.counted))
    return is_done


def reopen(change: Change, rules: Collection[str]) -> None:
    """The stage that each of these rules' tracks is at no longer counts as passed."""
    for track in (each for each in change.case.tracks if each.rule in rules):
        _put(
            change,
            replace(track, passed={name: by for name, by in track.passed.items() if name != track.stage}),
        )


def follow_config(change: Change) -> None:
    """Start each stage or stand-in rule that is now due, and set aside the tracks of rules that are gone."""
    due = [track for track, _ in governing(change.case, change.policy)]
    if due == change.case.tracks and all(track.missing_since is None for track in due):
        return
    live = {track.rule for track in due}
    kept = [track for track in change.case.tracks if track.rule in live or not track.stands_in]
    change.set(tracks=[_watched(track, track.rule in live, change.now) for track in kept])
    for track, rule in governing(change.case, change.policy):
        if any((each.rule, each.stage) == (track.rule, track.stage) for each in change.case.tracks):
            _put(change, track)
        else:
            enter(change, track, rule, 0, 0)


def _watched(track: Track, has_rule: bool, now: float) -> Track:
    if has_rule:
        return replace(track, missing_since=None, look_at=None)
    if track.look_at is not None and track.look_at > now:
        return track
    since = now if track.missing_since is None else track.missing_since
    wait = min(max(now - since, _SOONEST_LOOK), _LATEST_LOOK)
    return replace(track, missing_since=since, look_at=now + wait)


def reconsider(change: Change, again: str | None = None) -> None:
    """After anything that changes who could help: make sure that someone who can is being asked.

    `again` is asked even if they were before.
    """
    follow_config(change)
    for seats in quorums(change.case, change.policy, change.now):
        track, rule = seats.track, seats.rule
        if seats.is_met:
            continue
        if has_later_people(seats):
            if not seats.of_use_in(rule.ladder[track.step : track.step + 1]):
                move_on(change, track, rule, "nobody_left")
            elif track.advance_at is None:
                _put(change, replace(track, advance_at=change.now + (rule.wait_after(track.step, 0) or 0)))
        _ask_newcomers(change, _track(change, rule), rule, again)
    if any(_is_stuck(change, seats) for seats in quorums(change.case, change.policy, change.now)):
        strand(change)
    else:
        change.set(stranded=False)


def _ask_newcomers(change: Change, track: Track, rule: Rule, again: str | None) -> None:
    asked = _asked(change, track) - {again}
    for step in reversed(rule.ladder[: track.reached + 1]):
        if people := [each for each in _seats(change, track, rule).of_use_in([step]) if each not in asked]:
            track, asked = _ask_people(change, track, step, people), asked.union(people)
            change.record("also_asked", rule=rule.name, stage=track.stage or None, people=people)


def catch_up(change: Change) -> None:
    """Do whatever the tracks have due."""
    follow_config(change)
    for track, rule in governing(change.case, change.policy):
        if track.advance_at is not None and track.advance_at <= change.now:
            move_on(change, track, rule, "silence")
        if (track := _track(change, rule)).remind_at is not None and track.remind_at <= change.now:
            _remind(change, track, rule)


def _track(change: Change, rule: Rule) -> Track:
    return next(track for track in change.case.tracks if track.rule == rule.name)


def _remind(change: Change, track: Track, rule: Rule) -> None:
    done = {each.person for each in change.case.approvals}
    for destination in change.case.destinations:
        if destination.key in track.destinations and set(destination.people) - done:
            change.place(replace(destination, nudges=destination.nudges + 1))
    every = rule.ladder[track.step].remind if track.step < len(rule.ladder) else None
    again = every is not None and change.case.status == "pending"
    _put(change, replace(track, remind_at=change.now + every if every and again else None))
    change.record("reminded", rule=rule.name, step=track.step + 1)


def undelivered(change: Change, command: Undelivered) -> None:
    lost = change.case.destination(command.destination)
    if lost is None or lost.failed:
        return
    change.place(replace(lost, failed=True))
    change.record("unreachable", via=lost.connector, destination=lost.key, error=command.error)
    case = change.case
    is_notice = case.decision is not None and case.decision.via == "rule" and not case.regret
    if lost.direct and is_notice:
        _fall_back(change, lost)
    if not case.is_open or case.grace or lost.occasion != "ask":
        return
    stand_ins = _fall_back(change, lost)
    for track, rule in governing(change.case, change.policy):
        if lost.key not in track.destinations:
            continue
        track = replace(track, destinations=list(dict.fromkeys([*track.destinations, *stand_ins])))
        _put(change, track)
        if any(_may_reach(each) for each in change.case.destinations if each.key in track.destinations):
            continue
        if has_later_people(_seats(change, track, rule)):
            move_on(change, track, rule, "unreachable")
        elif _all_failed(change, track):
            strand(change)


def delivered(change: Change, command: Delivered) -> None:
    found = change.case.destination(command.destination)
    if found is not None and found.failed and change.case.is_open:
        change.place(replace(found, failed=False))
        change.set(stranded=change.case.stranded and (found.occasion != "ask"))


def _fall_back(change: Change, lost: Destination) -> list[str]:
    connector = _next_direct(change, lost) if lost.direct else change.policy.fallback_connector
    if connector is None or connector == lost.connector:
        return []
    stand_ins = [Destination(connector, person=p, people=[p], direct=lost.direct) for p in lost.people]
    fresh = [each for each in stand_ins if change.case.destination(each.key) is None]
    for each in fresh:
        change.place(each)
    if fresh:
        change.record("fell_back", via=connector, people=[each.person for each in fresh])
    return [each.key for each in stand_ins]


def _next_direct(change: Change, lost: Destination) -> str | None:
    failed = {
        each.connector for each in change.case.destinations if each.failed and each.person == lost.person
    }
    return next(
        (each for each in change.policy.direct_connectors(lost.person or "") if each not in failed), None
    )


def _may_reach(destination: Destination) -> bool:
    """A direct message's last resort is the inbox."""
    return destination.direct or not destination.failed


def _all_failed(change: Change, track: Track) -> bool:
    asked = _asked(change, track)
    asking = [d for d in change.case.destinations if d.occasion == "ask" and asked.intersection(d.people)]
    return bool(asking) and not any(map(_may_reach, asking))


def strand(change: Change) -> None:
    if not change.case.stranded:
        change.set(stranded=True)
        change.record("stranded")
        inform(change, ["admin"], "stranded")


def inform(change: Change, names: Sequence[str], occasion: Occasion) -> None:
    """Tell people who are not being asked, on every connector that can write to them."""
    people = change.policy.people(names, change.now)
    for person in people:
        for connector in change.policy.personal_connectors:
            destination = Destination(connector, person=person, people=[person], occasion=occasion)
            old = change.case.destination(destination.key)
            change.place(destination if old is None else replace(old, nudges=old.nudges + (not old.failed)))
    if people:
        change.record("informed", people=people, reason=occasion)
