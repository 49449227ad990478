"""Pydantic AI: tools marked `requires_approval`, or that raise ApprovalRequired."""

import secrets
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_ai import (
    AgentRunResultEvent,
    DeferredToolRequests,
    DeferredToolResults,
    ToolApproved,
    ToolDenied,
    WrapperToolset,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
from pydantic_ai.messages import ModelMessagesTypeAdapter, ToolCallPart

from handraise.agent_runtime.adapters.adapter import Leg, Options, StreamingAdapter, check_options, step
from handraise.agent_runtime.adapters.arguments import (
    Schema,
    bounds_in,
    defaults_in,
    plain,
    shown,
    with_defaults,
)
from handraise.agent_runtime.adapters.calls import ToolCall, Verdict
from handraise.agent_runtime.adapters.pauses import Stop, Store
from handraise.agent_runtime.adapters.streaming import Ended, streamed
from handraise.agent_runtime.client.base import BaseClient
from handraise.agent_runtime.protocol import numbers
from handraise.agent_runtime.protocol.decision import describe
from handraise.agent_runtime.protocol.session import Flow

_FIRST_LEG_ONLY = (
    "user_prompt",
    "message_history",
    "conversation",
    "conversation_id",
    "run_id",
    "deferred_tool_results",
)


class PydanticAIAdapter(StreamingAdapter):
    """`run` and `start` take what `agent.run` takes."""

    _framework = "pydantic-ai"
    _unstorable = ("deps", "toolsets")

    def __init__(
        self,
        client: BaseClient,
        agent: Any,
        *,
        name: str | None = None,
        tools: Mapping[str, Mapping[str, Any]] | None = None,
        store: Store | None = None,
        **fields: Any,
    ) -> None:
        super().__init__(client, name or agent.name, tools, store, fields)
        self._agent = agent

    def _moves_on(self, args: tuple[Any, ...], options: Options) -> str | None:
        earlier = [options.get("conversation"), *reversed(options.get("message_history") or ())]
        ids = [options.get("conversation_id"), *(getattr(each, "conversation_id", None) for each in earlier)]
        return next(filter(None, ids), None)

    def _begin(self, args: tuple[Any, ...], options: Options) -> Flow[Leg]:
        leg = yield from self._leg(args, options, [])
        for name in _FIRST_LEG_ONLY:
            options.pop(name, None)
        return leg

    def _restore(self, state: str, options: Options) -> Flow[Any]:
        yield from ()
        check_options(options, self._agent.run, *_FIRST_LEG_ONLY)
        return ModelMessagesTypeAdapter.validate_json(state)

    def _go_on(self, restored: Any, verdicts: list[Verdict], options: Options) -> Flow[Leg]:
        sent = {
            part.tool_call_id: part
            for message in restored
            for part in message.parts
            if isinstance(part, ToolCallPart)
        }
        results = DeferredToolResults()
        for verdict in verdicts:
            call_id = str(verdict.call.id)
            if verdict.refusal is not None:
                results.approvals[call_id] = ToolDenied(verdict.refusal)
            else:
                edited = verdict.arguments(sent[call_id].args_as_dict()) if verdict.edits else None
                results.approvals[call_id] = ToolApproved(override_args=edited)
            if verdict.decision.by:
                results.answered_by[call_id] = ", ".join(verdict.decision.by)
        # The history keeps the model's own arguments, so it would not learn of an edit otherwise.
        notes = "\n".join(note for each in verdicts if (note := each.note)) or None
        given = options | {"message_history": restored, "deferred_tool_results": results}
        return (yield from self._leg((notes,), given, verdicts))

    def _leg(self, args: tuple[Any, ...], options: Options, verdicts: list[Verdict]) -> Flow[Leg]:
        watcher = _Watcher(verdicts)
        # An inferred name would come from this module's variables, and change the adapter's default name.
        given = options | {
            "capabilities": [watcher, *(options.get("capabilities") or ())],
            "infer_name": False,
        }

        async def events() -> AsyncGenerator[Any, None]:
            async with self._agent.run_stream_events(*args, **given) as stream:
                async for event in stream:
                    yield Ended(event.result) if isinstance(event, AgentRunResultEvent) else event

        result = yield streamed(step(self._agent.run_sync, self._agent.run, *args, **given), events)
        pending = result.output
        # A resume must answer every deferred call, and only the caller can answer an external one.
        if not isinstance(pending, DeferredToolRequests) or pending.calls:
            return result, None
        calls = [watcher.call(part, pending) for part in pending.approvals]
        # Some providers repeat call ids, so they cannot tell one stop from another.
        return result, Stop(
            secrets.token_hex(16),
            calls,
            result.all_messages_json().decode(),
            watcher.schemas,
            result.conversation_id,
        )


class _Watcher(AbstractCapability[Any]):
    """Notes what each tool would get, and holds each approved call to that until it ends."""

    def __init__(self, verdicts: list[Verdict]) -> None:
        self.schemas: dict[str, Schema] = {}
        self.running: dict[str | None, tuple[Verdict, ToolCallPart]] = {}
        self._validated: dict[str, dict[str, Any]] = {}
        self._waiting = {each.call.id: each for each in verdicts if each.refusal is None}

    def call(self, part: ToolCallPart, pending: DeferredToolRequests) -> ToolCall:
        call_id, schema = part.tool_call_id, self.schemas.get(part.tool_name, {})
        validated = self._validated.get(call_id, pending.validated_args.get(call_id, part.args_as_dict()))
        args = shown(lambda sent: self.read(part, sent, validated), part.args_as_dict())
        parameters = [*schema["properties"]] if "properties" in schema else None
        defaults = defaults_in(schema, part.args_as_dict())
        return ToolCall(part.tool_name, args, call_id, bounds_in(schema, args), {}, parameters, defaults)

    def read(self, call: ToolCallPart, given: dict[str, Any], validated: dict[str, Any]) -> dict[str, Any]:
        schema, args = self.schemas.get(call.tool_name, {}), plain(validated)
        if not numbers.changed(args, plain(given)):
            # Perhaps nothing validated them, as with an MCP server's tool, and then the schema must speak.
            return with_defaults(schema, args)
        if len(args) == 1 and schema.get("properties") and not args.keys() & schema["properties"].keys():
            (only,) = args.values()
            if isinstance(only, dict):
                return only  # a lone model parameter, which the schema flattens
        return dict(args)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost")  # to see what the other hooks make of the arguments

    def get_wrapper_toolset(self, toolset: Any) -> Any:
        return toolset.visit_and_replace(lambda innermost: _LastCheck(innermost, self))

    async def prepare_tools(self, ctx: Any, tool_defs: Any) -> Any:
        self.schemas |= {each.name: each.parameters_json_schema for each in tool_defs}
        return tool_defs

    async def after_tool_validate(self, ctx: Any, *, call: ToolCallPart, tool_def: Any, args: Any) -> Any:
        self.schemas[call.tool_name] = tool_def.parameters_json_schema
        self._validated[call.tool_call_id] = args
        return args

    async def wrap_tool_validate(
        self, ctx: Any, *, call: ToolCallPart, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        self._validated[call.tool_call_id] = validated = await handler(args)
        return validated

    async def on_tool_validate_error(
        self, ctx: Any, *, call: ToolCallPart, tool_def: Any, args: Any, error: Exception
    ) -> Any:
        if verdict := self._waiting.pop(call.tool_call_id, None):
            if isinstance(error, ValidationError):
                verdict.refuse_unfit(error)
            else:
                verdict.finish(describe(error))
        raise error

    async def wrap_tool_execute(
        self, ctx: Any, *, call: ToolCallPart, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        if (verdict := self._waiting.pop(call.tool_call_id, None)) is None:
            return await handler(args)
        self.running[call.tool_call_id] = verdict, call
        try:
            result = await handler(args)
        except (ApprovalRequired, CallDeferred):
            raise  # it has not ended
        except Exception as error:
            verdict.finish(describe(error))
            raise
        finally:
            del self.running[call.tool_call_id]
        verdict.finish()
        return result


@dataclass
class _LastCheck(WrapperToolset[Any]):
    """Stands right before the tool, behind every hook and wrapper that could change its arguments."""

    watcher: _Watcher

    async def call_tool(self, name: str, tool_args: dict[str, Any], ctx: Any, tool: Any) -> Any:
        if ctx.tool_call_id in self.watcher.running:
            verdict, call = self.watcher.running[ctx.tool_call_id]
            given = verdict.arguments(call.args_as_dict())
            if not verdict.admits(lambda: self.watcher.read(call, given, tool_args)):
                raise ToolFailed(str(verdict.refusal))
        return await super().call_tool(name, tool_args, ctx, tool)
