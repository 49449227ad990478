"""What a grant covers and how it ended, in the same words on every surface."""

from functools import reduce

from handraise.engine.actions.grant import same_values
from handraise.engine.policy import Policy
from handraise.model.case import Case, GrantEnd
from handraise.privacy.invisible import one_line
from handraise.privacy.shown import value_text
from handraise.util.i18n import Locale, Phrase
from handraise.util.text import shorten

_VALUE_BYTES = 60


def covers(case: Case, same: list[str], policy: Policy) -> Phrase:
    """For people, `case` must be masked."""
    request, rule = case.request, policy.rule(case.rule)
    grants = rule.grants if rule else None
    is_any = case.grant.any_action if case.grant else bool(grants and grants.any_action)
    # With any action allowed, the rule's name is all that says which.
    parts = [
        Phrase("each later action by {agent} that counts as “{rule}”", agent=case.agent, rule=case.rule)
        if is_any
        else Phrase("each later {action} by {agent}", action=one_line(request.action), agent=case.agent)
    ]
    if request.task:
        parts.append(Phrase("in this task"))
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
        parts.append(Phrase("within the budget"))
    parts.append(Phrase("unless it is critical"))
    what = reduce(lambda first, second: Phrase("{clause}, {more}", clause=first, more=second), parts)
    if not (grants and grants.warning):
        return what
    return Phrase("{clause}. {warning}", clause=what, warning=_Written(grants.warning))


class _Written(Phrase):
    """The config's own words, in one language or several. The sentence around them gives the full stop."""

    def __init__(self, words: str | dict[Locale, str]) -> None:
        self._words: dict[Locale, str] = {"en": words} if isinstance(words, str) else words

    def text(self, locale: Locale = "en") -> str:
        return (self._words.get(locale) or next(iter(self._words.values()))).rstrip(".。")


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
