"""Guarded actions: capture, ask, check that the screen still matches, act."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

from msgspec.structs import replace

from handraise.agent_runtime.desktop import aiming
from handraise.agent_runtime.desktop.action import Action
from handraise.agent_runtime.desktop.asking import Asking, is_about
from handraise.agent_runtime.desktop.desktop import Undo
from handraise.agent_runtime.desktop.errors import Aborted, DesktopError, ElementNotFound, NotAllowed
from handraise.agent_runtime.desktop.model import Element, Screen, Target, Window, fold
from handraise.agent_runtime.desktop.shown import OTHER_CONTENT, Shown
from handraise.agent_runtime.desktop.waiting import until
from handraise.agent_runtime.protocol.decision import Decision
from handraise.core.request import Box, Option

MOST_ASKS = 3
MOST_FAILURES = 3
_CALM = 1.5  # seconds for a tooltip or a transition to go away

Expect = str | Callable[[], object]


@dataclass(frozen=True)
class Outcome:
    """True only if the status is "done"."""

    status: Literal["done", "declined", "changed", "failed", "gave_up"]
    detail: str = ""
    decision: Decision | None = None
    element: Element | None = None

    def __bool__(self) -> bool:
        return self.status == "done"


class ScreenChanged(Exception):
    """Ends a claim as failed, so that the record says why an approval was not used."""


class Guarding(Asking):
    @cached_property
    def _failures(self) -> Counter[str]:
        return Counter()

    def click(self, action: str, title: str, target: Target, **options: Any) -> Outcome:
        return self.act(action, title, Action("click", target), **options)

    def type(
        self,
        action: str,
        title: str,
        value: str | int | Decimal,
        *,
        into: Target | None = None,
        **options: Any,
    ) -> Outcome:
        """With editable=["value"], what is typed is the value after a person's edit."""
        return self.act(action, title, Action("type", into, text=value), **options)

    def act(
        self,
        action: str,
        title: str,
        gesture: Action,
        *,
        args: dict[str, Any] | Callable[[], dict[str, Any]] | None = None,
        watch: Sequence[Element | Box] | None = None,
        ignore: Sequence[Element | Box] = (),
        expect: Expect | None = None,
        undo: Undo | None = None,
        **fields: Any,
    ) -> Outcome:
        """Do `gesture` on a yes, unless the screen has changed since the question; then ask again."""
        if set(fields.get("editable") or ()) - ({"value"} if gesture.kind == "type" else set()):
            raise DesktopError("Only a typed value can be editable: no other edit would change what is done.")
        read_args = args if callable(args) else lambda: args or {}
        aim = gesture.target.label if isinstance(gesture.target, Element) else gesture.target
        identity = repr((action, title, gesture.kind, aim, gesture.keys, gesture.text))
        if self._failures[identity] >= MOST_FAILURES:
            return Outcome("gave_up", f"This failed {MOST_FAILURES} times, and nobody said to try again.")
        try:
            outcome = self._ask_and_act(
                action, title, gesture, read_args, (watch, ignore), expect, undo, fields
            )
        except ElementNotFound as error:
            outcome = Outcome("failed", str(error))
        if outcome.status == "failed":
            return self._count_failure(identity, action, title, outcome)
        if outcome:
            del self._failures[identity]
        return outcome

    def _ask_and_act(
        self,
        action: str,
        title: str,
        gesture: Action,
        read_args: Callable[[], dict[str, Any]],
        areas: tuple[Sequence[Element | Box] | None, Sequence[Element | Box]],
        expect: Expect | None,
        undo: Undo | None,
        fields: dict[str, Any],
    ) -> Outcome:
        asked = fields
        for attempt in range(2, MOST_ASKS + 2):
            screen, window = self.desktop.settle(), self.desktop.permit(gesture)
            element, drop = (aiming.resolve(self.desktop, place) for place in (gesture.target, gesture.to))
            if element and not element.enabled:
                return Outcome("failed", f"{element.label!r} is disabled.", element=element)
            if element and gesture.kind == "type":
                aiming.require_field(self.desktop, element, window)
            target = element or aiming.focused(self.desktop, window)
            shown = Shown.of(self.desktop, screen, window, [each for each in (target, drop) if each], *areas)
            own = self._own_args(gesture, target, drop)
            predicted = getattr(gesture.target, "label", "") or own["element"]
            decision = self._ask(
                action,
                title,
                screen,
                asked,
                args=read_args() | own,
                before={"value": self._without_secrets(element.value)}
                if gesture.kind == "type" and element and element.value is not None
                else {},
                highlight=[each.box for each in shown.targets],
                suggested=own["element"] or None,  # the label that a yes confirms
                signals=_signals(gesture, window, target) | {"asked_again": asked is not fields},
            )
            self._learn(decision, screen, window, element, predicted)
            if (point := aiming.other_point(decision, element)) and decision.status != "rejected":
                # Another element is another action, which the rules have not seen yet.
                gesture = replace(gesture, target=aiming.pointed(self.desktop, point))
                outcome = Outcome("changed", self._say("A person pointed at another element."), decision)
            elif not decision:
                return Outcome("declined", decision.summary, decision, element)
            else:
                text = decision.args["value"] if decision.edited else gesture.text
                final = replace(gesture, target=aiming.pinned(element), to=aiming.pinned(drop), text=text)
                outcome = self._carry_out(decision, shown, final, expect, undo)
                if outcome.status != "changed":
                    return outcome
                gesture = replace(
                    gesture, target=element and aiming.find_again(self.desktop, element, window)
                )
                # With nobody watching, another element in the target's place is never taken for it.
                if not decision.by and aiming.is_other(self.desktop, gesture, element):
                    return outcome
            asked = self._again(fields, attempt, outcome.detail, shown)
        return outcome

    def _again(self, fields: dict[str, Any], attempt: int, why: str, shown: Shown) -> dict[str, Any]:
        differences = self._without_secrets(shown.differences(self.desktop.elements(shown.window, ocr=False)))
        return fields | {
            "key": fields.get("key") and f"{fields['key']}#{attempt}",
            "confidence": None,  # it was about the earlier screen
            "context": {self._say("Asked again"): f"{why} {differences}".strip()}
            | (fields.get("context") or {}),
        }

    def _carry_out(
        self,
        decision: Decision,
        shown: Shown,
        gesture: Action,
        expect: Expect | None = None,
        undo: Undo | None = None,
    ) -> Outcome:
        element = gesture.target if isinstance(gesture.target, Element) else None
        try:
            with decision.claim() as claim:
                self._require_unchanged(decision, shown, gesture)
                claim.detail = self.desktop.perform(gesture, undo=undo).last_action or ""
                self._require_effect(expect)
            outcome = Outcome("done", claim.detail, decision, element)
        except ScreenChanged as change:
            outcome = Outcome("changed", self._say(str(change)), decision, element)
        except (NotAllowed, Aborted):
            raise
        except DesktopError as error:
            outcome = Outcome("failed", str(error), decision, element)
        if self._record:
            self._record.result(bool(outcome), outcome.detail)
        if self._task and outcome:
            self._task.step(outcome.detail)
        return outcome

    def _require_unchanged(self, decision: Decision, shown: Shown, gesture: Action) -> None:
        if not is_about(decision, shown.screen):
            raise ScreenChanged(OTHER_CONTENT)
        change: str | None = None

        def holds() -> bool:
            nonlocal change
            if gesture.target is None and shown.targets:
                focus = aiming.focused(self.desktop, shown.window)
                if focus is None or focus.id != shown.targets[0].id:
                    change = OTHER_CONTENT
                    return False
            change = shown.change(self.desktop, seen=bool(decision.by))
            return change is None

        # The overlay takes a moment to learn of an answer that was given elsewhere.
        if not until(holds, _CALM + (self.desktop.patience if self.desktop.capture().hidden else 0)):
            raise ScreenChanged(change)

    def _require_effect(self, expect: Expect | None) -> None:
        if isinstance(expect, str):
            if self.desktop.wait_for(expect) is None:
                raise DesktopError(f"The action was made, but {expect!r} did not appear.")
        elif expect and not until(expect, self.desktop.patience):
            raise DesktopError("The action was made, but what was expected did not happen.")

    def _count_failure(self, identity: str, action: str, title: str, outcome: Outcome) -> Outcome:
        self._failures[identity] += 1
        if self._failures[identity] < MOST_FAILURES:
            return outcome
        labels = {
            "retry": self._say("Try again"),
            "done": self._say("I did it by hand"),
            "give_up": self._say("Give up on it"),
        }
        decision = self._ask(
            "desktop.stuck",
            self._say("Failed {count} times: {title}", count=MOST_FAILURES, title=title),
            self.desktop.settle(),
            {},
            kind="choose",
            options=[Option(id, label) for id, label in labels.items()],
            args={"action": action},
            reasoning=outcome.detail,
            trigger="exception",
            highlight=[outcome.element.box] if outcome.element else [],
        )
        if not decision or decision.choice == "give_up":
            return Outcome("gave_up", f"{outcome.detail} {decision.summary}", decision, outcome.element)
        del self._failures[identity]
        if decision.choice == "done":
            return Outcome("done", f"A person did it by hand. {decision.summary}", decision, outcome.element)
        return Outcome("failed", f"{outcome.detail} Try again. {decision.summary}", decision, outcome.element)

    def _own_args(self, gesture: Action, target: Element | None, drop: Element | None) -> dict[str, Any]:
        args: dict[str, Any] = {"element": target.label if target else ""}
        if gesture.kind == "type":
            args["value"] = self._say("(secret)") if target and target.role == "password" else gesture.text
        elif gesture.kind == "press":
            args["keys"] = "+".join(self.desktop._hands.chord(gesture.keys))
        elif gesture.kind == "scroll":
            args["down"] = gesture.down
        elif drop:
            args["to"] = drop.label or str(drop.center)
        return args

    def _learn(
        self, decision: Decision, screen: Screen, window: Window, element: Element | None, sought: str
    ) -> None:
        """Keep a person's correction. A plain yes or no to an action says nothing of what an element is."""
        correction = decision.correction
        if not (element and sought and correction):
            return
        if point := aiming.other_point(decision, element):
            self._keep(decision, screen, window, element, sought, "", False)
            self._keep(decision, screen, window, aiming.pointed(self.desktop, point), sought, sought, True)
        elif label := correction.label:
            self._keep(decision, screen, window, element, sought, label, fold(label) == fold(sought))

    def _keep(
        self,
        decision: Decision,
        screen: Screen,
        window: Window,
        element: Element,
        sought: str,
        label: str,
        fits: bool,
    ) -> None:
        # Only what a person said of this very capture: a rule's answer is the agent's own guess.
        if self.memory and decision.by and is_about(decision, screen):
            self.memory.remember(
                screen, window, element, sought=sought, label=label, fits=fits, by=decision.by
            )


def _signals(gesture: Action, window: Window, target: Element | None) -> dict[str, Any]:
    return {
        "gesture": gesture.kind,
        "app": window.app,
        "window": window.title,
        "role": target.role if target else "",
    }
