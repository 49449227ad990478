"""A card's form."""

from collections.abc import Sequence
from typing import Literal

from handraise.bot.cards.audience import Audience
from handraise.bot.cards.boxes import Box, boxes_of
from handraise.bot.cards.button_payload import WHOLE, ButtonPayload
from handraise.bot.cards.facts import Formats, styles_of
from handraise.connectors.card import Button, Choice, Form, Input
from handraise.model.case import Case
from handraise.model.kinds import kind_of
from handraise.model.request import options_of
from handraise.privacy.invisible import one_line
from handraise.privacy.masking import without_personal, without_secrets
from handraise.util.text import shorten

# No platform's input box holds more. A longer value is edited on the request's page.
_LONGEST_VALUE = 1000
_LABEL_BYTES = 70


def form_of(case: Case, formats: Formats, audience: Audience, *, whole: bool) -> Form:
    """For the real case. Without `whole`, it offers only ways to say no."""
    kind, say = kind_of(case.request), audience.say
    inputs = _own_inputs(case, formats, audience) if whole else []
    verdicts = [Choice("return", say("Send back")), Choice("reject", say("Reject"))]
    whole = whole and not kind.is_live  # its yes is given on the page
    if whole:
        verdicts.insert(0, Choice("yes", say("Approve") if kind.permits else say("Answer")))
    if case.request.task is not None:
        verdicts.append(Choice("stop", say("Reject and stop the task")))
    verdicts.append(
        Choice("comment", say("Ask the agent") if case.request.on_question else say("Ask colleagues"))
    )
    # A note alone might be an objection, so on an approval nothing is preselected outside Review.
    preselected = "return" if not whole else "yes" if not kind.permits or audience.review else ""
    inputs += [
        Input("feedback", say("Note"), "multiline", hint=say("The agent reads this.")),
        Input("verdict", say("Decision"), "select", preselected, choices=verdicts),
    ]
    if case.request.task is not None:
        lasting = Choice("for_task", say("Keep this note for the rest of the task"))
        inputs.append(Input("scope", say("This task"), "checks", choices=[lasting]))
    submit = Button(
        str(ButtonPayload("submit", case.id, case.revision, WHOLE if whole else "")), say("Submit"), "primary"
    )
    title = say("Review") if audience.review else say("Respond")
    return Form(title, inputs, submit, leads=kind.has_form and whole)


def _own_inputs(case: Case, formats: Formats, audience: Audience) -> list[Input]:
    if kind_of(case.request).has_options:
        labels = [f"{number}. {each.label}" for number, each in enumerate(options_of(case.request), 1)]
        return [Input("choice", audience.say("Option"), "select", choices=_choices(labels, audience))]
    styles = styles_of(formats, audience.locale)
    return [
        Input(
            box.name,
            shorten(_safe(box.label(styles), audience), _LABEL_BYTES),
            _input_type(box),
            box.initial,
            shorten(_safe(box.field.hint, audience), 200),
            _choices(box.choice_labels(audience.locale), audience),
        )
        for box in boxes_of(case)
        if len(box.initial) <= _LONGEST_VALUE
    ]


def shown_by_controls(case: Case, formats: Formats, audience: Audience) -> set[str]:
    """The fields of a form that their controls draw as they are. A card must list the others as lines."""
    styles = styles_of(formats, audience.locale)
    return {
        box.field.name
        for box in (boxes_of(case) if kind_of(case.request).has_form else [])
        if len(box.initial) <= _LONGEST_VALUE
        and (audience.person or without_personal(box.initial) == box.initial)
        and all(
            shorten(_safe(each, audience), _LABEL_BYTES) == each
            for each in (box.label(styles), *box.choice_labels(audience.locale))
        )
    }


def _safe(text: str, audience: Audience) -> str:
    text = one_line(without_secrets(text))
    return text if audience.person else without_personal(text)


def _choices(labels: Sequence[str], audience: Audience) -> list[Choice]:
    return [
        Choice(str(index), shorten(_safe(each, audience), _LABEL_BYTES) or '""')
        for index, each in enumerate(labels)
    ]


def _input_type(box: Box) -> Literal["text", "multiline", "secret", "date", "select"]:
    if box.choices:
        return "select"
    if box.field.secret:
        return "secret"
    if box.field.type == "date":
        return "date"
    return "multiline" if box.field.type == "json" or "\n" in box.initial or len(box.initial) > 80 else "text"
