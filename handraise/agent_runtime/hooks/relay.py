"""Sends a client's own prompts, questions, plans and "finished" to the developer, and the answer back in.

With no answer these say nothing, so the terminal still decides.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from handraise.agent_runtime.hooks import notes, pre_tool, waiting
from handraise.agent_runtime.hooks.actions import fitted
from handraise.agent_runtime.hooks.client import Turn, Verdict
from handraise.agent_runtime.hooks.clients.common import DIALOGS
from handraise.agent_runtime.hooks.interrupts import withdrawn_if_killed
from handraise.agent_runtime.hooks.settings import REPLY_SECONDS, connection_of
from handraise.agent_runtime.protocol import flows
from handraise.agent_runtime.protocol.decision import Decision
from handraise.agent_runtime.protocol.session import run
from handraise.model.request import Option, Request

_OTHER = "other"
_MESSAGE_LENGTH = 4000

# Takes a file, whose going means that the terminal has answered.
Watch = Callable[[Path], None]


def _in_session(turn: Turn, request: Request, seconds: float | None = None) -> Request:
    request = replace(request, signals=request.signals | {"relay": request.action.removeprefix("relay.")})
    return pre_tool.in_session(request, turn.agent, turn.call, seconds or turn.deadline - time.monotonic())


def _asked(turn: Turn, requests: list[Request], watch: Watch, seconds: float | None = None) -> list[Decision]:
    watch(notes.mark_waiting(turn))
    requests = [_in_session(turn, each, seconds) for each in requests]
    with withdrawn_if_killed(requests, connection_of(turn.agent, turn.options)):
        return waiting.decisions_on(turn, requests)


def _project(turn: Turn) -> str:
    return Path(turn.agent.project() or turn.call.cwd).name


def prompt(turn: Turn, watch: Watch) -> object:
    call, shows_output = turn.call, None
    behaviour: dict[str, Any] = {"behavior": "allow"}
    if call.tool_name in DIALOGS and not turn.agent.relay.answers_dialogs:
        return None
    if call.tool_name == "AskUserQuestion":
        decisions = _asked(turn, _questions(turn), watch)
        behaviour["updatedInput"] = call.tool_input | {"answers": _answers(turn, decisions)}
    elif call.tool_name == "ExitPlanMode":
        args, attachment = fitted({"plan": call.tool_input.get("plan") or ""})
        title = f"Go ahead with this plan for {_project(turn)}?"
        decisions = _asked(turn, [Request("relay.plan", title, args=args, attachment=attachment)], watch)
        # A bare yes is ignored. In the default mode, each later prompt still appears.
        mode = {"type": "setMode", "mode": "default", "destination": "session"}
        behaviour |= {"updatedInput": call.tool_input, "updatedPermissions": [mode]}
    else:
        place = pre_tool.workplace(turn)
        calls = turn.agent.describe(call, place)
        decisions = _asked(turn, [_as_prompt(turn, each) for each in calls], watch)
        if all(decisions) and turn.agent.describe(call, place) != calls:
            return None
        shows_output = pre_tool.shows_output(calls)
    if all(decisions):
        waiting.hand_over(turn, decisions, shows_output=shows_output)
    elif decisions[-1].status in ("rejected", "returned"):
        behaviour = {"behavior": "deny", "message": decisions[-1].summary}
    else:
        return None
    return {"hookSpecificOutput": {"hookEventName": call.hook_event_name, "decision": behaviour}}


def _as_prompt(turn: Turn, call: Request) -> Request:
    """Without the signals of a call, so that no rule for calls answers a prompt that a developer wanted."""
    given = turn.call.tool_input if isinstance(turn.call.tool_input, dict) else {}
    why = {"reason": str(given["description"])[:2000]} if given.get("description") else {}
    return replace(
        call,
        action="relay.prompt",
        title=f"{turn.agent.label} asks: {call.title}",
        signals={"own_settings": call.signals["own_settings"]},
        context=why,
    )


def question(turn: Turn, watch: Watch) -> Verdict:
    """For a client that takes an answer only as the reason why its own tool was stopped."""
    decisions = _asked(turn, _questions(turn), watch)
    if not all(decisions):
        is_refused = decisions[-1].status in ("rejected", "returned")
        return Verdict(False if is_refused else None, decisions[-1].summary)
    waiting.hand_over(turn, decisions)
    lines = [f"{text} {answer}" for text, answer in _answers(turn, decisions).items()]
    return Verdict(False, "\n".join(["This is no error. The user has answered from elsewhere:", *lines]))


def _asked_in(turn: Turn) -> list[dict[str, Any]]:
    """In Claude Code's shape. Codex's current models give a `title`, and options that are bare labels."""
    return [
        asked
        | {
            "question": asked.get("question") or asked["title"],
            "options": [{"label": e} if isinstance(e, str) else e for e in asked.get("options") or ()],
        }
        for asked in turn.call.tool_input["questions"]
    ]


def _labels(asked: dict[str, Any]) -> list[str]:
    return [each["label"] for each in asked.get("options") or ()] or ["Yes", "No"] * (
        asked.get("type") == "yesno"
    )


def _questions(turn: Turn) -> list[Request]:
    requests = []
    for asked in _asked_in(turn):
        labels = _labels(asked)
        context = {e["label"]: e["description"] for e in asked.get("options") or () if e.get("description")}
        request = Request("relay.question", asked["question"], context=context, risk="low")
        if labels and not (asked.get("multiSelect") or asked.get("multiple")):
            options: list[str | Option] = [Option(str(n), label) for n, label in enumerate(labels, 1)]
            options.append(Option(_OTHER, "Something else", needs_text=True))
            requests.append(replace(request, kind="choose", options=options))
            continue
        fields = {f"pick{n}": {"type": "boolean", "title": label} for n, label in enumerate(labels, 1)}
        fields[_OTHER] = {"type": "string", "title": "Something else" if labels else "Answer"}
        form = {"type": "object", "properties": fields, "required": [] if labels else [_OTHER]}
        requests.append(replace(request, kind="input", form=form))
    return requests


def _answers(turn: Turn, decisions: list[Decision]) -> dict[str, str]:
    answers = {}
    for asked, decision in zip(_asked_in(turn), decisions, strict=False):
        values = decision.values or {f"pick{decision.choice}": True}
        picked = [label for n, label in enumerate(_labels(asked), 1) if values.get(f"pick{n}")]
        answers[asked["question"]] = ", ".join(filter(None, [*picked, values.get(_OTHER), decision.feedback]))
    return answers


def reply_seconds(turn: Turn) -> float:
    return REPLY_SECONDS if turn.agent.relay.waits_aside else turn.options.hold


def finished(turn: Turn, watch: Watch) -> object:
    call = turn.call
    notes.end_waits(turn)
    if call.background_tasks:  # It has only paused.
        return None
    message = (call.last_assistant_message or call.prompt_response or "").strip()
    message = message if len(message) <= _MESSAGE_LENGTH else f"{message[:_MESSAGE_LENGTH]}…"
    title = f"{turn.agent.label} has finished in {_project(turn)}"
    notice = Request("relay.finished", title, "notify", {"message": message} if message else {}, risk="low")
    if not (seconds := reply_seconds(turn)):
        run(flows.submit(waiting.session_of(turn), _in_session(turn, notice)))
        return None
    form = {
        "type": "object",
        "properties": {"reply": {"type": "string", "title": "Reply"}},
        "required": ["reply"],
    }
    [decision] = _asked(turn, [replace(notice, kind="input", form=form)], watch, seconds)
    if not decision:
        return None
    waiting.hand_over(turn, [decision])
    return turn.agent.relay.carry_on(
        f"{decision.by[-1]} replies to your last message: {decision.values['reply']}"
    )
