"""Reaching people: steps, reminders, fallback, and what happens when nobody can be reached."""

from collections.abc import Sequence

from msgspec.structs import replace

from handraise.core.case import Destination, Occasion, Track
from handraise.core.change import Change
from handraise.core.commands import Delivered, Undelivered
from handraise.core.eligibility import governing, has_later_people, permitted
from handraise.core.policy import Policy
from handraise.core.rule import Rule, Step


def destinations_of(step: Step, people: list[str], policy: Policy) -> list[Destination]:
    found = []
    for via in step.via:
        connector, _, address = via.partition(":")
        if address or connector not in policy.personal_connectors:
            found.append(Destination(connector, address or None, people=people, urgent=step.urgent))
        else:
            found += [Destination(connector, person=p, people=[p], urgent=step.urgent) for p in people]
    return found


def enter(change: Change, track: Track, rule: Rule, index: int, round: int) -> None:
    """Ask the people of one step, passing over steps that have nobody."""
    case, now = change.case, change.now
    for step_index in range(index, len(rule.ladder)):
        step = rule.ladder[step_index]
        people = permitted(case, rule, step.to, change.policy, now)
        if people:
            break
        change.record("step_skipped", rule=rule.name, step=step_index + 1, reason="nobody", to=step.to)
    else:
        _pass_the_end(change, track, rule, index, round)
        return
    destinations = destinations_of(step, people, change.policy)
    for destination in destinations:
        _ask(change, destination)
    wait = rule.wait_after(step_index, round)
    _put(
        change,
        Track(
            rule.name,
            step_index,
            max(track.reached, step_index),
            round,
            advance_at=None if wait is None else now + wait,
            remind_at=None if step.remind is None else now + step.remind,
            destinations=[each.key for each in destinations],
        ),
    )
    change.set(asked=list(dict.fromkeys([*case.asked, *people])), stranded=False)
    change.record("step_started", rule=rule.name, step=step_index + 1, people=people)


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
    if not change.case.asked or _all_failed(change):
        strand(change)


def _put(change: Change, track: Track) -> None:
    by_rule = {each.rule: each for each in change.case.tracks} | {track.rule: track}
    change.set(tracks=list(by_rule.values()))


def _ask(change: Change, destination: Destination) -> None:
    """A place that already has the card is nudged instead of being sent a second one."""
    old = change.case.destination(destination.key)
    if old is None:
        change.place(replace(destination, nudges=int(destination.urgent)))
        return
    change.place(
        replace(
            destination,
            people=list(dict.fromkeys([*old.people, *destination.people])),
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


def follow_config(change: Change) -> None:
    """Drop the tracks of rules that are gone, and start the rule that stands in for them."""
    rules, old = governing(change.case, change.policy), change.case.tracks
    change.set(
        tracks=[track for track, _ in rules] or [replace(t, advance_at=None, remind_at=None) for t in old]
    )
    for track, rule in rules:
        if track not in old:
            enter(change, track, rule, 0, 0)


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
    if not change.case.is_open or lost.occasion != "ask":
        return
    stand_ins = _fall_back(change, lost)
    for track, rule in governing(change.case, change.policy):
        if lost.key not in track.destinations:
            continue
        track = replace(track, destinations=list(dict.fromkeys([*track.destinations, *stand_ins])))
        _put(change, track)
        if any(not each.failed for each in change.case.destinations if each.key in track.destinations):
            continue
        if has_later_people(change.case, track, rule, change.policy, change.now):
            move_on(change, track, rule, "unreachable")
        elif _all_failed(change):
            strand(change)


def delivered(change: Change, command: Delivered) -> None:
    found = change.case.destination(command.destination)
    if found is not None and found.failed and change.case.is_open:
        change.place(replace(found, failed=False))
        change.set(stranded=change.case.stranded and (found.occasion != "ask"))


def _fall_back(change: Change, lost: Destination) -> list[str]:
    connector = change.policy.fallback_connector
    if connector is None or connector == lost.connector:
        return []
    stand_ins = [Destination(connector, person=person, people=[person]) for person in lost.people]
    fresh = [each for each in stand_ins if change.case.destination(each.key) is None]
    for each in fresh:
        change.place(each)
    if fresh:
        change.record("fell_back", via=connector, people=[each.person for each in fresh])
    return [each.key for each in stand_ins]


def _all_failed(change: Change) -> bool:
    asking = [each for each in change.case.destinations if each.occasion == "ask"]
    return bool(asking) and all(each.failed for each in asking)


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
