"""From a hook's input to its answer. Anything but a yes is a denial with a reason, and in time."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, as_completed, wait
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from handraise.agent_runtime.errors import HandraiseError, Revoked
from handraise.agent_runtime.hooks import interrupts
from handraise.agent_runtime.hooks.actions import Denied, Workplace
from handraise.agent_runtime.hooks.client import CodingAgent, ToolCall, Verdict
from handraise.agent_runtime.hooks.clients import guarded
from handraise.agent_runtime.hooks.interrupts import interrupt_check, withdrawn_if_killed
from handraise.agent_runtime.hooks.settings import Connection
from handraise.agent_runtime.protocol import flows
from handraise.agent_runtime.protocol.cancel_on_exit import CancelOnExit, catch_endings
from handraise.agent_runtime.protocol.decision import Decision, claim_together
from handraise.agent_runtime.protocol.session import Session, locate, run
from handraise.model.request import Request
from handraise.util import exact_json
from handraise.util.problem import Problem

_OUTAGE_SECONDS = 5  # enough for a restart; after that the model had better hear of it
_OVERTIME_SECONDS = 3


def respond(agent: CodingAgent, seconds: float, find: Callable[[], Connection], file: Path | None) -> object:
    """In a thread, so that nothing it waits for can make the answer late: a late hook lets the call run."""
    said: Future[object] = Future()
    checks: list[Callable[[], bool]] = []
    deadline = time.monotonic() + seconds

    def denial(reason: str) -> object:
        return agent.answer(Verdict(False, reason))

    def work() -> None:
        try:
            call = _read_call(agent)
            if call.hook_event_name == agent.note_event:
                said.set_result(_take_note(agent, call))
                return
            checks.append(interrupt_check(agent, call))
            place = Workplace(call.cwd, agent.project(), guarded(file))
            said.set_result(agent.answer(_approval(agent, call, place, deadline, find(), checks[0])))
        except (Denied, Revoked) as refusal:
            said.set_result(denial(str(refusal)))
        except (HandraiseError, Problem) as error:
            said.set_result(denial(f"Nobody has approved this. {error}"))
        except BaseException as error:
            cause = f"{type(error).__name__}: {error}"
            said.set_result(denial(f"Nobody has approved this: the hook failed ({cause})."))

    catch_endings()
    threading.Thread(target=work, daemon=True).start()
    # In short waits, also because a signal that reaches another thread is handled only once this one wakes.
    while not wait([said], 0.2).done:
        if any(is_interrupted() for is_interrupted in checks):
            return denial(interrupts.REASON)
        if time.monotonic() > deadline + _OVERTIME_SECONDS:
            return denial(
                f"No decision came within {seconds:g} s. Nobody refused this, and it is not approved."
            )
    return said.result()


def _read_call(agent: CodingAgent) -> ToolCall:
    # Not sys.stdin, whose lock would stop the interpreter from ending while this thread still waits.
    data = b"".join(iter(lambda: os.read(0, 1 << 20), b""))
    try:
        call = exact_json.parse(data.removeprefix(b"\xef\xbb\xbf"), ToolCall)
    except Problem as problem:
        raise Denied(f"The hook's input is not a tool call of {agent.label}. {problem}") from None
    if call.hook_event_name not in (agent.event, agent.note_event):
        raise Denied(f"`handraise hook {agent.name}` is for {agent.event}, not {call.hook_event_name}.")
    return call


def _approval(
    agent: CodingAgent,
    call: ToolCall,
    place: Workplace,
    deadline: float,
    connection: Connection,
    is_interrupted: Callable[[], bool],
) -> Verdict:
    requests = agent.describe(call, place)
    session = Session(*locate(*connection, None), patience=_OUTAGE_SECONDS, quiet=True)
    left = max(round(deadline - time.monotonic(), 1), 0.1)
    decisions = _all_approved(
        session, [_in_session(each, agent, call, left) for each in requests], connection
    )
    if given := [each for each in decisions if each.by]:  # a rule's yes was judged a moment ago
        if agent.describe(call, place) != requests:
            raise Denied(
                "A file or a link changed while this waited, so the approval is not for it. Try again."
            )
        with claim_together(given) as claim:
            if is_interrupted():
                raise Denied(interrupts.REASON)
            claim.detail = f"Handed to {agent.label}."
    words = [each.summary for each in decisions if each.feedback or each.notes]
    note = "\n".join(filter(None, [*dict.fromkeys(words), decisions[-1].instructions]))
    if note and agent.note_event:
        _note_file(agent, call).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        _note_file(agent, call).write_text(note, "utf-8")
    return Verdict(True, decisions[-1].summary, note)


def _note_file(agent: CodingAgent, call: ToolCall) -> Path:
    return agent.home() / "handraise-notes" / exact_json.digest([call.session_id, call.tool_name])[:32]


def _take_note(agent: CodingAgent, call: ToolCall) -> object:
    try:
        note = (path := _note_file(agent, call)).read_text("utf-8")
        path.unlink()
    except FileNotFoundError:
        return None
    return {"hookSpecificOutput": {"hookEventName": call.hook_event_name, "additionalContext": note}}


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


def _all_approved(session: Session, requests: list[Request], connection: Connection) -> list[Decision]:
    """A patch is a request for each file. They are asked together, and one no withdraws the rest."""
    with ExitStack() as attended:
        asked = [run(flows.submit_attended(session, each, attended)) for each in requests]
        waiting = [handle.view.id for handle, _ in asked if handle.view.decision is None]
        attended.enter_context(withdrawn_if_killed(waiting, connection))
        futures = [_waited_for(*each) for each in asked]
        for future in as_completed(futures):
            if not (decision := future.result()):
                raise Denied("\n".join(filter(None, [decision.summary, decision.instructions])))
    return [each.result() for each in futures]


def _waited_for(handle: flows.Handle, on_exit: CancelOnExit) -> Future[Decision]:
    """In a daemon thread, since the process must be able to end while others still wait."""
    future: Future[Decision] = Future()

    def work() -> None:
        try:
            decision = run(handle.wait(None))
            on_exit.end()
            future.set_result(decision)
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future
