"""The OpenAI Agents SDK: tools marked `needs_approval`."""

import asyncio
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from agents import Agent, RunHooks, Runner, RunState, ToolApprovalItem, UserError
from agents.tool import default_tool_error_function, default_tool_timeout_error_message

from handraise.agent_runtime.adapters.adapter import Adapter, Leg, Options, step
from handraise.agent_runtime.adapters.calls import ToolCall, Verdict
from handraise.agent_runtime.adapters.pauses import Stop, Store
from handraise.agent_runtime.client.base import BaseClient
from handraise.agent_runtime.protocol.session import Flow
from handraise.core import exact_json
from handraise.core.problem import Problem


class OpenAIAgentsAdapter(Adapter):
    """`run` and `start` take what `Runner.run` takes after the agent. The framework allows no edits."""

    _framework = "openai-agents"
    _unstorable = ("context", "session")

    def __init__(
        self,
        client: BaseClient,
        agent: Agent[Any],
        *,
        name: str | None = None,
        tools: Mapping[str, Mapping[str, Any]] | None = None,
        store: Store | None = None,
        **fields: Any,
    ) -> None:
        super().__init__(client, name or agent.name, tools, store, fields)
        self._agent = agent

    def _begin(self, args: tuple[Any, ...], options: Options) -> Flow[Leg]:
        result = yield step(Runner.run_sync, Runner.run, self._agent, *args, **options)
        options.pop("input", None)
        return result, _stop(result)

    def _restore(self, state: str, options: Options) -> Flow[Any]:
        context = options.get("context")
        return (yield step(_load, RunState.from_string, self._agent, state, context_override=context))

    def _go_on(self, restored: RunState[Any], verdicts: list[Verdict], options: Options) -> Flow[Leg]:
        for item, verdict in zip(restored.get_interruptions(), verdicts, strict=True):
            if verdict.refusal is None:
                restored.approve(item)
            else:
                restored.reject(item, rejection_message=verdict.refusal)
        if notes := [note for each in verdicts if (note := each.note)]:
            with suppress(UserError):  # a run that ends with its tool has no model left to tell
                restored.add_input("\n".join(notes))
        given = options | {"hooks": _Watcher(verdicts, options.get("hooks"))}
        given.pop("context", None)  # the state has it, along with the approvals
        result = yield step(Runner.run_sync, Runner.run, self._agent, restored, **given)
        return result, _stop(result)


def _load(agent: Agent[Any], state: str, **options: Any) -> Any:
    # Not asyncio.run, which would unset the loop that Runner.run_sync keeps for this thread.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(RunState.from_string(agent, state, **options))


def _stop(result: Any) -> Stop | None:
    if not result.interruptions:
        return None
    state = result.to_state()
    calls = [_call(item) for item in state.get_interruptions()]
    # Some providers repeat call ids, so they cannot tell one stop from another.
    return Stop(secrets.token_hex(16), calls, state.to_string(context_serializer=lambda context: {}))


def _call(item: ToolApprovalItem) -> ToolCall:
    args: Any = item.arguments
    if args is None:  # a shell or patch call, whose raw item says what it would do
        raw: Any = item.raw_item
        args = raw if isinstance(raw, dict) else raw.model_dump(mode="json", exclude_none=True)
    else:
        with suppress(Problem):
            args = exact_json.parse(args or "{}", dict[str, Any])
    name = item.qualified_name or item.name or "tool"
    return ToolCall(name, args if isinstance(args, dict) else {"input": args}, item.call_id)


class _Watcher(RunHooks[Any]):
    """Reports each approved tool as it ends, and passes every event on to the user's own hooks."""

    def __init__(self, verdicts: list[Verdict], theirs: RunHooks[Any] | None) -> None:
        self._running = {each.call.id: each for each in verdicts if each.refusal is None}
        self._theirs = theirs or RunHooks[Any]()
        for name in dir(self._theirs):
            if name.startswith("on_") and name != "on_tool_end":
                setattr(self, name, getattr(self._theirs, name))

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: object) -> None:
        verdict = self._running.pop(getattr(context, "tool_call_id", ""), None)
        if verdict is not None:
            # The framework turns a tool's exception or time-out into text, and tells no hook of it.
            if isinstance(result, str) and result in _stock_failures(context, tool):
                verdict.finish(result)
            elif not (isinstance(result, str) and _words_own_failures(context, tool)):
                verdict.finish()
        await self._theirs.on_tool_end(context, agent, tool, result)


def _stock_failures(context: Any, tool: Any) -> tuple[str, str]:
    seconds = getattr(tool, "timeout_seconds", None) or 0
    timed_out = default_tool_timeout_error_message(tool_name=tool.name, timeout_seconds=seconds)
    return default_tool_error_function(context, Exception()), timed_out


def _words_own_failures(context: Any, tool: Any) -> bool:
    """If so, a failure looks like any other text, and the outcome stays unknown rather than "done"."""
    own = getattr(tool, "_failure_error_function", None) or getattr(tool, "timeout_error_function", None)
    return bool(own or getattr(context.run_config, "tool_error_formatter", None))
