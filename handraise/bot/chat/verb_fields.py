"""A verb's fields in a chat: as a dialog, or as words after the request's code."""

import re
from collections.abc import Mapping

from handraise.bot.cards.audience import Audience
from handraise.bot.cards.button_payload import ButtonPayload
from handraise.connectors.card import Button, Choice, Form, Input
from handraise.engine.actions.verbs import Verb
from handraise.engine.policy import Policy
from handraise.model.case import Case
from handraise.util.i18n import Phrase

# The argument of a verb's token where its form was filled in.
FILLED = "filled"

_MOST_CHOICES = 100
_MOST_NAMED = 10


def form_for(verb: Verb, case: Case, person: str, policy: Policy, audience: Audience, now: float) -> Form:
    inputs = []
    for field in verb.fields:
        label = field.label.text(audience.locale)
        if field.people is None:
            inputs.append(Input(field.name, label, "multiline"))
        elif len(people := field.people(case, policy, now, person)) > _MOST_CHOICES:
            inputs.append(Input(field.name, label, "text", hint=audience.say("Their email address")))
        else:
            choices = [Choice(each, policy.display_name(each)) for each in people]
            first = people[0] if len(people) == 1 else ""
            inputs.append(Input(field.name, label, "select", first, choices=choices))
    title = verb.button.text(audience.locale)
    return Form(
        title,
        inputs,
        Button(str(ButtonPayload(verb.name, case.id, case.revision, FILLED)), title),
        leads=True,
    )


def how_to_type(verb: Verb, case: Case, person: str, policy: Policy, audience: Audience, now: float) -> str:
    """For a platform without dialogs."""
    words = verb.words[0] if audience.locale == "en" else verb.words[-1]
    blanks = " ".join(f"[{each.label.text(audience.locale)}]" for each in verb.fields)
    lines = [Phrase("Tell the bot: {words} {code} {blanks}", words=words, code=case.code, blanks=blanks)]
    for field in verb.fields:
        if field.people is not None:
            people = field.people(case, policy, now, person)[:_MOST_NAMED]
            named = (
                each if policy.display_name(each) == each else f"{each} ({policy.display_name(each)})"
                for each in people
            )
            lines.append(Phrase("{name}: {error}", name=field.label, error=", ".join(named)))
    return "\n".join(each.text(audience.locale) for each in lines)


def typed_values(verb: Verb, text: str) -> dict[str, str]:
    if len(verb.fields) < 2:
        return {each.name: text for each in verb.fields}
    words = re.split(r"[\s,，:：]+", re.sub(r"^(?:to\s+|给\s*)", "", text), maxsplit=len(verb.fields) - 1)
    return dict(zip((each.name for each in verb.fields), words, strict=False))


def filled_values(verb: Verb, inputs: Mapping[str, str]) -> dict[str, str]:
    return {each.name: inputs.get(each.name, "") for each in verb.fields}
