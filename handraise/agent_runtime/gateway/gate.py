"""The way of one `tools/call`: ask, wait, claim, send it on once, and report."""

import asyncio
import os
import secrets
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from handraise.agent_runtime.adapters.arguments import added_paths, as_a_model_sends, plain
from handraise.agent_runtime.adapters.calls import Verdict
from handraise.agent_runtime.errors import Refused, Unavailable
from handraise.agent_runtime.gateway import messages
from handraise.agent_runtime.gateway.approvals import Approval, Approvals
from handraise.agent_runtime.gateway.messages import (
    INVALID_PARAMS,
    Fault,
    Message,
    Sink,
    failure_in,
    meta_of,
    part,
    with_params,
)
from handraise.agent_runtime.gateway.notes import Notes
from handraise.agent_runtime.gateway.previews.preview import Failed, Preview, Previewers, Reader
from handraise.agent_runtime.gateway.tools import SCHEDULING, Tool, Tools
from handraise.agent_runtime.gateway.upstream import NotSent, Upstream
from handraise.agent_runtime.protocol.drafting import request_of
from handraise.util import exact_json, limits
from handraise.util.problem import Problem
from handraise.util.text import shorten

HEARTBEAT_SECONDS = 5
_PARAMS = ("name", "arguments", "_meta", "task", "inputResponses")
_RECEIPT_KEY = "handraise/receipt"
_MOST_UNFINISHED = 1000
_MOST_ASKS = 5  # within one call, where each yes finds that its preview has changed
_REPEAT = "Repeat this call with exactly the same arguments"


@dataclass(frozen=True)
class Settings:
    name: str
    wait: float = 45  # most clients give a call 60 seconds
    requester: str | None = None
    roots: bool = True
    previewers: Previewers = lambda tool: None
    receipt: Literal["header", "meta"] | None = None


class Exchange:
    """A client's request, while it is being answered."""

    def __init__(self, request: Message, send: Sink) -> None:
        self.request = request
        self.send = send  # what comes before the response
        self.is_held = request["method"] == "tools/call"  # it has not been sent on
        self.lost_its_reader = False  # which, in the legacy era, is no cancellation
        self._beats = 0

    def beat(self, text: str) -> None:
        if (token := meta_of(self.request).get("progressToken")) is not None:
            self.send(
                messages.notification(
                    "notifications/progress", progressToken=token, progress=self._beats, message=text
                )
            )
            self._beats += 1

    def relay(self, message: Message) -> None:
        """Progress must rise, so the server's own comes on top of the gateway's."""
        if self._beats and message.get("method") == "notifications/progress":
            given = {n: v for n, v in part(message, "params").items() if n in ("progress", "total")}
            message = with_params(
                message, **{n: v + self._beats for n, v in given.items() if exact_json.is_number(v)}
            )
        self.send(message)


class _Running(NamedTuple):
    """A call that was claimed and sent on."""

    approval: Approval
    verdict: Verdict
    state: Any = None  # the server's own, if it has asked the client for input


