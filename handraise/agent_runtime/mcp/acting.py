"""Tools that act. Each one is a request, whose name, title and arguments the server writes itself."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from handraise.agent_runtime.desktop.guard import Guard
from handraise.agent_runtime.errors import HandraiseError
from handraise.agent_runtime.guarding.acting import Outcome
from handraise.agent_runtime.guarding.action import Action
from handraise.agent_runtime.guarding.asking import TITLES, Question
from handraise.agent_runtime.guarding.errors import GuiError
from handraise.agent_runtime.mcp.human import FILL
from handraise.agent_runtime.mcp.jobs import Jobs
from handraise.agent_runtime.mcp.observing import for_model
from handraise.agent_runtime.mcp.replies import WAIT, Reply, Wait, add_tool

Place = Annotated[str | tuple[int, int], Field(description="An id from list_elements, or a point [x, y].")]
Why = Annotated[str, Field(description="What this step is for, in a sentence. The approver reads it.")]
Confidence = Annotated[float | None, Field(ge=0, le=1, description="How sure you are that this is right.")]
Expect = Annotated[str | None, Field(description="Text that appears if the action works.")]


def add_acting_tools(server: MCPServer, guard: Guard, jobs: Jobs) -> None:
    desktop = guard.desktop

    def start(work: Callable[[], Outcome], seconds: float, proposed: object = None) -> Reply:
        def job() -> Reply:
            try:
                outcome = work()
            except HandraiseError as error:  # here, since it may surface in get_human_feedback
                raise ToolError(for_model(guard, str(error))) from None
            reply: Reply = {"status": outcome.status, "message": for_model(guard, outcome.detail)}
            if (decision := outcome.decision) is not None:
                reply |= {"decision": decision.summary, "instructions": decision.instructions}
                # The edit may have been made in an earlier question than the last.
                typed = decision.args.get("value", proposed)
                if outcome and typed not in (proposed, guard.asker.say("(secret)")):
                    reply["typed"] = for_model(guard, str(typed))
            if outcome and outcome.element:
                reply["element"] = {
                    "label": for_model(guard, outcome.element.label),
                    "box": outcome.element.box,
                }
            return {name: value for name, value in reply.items() if value or name == "typed"}

        return jobs.start(job, seconds)

    def act(gesture: Action, why: str, seconds: float, **options: Any) -> Reply:
        name, title = f"desktop.{gesture.kind}", guard.asker.say(TITLES[gesture.kind])
        return start(lambda: guard.act(name, title, gesture, reasoning=why, **options), seconds, gesture.text)

    def click(
        target: Place,
        why: Why,
        kind: Literal["click", "double_click", "right_click"] = "click",
        expect: Expect = None,
        confidence: Confidence = None,
        wait_seconds: Wait = WAIT,
    ) -> Reply:
        """Click. Like every action it may wait for a person, and has happened only when status is "done"."""
        return act(Action(kind, target), why, wait_seconds, expect=expect, confidence=confidence)

    def type_text(
        text: str,
        why: Why,
        into: Place | None = None,
        confidence: Confidence = None,
        wait_seconds: Wait = WAIT,
    ) -> Reply:
        """Replace the content of the field `into`, or insert at the caret. A person may edit the text."""
        return act(
            Action("type", into, text=text), why, wait_seconds, editable=["value"], confidence=confidence
        )

    def press_keys(
        keys: str, why: Why, expect: Expect = None, confidence: Confidence = None, wait_seconds: Wait = WAIT
    ) -> Reply:
        """Press one key or chord in the foreground window, such as enter, tab or ctrl+s."""
        return act(Action("press", keys=keys), why, wait_seconds, expect=expect, confidence=confidence)

    def scroll(at: Place, down: int, why: Why, wait_seconds: Wait = WAIT) -> Reply:
        """Turn the wheel by `down` notches. A negative number scrolls up."""
        return act(Action("scroll", at, down=down), why, wait_seconds)

    def drag(
        target: Place, to: Place, why: Why, confidence: Confidence = None, wait_seconds: Wait = WAIT
    ) -> Reply:
        """Drag with the left button."""
        return act(Action("drag", target, to=to), why, wait_seconds, confidence=confidence)

    def undo_last_action(why: Why, wait_seconds: Wait = WAIT) -> Reply:
        """Put back a field's earlier value, or scroll back. A click cannot be undone."""

        def undo() -> Outcome:
            if desktop.undoable is None:
                return Outcome("failed", desktop.undo_last_action().detail)
            title, fields = (
                guard.asker.say("Undo this?"),
                {"args": {"undo": desktop.undoable}, "reasoning": why},
            )
            decision = guard.asker.ask(Question("desktop.undo", title, fields), guard.asker.gui.look())
            if not decision:
                return Outcome("declined", decision.summary, decision)
            with decision.claim():
                if not (undone := guard.undo()):
                    raise GuiError(undone.detail)
            return Outcome("done", undone.detail, decision)

        return start(undo, wait_seconds)

    def ask_human_to_type(
        question: str, into: Place, secret: bool = True, wait_seconds: Wait = WAIT
    ) -> Reply:
        """A person supplies a CAPTCHA, a one-time code or a password. It is typed without you seeing."""
        return start(lambda: guard.fill(FILL, question, into, secret=secret), wait_seconds)

    def ask_human_to_pick(
        question: str,
        candidates: list[Place],
        label: Annotated[str, Field(description="Name the control if it is the same one every time.")] = "",
        wait_seconds: Wait = WAIT,
    ) -> Reply:
        """Have a person say which of several elements is the right one. Nothing is clicked."""
        guard.asker.require_screen()
        elements = [desktop.locate(each) for each in candidates]
        return start(lambda: guard.pick("desktop.pick", question, elements, label=label), wait_seconds)

    def ask_human_to_take_over(
        question: Annotated[str, Field(description="What the person should do, in one line.")],
        until: Annotated[str | None, Field(description="Text that appears once it is done.")] = None,
        wait_seconds: Wait = WAIT,
    ) -> Reply:
        """A person works the screen: a sign-in, a slider, a hard widget. You see nothing meanwhile."""
        return start(lambda: guard.take_over("desktop.take_over", question, until=until), wait_seconds)

    tools = (
        click,
        type_text,
        press_keys,
        scroll,
        drag,
        undo_last_action,
        ask_human_to_type,
        ask_human_to_pick,
        ask_human_to_take_over,
    )
    for tool in tools:
        # An error may quote a label or a window's title.
        add_tool(server, tool, only_asks=tool is ask_human_to_pick, redact=partial(for_model, guard))
