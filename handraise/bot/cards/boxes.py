"""The boxes in which a person edits arguments or fills in a form, and the one reader of what comes back.

Chat and the pages share both. A box that comes back as it was drawn, or not at all, is untouched. One that
comes back empty was cleared, which is neither untouched nor the default.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from handraise.model.case import Case
from handraise.model.commands import Answer, Verdict
from handraise.model.form import Field, as_text, from_text
from handraise.model.kinds import kind_of
from handraise.model.request import options_of
from handraise.privacy.cases import shown_values
from handraise.privacy.invisible import one_line, unspelt, visible
from handraise.privacy.masking import HIDDEN, without_secrets
from handraise.privacy.shown import Style, field_label, prefilled
from handraise.util import exact_json
from handraise.util.diffs import with_line_ends
from handraise.util.i18n import Locale, Phrase, translate
from handraise.util.problem import invalid_fields

_NO: dict[str, Verdict] = {"return": "return", "reject": "reject", "stop": "reject"}


class Box(NamedTuple):
    name: str  # numbered, since an agent's own names may hold anything
    field: Field
    value: Any  # what it stands for while untouched
    initial: str  # how that is drawn: masked and spelt out, or as a position among `choices`
    choices: Sequence[Any]

    def label(self, styles: Mapping[str, Style]) -> str:
        return str(without_secrets(field_label(self.field, styles)))

    def choice_labels(self, locale: Locale) -> list[str]:
        if self.field.type == "boolean":
            return [translate(locale, "Yes"), translate(locale, "No")]
        return [one_line(without_secrets(as_text(each))) for each in self.choices]


def boxes_of(case: Case) -> list[Box]:
    """`case` is the real one, since an untouched box stands for the real value."""
    request, boxes = case.request, []
    fields = kind_of(request).fields(request, case.args)
    for number, field in enumerate(fields):
        value = prefilled(request, field)
        choices = (True, False) if field.type == "boolean" else field.choices
        if choices:
            initial = next((str(n) for n, each in enumerate(choices) if exact_json.same(each, value)), "")
        elif kind_of(request).has_form:
            initial = visible(without_secrets(as_text(value)))
        else:
            ((shown_name, shown),) = shown_values(case, {field.name: value}).items()
            if shown_name != field.name:
                continue  # Its very name holds a secret.
            initial = visible(as_text(shown))
        boxes.append(Box(f"f{number}", field, value, initial, choices))
    return boxes


def _touched(boxes: Sequence[Box], inputs: Mapping[str, str]) -> dict[str, Any]:
    """By field name, what the person changed. None where they cleared a box."""
    values: dict[str, Any] = {}
    for box in boxes:
        text = inputs.get(box.name, box.initial).replace("\r\n", "\n")
        if text == box.initial:
            continue
        if not text.strip():
            values[box.field.name] = None
        elif box.choices:
            values[box.field.name] = _picked(box.choices, text)
        else:
            value = from_text(box.field, unspelt(text, as_text(box.value)))
            is_text = isinstance(value, str) and isinstance(box.value, str)
            values[box.field.name] = with_line_ends(value, box.value) if is_text else value
    return values


def _picked(values: Sequence[Any], text: str) -> Any:
    return values[int(text)] if text.isdecimal() and len(text) < 4 and int(text) < len(values) else text


def answer_of(case: Case, revision: int, inputs: Mapping[str, str]) -> Answer:
    kind, boxes = kind_of(case.request), boxes_of(case)
    fields = {box.field.name: box for box in boxes}
    touched = {
        name: value
        for name, value in _touched(boxes, inputs).items()
        if not exact_json.same(value, fields[name].value)
    }
    feedback, chosen = inputs.get("feedback", "").replace("\r\n", "\n") or None, inputs.get("verdict")
    for_task = "for_task" in inputs.get("scope", "").split(",")
    options = options_of(case.request)
    option = _picked(options, inputs.get("choice", ""))
    if chosen in _NO:
        # What was typed says what the person wants instead, so it goes with their note.
        wanted = [
            f"{name} = {as_text(each)}".strip()
            for name, each in touched.items()
            if not fields[name].field.secret
        ]
        wanted += [option.label] if option in options and chosen == "return" else []
        feedback = "\n".join(filter(None, [feedback, ", ".join(wanted)])) or None
        return Answer(_NO[chosen], revision, feedback=feedback, for_task=for_task, stop_task=chosen == "stop")
    if kind.permits:
        if chosen != "yes" and not touched:
            raise invalid_fields({"verdict": Phrase("Choose whether to approve, send back or reject.")})
        return Answer(
            "approve", revision, args=_edits(fields, touched) or None, feedback=feedback, for_task=for_task
        )
    if kind.has_options:
        if option not in options:
            raise invalid_fields({"choice": Phrase("This is required.")})
        return Answer("answer", revision, choice=option.id, feedback=feedback, for_task=for_task)
    return Answer("answer", revision, values=_filled(fields, touched), feedback=feedback, for_task=for_task)


def _edits(boxes: Mapping[str, Box], touched: Mapping[str, Any]) -> dict[str, Any]:
    """Only text can be empty. Someone who cleared the amount did not mean to approve the old one."""
    if missing := [name for name, value in touched.items() if value is None and boxes[name].field.required]:
        raise invalid_fields(dict.fromkeys(missing, Phrase("This is required.")))
    return {name: "" if value is None else value for name, value in touched.items()}


def _filled(boxes: Mapping[str, Box], touched: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in touched.items():
        if HIDDEN in as_text(value) and HIDDEN in boxes[name].initial:
            error = Phrase("This holds a hidden secret. Type the whole value, or send the request back.")
            raise invalid_fields({name: error})
    return {name: touched.get(name, box.value) for name, box in boxes.items()}
