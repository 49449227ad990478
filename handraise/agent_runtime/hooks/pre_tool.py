"""From a tool call to its verdict. Anything but a yes or an abstention is a denial with a reason."""

import os
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

from msgspec.structs import replace

from handraise.agent_runtime.hooks import notes
from handraise.agent_runtime.hooks.actions import Denied, Workplace
from handraise.agent_runtime.hooks.client import CodingAgent, ToolCall, Turn, Verdict
from handraise.agent_runtime.hooks.clients import guarded
from handraise.agent_runtime.hooks.clients.common import DIALOGS
from handraise.agent_runtime.hooks.interrupts import withdrawn_if_killed
from handraise.agent_runtime.hooks.settings import connection_file, connection_of
from handraise.agent_runtime.transports.one_shot import OneShot
from handraise.model.request import RANDOM_KEY, Request


def workplace(turn: Turn) -> Workplace:
    return Workplace(turn.call.cwd, turn.agent.project(), guarded(connection_file(turn.agent, turn.options)))


def in_session(request: Request, agent: CodingAgent, call: ToolCall, seconds: float) -> Request:
    is_explained = request.action in ("shell", "file.write") and isinstance(call.tool_input, dict)
    given = call.tool_input if is_explained else {}
    return replace(
        request,
        reasoning=str(given.get("description") or given.get("instruction") or "")[:2000],
        signals=request.signals | {"client": agent.name, "tool": call.tool_name},
        task=f"{agent.name}-{call.session_id}",
        key=RANDOM_KEY + os.urandom(16).hex(),
        timeout=max(round(seconds, 1), 0.1),
        on_timeout="expire",
        can_abstain=True,
    )


def verdict_on(turn: Turn) -> Verdict:
    agent, call, place = turn.agent, turn.call, workplace(turn)
    try:
        described = agent.describe(call, place)
    except (AttributeError, KeyError, TypeError) as error:
        raise Denied(
            f"The input of {call.tool_name} is not as {agent.label} sends it ({error})."
            " Call it again with the fields and types of its schema."
        ) from None
    requests = [in_session(each, agent, call, turn.deadline - time.monotonic()) for each in described]
    with withdrawn_if_killed(requests, connection_of(agent, turn.options)):
        verdict = _at_once(turn, requests) or _in_time(
            turn, requests, lambda: agent.describe(call, place) == described
        )
    if verdict.note and agent.note_event:
        notes.leave_note(turn, verdict.note)
    return verdict._replace(allowed=None) if verdict.allowed and call.tool_name in DIALOGS else verdict


def _at_once(turn: Turn, requests: list[Request]) -> Verdict | None:
    """For most calls a rule or a grant has the answer, and loading the SDK would double the wait.

    With any other outcome the SDK sends the request again, and so rejoins it by its key.
    """
    if len(requests) != 1 or requests[0].attachment is not None:
        return None
    with closing(OneShot(*connection_of(turn.agent, turn.options))) as service:
        view: dict[str, Any] = service.post("submit", "", requests[0]) or {}
        decision = view.get("decision") or {}
        if decision.get("status") == "abstained":
            return Verdict(None, "")
        if decision.get("status") != "approved" or decision["instructions"]:
            return None
        if decision["via"] == "rule":
            return Verdict(True, "Approved by a rule.")
        if decision["via"] != "grant" or not service.post("claim", view["id"], {}):
            return None
        service.post("result", view["id"], {"ok": True, "detail": notes.handed(turn.agent)})
        return Verdict(True, f"Approved by a grant of {decision['by'][0]}.")


def _in_time(turn: Turn, requests: list[Request], is_unchanged: Callable[[], bool]) -> Verdict:
    from handraise.agent_runtime.hooks import waiting

    may_leave = turn.options.reads_when_down and all(e.signals["effects"] == ["read"] for e in requests)
    try:
        decisions = waiting.decisions_on(turn, requests, 0.1 if may_leave else waiting.OUTAGE_SECONDS)
    except waiting.NeverAsked:
        if may_leave:
            return Verdict(None, "")
        raise
    last = decisions[-1]
    if not last and last.status != "abstained":
        raise Denied("\n".join(filter(None, [last.summary, last.instructions])))
    if given := [each for each in decisions if each.by]:  # a rule's yes was judged a moment ago
        if not is_unchanged():
            raise Denied(
                "A file or a link changed while this waited, so the approval is not for it. Try again."
            )
        waiting.hand_over(turn, given, shows_output=shows_output(requests) if turn.options.relay else None)
    words = [each.summary for each in decisions if each.feedback or each.notes]
    note = "\n".join(filter(None, [*dict.fromkeys(words), last.instructions]))
    return Verdict(True if all(decisions) else None, last.summary, note)


def shows_output(requests: list[Request]) -> bool:
    """What a command prints goes on its card, unless that may be a secret."""
    return all(each.action == "shell" and "secret" not in each.signals["effects"] for each in requests)
