"""The form on a request's page, and the command that a submitted one amounts to."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from handraise.bot.cards.facts import label_of
from handraise.bot.cards.forms import answer_of, fields_of
from handraise.bot.web.visit import Visit
from handraise.core.case import Case, Correction
from handraise.core.commands import Act, Actor, Answer, Decide
from handraise.core.form import Field, as_text
from handraise.core.language import Phrase
from handraise.core.privacy.cases import shown_values
from handraise.core.privacy.masking import visible, without_secrets
from handraise.core.problem import Problem, invalid, invalid_fields
from handraise.core.verbs import VERBS

_VERDICTS = ("yes", "return", "reject", "stop")
_ONE_LINE = 60


class Control(NamedTuple):
    name: str  # numbered, as on a card
    field: Field
    label: str
    unit: str
    initial: str
    choices: list[str]  # the value of each is its position

    @property
    def multiline(self) -> bool:
        return self.field.type == "json" or "\n" in self.initial or len(self.initial) > _ONE_LINE


def controls_of(visit: Visit, case: Case) -> list[Control]:
    formats = visit.setup.config.actions.get(case.request.action, {})
    suggested = (case.request.kind == "input" and case.request.suggested) or {}
    controls = []
    for number, field in enumerate(fields_of(case)):
        value = None if field.secret else suggested.get(field.name, field.default)
        (shown,) = shown_values(case, {field.name: value}).values()
        initial, choices = visible(as_text(shown)), []
        if field.type in ("enum", "boolean"):
            values = field.choices or (True, False)
            choices = [without_secrets(as_text(each)) for each in field.choices] or [
                visit.say("Yes"),
                visit.say("No"),
            ]
            initial = str(values.index(value)) if value in values else ""
        elif case.request.kind == "input" and initial != as_text(value):
            initial = ""  # What is submitted as it stands must be the true value.
        label = label_of(field.name, formats, visit.locale) if field.label == field.name else field.label
        unit = formats[field.name].unit if field.name in formats else None
        controls.append(Control(f"f{number}", field, without_secrets(label), unit or "", initial, choices))
    return controls


def errors_of(visit: Visit, case: Case, problem: Problem) -> dict[str, str]:
    """By input name."""
    inputs = {control.field.name: control.name for control in controls_of(visit, case)}
    return {inputs.get(name, name): error.text(visit.locale) for name, error in problem.errors.items()}


def submit(visit: Visit, case: Case, actor: Actor) -> Case:
    verdict = visit.form.get("verdict", "")
    if verdict in VERBS:
        return visit.desk.apply(case.id, Act(actor, verdict))
    revision = whole_number(visit.form.get("revision", ""))
    if verdict not in _VERDICTS or revision is None:
        raise invalid(visit.say("Press one of the buttons to answer."))
    return visit.desk.apply(case.id, Decide(actor, _answer(visit, case, revision), saw_whole=True))


def whole_number(text: str) -> int | None:
    return int(text.strip()) if text.strip().isdecimal() and len(text) < 10 else None


def _answer(visit: Visit, case: Case, revision: int) -> Answer:
    inputs = {name: text.replace("\r\n", "\n") for name, text in visit.form.items()}
    if revision != case.revision or not case.is_open:
        # The inputs belong to something else. The desk refuses this, records it, and says who was first.
        return Answer("reject", 0)
    if case.request.kind == "approve":
        _drop_untouched(controls_of(visit, case), inputs)
    return replace(answer_of(case, revision, inputs), correction=_correction(inputs))


def _drop_untouched(controls: list[Control], inputs: dict[str, str]) -> None:
    for control in controls:
        text = inputs.get(control.name)
        if text == control.initial:
            del inputs[control.name]
        elif text == "" and control.field.required and inputs["verdict"] == "yes":
            # Someone who cleared the amount did not mean to approve the old one.
            raise invalid_fields({control.field.name: Phrase("This is required.")})
        elif text and isinstance(control.field.default, str):
            inputs[control.name] = _with_invisibles(text, control.field.default)


def _with_invisibles(text: str, original: str) -> str:
    """The box spelt out the original's invisible characters, and their spelling is no part of the edit."""
    for character in set(original):
        if (spelt := visible(character)) not in original:
            text = text.replace(spelt, character)
    return text


def _correction(inputs: Mapping[str, str]) -> Correction | None:
    label, texts = inputs.get("label", "").strip(), (inputs.get("x", ""), inputs.get("y", ""))
    if not any(texts):
        return Correction(label) if label else None
    x, y = map(whole_number, texts)
    if x is None or y is None:
        raise invalid_fields({"point": Phrase("Pick a point inside the screenshot.")})
    return Correction(label or None, (x, y))