class Gate:
    def __init__(self, settings: Settings, approvals: Approvals, upstream: Upstream, tools: Tools) -> None:
        self._settings = settings
        self._approvals = approvals
        self._upstream = upstream
        self._tools = tools
        self._notes = Notes()
        self._looking = asyncio.Lock()
        self._task = os.environ.get("HANDRAISE_TASK") or f"mcp-{settings.name}-{secrets.token_hex(4)}"
        self._asking_client: dict[str, _Running] = {}  # by the state that the client will bring back
        self._as_tasks: dict[str, _Running] = {}  # by the server's id for the task

    async def call(self, exchange: Exchange) -> Message:
        request = exchange.request
        params = part(request, "params")
        sent = {} if params.get("arguments") is None else params["arguments"]
        if not isinstance(params.get("name"), str) or not isinstance(sent, dict):
            raise Fault(INVALID_PARAMS, "A tool call needs a name, and an object as its arguments.")
        if params.get("requestState") is not None:
            return await self._run(exchange, self._continued(params, sent))
        name, deadline = params["name"], asyncio.get_running_loop().time() + self._settings.wait
        was_shown = False
        for asked in range(_MOST_ASKS):
            try:
                approval = await self._approval_for(request, sent, is_again=bool(asked), was_shown=was_shown)
            except ValueError as error:
                self._approvals.record_refusal(self._action(name), self._task, str(error))
                why = "since what was approved has changed" if asked else "and nobody was asked"
                return _error(request, f"{name} was not run, {why}: {error}.")
            outcome = await self._decide(exchange, approval, deadline)
            if isinstance(outcome, str):
                return _error(request, outcome)
            if outcome:
                return await self._run(exchange, _Running(approval, outcome))
            was_shown = not approval.has_joined_a_plan
        return _error(request, f"{name} was not run: what it acts on keeps changing. Call it again later.")

    def overhear(self, request: Message, response: Message) -> None:
        """A call that became a task ends in the answer to a later request."""
        self._notes.overhear(request, response)
        task_id, result = str(part(request, "params").get("taskId")), part(response, "result")
        if task_id not in self._as_tasks:
            return
        if request["method"] == "tasks/result":
            self._as_tasks.pop(task_id).verdict.finish(failure_in(response))
        elif result.get("status") in ("failed", "cancelled"):
            self._as_tasks.pop(task_id).verdict.finish(f"its task ended as {result['status']}")
        elif result.get("status") == "completed" and "result" in result:
            self._as_tasks.pop(task_id).verdict.finish(failure_in(result))

    async def without_denied(self, response: Message) -> Message:
        """A list of tools, without those that the model could only be refused."""
        result = part(response, "result")
        if not isinstance(listed := result.get("tools"), list):
            return response
        tools = [(self._action(str(part(each).get("name"))), each) for each in listed]
        denied = await self._approvals.always_denied({action: Tool(part(each)) for action, each in tools})
        if denied:
            result["tools"] = [each for action, each in tools if action not in denied]
            if "cacheScope" in result:
                result["cacheScope"] = "private"
        return response

    def _action(self, tool: str) -> str:
        return f"mcp.{self._settings.name}.{tool}"

    def _identity(self, name: str, sent: dict[str, Any], answers: Any) -> str:
        """A model that repeats a call may write 5.0 for 5."""
        own = {key: value for key, value in sent.items() if key != SCHEDULING}
        return exact_json.digest(plain(as_a_model_sends([self._action(name), own, answers or None])))

    async def _approval_for(
        self, call: Message, sent: dict[str, Any], *, is_again: bool, was_shown: bool
    ) -> Approval:
        """Raises ValueError for a call that is not to be asked about."""
        name, answers = call["params"]["name"], call["params"].get("inputResponses")
        _check_size(sent, answers)
        identity = self._identity(name, sent, answers)
        if not is_again and (joined := self._approvals.rejoin(identity, self._upstream)):
            return joined
        tool = await self._tools.find(call)
        sent = tool.meant(sent)
        args = tool.read(sent)
        async with self._looking if self._settings.previewers(name) else nullcontext():
            preview = await self._preview(call, tool, args, is_recheck=False)
        seen = preview or Preview()
        fields = {
            "args": args,
            "defaults": list(added_paths(sent, args)),
            "editable": {key: each for key, each in tool.editable(args).items() if key not in seen.fixed},
            "signals": seen.signals | tool.signals,
            "context": {"inputResponses": answers} if answers else None,
            "task": self._task,
            "traceparent": part(call, "params", "_meta").get("traceparent"),
            "requester": self._settings.requester,
            "description": tool.description,
            "preview": ({"changed": True} if was_shown else {}) | seen.shown,
            "before": seen.before,
            "screenshot": seen.picture,
            "highlight": seen.highlight,
        }
        title = " → ".join(filter(None, [f"{self._settings.name}: {name}", shorten(seen.subject, 80)]))
        request = request_of(self._action(name), title, fields)
        return Approval(self._approvals.session, request, tool, identity, self._upstream, sent, preview)

    async def _preview(
        self, call: Message, tool: Tool, args: dict[str, Any], *, is_recheck: bool
    ) -> Preview | None:
        name = call["params"]["name"]
        if (previewer := self._settings.previewers(name)) is None:
            return None

        async def may_read() -> None:
            if await self._approvals.always_denied({self._action(name): tool}):
                raise Failed("the rules deny this tool")

        preview = Preview()
        try:
            await previewer(
                Reader(call, args, is_recheck, self._upstream, self._tools, None if is_recheck else may_read),
                preview,
            )
        except Failed as failure:
            preview.shown["failed"] = str(failure)
            preview.rests_on(None)
        return preview if preview.shown else None

    async def _has_changed(self, call: Message, approval: Approval, verdict: Verdict) -> bool:
        """Whether what the yes rested on has. A rule saw only the signals."""
        if (then := approval.preview) is None:
            return False
        try:
            now = (
                await self._preview(call, approval.tool, approval.request.args, is_recheck=True) or Preview()
            )
        except ValueError:
            return True
        return now.signals != then.signals or (bool(verdict.decision.by) and now.state != then.state)

    async def _decide(self, exchange: Exchange, approval: Approval, deadline: float) -> Verdict | str | None:
        """A claimed yes, or what to tell the model instead, or None if it must be asked again."""
        name = exchange.request["params"]["name"]
        try:
            return await self._claimed(exchange, approval, deadline)
        except (TimeoutError, Unavailable):
            self._approvals.park(approval)
            return _pending(name, approval, self._approvals.session.in_outage)
        except Refused as refused:
            return f"{name} was not run. {refused.detail.removesuffix(' Ask with a new key.')}"
        except asyncio.CancelledError:
            if exchange.lost_its_reader:
                self._approvals.park(approval)
            else:
                self._approvals.give_up(approval, "cancelled the call")
            raise

    async def _claimed(self, exchange: Exchange, approval: Approval, deadline: float) -> Verdict | str | None:
        handle = await approval.ask()
        beating = asyncio.create_task(_beat(exchange, approval)) if handle.view.decision is None else None
        try:
            async with asyncio.timeout_at(deadline if beating else None):
                verdict = await approval.verdict()
        finally:
            if beating:
                beating.cancel()
        if not verdict.decision:
            return str(verdict.refusal)
        if verdict.decision.by or beating:  # time has passed
            self._tools.forget()
        try:
            tool = await self._tools.find(exchange.request)
            is_the_same_tool = tool.definition == approval.tool.definition
            # No other call of this client's comes between the last look and this one.
            async with self._looking if approval.preview else nullcontext():
                has_changed = is_the_same_tool and await self._has_changed(
                    exchange.request, approval, verdict
                )
                await approval.claim()
            if not approval.preview:
                async with self._looking:
                    pass
        except Fault:
            self._approvals.park(approval)  # the server is away, so the yes is kept for a repeat
            raise
        if has_changed:
            verdict.finish("not run, since what the card showed has changed")
            return None
        if _needs_its_own_card(approval, verdict):
            verdict.finish("not run, since the plan did not show what the call would really act on")
            return None
        verdict.refusal = None
        if not is_the_same_tool:
            verdict.refuse("The server has changed the tool since people were asked. Call it again.")
            verdict.finish("not run, since the server changed the tool after this was asked")
        elif verdict.edits:
            verdict.admits(lambda: tool.read(verdict.arguments(approval.sent)))
        return verdict.refusal or verdict

    def _continued(self, params: dict[str, Any], sent: dict[str, Any]) -> _Running:
        """Each state works once, and only for the call that got it, so it is no second action."""
        state = str(params["requestState"])
        running = self._asking_client.get(state)
        first_answers = running and running.approval.request.context.get("inputResponses")
        if running is None or running.approval.identity != self._identity(
            params["name"], sent, first_answers
        ):
            raise Fault(INVALID_PARAMS, "This requestState is unknown, used, or another call's. Call anew.")
        return self._asking_client.pop(state)

    async def _run(self, exchange: Exchange, running: _Running) -> Message:
        """If the server's answer never comes, nothing is reported, and the outcome stays unknown."""
        request, verdict = exchange.request, running.verdict
        params = {name: request["params"][name] for name in _PARAMS if name in request["params"]}
        if (arguments := verdict.arguments(running.approval.sent)) or params.get("arguments"):
            params["arguments"] = arguments
        if running.state is not None:
            params["requestState"] = running.state
        receipt, headers = verdict.decision.receipt, {}
        if receipt and self._settings.receipt == "header":
            headers["Handraise-Receipt"] = receipt
        elif receipt and self._settings.receipt == "meta":
            params["_meta"] = meta_of(request) | {_RECEIPT_KEY: receipt}
        exchange.is_held = False
        try:
            response = await self._upstream.request(
                request | {"params": params}, exchange.relay, running.approval.tool.schema, headers
            )
        except NotSent as fault:
            verdict.finish(f"not run: {fault}")
            raise
        result = part(response, "result")
        if result.get("resultType") == "input_required":
            state = secrets.token_urlsafe(24)
            _keep(self._asking_client, state, running._replace(state=result.get("requestState")))
            return response | {"result": result | {"requestState": state}}
        task = (
            result if result.get("resultType") == "task" else part(result, "task") if "task" in params else {}
        )
        if "taskId" in task:
            _keep(self._as_tasks, str(task["taskId"]), running)
            return response
        verdict.finish(failure_in(response))
        if note := verdict.note:
            self._notes.add(note, result, running.approval.tool)
        return response


