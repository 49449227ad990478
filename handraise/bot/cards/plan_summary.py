"""A plan at a glance, in the same words on its card and its page."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from handraise.bot.cards.audience import Audience
from handraise.bot.cards.facts import facts_of, formats_of
from handraise.bot.directory.setup import Setup
from handraise.connectors.card import Fact
from handraise.engine.approvers.eligibility import rule_of
from handraise.engine.approvers.stages import stages_of
from handraise.model.case import Case
from handraise.model.plan import Plan, totals_of
from handraise.privacy.cases import shown_values
from handraise.privacy.detectors import mask_secrets
from handraise.privacy.invisible import one_line
from handraise.privacy.masking import without_personal
from handraise.util import exact_json
from handraise.util.text import shorten

_MOST_ACTIONS, _MOST_TOTALS, _MOST_NAMED = 8, 3, 3
# Numbers that name something, and whose sum means nothing.
_NAMING = re.compile(
    r"(?i:(?:^|[_ -])(?:id|no|number|order|invoice|account|customer|user|ticket|code|zip|port|year|version))$"
    r"|[a-z]I[dD]$|号$"
)


def discreet(text: str, audience: Audience, size: int) -> str:
    """An agent's text on one line, masked for this reader."""
    text = one_line(mask_secrets(text))
    return shorten(text if audience.person else without_personal(text), size)


def amounts_of(items: Sequence[Case], setup: Setup) -> dict[str, Decimal]:
    """The totals worth showing of items that share an action: those with a unit, if the config gives any."""
    formats, action = formats_of(setup, items[0]), items[0].request.action
    totals = totals_of([(action, each.args) for each in items])[action]
    names = [each for each in totals if each in formats and formats[each].unit]
    names = names or [each for each in totals if not _NAMING.search(each)]
    return {name: totals[name] for name in names[:_MOST_TOTALS]}


def by_action(items: Sequence[Case]) -> dict[str, list[Case]]:
    groups: dict[str, list[Case]] = {}
    for case in items:
        groups.setdefault(case.request.action, []).append(case)
    return groups


def _values(case: Case, values: dict[str, Decimal], setup: Setup, audience: Audience) -> str:
    shown, private = shown_values(case, values), audience.person is not None
    facts = facts_of(shown, formats_of(setup, case), audience.locale, private=private)
    return shorten(" · ".join(f"{each.label} {each.value}" for each in facts), 200)


def totals(items: Sequence[Case], seen: Sequence[Case], setup: Setup, audience: Audience) -> list[Fact]:
    """A line for each action, less what was refused. One that is all other people's gives only its count."""
    live = [each for each in items if each.is_open or each.status == "approved"] or items
    groups, own = by_action(live), {each.request.action for each in seen}
    lines = []
    for action in sorted(groups, key=lambda each: (each not in own, -len(groups[each])))[:_MOST_ACTIONS]:
        group = groups[action]
        sums = _values(group[0], amounts_of(group, setup), setup, audience) if action in own else ""
        total = audience.say("in all: {sums}", sums=sums) if sums else ""
        lines.append(
            Fact(discreet(action, audience, 60), " · ".join(filter(None, [f"× {len(group):,}", total])))
        )
    if (more := len(groups) - _MOST_ACTIONS) > 0:
        lines.append(Fact("…", audience.say("Other actions: {count}", count=more)))
    return lines


def _named(plan: Plan, cases: Sequence[Case], audience: Audience) -> str:
    named = [
        f"{plan.items.index(c.id) + 1}. {discreet(c.request.title, audience, 60)}"
        for c in cases[:_MOST_NAMED]
    ]
    text, more = "; ".join(named), len(cases) - _MOST_NAMED
    return audience.say("{names} and {count} more", names=text, count=more) if more > 0 else text


def needs_others(case: Case, setup: Setup) -> bool:
    """One yes is not enough."""
    if (rule := rule_of(case, case.rule, setup.router)) is None:
        return False
    stages = [rule.at(each.name) for each in stages_of(case, rule, setup.router)] or [rule]
    return len(case.tracks) > 1 or sum(each.needed for each in stages) > 1


