"""LangGraph graphs, and LangChain agents with HumanInTheLoopMiddleware in either interrupt mode."""

import json
from collections.abc import AsyncGenerator, Generator, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager
from functools import partial
from typing import Any

from langchain_core.runnables.config import merge_configs
from langgraph.config import get_config
from langgraph.types import Command, Interrupt, interrupt

from handraise.agent_runtime.adapters import streaming
from handraise.agent_runtime.adapters.adapter import (
    MOVED_ON,
    Leg,
    Options,
    StreamingAdapter,
    check_options,
    step,
)
from handraise.agent_runtime.adapters.arguments import bounds_in, defaults_in, shown
from handraise.agent_runtime.adapters.calls import ToolCall, Verdict
from handraise.agent_runtime.adapters.langgraph_tools import Toolbox
from handraise.agent_runtime.adapters.langgraph_watcher import Held, Watcher
from handraise.agent_runtime.adapters.pauses import Stop
from handraise.agent_runtime.adapters.streaming import Ended
from handraise.agent_runtime.client.base import BaseClient
from handraise.agent_runtime.client.tickets import Ticket
from handraise.agent_runtime.errors import HandraiseError, Refused, invalid
from handraise.agent_runtime.protocol import numbers
from handraise.agent_runtime.protocol.decision import Declined, describe
from handraise.agent_runtime.protocol.session import Flow
from handraise.model.request import Bounds

_OWN = "handraise_approval"
# LangGraph keeps a key that starts with two underscores out of its checkpoints and traces.
_VERDICTS = "__handraise_verdicts"


class LangGraphAdapter(StreamingAdapter):
    """`run` and `start` take what `graph.invoke` takes, and the streams what `graph.stream` takes."""

    _framework = "langgraph"
    _unstorable = ("context",)

    def __init__(
        self,
        client: BaseClient,
        graph: Any,
        *,
        name: str | None = None,
        tools: Mapping[str, Mapping[str, Any]] | None = None,
        more_tools: Sequence[Any] = (),
        **fields: Any,
    ) -> None:
        if not getattr(graph, "checkpointer", None):
            raise invalid("A graph needs a checkpointer to pause. Build it with checkpointer=.")
        super().__init__(client, name or graph.name, tools, None, fields)
        self._graph = graph
        self._more_tools = list(more_tools)

    def stream(self, *args: Any, **options: Any) -> Generator[Any, None, None]:
        """`astream`, blocking."""
        return streaming.stream(self._start(args, options, Ticket, wait=True))

    def stream_resume(self, id: str, **options: Any) -> Generator[Any, None, None]:
        return streaming.stream(self._resume(id, options, Ticket, wait=True))

    @staticmethod
    @contextmanager
    def approval(action: str, /, **args: Any) -> Iterator[dict[str, Any]]:
        """In a node of your own: pause the graph, then run the block once with the approved arguments."""
        answer = interrupt({"type": _OWN, "name": action, "args": args})
        waiting = get_config()["configurable"].get(_VERDICTS, {})
        verdict = waiting.pop(answer, None) if isinstance(answer, str) else None
        # LangGraph replays a node's earlier answers, and can swap those of parallel tools.
        if verdict is None or verdict.call.name != action or numbers.changed(verdict.call.args, args):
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

    def _moves_on(self, args: tuple[Any, ...], options: Options) -> str | None:
        given = options | dict(zip(("input", "config"), args, strict=False))
        thread = (given.get("config") or {}).get("configurable", {}).get("thread_id")
        # With None or a Command the thread goes on from where it paused.
        is_message = given.get("input") is not None and not isinstance(given["input"], Command)
        return str(thread) if is_message and thread is not None else None

    def _begin(self, args: tuple[Any, ...], options: Options) -> Flow[Leg]:
        if len(args) > 2:
            raise TypeError("Pass the input and the config by position, and other options by name.")
        options |= dict(zip(("input", "config"), args, strict=False))
        check_options(options, self._graph.stream)
        if (thread := (options.get("config") or {}).get("configurable", {}).get("thread_id")) is None:
            raise invalid('A run needs a thread to pause on: pass {"configurable": {"thread_id": ...}}.')
        if "input" not in options:
            raise TypeError("A run needs its input, or None to go on from the thread's last state.")
        start, toolbox = options.pop("input"), Toolbox(self._graph, self._more_tools)
        return (yield from self._leg(start, options, str(thread), Watcher([], toolbox)))

    def _restore(self, state: str, options: Options) -> Flow[Any]:
        check_options(options, self._graph.stream, "input")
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
        interrupts, toolbox = (
            [pending[each] for each in saved["interrupts"]],
            Toolbox(self._graph, self._more_tools),
        )
        for each in interrupts:
            list(_calls(each, toolbox))  # so that a tool that is missing uses nothing up
        return thread, interrupts, toolbox

    def _go_on(self, restored: Any, verdicts: list[Verdict], options: Options) -> Flow[Leg]:
        thread, interrupts, toolbox = restored
        answers: dict[str, Any] = {}
        own, held, left = {}, [], iter(verdicts)
        for each in interrupts:
            if each.value.get("type") == _OWN:
                answers[each.id], own[each.id] = each.id, next(left)
                continue
            decisions = []
            for action, allowed in _actions(each):
                held.append(Held(next(left), action["args"]))
                decisions.append(_decision(held[-1], allowed, toolbox))
            answers[each.id] = {"decisions": decisions} if _is_batch(each) else decisions[0]
        ours: Any = {"configurable": {"thread_id": thread, _VERDICTS: own}}
        config = merge_configs(options.get("config"), ours)
        config["configurable"].pop("checkpoint_id", None)
        given = options | {"config": config}
        return (yield from self._leg(Command(resume=answers), given, thread, Watcher(held, toolbox)))

    def _leg(self, start: Any, options: Options, thread: str, watcher: Watcher) -> Flow[Leg]:
        graph, latest = self._graph, {"configurable": {"thread_id": thread}}
        given = options | {"config": merge_configs(options["config"], {"callbacks": [watcher]})}

        def events() -> Generator[Any, None, None]:
            yield from graph.stream(start, **given)
            yield Ended(graph.get_state(latest).values)

        async def events_async() -> AsyncGenerator[Any, None]:
            async with aclosing(graph.astream(start, **given)) as stream:
                async for event in stream:
                    yield event
            yield Ended((await graph.aget_state(latest)).values)

        result = yield streaming.streamed(
            step(graph.invoke, graph.ainvoke, start, **given), events_async, events
        )
        return result, (yield from self._stop(watcher, thread))

    def _snapshot(self, thread: str) -> Flow[Any]:
        config = {"configurable": {"thread_id": thread}}
        return (yield step(self._graph.get_state, self._graph.aget_state, config))

    def _stop(self, watcher: Watcher, thread: str) -> Flow[Stop | None]:
        # Any other interrupt is left to the caller: its code might take a refusal for a yes.
        ids = {each.id for each in watcher.interrupts if _is_approval(each)}
        if not ids:
            return None
        snapshot = yield from self._snapshot(thread)
        # A subgraph lists them as its threads end, and the same pause must always give the same requests.
        ours = [each for each in snapshot.interrupts if each.id in ids]
        if not ours:
            return None  # an inner graph with a thread of its own, whose caller has dealt with it
        ours.sort(key=lambda each: (each.value.get("tool_call_id") or "", each.id))
        interrupts, toolbox = {each.id: each for each in ours}, Toolbox(self._graph, self._more_tools)
        calls = [call for each in interrupts.values() for call in _calls(each, toolbox)]
        checkpoint = snapshot.config["configurable"]["checkpoint_id"]
        state = json.dumps({"thread": thread, "checkpoint": checkpoint, "interrupts": list(interrupts)})
        return Stop(state, calls, state, toolbox.by_name if self._settings.by_tool else (), thread)


