"""The form on a request's page, and the command that a submitted one amounts to."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from handraise.bot.cards.boxes import answer_of, boxes_of
from handraise.bot.cards.facts import formats_of, styles_of
from handraise.bot.web.auth.passkey_prompt import with_signatures
from handraise.bot.web.visit import Notice, Visit
from handraise.engine.actions.checks import counted_phrase
from handraise.engine.actions.verbs import VERBS
from handraise.engine.actions.void import yes_sayers
from handraise.model.case import Case, Correction
from handraise.model.commands import Act, Actor, Answer, Decide
from handraise.model.form import Field
from handraise.privacy.masking import HIDDEN, without_secrets
from handraise.privacy.shown import Style
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, invalid, invalid_fields

_VERDICTS = ("yes", "grant", "return", "reject", "stop")
_ONE_LINE = 60


class Control(NamedTuple):
    name: str
    field: Field
    label: str
    unit: str
    initial: str
    choices: list[str]  # the value of each is its position

    @property
    def holds_secret(self) -> bool:
        """Then no draft may keep what is typed into it."""
        is_named_so = without_secrets("text", self.field.name) == HIDDEN
        return self.field.secret or (not self.choices and (is_named_so or HIDDEN in self.initial))

    @property
    def multiline(self) -> bool:
        return self.field.type == "json" or "\n" in self.initial or len(self.initial) > _ONE_LINE


def controls_of(visit: Visit, case: Case) -> list[Control]:
    styles = styles_of(formats_of(visit.setup, case), visit.locale)
    return [
        Control(
            box.name,
            box.field,
            box.label(styles),
            styles.get(box.field.name, Style()).unit or "",
            box.initial,
            box.choice_labels(visit.locale),
        )
        for box in boxes_of(case)
    ]


def errors_of(visit: Visit, case: Case, problem: Problem) -> dict[str, str]:
    """By input name."""
    inputs = {box.field.name: box.name for box in boxes_of(case)}
    return {inputs.get(name, name): error.text(visit.locale) for name, error in problem.errors.items()}


def refusal_text(visit: Visit, case: Case, problem: Problem) -> str:
    """Names each field as its label does."""
    labels = {each.name: each.label for each in controls_of(visit, case)} | {
        "feedback": visit.say("Note"),
        "grant": visit.say("Grant"),
        "choice": visit.say("Option"),
        "label": visit.say("Correction"),
        "point": visit.say("Correction"),
    }
    if verb := VERBS.get(visit.form.get("verdict", "")):
        labels |= {each.name: each.label.text(visit.locale) for each in verb.fields}
    lines = [
        visit.say("{name}: {error}", name=labels[name], error=error) if name in labels else error
        for name, error in errors_of(visit, case, problem).items()
    ]
    return " ".join(lines) or problem.detail.text(visit.locale)


def submit(visit: Visit, case: Case, actor: Actor) -> None:
    """Applies the form, and leaves word of what that did where the top of the page would not show it."""
    case, verdict = _apply(visit, case, actor), visit.form["verdict"]
    if verdict in VERBS:
        visit.tell(Notice("yes", VERBS[verdict].news(case).text(visit.locale)))
    elif case.is_open and (case.grace or actor.person in yes_sayers(case)):
        visit.tell(Notice("yes", visit.say("Your answer is recorded.")))
    elif case.is_open:
        visit.tell(Notice("warn", counted_phrase(case, actor.person).text(visit.locale)))


def _apply(visit: Visit, case: Case, actor: Actor) -> Case:
    verdict = visit.form.get("verdict", "")
    if verb := VERBS.get(verdict):
        # The page has one Note box, whichever button is pressed.
        boxes = {
            each.name: "feedback" if each.name == "note" else f"{verdict}.{each.name}" for each in verb.fields
        }
        values = {name: visit.form.get(box, "").replace("\r\n", "\n") for name, box in boxes.items()}
        return visit.commands.apply(case.id, Act(actor, verdict, values))
    revision = whole_number(visit.form.get("revision", ""))
    if verdict not in _VERDICTS or revision is None:
        raise invalid(visit.say("Press one of the buttons to answer."))
    terms = visit.form.get("terms", "")
    (signed,) = with_signatures(visit, [(case, Decide(actor, _answer(visit, case, revision), True, terms))])
    return visit.commands.apply(*signed)


def whole_number(text: str) -> int | None:
    return int(text.strip()) if text.strip().isdecimal() and len(text) < 10 else None


def _answer(visit: Visit, case: Case, revision: int) -> Answer:
    if revision != case.revision or not case.is_open:
        # The inputs belong to something else. This is refused and recorded, and she is told who was first.
        return Answer("reject", 0)
    form, grant = visit.form, None
    if form["verdict"] == "grant":
        form, grant = form | {"verdict": "yes"}, form.get("grant", "")
    return replace(answer_of(case, revision, form), correction=_correction(form), grant=grant)


def _correction(inputs: Mapping[str, str]) -> Correction | None:
    label, texts = inputs.get("label", "").strip(), (inputs.get("x", ""), inputs.get("y", ""))
    if not any(texts):
        return Correction(label) if label else None
    x, y = map(whole_number, texts)
    if x is None or y is None:
        raise invalid_fields({"point": Phrase("Pick a point inside the screenshot.")})
    return Correction(label or None, (x, y))