def standing_out(
    plan: Plan, items: Sequence[Case], seen: Sequence[Case], setup: Setup, audience: Audience
) -> list[str]:
    say, waiting, lines = audience.say, [each for each in seen if each.is_open], []
    for group in list(by_action(waiting).values())[:_MOST_NAMED]:
        for name in list(amounts_of(group, setup))[:1] if len(group) > 1 else ():
            sizes = [abs(v) if exact_json.is_number(v := each.args.get(name, 0)) else 0 for each in group]
            if max(sizes) > min(sizes):
                top = group[sizes.index(max(sizes))]
                value = _values(top, {name: top.args[name]}, setup, audience)
                lines.append(
                    say("Largest: {item} ({value})", item=_named(plan, [top], audience), value=value)
                )
    if critical := [each for each in waiting if each.request.risk == "critical"]:
        lines.append(say("Critical: {items}", items=_named(plan, critical, audience)))
    if shared := [each for each in waiting if needs_others(each, setup)]:
        lines.append(say("Need more than one approval: {items}", items=_named(plan, shared, audience)))
    known = {*plan.kept, *(each.id for each in seen)}
    rest = Counter(each.timeout is not None for each in items if each.id not in known)
    if rest[True]:
        lines.append(say("For other people to decide: {count}", count=rest[True]))
    if rest[False]:
        lines.append(say("Settled by a rule or a grant: {count}", count=rest[False]))
    return lines


def _has_failed(case: Case) -> bool:
    claim = case.claims.get("act")
    return bool(claim and claim.result and not claim.result.ok)


def failures(plan: Plan, seen: Sequence[Case], audience: Audience) -> list[str]:
    lines = []
    for case in seen:
        number = plan.items.index(case.id) + 1 if case.mismatch or _has_failed(case) else 0
        if tried := case.mismatch:
            text = audience.say(
                "{service} refused an attempt to use this for something else", service=tried.service
            )
            lines.append(f"{number}. {text}: {discreet(tried.tried, audience, 100)}")
        if _has_failed(case) and (result := case.claims["act"].result):
            title, cause = (discreet(each, audience, 80) for each in (case.request.title, result.detail))
            lines.append(f"{number}. {title} — {cause}")
        if len(lines) > _MOST_NAMED:
            return [*lines[:_MOST_NAMED], "…"]
    return lines


def progress(plan: Plan, seen: Sequence[Case], setup: Setup, audience: Audience) -> str:
    """Empty while nothing has happened."""
    say = audience.say
    labels = {
        "waiting": say("Waiting"),
        "approved": say("Approved, not yet run"),
        "running": say("Started"),
        "done": say("Done"),
        "failed": say("Failed"),
        "refused": say("Not approved"),
    }
    counts = Counter(map(_stand, seen))
    people = list(
        dict.fromkeys(p for c in seen if c.decision and c.status == "approved" for p in c.decision.by)
    )
    name = setup.router.display_name
    parts = [
        say("Replaced by a revised plan") if plan.replaced_by else "",
        say("Stopped by {who}", who=name(plan.stopped_by)) if plan.stopped_by else "",
        say("An admin has stopped this agent, so a yes is held back")
        if any(c.stopped or c.withheld for c in seen)
        else "",
        say("Timed out; the agent is paused until someone answers")
        if any(c.status == "paused" for c in seen)
        else "",
        say("Approved by {who}", who=", ".join(map(name, people[:5]))) if people else "",
    ]
    if counts["waiting"] < len(seen):
        parts += [f"{label}: {counts[each]:,}" for each, label in labels.items() if counts[each]]
    return " · ".join(filter(None, parts))


def _stand(case: Case) -> str:
    claim = case.claims.get("act")
    if case.is_open:
        return "waiting"
    if claim and claim.result:
        return "done" if claim.result.ok else "failed"
    if claim or case.redemption:
        return "running"
    return "approved" if case.status == "approved" and not case.replaced_by else "refused"


def notes(plan: Plan, audience: Audience) -> list[str]:
    """What kind of plan it is."""
    say = audience.say
    lines = [say("Nothing else will run in this task.")] if plan.exclusive else []
    if plan.revises:
        counts = {
            "changed": len(plan.items) - len(plan.kept),
            "kept": len(plan.kept),
            "gone": len(plan.dropped),
        }
        lines.insert(
            0, say("A revised plan. New or changed: {changed}. Removed: {gone}. Unchanged: {kept}.", **counts)
        )
    return lines
