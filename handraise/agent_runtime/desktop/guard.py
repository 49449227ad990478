"""The five reasons for a GUI agent to raise its hand."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from handraise.agent_runtime.desktop import aiming
from handraise.agent_runtime.desktop.action import Action
from handraise.agent_runtime.desktop.asking import is_about
from handraise.agent_runtime.desktop.errors import DesktopError
from handraise.agent_runtime.desktop.guarding import MOST_ASKS, Guarding, Outcome
from handraise.agent_runtime.desktop.model import Element, Screen, Target, Window, fold
from handraise.agent_runtime.desktop.shown import Shown
from handraise.agent_runtime.protocol.decision import Decision
from handraise.core import limits
from handraise.core.request import Box, Option

_CARRY_ON = "carry_on"


class Guard(Guarding):
    """Joins a `Desktop` to a `Client`. Keyword arguments that are not named here are request fields."""

    def identify(
        self, action: str, title: str, guess: Element, *, threshold: float = 0.85, **fields: Any
    ) -> Outcome:
        """Low confidence: is `guess` what its label says? `element` is the right one. Nothing is clicked."""
        screen = self.desktop.settle()
        element, window = self._seen(guess)
        if (known := self._recall(screen, window, element, guess.label)) is not None:
            return known
        if guess.score is not None and guess.score >= threshold:
            return Outcome("done", "The agent is sure enough.", element=guess)
        decision = self._ask(
            action,
            title,
            screen,
            fields,
            args={"label": guess.label},
            editable=["label"],
            highlight=[element.box],
            suggested=guess.label,
            confidence=guess.score,
            trigger="low_confidence",
        )
        label = (decision.correction and decision.correction.label) or decision.args["label"]
        point = aiming.other_point(decision, element) if is_about(decision, screen) else None
        # A yes that renames it says what it is, which is then not what the agent was looking for.
        fits = bool(decision) and point is None and fold(label) == fold(guess.label)
        right = aiming.pointed(self.desktop, point) if point else element if fits else None
        if fits or point or fold(label) != fold(guess.label):
            self._keep(decision, screen, window, element, guess.label, "" if point else label, fits)
        if point and right:
            self._keep(decision, screen, window, right, guess.label, guess.label, True)
        if right and not decision.task_stopped and is_about(decision, screen):
            return Outcome("done", decision.summary, decision, _named(right, guess.label))
        return Outcome("declined", decision.summary, decision, _named(element, label))

    def pick(
        self, action: str, title: str, candidates: Sequence[Element], *, label: str = "", **fields: Any
    ) -> Outcome:
        """Ambiguity: which of these? With `label`, the name of what is sought, the answer is remembered."""
        if not candidates:
            raise DesktopError("There is no candidate to pick from. Check that the right window is in front.")
        screen = self.desktop.settle()
        elements, windows = zip(*map(self._seen, candidates), strict=True)
        window = windows[0]
        if self.memory and label:
            looks = [self.memory.recognise(screen, window, each, label) for each in elements]
            fitting = [each for each, look in zip(candidates, looks, strict=True) if look and look.fits]
            if all(looks) and len(fitting) == 1:
                return self._recognised(fitting[0], label)
        options = _options(candidates)
        scored = [
            (each.score, id)
            for id, each in options.items()
            if each.score is not None and each.source != "ocr"
        ]
        score, best = max(scored, default=(None, None))
        decision = self._ask(
            action,
            title,
            screen,
            fields,
            kind="choose",
            options=[Option(id, id, each.box) for id, each in options.items()],
            suggested=best,
            confidence=score,
            signals={"candidates": len(candidates)},
            trigger="ambiguous",
        )
        point = aiming.other_point(decision, None) if is_about(decision, screen) else None
        if decision.task_stopped or not (decision or point):
            return Outcome("declined", decision.summary, decision)
        chosen = aiming.pointed(self.desktop, point) if point else options[decision.choice or ""]
        if label:
            for each in elements:
                self._keep(decision, screen, window, each, label, "", False)
            self._keep(decision, screen, window, self._seen(chosen)[0], label, label, True)
        return Outcome("done", decision.summary, decision, chosen)

    def check_screen(
        self, action: str, title: str, *, keywords: Sequence[str] = (), dialogs: bool = True, **fields: Any
    ) -> Outcome:
        """An exception: a dialog, keyword or foreign window. True if there is none, or it is dealt with."""
        asked = fields
        for attempt in range(2, MOST_ASKS + 2):
            screen = self.desktop.settle()
            window = screen.window
            ours = window is not None and self.desktop.allows(window)
            elements = self.desktop.elements(window) if ours else []
            hits = [each for each in elements if any(fold(word) in fold(each.label) for word in keywords)]
            popups = [each for each in elements if each.role == "dialog"] if dialogs else []
            if ours and not hits and not popups:
                return Outcome("done", "Nothing unexpected is on the screen.")
            inside = _descendants(popups, elements)
            buttons = _options([each for each in inside if each.role == "button" and each.enabled])
            said = [each.label for each in hits or popups if each.label] or [window.title if window else ""]
            shown = Shown.of(self.desktop, screen, window, list(buttons.values())) if window else None
            options = [Option(id, self._say("Press “{label}”", label=id), b.box) for id, b in buttons.items()]
            carry_on = Option(_CARRY_ON, self._say("Carry on: it is harmless, or I dealt with it"))
            decision = self._ask(
                action,
                title,
                screen,
                asked,
                kind="choose",
                options=[*options[: limits.OPTIONS - 1], carry_on],
                args={"text": self._without_secrets(" / ".join(dict.fromkeys(said)))},
                highlight=[each.box for each in popups or hits],
                trigger="exception",
            )
            if not decision:
                return Outcome("declined", decision.summary, decision)
            if decision.choice == _CARRY_ON or shown is None:
                return Outcome("done", decision.summary, decision)
            outcome = self._carry_out(
                decision, shown, Action("click", aiming.pinned(buttons[decision.choice or ""]))
            )
            if outcome.status != "changed":
                break
            asked = self._again(fields, attempt, outcome.detail, shown)
        return outcome

    def verify(
        self, action: str, title: str, values: Mapping[str, Any], *, on: Sequence[Target] = (), **fields: Any
    ) -> Decision:
        """Data to verify: are these values, read at `on`, right? `args` has them as corrected."""
        return self._ask(
            action,
            title,
            self.desktop.settle(),
            fields,
            args=dict(values),
            editable=list(values),
            highlight=self._boxes(on),
            trigger="verification",
        )

    def fill(
        self,
        action: str,
        title: str,
        into: Target,
        *,
        secret: bool = False,
        watch: Sequence[Element | Box] | None = None,
        ignore: Sequence[Element | Box] = (),
        **fields: Any,
    ) -> Outcome:
        """Data to type: a person gives the text, such as a CAPTCHA's, and it goes into the field."""
        asked = fields
        for attempt in range(2, MOST_ASKS + 2):
            screen, window = self.desktop.settle(), self.desktop.permit(Action("type", into))
            field, _ = self._seen(into)
            aiming.require_field(self.desktop, field, window)
            secret = secret or field.role == "password"
            shown = Shown.of(self.desktop, screen, window, [field], watch, ignore)
            schema = {"type": "string", "title": field.label or title, "writeOnly": secret}
            decision = self._ask(
                action,
                title,
                screen,
                asked,
                kind="input",
                form={"type": "object", "properties": {"text": schema}, "required": ["text"]},
                highlight=[field.box],
                trigger="verification",
            )
            if not decision:
                return Outcome("declined", decision.summary, decision, field)
            text = decision.values["text"]
            if secret:
                self._secrets.append((text, window, field.box))
            outcome = self._carry_out(decision, shown, Action("type", aiming.pinned(field), text=text))
            if outcome.status != "changed":
                break
            into = aiming.find_again(self.desktop, field, window)
            if aiming.is_other(self.desktop, Action("type", into), field):
                break
            asked = self._again(fields, attempt, outcome.detail, shown)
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
        """A branch in the process: which way? `on` are the places that raise the question."""
        return self._ask(
            action,
            title,
            self.desktop.settle(),
            fields,
            kind="choose",
            options=list(options),
            highlight=self._boxes(on),
            trigger="branch",
        )

    def _boxes(self, targets: Sequence[Target]) -> list[Box]:
        return [self.desktop.locate(each).box for each in targets]

    def _seen(self, target: Target) -> tuple[Element, Window]:
        element = aiming.resolve(self.desktop, target)
        window = self.desktop.window_at(element.center) if element else None
        if element is None or window is None:
            raise DesktopError("No window is at that place. Give the box in the screenshot's pixels.")
        return element, window

    def _recall(self, screen: Screen, window: Window, element: Element, sought: str) -> Outcome | None:
        look = self.memory and self.memory.recognise(screen, window, element, sought)
        if not (self.memory and look):
            return None
        if look.fits:
            return self._recognised(_named(element, sought), sought)
        places = self.memory.search(screen, window, sought)
        if len(places) == 1:
            other, _ = self._seen(places[0])
            if (right := self.memory.recognise(screen, window, other, sought)) and right.fits:
                return self._recognised(_named(other, sought), sought)
        if look.label and not places:
            return Outcome(
                "declined", f"A person said that this is {look.label!r}.", None, _named(element, look.label)
            )
        return None

    def _recognised(self, element: Element, label: str) -> Outcome:
        detail = self._say("Recognised “{label}” from memory", label=label)
        if self._record:
            self._record.step(detail, self.screenshot(), [element.box])
        return Outcome("done", detail, element=element)


def _descendants(roots: Sequence[Element], elements: Sequence[Element]) -> list[Element]:
    """By the tree and not by place, since a dialog lies over buttons that are not its own."""
    family = {each.id for each in roots}
    found = []
    for each in elements:
        if each.parent in family:
            family.add(each.id)
            found.append(each)
    return found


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
