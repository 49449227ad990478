"""The OpenAI Agents SDK: tools marked `needs_approval`."""

import asyncio
import json
import secrets
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing, suppress
from functools import partial
from typing import Any, NamedTuple

from agents import (
    Agent,
    FunctionTool,
    RunContextWrapper,
    RunHooks,
    Runner,
    RunState,
    ToolApprovalItem,
    UserError,
)
from agents.function_schema import function_schema
from agents.tool import (
    default_tool_error_function,
    default_tool_timeout_error_message,
    resolve_function_tool_failure_error_function,
)
from pydantic import ValidationError

from handraise.agent_runtime.adapters.adapter import Leg, Options, StreamingAdapter, check_options, step
from handraise.agent_runtime.adapters.arguments import (
    Reader,
    Schema,
    defaults_in,
    plain,
    shown,
    with_defaults,
)
from handraise.agent_runtime.adapters.calls import ToolCall, Verdict
from handraise.agent_runtime.adapters.pauses import Stop, Store
from handraise.agent_runtime.adapters.streaming import Ended, streamed
from handraise.agent_runtime.client.base import BaseClient
from handraise.agent_runtime.errors import invalid
from handraise.agent_runtime.protocol.session import Flow, Wait


class OpenAIAgentsAdapter(StreamingAdapter):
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
        if any(each.get("editable") for each in (fields, *(tools or {}).values())):
            raise TypeError("The OpenAI Agents SDK cannot change a call, so editable= would have no effect.")
        self._agent = agent

    def _moves_on(self, args: tuple[Any, ...], options: Options) -> str | None:
        return _conversation(options)

    def _begin(self, args: tuple[Any, ...], options: Options) -> Flow[Leg]:
        leg = yield from self._leg(args, options)
        options.pop("input", None)
        return leg

    def _restore(self, state: str, options: Options) -> Flow[Any]:
        check_options(options, Runner.run, "starting_agent", "input")
        if options.get("max_turns", kept := json.loads(state).get("max_turns")) != kept:
            raise invalid(f"This run keeps the max_turns={kept} that it started with. Leave it out.")
        context = options.get("context")
        restored = yield _awaited(RunState.from_string, self._agent, state, context_override=context)
        readers = []
        for item in restored.get_interruptions():
            readers.append((yield from _reader(item, RunContextWrapper(context))))
        return restored, readers

    def _go_on(self, restored: Any, verdicts: list[Verdict], options: Options) -> Flow[Leg]:
        state, readers = restored
        for item, read, verdict in zip(state.get_interruptions(), readers, verdicts, strict=True):
            if verdict.refusal is None and verdict.admits(partial(read.args, _sent(item))):
                state.approve(item)
            else:
                state.reject(item, rejection_message=verdict.refusal)
        if notes := [note for each in verdicts if (note := each.note)]:
            with suppress(UserError):  # a run that ends with its tool has no model left to tell
                state.add_input("\n".join(notes))
        given = options | {"hooks": _Watcher(verdicts, options.get("hooks"))}
        given.pop("context", None)  # the state has it, along with the approvals
        return (yield from self._leg((state,), given))

    def _leg(self, args: tuple[Any, ...], options: Options) -> Flow[Leg]:
        async def events() -> AsyncGenerator[Any, None]:
            running: Any = Runner.run_streamed(self._agent, *args, **options)
            async with aclosing(running.stream_events()) as stream:
                try:
                    async for event in stream:
                        yield event
                except GeneratorExit:
                    running.cancel()  # or it would go on with nobody to ask about its next calls
                    raise
            yield Ended(running)

        result = yield streamed(step(Runner.run_sync, Runner.run, self._agent, *args, **options), events)
        if not result.interruptions:
            return result, None
        state, calls, known = result.to_state(), [], set()
        for item in state.get_interruptions():
            read = yield from _reader(item, result.context_wrapper)
            defaults = defaults_in(read.schema, _sent(item))
            calls.append(
                ToolCall(_name(item), shown(read.args, _sent(item)), item.call_id, defaults=defaults)
            )
            known |= {getattr(each, "qualified_name", each.name) for each in item.agent.tools}
        saved = state.to_string(context_serializer=lambda context: {})
        # Some providers repeat call ids, so they cannot tell one stop from another.
        return result, Stop(secrets.token_hex(16), calls, saved, known, _conversation(options))


def _conversation(options: Options) -> str | None:
    return getattr(options.get("session"), "session_id", None) or options.get("conversation_id")


def _awaited(function: Callable[..., Awaitable[Any]], *args: Any, **options: Any) -> Wait:
    async def call() -> Any:
        return await function(*args, **options)

    def block() -> Any:
        # Not asyncio.run, which would unset the loop that Runner.run_sync keeps for this thread.
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            return runner.run(call())

    return Wait(block, call, ())


def _name(item: ToolApprovalItem) -> str:
    return item.qualified_name or item.name or "tool"


def _sent(item: ToolApprovalItem) -> dict[str, Any]:
    args: Any = item.arguments
    if args is None:  # a shell or patch call, whose raw item says what it would do
        raw: Any = item.raw_item
        args = raw if isinstance(raw, dict) else raw.model_dump(mode="json", exclude_none=True)
    else:
        with suppress(ValueError, RecursionError):
            args = json.loads(args or "{}", parse_constant=str)
    return args if isinstance(args, dict) else {"input": args}


class _Tool(NamedTuple):
    schema: Schema
    args: Reader


def _reader(item: ToolApprovalItem, context: Any) -> Flow[_Tool]:
    """`item.agent` is the agent that made the call, at whatever depth."""

    def among(tools: list[Any]) -> list[FunctionTool]:
        return [
            each for each in tools if isinstance(each, FunctionTool) and each.qualified_name == _name(item)
        ]

    tools = among(item.agent.tools)
    if not tools and item.agent.mcp_servers:
        tools = among((yield _awaited(item.agent.get_mcp_tools, context)))
    if not tools:
        return _Tool({}, plain)  # a shell, a patch or a hosted tool, which gets the call as it is
    tool = tools[-1]  # of two with one name, the framework calls the last
    if not hasattr(tool, "__wrapped__"):
        return _Tool(
            tool.params_json_schema, lambda sent: with_defaults(tool.params_json_schema, plain(sent))
        )
    schema = function_schema(
        tool.__wrapped__, None, tool.name, use_docstring_info=False, strict_json_schema=False
    )

    def read(sent: dict[str, Any]) -> Any:
        try:
            return plain(schema.params_pydantic_model(**sent))
        except ValidationError:  # the framework lets a strict date or UUID come as text
            return plain(schema.params_pydantic_model.model_validate_json(json.dumps(sent)))

    return _Tool(schema.params_json_schema, read)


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
    if not isinstance(tool, FunctionTool):
        return False
    on_failure = resolve_function_tool_failure_error_function(tool)
    own = on_failure not in (None, default_tool_error_function) or tool.timeout_error_function
    return bool(own or getattr(context.run_config, "tool_error_formatter", None))
