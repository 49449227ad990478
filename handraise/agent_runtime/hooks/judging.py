"""From a hook's input to its answer. Anything but a yes is a denial with a reason, and in time."""

import os
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

import handraise
from handraise.agent_runtime.errors import HandraiseError, Revoked
from handraise.agent_runtime.hooks.actions import Denied, Workplace
from handraise.agent_runtime.hooks.client import CodingAgent, ToolCall
from handraise.agent_runtime.hooks.settings import Connection, read_connection
from handraise.agent_runtime.protocol import flows
from handraise.agent_runtime.protocol.attendance import catch_endings
from handraise.agent_runtime.protocol.decision import Decision
from handraise.agent_runtime.protocol.session import Session, locate, run
from handraise.core import exact_json
from handraise.core.problem import Problem
from handraise.core.request import Request

_OUTAGE_SECONDS = 5  # enough for a restart; after that the model had better hear of it
_OVERTIME_SECONDS = 3


class Verdict(NamedTuple):
    allowed: bool
    reason: str


def judge(agent: CodingAgent, seconds: float, connection: Path | None) -> Verdict:
    """In a thread, so that nothing it waits for can make the answer late: a late hook lets the call run."""
    verdict: Future[Verdict] = Future()

    def work() -> None:
        try:
            verdict.set_result(Verdict(True, _approval(agent, time.monotonic() + seconds, connection)))
        except (Denied, Revoked) as denial:
            verdict.set_result(Verdict(False, str(denial)))
        except (HandraiseError, Problem) as error:
            verdict.set_result(Verdict(False, f"Nobody has approved this. {error}"))
        except BaseException as error:
            cause = f"{type(error).__name__}: {error}"
            verdict.set_result(Verdict(False, f"Nobody has approved this: the hook failed ({cause})."))

    catch_endings()
    threading.Thread(target=work, daemon=True).start()
    try:
        return verdict.result(seconds + _OVERTIME_SECONDS)
    except TimeoutError:
        return Verdict(
            False, f"No decision came within {seconds:g} s. Nobody refused this, and it is not approved."
        )


def _read_call(agent: CodingAgent) -> ToolCall:
    # Not sys.stdin, whose lock would stop the interpreter from ending while this thread still waits.
    data = b"".join(iter(lambda: os.read(0, 1 << 20), b""))
    try:
        call = exact_json.parse(data.removeprefix(b"\xef\xbb\xbf"), ToolCall)
    except Problem as problem:
        raise Denied(f"The hook's input is not a tool call of {agent.label}. {problem}") from None
    if call.hook_event_name != agent.event:
        raise Denied(f"`handraise hook {agent.name}` is for {agent.event}, not {call.hook_event_name}.")
    return call


def _approval(agent: CodingAgent, deadline: float, connection: Path | None) -> str:
    call = _read_call(agent)
    own = [agent.home(), Path(handraise.__file__).parent]
    own += [Path(sys.prefix)] if sys.prefix != sys.base_prefix else []
    place = Workplace(call.cwd, agent.project(), connection, own)
    requests = agent.describe(call, place)
    url, token = read_connection(connection) if connection else Connection()
    session = Session(*locate(url, token, None), patience=_OUTAGE_SECONDS, quiet=True)
    left = max(round(deadline - time.monotonic(), 1), 0.1)
    decisions = _all_approved(session, [_in_session(each, agent, call, left) for each in requests])
    if any(each.by for each in decisions) and agent.describe(call, place) != requests:
        raise Denied("A file or a link changed while this waited, so the approval is not for it. Try again.")
    for decision in (each for each in decisions if each.by):  # a rule's yes was judged a moment ago
        with decision.claim() as claim:
            claim.detail = f"Handed to {agent.label}."
    return "\n".join(filter(None, [decisions[-1].summary, decisions[-1].instructions]))


def _in_session(request: Request, agent: CodingAgent, call: ToolCall, seconds: float) -> Request:
    given = call.tool_input if request.action in ("shell", "file.write") else {}
    return replace(
        request,
        reasoning=str(given.get("description") or given.get("instruction") or "")[:2000],
        signals=request.signals | {"client": agent.name, "tool": call.tool_name},
        task=f"{agent.name}-{call.session_id}",
        timeout=seconds,
        on_timeout="expire",
    )


def _all_approved(session: Session, requests: list[Request]) -> list[Decision]:
    """A patch is a request for each file. They are asked together, and one no withdraws the rest."""
    decisions = []
    with ExitStack() as attended:
        asked = [run(flows.submit_attended(session, each, attended)) for each in requests]
        for handle, attendance in asked:
            decision = run(handle.wait(None))
            attendance.end()
            if not decision:
                raise Denied("\n".join(filter(None, [decision.summary, decision.instructions])))
            decisions.append(decision)
    return decisions