def _calls(raised: Interrupt, toolbox: Toolbox) -> Iterator[ToolCall]:
    if raised.value.get("type") == _OWN:
        args = raised.value["args"]
        yield ToolCall(raised.value["name"], args, can_edit=dict.fromkeys(args, Bounds()))
        return
    for action, allowed in _actions(raised):
        name = action["name"]
        if "reject" not in allowed or not {"approve", "edit"} & set(allowed):
            raise invalid(f"allowed_decisions of {name!r} must hold 'approve' and 'reject'.")
        schema = toolbox.schema(name)
        args = shown(partial(toolbox.read, name), action["args"])
        editable = schema if "edit" in allowed else {"properties": {}}
        # The middleware's own description repeats the arguments, unmasked.
        description = action.get("description", "")
        fields = {} if f"Tool: {name}\nArgs: " in description else {"reasoning": description}
        can_edit, parameters = bounds_in(editable, args), [*editable["properties"]]
        defaults = defaults_in(schema, action["args"])
        yield ToolCall(name, args, action.get("tool_call_id"), can_edit, fields, parameters, defaults)


def _decision(held: Held, allowed: list[str], toolbox: Toolbox) -> dict[str, Any]:
    verdict, name = held.verdict, held.verdict.call.name
    args = verdict.arguments(held.sent)
    # Checked here too, since one bad answer among several can make the others run twice.
    if verdict.refusal is not None or not verdict.admits(partial(toolbox.read, name, args)):
        return {"type": "reject", "message": verdict.refusal}
    if verdict.edits or "approve" not in allowed:
        return {"type": "edit", "edited_action": {"name": name, "args": args}}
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
