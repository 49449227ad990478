"""A card's form as Feishu controls, and their values as the bot reads them."""

from collections.abc import Mapping
from typing import Any

from handraise.connectors.card import Card, Form, Input
from handraise.connectors.feishu.markup import Element, folded, label, paragraph, plain, small_print
from handraise.util.i18n import translate

_LONGEST_VALUE = 1000
# A date picker answers "2026-03-31 +0800". Its name carries this mark, so that only its zone is dropped.
_DATE = "date__"


def form_element(card: Card, form: Form, submit: Element, *, unfolded: bool) -> Element:
    elements = [element for each in form.inputs for element in _control(card, each)]
    elements.append({**submit, "name": "handraise__submit", "form_action_type": "submit"})
    if not (form.leads or unfolded):
        # A panel may not hold a form, but a form may hold a panel.
        title = " · ".join(button.label for button in card.buttons if button.opens_form) or form.title
        elements = [folded(title, elements)]
    return {"tag": "form", "name": "handraise__form", "elements": elements}


def inputs_from(values: Mapping[str, Any]) -> dict[str, str]:
    inputs = {}
    for name, value in values.items():
        # Only a control that is absent is untouched. One that comes with no value is empty.
        text = ",".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
        inputs[name.removeprefix(_DATE)] = text.partition(" ")[0] if name.startswith(_DATE) else text
    return inputs


def _control(card: Card, field: Input) -> list[Element]:
    if len(field.value) > _LONGEST_VALUE:
        # Feishu would cut the value, and the cut would come back as an edit.
        return [
            small_print(
                translate(
                    card.locale,
                    "{label} is too long to change here. Change it on the request's page.",
                    label=field.label,
                )
            )
        ]
    control: Element = {"name": field.name, "width": "fill"}
    if field.hint or field.type == "date":
        control["placeholder"] = label(field.hint or field.label)
    options = [{"text": label(choice.label), "value": choice.value} for choice in field.choices]
    initial: str | int | list[str] = field.value
    match field.type:
        case "select":
            control |= {"tag": "select_static", "options": options}
            values = [choice.value for choice in field.choices]
            # Counted from 1, and 0 is none.
            initial_key, initial = (
                "initial_index",
                values.index(field.value) + 1 if field.value in values else 0,
            )
        case "checks":
            control |= {"tag": "multi_select_static", "options": options}
            initial_key, initial = "selected_values", field.value.split(",")
        case "date":
            control |= {"tag": "date_picker", "name": _DATE + field.name}
            initial_key = "initial_date"
        case _:
            control |= {"tag": "input", "label": plain(field.label), **_text_kind(field)}
            initial_key = "default_value"
    if field.value:
        control[initial_key] = initial
    return [control] if "label" in control else [paragraph(field.label), control]


def _text_kind(field: Input) -> Element:
    if field.type == "secret":
        return {"input_type": "password"}
    if field.type == "multiline" or "\n" in field.value:
        return {"input_type": "multiline_text", "rows": 2}
    return {"input_type": "text"}
