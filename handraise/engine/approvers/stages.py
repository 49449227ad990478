"""Which stages of its rule a case must pass, and which one it is at."""

from contextlib import suppress

from msgspec.structs import replace

from handraise.engine.policy import Policy
from handraise.engine.rule import Lookup, Rule, Stage
from handraise.model.case import Case, Track
from handraise.model.kinds import kind_of
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem


def stages_of(case: Case, rule: Rule, policy: Policy) -> list[Stage]:
    """Those that apply today. A table may have changed since the case opened, and no doubt skips one."""

    def applies(stage: Stage) -> bool:
        with suppress(Problem):
            return stage.when is None or policy.holds(rule, stage.when, case)
        return True

    return [stage for stage in rule.stages if applies(stage)] or rule.stages


def standing(case: Case, track: Track, rule: Rule, policy: Policy) -> tuple[Track, Rule]:
    """The track at its first stage that is not passed, and the rule with that stage's steps and quorum."""
    if not (rule.stages or track.stage):
        return track, rule
    names = [stage.name for stage in stages_of(case, rule, policy)] or [""]
    # Whoever approved a stage that is gone, or renamed, is free to approve another.
    passed = {each.name for each in rule.stages}.intersection(track.passed)
    if rule.require_passkey:  # A stage that passed before the rule asked for signatures starts again.
        signers = {each.person for each in case.approvals if each.signed}
        passed = {each for each in passed if signers.issuperset(track.passed[each])}
    if len(passed) < len(track.passed):
        track = replace(track, passed={name: each for name, each in track.passed.items() if name in passed})
    # Where a reload removed all that was left, the last stage still takes a click.
    name = next((each for each in names if each not in track.passed), names[-1])
    if name != track.stage:
        track = Track(rule.name, stage=name, passed=track.passed, stands_in=track.stands_in)
    return track, rule.at(name)


def has_next_stage(case: Case, track: Track, rule: Rule, policy: Policy) -> bool:
    return any(stage.name not in (track.stage, *track.passed) for stage in stages_of(case, rule, policy))


def require_routable(case: Case, rule: Rule, policy: Policy, now: float) -> None:
    """Refuse values for which the rule cannot say who decides, before anyone is asked."""
    stages = [each for each in rule.stages if each.when is None or policy.holds(rule, each.when, case)]
    if rule.stages and not stages:
        detail = Phrase(
            "No stage of the rule {rule} applies to this request. Give it a stage with no `when`.",
            rule=repr(rule.name),
        )
        raise Problem(422, "rule_error", detail, rule=rule.name)
    if len(stages) > 1 and kind_of(case.request).takes_answer:
        detail = Phrase(
            "The rule {rule} has stages, and one answer would skip them. Ask for an approval instead.",
            rule=repr(rule.name),
        )
        raise Problem(422, "rule_error", detail, rule=rule.name)
    if rule.require_passkey and kind_of(case.request).is_live:
        detail = Phrase(
            "The rule {rule} needs a passkey, which cannot sign a take-over. Give those another rule.",
            rule=repr(rule.name),
        )
        raise Problem(422, "rule_error", detail, rule=rule.name)
    for step in (*rule.steps, *(step for stage in stages for step in stage.steps)):
        for each in step.to:
            if isinstance(each, Lookup):
                policy.look_up(rule, each, case, now)


def default_timeout(case: Case, rule: Rule, policy: Policy) -> float:
    stages = [rule.at(stage.name) for stage in stages_of(case, rule, policy)]
    return rule.timeout or sum(each.default_timeout for each in stages or [rule])
