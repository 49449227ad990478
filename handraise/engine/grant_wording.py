"""What a grant covers and how it ended, in the same words on every surface."""

from functools import reduce

from handraise.engine.actions.grant import same_values
from handraise.engine.policy import Policy
from handraise.model.case import Case, GrantEnd
from handraise.privacy.masking import one_line, shorten
from handraise.privacy.shown import value_text
from handraise.util.i18n import Phrase

_VALUE_BYTES = 60


def covers(case: Case, same: list[str], policy: Policy) -> Phrase:
    """For people, `case` must be masked."""
    request, rule = case.request, policy.rule(case.rule)
    parts = [
        Phrase(
            "each later {action} by {agent} under the rule {rule}",
            action=one_line(request.action),
            agent=case.agent,
            rule=case.rule,
        ),
        Phrase("in this task") if request.task else Phrase("outside any task"),
    ]
    if request.requester:
        parts.append(Phrase("on behalf of {who}", who=one_line(policy.display_name(request.requester))))
    values = same_values(case, same)
    for path in (each for each in same if each != "args"):
        value = shorten(one_line(value_text(values.get(path, "…"))), _VALUE_BYTES)
        parts.append(Phrase("with the same {name} ({value})", name=path.removeprefix("args."), value=value))
    if "args" in same:
        parts.append(Phrase("with exactly these arguments"))
    else:
        parts.append(Phrase("whatever its other arguments") if same else Phrase("whatever its arguments"))
    if rule and rule.budget:
        parts.append(Phrase("within the rule's budget"))
    parts.append(Phrase("unless it is critical"))
    return reduce(lambda first, second: Phrase("{clause}, {more}", clause=first, more=second), parts)


def ending(end: GrantEnd, policy: Policy) -> Phrase:
    return {
        "expired": Phrase("The grant has run out"),
        "revoked": Phrase("{who} ended the grant", who=policy.display_name(end.by or "")),
        "rejected": Phrase(
            "The grant ended when {who} said no to a request that it covered",
            who=policy.display_name(end.by or ""),
        ),
        "stopped": Phrase("The stop switch ended the grant"),
        "task_ended": Phrase("The grant ended with its task"),
        "rule_changed": Phrase("The grant ended when its rule changed"),
        "not_eligible": Phrase("The grant ended, since its giver can no longer decide this"),
    }[end.reason]
