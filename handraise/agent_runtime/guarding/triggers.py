"""The five reasons for a GUI agent to raise its hand. Keyword arguments not named here are request fields."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from handraise.agent_runtime.guarding.acting import ATTEMPTS, Acting, Outcome
from handraise.agent_runtime.guarding.action import Action
from handraise.agent_runtime.guarding.asking import Asker, Question, is_about
from handraise.agent_runtime.guarding.corrections import Corrections, other_point
from handraise.agent_runtime.guarding.errors import GuiError
from handraise.agent_runtime.guarding.memory import ElementMemory
from handraise.agent_runtime.guarding.model import Element, Secret, Target, descendants, fold
from handraise.agent_runtime.guarding.take_over import TakeOver
from handraise.agent_runtime.protocol.decision import Decision
from handraise.model.request import Option
from handraise.util import limits

_CARRY_ON, _TAKE_OVER = "carry_on", "take_over"


class Triggers:
    def __init__(self, asker: Asker, acting: Acting, memory: ElementMemory | None) -> None:
        self._asker, self._acting, self._memory = asker, acting, memory
        self._gui, self._ask, self._say = asker.gui, asker.ask, asker.say

    def identify(
        self, action: str, title: str, guess: Element, *, threshold: float = 0.85, **fields: Any
    ) -> Outcome:
        shown = self._gui.look([guess])
        element, corrections = shown.targets[0], Corrections(self._memory, shown, guess.label)
        if (known := self._recall(corrections, element)) is not None:
            return known
        if guess.score is not None and guess.score >= threshold:
            return Outcome("done", "The agent is sure enough.", element=guess)
        decision = self._ask(
            Question(action, title, fields),
            shown,
            args={"label": guess.label},
            editable=["label"],
            suggested=guess.label,
            confidence=guess.score,
            trigger="low_confidence",
        )
        label = (decision.correction and decision.correction.label) or decision.args["label"]
        point = other_point(decision, element) if is_about(decision, shown) else None
        # A yes that renames it says what it is, which is then not what the agent was looking for.
        renamed = fold(label) != fold(guess.label)
        right = self._gui.pointed(point) if point else element if decision and not renamed else None
        if point:
            corrections.keep_correction(decision, element, right)
        elif right or renamed:
            corrections.keep(decision, element, label)
        if right and not decision.task_stopped and is_about(decision, shown):
            return Outcome("done", decision.summary, decision, _named(right, guess.label))
        return Outcome("declined", decision.summary, decision, _named(element, label))

    def pick(
        self, action: str, title: str, candidates: Sequence[Target], *, label: str = "", **fields: Any
    ) -> Outcome:
        if not candidates:
            raise GuiError("There is no candidate to pick from. Check that the right window is in front.")
        shown = self._gui.look(candidates)
        # The agent's own label and score are kept, at the place where the screenshot shows each.
        candidates = [
            replace(each, box=seen.box) if isinstance(each, Element) else seen
            for each, seen in zip(candidates, shown.targets, strict=True)
        ]
        corrections = Corrections(self._memory, shown, label)
        looks = [corrections.recognise(each) for each in shown.targets]
        fitting = [each for each, look in zip(candidates, looks, strict=True) if look and look.fits]
        if all(looks) and len(fitting) == 1:
            return self._recognised(fitting[0], label)
        options = _options(candidates)
        scored = [(e.score, id) for id, e in options.items() if e.score is not None and e.source != "ocr"]
        score, best = max(scored, default=(None, None))
        decision = self._ask(
            Question(action, title, fields),
            shown,
            kind="choose",
            options=[Option(id, id, each.box) for id, each in options.items()],
            highlight=[],
            suggested=best,
            confidence=score,
            signals={"candidates": len(candidates)},
            trigger="ambiguous",
        )
        point = other_point(decision, None) if is_about(decision, shown) else None
        if decision.task_stopped or not (decision or point):
            return Outcome("declined", decision.summary, decision)
        chosen = self._gui.pointed(point) if point else options[decision.choice or ""]
        for each in shown.targets:
            corrections.keep(decision, each, "")
        corrections.keep(decision, chosen if point else shown.targets[candidates.index(chosen)], label)
        return Outcome("done", decision.summary, decision, chosen)

    def check_screen(
        self, action: str, title: str, *, keywords: Sequence[str] = (), dialogs: bool = True, **fields: Any
    ) -> Outcome:
        question = first = Question(action, title, fields)
        for attempt in ATTEMPTS:
            shown = self._gui.look()
            elements = shown.contents()
            hits = [e for e in elements or [] if any(fold(word) in fold(e.label) for word in keywords)]
            popups = [each for each in elements or [] if dialogs and each.role == "dialog"]
            if elements is not None and not hits and not popups:
                return Outcome("done", "Nothing unexpected is on the screen.")
            inside = descendants(popups, elements or [])
            buttons = _options([each for each in inside if each.role == "button" and each.enabled])
            place = (shown.window.title or shown.window.app) if shown.window else ""
            said = [each.label for each in hits or popups if each.label] or [place]
            options = [Option(id, self._say("Press “{label}”", label=id), b.box) for id, b in buttons.items()]
            carry_on = Option(_CARRY_ON, self._say("Carry on: it is harmless, or I dealt with it"))
            # Not of a foreign window or page, which the person could neither see nor reach.
            take_over = [Option(_TAKE_OVER, self._say("Let me take over the screen"))] * (
                elements is not None
            )
            shown.observe()
            decision = self._ask(
                question,
                shown,
                kind="choose",
                options=[*options[: limits.OPTIONS - 2], carry_on, *take_over],
                args={"text": self._asker.without_secrets(" / ".join(dict.fromkeys(said)))},
                highlight=[each.box for each in popups or hits],
                trigger="exception",
            )
            if not decision or decision.choice == _CARRY_ON:
                return Outcome("done" if decision else "declined", decision.summary, decision)
            if decision.choice == _TAKE_OVER:
                return TakeOver(self._asker, None).run(_without_answers(question))
            shown.targets = [buttons[decision.choice or ""]]
            outcome = self._acting.carry_out(decision, shown, Action("click", shown.targets[0]))
            if outcome.status != "changed":
                break
            question = self._asker.again(first, attempt, outcome.detail, shown)
        return outcome

    def verify(
        self, action: str, title: str, values: Mapping[str, Any], *, on: Sequence[Target] = (), **fields: Any
    ) -> Decision:
        question, shown = Question(action, title, fields), self._gui.look(on)
        return self._ask(question, shown, args=dict(values), editable=list(values), trigger="verification")

    def fill(self, action: str, title: str, into: Target, *, secret: bool = False, **fields: Any) -> Outcome:
        watch, ignore = fields.pop("watch", None), fields.pop("ignore", ())
        question = first = Question(action, title, fields)
        for attempt in ATTEMPTS:
            shown, aimed = self._gui.aim(Action("type", into), watch, ignore)
            field = shown.targets[0]
            if why := field.refuses("type"):
                return Outcome("failed", why, element=field)
            secret = secret or field.is_secret
            schema = {"type": "string", "title": field.label or title, "writeOnly": secret}
            form = {"type": "object", "properties": {"text": schema}, "required": ["text"]}
            shown.observe()
            decision = self._ask(question, shown, kind="input", form=form, trigger="verification")
            if not decision:
                return Outcome("declined", decision.summary, decision, field)
            if secret:
                self._asker.secrets.append(Secret(decision.values["text"], shown.window, field.box))
            outcome = self._acting.carry_out(decision, shown, replace(aimed, text=decision.values["text"]))
            if outcome.status != "changed" or (into := shown.find_again(field)).label != field.label:
                break
            question = self._asker.again(first, attempt, outcome.detail, shown)
        return outcome

    def branch(
        self,
        action: str,
        title: str,
        options: Sequence[str | Option],
        *,
        on: Sequence[Target] = (),
        **fields: Any,
    ) -> Decision:
        question, shown = Question(action, title, fields), self._gui.look(on)
        return self._ask(question, shown, kind="choose", options=list(options), trigger="branch")

    def _recall(self, corrections: Corrections, element: Element) -> Outcome | None:
        look, sought, shown = corrections.recognise(element), corrections.sought, corrections.shown
        if not (self._memory and look and shown.window):
            return None
        if look.fits:
            return self._recognised(_named(element, sought), sought)
        places = self._memory.search(shown.screen, shown.window, sought)
        if len(places) == 1:
            other = self._gui.resolve(places[0])
            if (right := corrections.recognise(other)) and right.fits:
                return self._recognised(_named(other, sought), sought)
        if look.label and not places:
            detail = f"A person said that this is {look.label!r}."
            return Outcome("declined", detail, None, _named(element, look.label))
        return None

    def _recognised(self, element: Element, label: str) -> Outcome:
        detail = self._say("Recognised “{label}” from memory", label=label)
        if self._asker.record:
            self._asker.record.step(detail, self._asker.screenshot(), [element.box])
        return Outcome("done", detail, element=element)


def _without_answers(question: Question) -> Question:
    """For the take-over that follows a choice."""
    fields = question.fields | {"suggested": None, "default": None, "confidence": None}
    fields["key"] = fields.get("key") and f"{fields['key']}#take-over"
    if fields.get("on_timeout") == "default":
        fields["on_timeout"] = "expire"
    return question._replace(fields=fields)


def _named(element: Element, label: str) -> Element:
    return replace(element, label=label, source="agent")


def _options(elements: Sequence[Element]) -> dict[str, Element]:
    """By label, so that the same situation gives the same question, which a rule can then be learned for."""
    counts: Counter[str] = Counter()
    options = {}
    for each in elements:
        label = each.label.strip()[:100] or "?"
        counts[label] += 1
        options[label if counts[label] == 1 else f"{label} ({counts[label]})"] = each
    return options