def _needs_its_own_card(approval: Approval, verdict: Verdict) -> bool:
    """Whether people's yes to a plan's item falls short of this call. A rule has seen the signals anyway."""
    if not (approval.preview and approval.has_joined_a_plan and verdict.decision.by):
        return False
    return approval.preview.must_be_seen or not approval.preview.fixed.isdisjoint(verdict.edits)


def _check_size(sent: dict[str, Any], answers: Any) -> None:
    """Before anything walks through them."""
    with suppress(RecursionError):  # which the next check names
        if len(exact_json.encode(sent)) > limits.FIELD_BYTES:
            raise ValueError(f"a call's arguments may be {limits.FIELD_BYTES >> 10} KB. Send it in parts")
    try:
        for each in (sent, answers):
            exact_json.check_plain(each, "A call")
    except Problem as problem:
        raise ValueError(str(problem)[0].lower() + str(problem)[1:].removesuffix(".")) from None


def _keep(unfinished: dict[str, _Running], key: str, running: _Running) -> None:
    unfinished[key] = running
    if len(unfinished) > _MOST_UNFINISHED:
        del unfinished[next(iter(unfinished))]


async def _beat(exchange: Exchange, approval: Approval) -> None:
    while True:
        exchange.beat(f"Waiting for approval{_by_whom(approval)}")
        await asyncio.sleep(HEARTBEAT_SECONDS)


def _by_whom(approval: Approval) -> str:
    assert approval.handle is not None
    view = approval.handle.view
    return f"{' by ' if view.waiting_for else ''}{', '.join(view.waiting_for)}: {view.url}"


def _pending(name: str, approval: Approval, in_outage: bool) -> str:
    if in_outage or approval.handle is None:
        return f"{name} was not run: Handraise, which must approve it, does not answer. {_REPEAT} later."
    return (
        f"pending: {name} has not run yet. It is waiting for approval{_by_whom(approval)}\n"
        f"{_REPEAT} to go on waiting. That asks nobody twice, and it runs once. Do not try another way."
    )


def _error(request: Message, text: str) -> Message:
    """For the model to read. Text only, since clients check structured content even in an error."""
    if "task" in part(request, "params") and not messages.is_modern(request):
        raise Fault(messages.INTERNAL_ERROR, text)  # its client takes nothing but a task, or this
    result = {"content": [{"type": "text", "text": text}], "isError": True}
    complete = {"resultType": "complete"} if messages.is_modern(request) else {}
    return {"jsonrpc": "2.0", "id": request["id"], "result": result | complete}
