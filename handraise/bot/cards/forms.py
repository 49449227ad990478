"""A card's form, and the Answer that its inputs amount to."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from handraise.bot.cards.audience import Audience
from handraise.bot.cards.facts import label_of
from handraise.bot.cards.tokens import WHOLE, Token
from handraise.bot.config.model import Argument
from handraise.connectors.card import Button, Choice, Form, Input
from handraise.core import exact_json
from handraise.core.case import Case
from handraise.core.commands import Answer, Verdict
from handraise.core.form import Field, as_text, edit_fields, form_fields, from_text
from handraise.core.language import Phrase
from handraise.core.privacy.cases import shown_values
from handraise.core.privacy.masking import one_line, shorten, visible, without_personal, without_secrets
from handraise.core.problem import invalid_fields
from handraise.core.request import options_of

# No platform's input box holds more. A longer value is edited on the request's page.
_LONGEST_VALUE = 1000
_LABEL_BYTES = 70


def fields_of(case: Case) -> list[Field]:
    if case.request.kind == "input":
        return form_fields(case.request.form)
    return edit_fields(case.request, case.args)


def input_names(case: Case) -> dict[str, str]:
    """Field name -> input name. An agent's own names may hold anything, so inputs are numbered."""
    return {field.name: f"f{number}" for number, field in enumerate(fields_of(case))}


def form_of(case: Case, formats: Mapping[str, Argument], audience: Audience, *, whole: bool) -> Form:
    """Without `whole`, it offers only ways to say no."""
    kind, say = case.request.kind, audience.say
    inputs = _own_inputs(case, formats, audience) if whole else []
    verdicts = [Choice("return", say("Send back")), Choice("reject", say("Reject"))]
    if whole:
        verdicts.insert(0, Choice("yes", say("Approve") if kind == "approve" else say("Answer")))
    if case.request.task is not None:
        verdicts.append(Choice("stop", say("Reject and stop the task")))
    # A note alone might be an objection, so on an approval nothing is preselected outside Review.
    preselected = "return" if not whole else "yes" if kind != "approve" or audience.review else ""
    inputs += [
        Input("feedback", say("Note"), "multiline", hint=say("The agent reads this.")),
        Input("verdict", say("Decision"), "select", preselected, choices=verdicts),
    ]
    if case.request.task is not None:
        lasting = Choice("for_task", say("Keep this note for the rest of the task"))
        inputs.append(Input("scope", say("This task"), "checks", choices=[lasting]))
    submit = Button(
        str(Token("submit", case.id, case.revision, WHOLE if whole else "")), say("Submit"), "primary"
    )
    title = say("Review") if audience.review else say("Respond")
    return Form(title, inputs, submit, leads=kind == "input" and whole)


def _own_inputs(case: Case, formats: Mapping[str, Argument], audience: Audience) -> list[Input]:
    if case.request.kind == "choose":
        labels = [f"{number}. {each.label}" for number, each in enumerate(options_of(case.request), 1)]
        return [Input("choice", audience.say("Option"), "select", choices=_choices(labels, audience))]
    suggested = case.request.suggested if case.request.kind == "input" else None
    inputs = []
    for number, field in enumerate(fields_of(case)):
        value = (suggested or {}).get(field.name, field.default)
        text = as_text(shown_values(case, {field.name: value}).popitem()[1])
        # What is typed over must be the true value, or nothing.
        if len(text) > _LONGEST_VALUE or visible(text) != text:
            if case.request.kind == "approve":
                continue
            text = ""
        if case.request.kind == "input" and _safe(text, audience) != text:
            text = ""
        label = label_of(field.name, formats, audience.locale) if field.label == field.name else field.label
        label, hint = (
            shorten(_safe(each, audience), size) for each, size in ((label, _LABEL_BYTES), (field.hint, 200))
        )
        if field.type in ("enum", "boolean"):
            values = _listed(field)
            labels = (
                [as_text(each) for each in values]
                if field.type == "enum"
                else [audience.say("Yes"), audience.say("No")]
            )
            current = str(values.index(value)) if value in values else ""
            inputs.append(Input(f"f{number}", label, "select", current, hint, _choices(labels, audience)))
        else:
            inputs.append(Input(f"f{number}", label, _input_type(field, text), text, hint))
    return inputs


def _safe(text: str, audience: Audience) -> str:
    text = one_line(without_secrets(text))
    return text if audience.person else without_personal(text)


def _choices(labels: Sequence[str], audience: Audience) -> list[Choice]:
    return [
        Choice(str(index), shorten(_safe(each, audience), _LABEL_BYTES) or '""')
        for index, each in enumerate(labels)
    ]


def _listed(field: Field) -> Sequence[Any]:
    return field.choices if field.type == "enum" else (True, False)


def _input_type(field: Field, text: str) -> Literal["text", "multiline", "secret", "date"]:
    if field.secret:
        return "secret"
    if field.type == "date":
        return "date"
    return "multiline" if field.type == "json" or "\n" in text or len(text) > 80 else "text"


def _picked(values: Sequence[Any], text: str) -> Any:
    return values[int(text)] if text.isdecimal() and len(text) < 4 and int(text) < len(values) else text


def answer_of(case: Case, revision: int, inputs: Mapping[str, str]) -> Answer:
    kind = case.request.kind
    values = {}
    for number, field in enumerate(fields_of(case)):
        text = inputs.get(f"f{number}")
        # An emptied box is an edit only where text may be empty; elsewhere it is untouched or missing.
        if text is None or (text == "" and (field.type != "text" or kind == "input")):
            continue
        if kind == "approve" and text == as_text(
            shown_values(case, {field.name: field.default}).popitem()[1]
        ):
            continue
        value = _picked(_listed(field), text) if field.type in ("enum", "boolean") else from_text(field, text)
        if kind != "approve" or not exact_json.same(value, field.default):
            values[field.name] = value
    feedback, chosen = inputs.get("feedback"), inputs.get("verdict")
    for_task = "for_task" in inputs.get("scope", "").split(",")
    no: dict[str, Verdict] = {"return": "return", "reject": "reject", "stop": "reject"}
    if chosen in no:
        if values and kind == "approve":
            wanted = ", ".join(f"{name} = {as_text(value)}" for name, value in values.items())
            feedback = f"{feedback}\n{wanted}" if feedback else wanted
        return Answer(no[chosen], revision, feedback=feedback, for_task=for_task, stop_task=chosen == "stop")
    if kind == "approve":
        if chosen != "yes" and not values:
            raise invalid_fields({"verdict": Phrase("Choose whether to approve, send back or reject.")})
        return Answer("approve", revision, args=values or None, feedback=feedback, for_task=for_task)
    if kind == "choose":
        choice = _picked([each.id for each in options_of(case.request)], inputs.get("choice", ""))
        if not choice:
            raise invalid_fields({"choice": Phrase("This is required.")})
        return Answer("answer", revision, choice=choice, feedback=feedback, for_task=for_task)
    return Answer("answer", revision, values=values, feedback=feedback, for_task=for_task)
