"""LangGraph graphs, and LangChain agents with HumanInTheLoopMiddleware in either interrupt mode."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables.config import merge_configs
from langgraph.config import get_config
from langgraph.types import Command, Interrupt, interrupt
from pydantic import BaseModel, ValidationError

from handraise.agent_runtime.adapters.adapter import MOVED_ON, Adapter, Leg, Options, step
from handraise.agent_runtime.adapters.calls import ToolCall, Verdict, bounds_in
from handraise.agent_runtime.adapters.langgraph_watcher import Watcher
from handraise.agent_runtime.adapters.pauses import Stop
from handraise.agent_runtime.client.base import BaseClient
from handraise.agent_runtime.errors import Declined, HandraiseError, Refused, invalid
from handraise.agent_runtime.protocol import numbers
from handraise.agent_runtime.protocol.decision import describe
from handraise.agent_runtime.protocol.session import Flow
from handraise.core import exact_json
from handraise.core.request import Bounds

_OWN = "handraise_approval"
# LangGraph keeps a key that starts with two underscores out of its checkpoints and traces.
_VERDICTS = "__handraise_verdicts"


class LangGraphAdapter(Adapter):
    """`run` and `start` take what `graph.invoke` takes."""

    _framework = "langgraph"
    _unstorable = ("context",)

    def __init__(
        self,
        client: BaseClient,
        graph: Any,
        *,
        name: str | None = None,
        tools: Mapping[str, Mapping[str, Any]] | None = None,
        **fields: Any,
    ) -> None:
        if not getattr(graph, "checkpointer", None):
            raise invalid("A graph needs a checkpointer to pause. Build it with checkpointer=.")
        super().__init__(client, name or graph.name, tools, None, fields)
        self._graph = graph

    @staticmethod
    @contextmanager
    def approval(action: str, /, **args: Any) -> Iterator[dict[str, Any]]:
        """In a node of your own: pause the graph, then run the block once with the approved arguments."""
        answer = interrupt({"type": _OWN, "name": action, "args": args})
        waiting = get_config()["configurable"].get(_VERDICTS, {})
        verdict = waiting.pop(answer, None) if isinstance(answer, str) else None
        # LangGraph replays a node's earlier answers, and can swap those of parallel tools.
        sent = exact_json.loads(exact_json.encode(args))
        if verdict is None or verdict.call.name != action or not exact_json.same(verdict.call.args, sent):
            raise HandraiseError(
                f"The answer that reached {action} is used up, or is for other arguments. Resume through"
                " the adapter, give each approval a node of its own, and take its arguments from the state."
            )
        if verdict.refusal is not None:
            raise Declined(verdict.decision, verdict.refusal)
        try:
            yield numbers.like(args, verdict.decision.args)
        except Exception as error:
            verdict.finish(describe(error))
            raise
        verdict.finish()

    def _begin(self, args: tuple[Any, ...], options: Options) -> Flow[Leg]:
        given = dict(zip(("input", "config"), args, strict=False)) | options
        config = given.pop("config", None) or {}
        if (thread := config.get("configurable", {}).get("thread_id")) is None:
            raise invalid('A run needs a thread to pause on: pass {"configurable": {"thread_id": ...}}.')
        options.pop("input", None)
        options["config"] = config
        result = yield step(self._graph.invoke, self._graph.ainvoke, config=config, **given)
        return result, (yield from self._stop(result, str(thread)))

    def _restore(self, state: str, options: Options) -> Flow[Any]:
        saved = json.loads(state)
        thread = saved["thread"]
        snapshot = yield from self._snapshot(thread)
        if snapshot.config["configurable"].get("checkpoint_id") not in (None, saved["checkpoint"]):
            detail = f"Thread {thread!r} has moved on since it asked, so these answers were not used."
            raise Refused({"status": 409, "code": MOVED_ON, "detail": detail})
        # An answer to an interrupt that is no longer pending could land on the next question.
        pending = {each.id: each for each in snapshot.interrupts}
        if not pending.keys() >= set(saved["interrupts"]):
            raise invalid(
                f"This graph has no such pause on thread {thread!r}. Resume with the graph that paused,"
                " and a checkpointer that outlives the process."
            )
        return thread, [pending[each] for each in saved["interrupts"]]

    def _go_on(self, restored: Any, verdicts: list[Verdict], options: Options) -> Flow[Leg]:
        thread, interrupts = restored
        answers: dict[str, Any] = {}
        own, left = {}, iter(verdicts)
        for each in interrupts:
            if each.value.get("type") == _OWN:
                answers[each.id], own[each.id] = each.id, next(left)
            else:
                decisions = [self._decision(next(left), allowed) for _, allowed in _actions(each)]
                answers[each.id] = {"decisions": decisions} if _is_batch(each) else decisions[0]
        watcher = Watcher([each for each in verdicts if each not in own.values()])
        ours: Any = {"callbacks": [watcher], "configurable": {"thread_id": thread, _VERDICTS: own}}
        config = merge_configs(options.get("config"), ours)
        config["configurable"].pop("checkpoint_id", None)
        graph, given = self._graph, options | {"config": config}
        result = yield step(graph.invoke, graph.ainvoke, Command(resume=answers), **given)
        return result, (yield from self._stop(result, thread))

    def _snapshot(self, thread: str) -> Flow[Any]:
        config = {"configurable": {"thread_id": thread}}
        return (yield step(self._graph.get_state, self._graph.aget_state, config))

    def _stop(self, result: Any, thread: str) -> Flow[Stop | None]:
        raised = (
            result.get("__interrupt__") if isinstance(result, dict) else getattr(result, "interrupts", ())
        )
        # Any other interrupt is left to the caller: its code might take a refusal for a yes.
        ids = {each.id for each in raised or () if _is_approval(each)}
        if not ids:
            return None
        snapshot = yield from self._snapshot(thread)
        # A subgraph lists them as its threads end, and the same pause must always give the same requests.
        ours = [each for each in snapshot.interrupts if each.id in ids]
        ours.sort(key=lambda each: (each.value.get("tool_call_id") or "", each.id))
        interrupts = {each.id: each for each in ours}
        calls = [call for each in interrupts.values() for call in self._calls(each)]
        checkpoint = snapshot.config["configurable"]["checkpoint_id"]
        state = json.dumps({"thread": thread, "checkpoint": checkpoint, "interrupts": list(interrupts)})
        return Stop(state, calls, state)

    def _calls(self, raised: Interrupt) -> Iterator[ToolCall]:
        if raised.value.get("type") == _OWN:
            args = raised.value["args"]
            yield ToolCall(raised.value["name"], args, can_edit=dict.fromkeys(args, Bounds()))
            return
        for action, allowed in _actions(raised):
            name, args = action["name"], action["args"]
            if "reject" not in allowed or not {"approve", "edit"} & set(allowed):
                raise invalid(f"allowed_decisions of {name!r} must hold 'approve' and 'reject'.")
            schema = self._schema(name) if "edit" in allowed else {}
            can_edit = bounds_in(schema if isinstance(schema, dict) else schema.model_json_schema(), args)
            # The middleware's own description repeats the arguments, unmasked.
            description = action.get("description", "")
            fields = {} if f"Tool: {name}\nArgs: " in description else {"reasoning": description}
            yield ToolCall(name, args, action.get("tool_call_id"), can_edit, fields)

    def _schema(self, name: str) -> Any:
        """Empty for a tool that cannot be found, whose edits could then not be checked."""
        for graph in (self._graph, *(each for _, each in self._graph.get_subgraphs(recurse=True))):
            for node in graph.nodes.values():
                if tool := getattr(node.bound, "tools_by_name", {}).get(name):
                    schema = tool.tool_call_schema
                    return schema if isinstance(schema, dict) or issubclass(schema, BaseModel) else {}
        return {}

    def _decision(self, verdict: Verdict, allowed: list[str]) -> dict[str, Any]:
        name = verdict.call.name
        # Checked here, since one bad answer among several can make the others run twice.
        if verdict.refusal is None and verdict.edits and not isinstance(schema := self._schema(name), dict):
            try:
                schema.model_validate(verdict.args)
            except ValidationError as error:
                verdict.refuse_edit(error)
        if verdict.refusal is not None:
            return {"type": "reject", "message": verdict.refusal}
        if verdict.edits or "approve" not in allowed:
            return {"type": "edit", "edited_action": {"name": name, "args": verdict.args}}
        return {"type": "approve"}


def _is_batch(raised: Interrupt) -> bool:
    return "action_requests" in raised.value and "review_configs" in raised.value


def _is_approval(raised: Interrupt) -> bool:
    value = raised.value
    return isinstance(value, dict) and (_is_batch(raised) or value.get("type") in (_OWN, "tool_approval"))


def _actions(raised: Interrupt) -> list[tuple[dict[str, Any], list[str]]]:
    """Each call in one of the middleware's interrupts, with the decisions that it takes."""
    value = raised.value
    if _is_batch(raised):
        allowed = {each["action_name"]: each["allowed_decisions"] for each in value["review_configs"]}
        return [(each, allowed[each["name"]]) for each in value["action_requests"]]
    schema = raised.response_schema if isinstance(raised.response_schema, dict) else {}
    return [(value, list(schema.get("discriminator", {}).get("mapping", ())))]
