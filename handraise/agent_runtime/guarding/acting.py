"""Guarded actions: capture, ask, check that the screen still matches, act."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from msgspec.structs import replace

from handraise.agent_runtime.errors import Revoked
from handraise.agent_runtime.guarding.action import Action
from handraise.agent_runtime.guarding.asking import Asker, Question, is_about
from handraise.agent_runtime.guarding.corrections import Corrections, other_point
from handraise.agent_runtime.guarding.errors import (
    Aborted,
    ElementNotFound,
    GuiError,
    NotAllowed,
    ScreenChanged,
)
from handraise.agent_runtime.guarding.gui import OTHER_CONTENT, Shown
from handraise.agent_runtime.guarding.history import Undo
from handraise.agent_runtime.guarding.memory import ElementMemory
from handraise.agent_runtime.guarding.model import Element, Secret, Target
from handraise.agent_runtime.guarding.runner import until
from handraise.agent_runtime.protocol.decision import Decision
from handraise.model.form import as_text
from handraise.model.request import Option

ATTEMPTS = range(2, 5)  # three questions; each number names the one that would follow
MOST_FAILURES = 3

Expect = str | Callable[[], object] | None


@dataclass(frozen=True)
class Outcome:
    """True only if the status is "done"."""

    status: Literal["done", "declined", "changed", "failed", "gave_up"]
    detail: str = ""
    decision: Decision | None = None
    element: Element | None = None

    def __bool__(self) -> bool:
        return self.status == "done"


class Acting:
    def __init__(self, asker: Asker, memory: ElementMemory | None) -> None:
        self._asker, self._gui, self._say, self._memory = asker, asker.gui, asker.say, memory
        self._runner = asker.runner
        self._failures: Counter[str] = Counter()

    def act(self, action: str, title: str, gesture: Action, **options: Any) -> Outcome:
        if set(options.get("editable") or ()) - ({"value"} if gesture.kind == "type" else set()):
            raise GuiError("Only a typed value can be editable: no other edit would change what is done.")
        aim = gesture.target.label if isinstance(gesture.target, Element) else gesture.target
        identity = repr((action, title, gesture.kind, aim, gesture.keys, gesture.text, gesture.options))
        if self._failures[identity] >= MOST_FAILURES:
            return Outcome("gave_up", f"This failed {MOST_FAILURES} times, and nobody said to try again.")
        try:
            outcome = self._ask_and_act(action, title, gesture, **options)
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
        args: dict[str, Any] | Callable[[], dict[str, Any]] | None = None,
        watch: Sequence[Target] | None = None,
        ignore: Sequence[Target] = (),
        expect: Expect = None,
        undo: Undo | None = None,
        secret: bool = False,
        **fields: Any,
    ) -> Outcome:
        question = first = Question(action, title, fields)
        for attempt in ATTEMPTS:
            shown, aimed = self._gui.aim(gesture, watch, ignore)
            element, target = aimed.target, next(iter(shown.targets), None)
            assert element is None or isinstance(element, Element)
            acted_on = target if gesture.kind == "type" else element
            if acted_on and (why := acted_on.refuses(gesture.kind)):
                return Outcome("failed", why, element=acted_on)
            label, role = (target.label, target.role) if target else ("", "")
            own = {"element": label} | self._gui.arguments(aimed)
            is_secret = gesture.kind == "type" and (secret or bool(target and target.is_secret))
            if gesture.kind == "type":
                own["value"] = self._say("(secret)") if is_secret else gesture.text
            earlier = element.value if element and gesture.kind == "type" and not is_secret else None
            shown.observe()
            decision = self._asker.ask(
                question,
                shown,
                args=(self._runner.finish(args()) if callable(args) else args or {}) | own,
                before={} if earlier is None else {"value": self._asker.without_secrets(earlier)},
                suggested=label or None,  # the label that a yes confirms
                signals={"gesture": gesture.kind, "role": role, "asked_again": question is not first},
            )
            if decision.edited:  # and so a second question proposes it
                gesture, aimed = (replace(each, text=decision.args["value"]) for each in (gesture, aimed))
            pointed = (point := other_point(decision, element)) and self._gui.pointed(point)
            if element:
                sought = getattr(gesture.target, "label", "") or label
                Corrections(self._memory, shown, sought).keep_correction(decision, element, pointed)
            if pointed and decision.status != "rejected":
                # Another element is another action, which the rules have not seen yet.
                gesture = replace(gesture, target=pointed)
                outcome = Outcome("changed", self._say("A person pointed at another element."), decision)
            elif not decision:
                return Outcome("declined", decision.summary, decision, element)
            else:
                if is_secret and target and target.role != "password" and (text := as_text(aimed.text)):
                    self._asker.secrets.append(Secret(text, shown.window, target.box))  # it shows as typed
                outcome = self.carry_out(decision, shown, aimed, expect, undo)
                if outcome.status != "changed":
                    return outcome
                found = element and shown.find_again(element)
                # With nobody watching, another element in the target's place is never taken for it.
                if not decision._was_seen and not (found and found.label == label):
                    return outcome
                gesture = replace(gesture, target=found)
            question = self._asker.again(first, attempt, outcome.detail, shown)
        return outcome

    def carry_out(
        self, yes: Decision, shown: Shown, gesture: Action, expect: Expect = None, undo: Undo | None = None
    ) -> Outcome:
        element = gesture.target if isinstance(gesture.target, Element) else None
        try:
            with self._runner.enter(yes.claim()) as claim:
                self._asker.require_screen()
                if (
                    change := shown.change(gesture, seen=yes._was_seen)
                    if is_about(yes, shown)
                    else OTHER_CONTENT
                ):
                    raise ScreenChanged(change)
                claim.detail = self._gui.perform(gesture, shown, undo)
                self._require_effect(expect)
            outcome = Outcome("done", claim.detail, yes, element)
        except ScreenChanged as change:
            outcome = Outcome("changed", self._say(str(change)), yes, element)
        except Revoked as revoked:
            return Outcome("declined", revoked.detail, None, element)
        except (NotAllowed, Aborted):
            raise
        except GuiError as error:
            outcome = Outcome("failed", str(error), yes, element)
        self._asker.report(bool(outcome), outcome.detail)
        return outcome

    def _require_effect(self, expect: Expect) -> None:
        if isinstance(expect, str):
            if not until(lambda: self._gui.shows(expect), self._gui.patience, self._runner.sleep):
                raise GuiError(f"The action was made, but {expect!r} did not appear.")
        elif expect and not until(
            lambda: self._runner.finish(expect()), self._gui.patience, self._runner.sleep
        ):
            raise GuiError("The action was made, but what was expected did not happen.")

    def _count_failure(self, identity: str, action: str, title: str, outcome: Outcome) -> Outcome:
        self._failures[identity] += 1
        if self._failures[identity] < MOST_FAILURES:
            return outcome
        title = self._say("Failed {count} times: {title}", count=MOST_FAILURES, title=title)
        decision = self._asker.ask(
            Question("desktop.stuck", title, {"args": {"action": action}, "reasoning": outcome.detail}),
            self._gui.look(),
            kind="choose",
            options=[
                Option("retry", self._say("Try again")),
                Option("done", self._say("I did it by hand")),
                Option("give_up", self._say("Give up on it")),
            ],
            trigger="exception",
            highlight=[outcome.element.box] if outcome.element else [],
        )
        if not decision or decision.choice == "give_up":
            return Outcome("gave_up", f"{outcome.detail} {decision.summary}", decision, outcome.element)
        del self._failures[identity]
        if decision.choice == "done":
            return Outcome("done", f"A person did it by hand. {decision.summary}", decision, outcome.element)
        return Outcome("failed", f"{outcome.detail} Try again. {decision.summary}", decision, outcome.element)
