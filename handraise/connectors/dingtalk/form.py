"""A card's form as the variables of the form template, and its values as the bot reads them."""

from collections.abc import Mapping
from typing import Any

from handraise.connectors.card import Card, Input
from handraise.connectors.dingtalk import markup as md
from handraise.connectors.dingtalk.render import PRESSES, Variables
from handraise.util.i18n import Phrase, translate

NO_FORM = Phrase("DingTalk cannot show this form. Type your answer, or use the request's page.")

_LONG_VALUE = 50
_TYPES = {
    "text": "TEXT",
    "secret": "TEXT",
    "multiline": "TEXT_AREA",
    "date": "DATE",
    "select": "SELECT",
    "checks": "MULTI_CHECKBOX_GROUP",
}


def open_variables(card: Card) -> Variables | None:
    """None if the card has no form, or none that fits in the one variable that holds it."""
    if card.form is None:
        return None
    inputs, left_out = list(card.form.inputs), []
    while (fields := _fields(inputs)) is None:
        # A control that is absent counts as untouched, whereas a cut value would come back as an edit.
        longest = max(inputs, key=lambda each: md.size(each.value))
        if card.form.leads or md.size(longest.value) < _LONG_VALUE:
            return None
        inputs.remove(longest)
        left_out.append(longest.label)
    lack = (
        translate(card.locale, "Too long to change here: {labels}.", labels=", ".join(left_out))
        if left_out
        else ""
    )
    return {
        "question_id": PRESSES + card.form.submit.token,
        "question_title": md.clip(card.title, md.VALUE_BYTES),
        "question_desc": md.clip(lack or card.subtitle, md.VALUE_BYTES),
        "form_btn_text": card.form.submit.label,
        "card_status": "pending",
        "form": fields,
    }


def closed_variables(card: Card) -> Variables:
    return {
        "question_desc": md.clip(card.banner or NO_FORM.text(card.locale), md.VALUE_BYTES),
        "form_btn_text": translate(card.locale, "Closed"),
        "card_status": "submitted" if card.tone in ("yes", "no") else "expired",
        "form": md.as_json({"fields": []}),
    }


def inputs_from(values: Mapping[str, Any]) -> dict[str, str]:
    inputs = {}
    for name, given in values.items():
        value = given.get("value") if isinstance(given, dict) else given
        # Only a control that is absent is untouched. One that comes with no value is empty.
        value = "" if value is None else value
        inputs[name] = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return inputs


def _fields(inputs: list[Input]) -> str | None:
    for hints in (True, False):
        fields = md.as_json({"fields": [_field(each, hints) for each in inputs]})
        if md.size(fields) <= md.VALUE_BYTES:
            return fields
    return None


def _field(field: Input, hints: bool) -> dict[str, Any]:
    kind = "TEXT_AREA" if "\n" in field.value else _TYPES[field.type]
    result: dict[str, Any] = {"name": field.name, "label": field.label, "type": kind}
    if hints and field.hint:
        result["placeholder"] = field.hint
    values = [choice.value for choice in field.choices]
    if values:
        result["options"] = [{"value": choice.value, "text": choice.label} for choice in field.choices]
    if field.value and field.type == "select":
        result["defaultValue"] = {"index": values.index(field.value), "value": field.value}
    elif field.value:
        result["defaultValue"] = field.value.split(",") if field.type == "checks" else field.value
    return result
