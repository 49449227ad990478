"""Pydantic AI: tools marked `requires_approval`, or that raise ApprovalRequired."""

import secrets
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_ai import DeferredToolRequests, DeferredToolResults, ToolApproved, ToolDenied
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred
from pydantic_ai.messages import ModelMessagesTypeAdapter, ToolCallPart

from handraise.agent_runtime.adapters.adapter import Adapter, Leg, Options, step
from handraise.agent_runtime.adapters.calls import ToolCall, Verdict, bounds_in
from handraise.agent_runtime.adapters.pauses import Stop, Store
from handraise.agent_runtime.client.base import BaseClient
from handraise.agent_runtime.protocol.decision import describe
from handraise.agent_runtime.protocol.session import Flow
from handraise.core import exact_json
from handraise.core.problem import Problem

_FIRST_LEG_ONLY = ("user_prompt", "message_history", "conversation", "conversation_id", "run_id")


class PydanticAIAdapter(Adapter):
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

    def _begin(self, args: tuple[Any, ...], options: Options) -> Flow[Leg]:
        leg = yield from self._leg(args, options, [])
        for name in _FIRST_LEG_ONLY:
            options.pop(name, None)
        return leg

    def _restore(self, state: str, options: Options) -> Flow[Any]:
        yield from ()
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
                edited = sent[call_id].args_as_dict() | verdict.edits if verdict.edits else None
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
        result = yield step(self._agent.run_sync, self._agent.run, *args, **given)
        pending = result.output
        # A resume must answer every deferred call, and only the caller can answer an external one.
        if not isinstance(pending, DeferredToolRequests) or pending.calls:
            return result, None
        calls = [_call(part, pending, watcher.schemas.get(part.tool_name, {})) for part in pending.approvals]
        # Some providers repeat call ids, so they cannot tell one stop from another.
        return result, Stop(secrets.token_hex(16), calls, result.all_messages_json().decode())


def _call(part: ToolCallPart, pending: DeferredToolRequests, schema: Mapping[str, Any]) -> ToolCall:
    """Shows what the tool will get, with its defaults and coerced values."""
    args = pending.validated_args.get(part.tool_call_id) or part.args_as_dict()
    properties = schema.get("properties", {})
    if len(args) == 1 and not args.keys() & properties.keys() and properties:
        (only,) = args.values()
        args = only if isinstance(only, dict) else args  # a lone model parameter, which the schema flattens
    args = {name: _as_number(value, properties.get(name, {})) for name, value in args.items()}
    return ToolCall(part.tool_name, args, part.tool_call_id, bounds_in(schema, args))


def _as_number(value: Any, spec: Mapping[str, Any]) -> Any:
    """A Decimal parameter arrives as text, which a rule could not compare."""
    kinds = [each.get("type") for each in spec.get("anyOf", ())]
    if not isinstance(value, str) or kinds[:2] != ["number", "string"]:
        return value
    try:
        number = exact_json.parse(value, object)
    except Problem:
        return value
    return number if exact_json.is_number(number) else value


class _Watcher(AbstractCapability[Any]):
    """Notes each tool's schema, and reports each approved tool as it ends."""

    def __init__(self, verdicts: list[Verdict]) -> None:
        self.schemas: dict[str, Mapping[str, Any]] = {}
        self._waiting = {each.call.id: each for each in verdicts if each.refusal is None}

    async def after_tool_validate(self, ctx: Any, *, call: ToolCallPart, tool_def: Any, args: Any) -> Any:
        self.schemas[call.tool_name] = tool_def.parameters_json_schema
        return args

    async def on_tool_validate_error(
        self, ctx: Any, *, call: ToolCallPart, tool_def: Any, args: Any, error: Exception
    ) -> Any:
        if verdict := self._waiting.pop(call.tool_call_id, None):
            if isinstance(error, ValidationError):
                verdict.refuse_edit(error)
            else:
                verdict.finish(describe(error))
        raise error

    async def wrap_tool_execute(
        self, ctx: Any, *, call: ToolCallPart, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        if (verdict := self._waiting.pop(call.tool_call_id, None)) is None:
            return await handler(args)
        try:
            result = await handler(args)
        except (ApprovalRequired, CallDeferred):
            raise  # it has not ended
        except Exception as error:
            verdict.finish(describe(error))
            raise
        verdict.finish()
        return result
