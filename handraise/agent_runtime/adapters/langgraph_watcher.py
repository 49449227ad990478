"""Follows a graph through callbacks: where it stops, and how each approved tool starts and ends."""

import threading
from collections.abc import Iterator
from functools import partial
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.callbacks import GraphCallbackHandler, GraphInterruptEvent
from langgraph.errors import GraphBubbleUp
from langgraph.types import Interrupt

from handraise.agent_runtime.adapters.calls import Verdict
from handraise.agent_runtime.adapters.langgraph_tools import Toolbox
from handraise.agent_runtime.errors import HandraiseError
from handraise.agent_runtime.protocol.decision import describe


class Held:
    """A call that the middleware held, as the model made it."""

    def __init__(self, verdict: Verdict, sent: dict[str, Any]) -> None:
        self.verdict = verdict
        self.sent = sent
        self.id = verdict.call.id  # a batched interrupt has none

    def is_call(self, name: str, call_id: str | None, args: Any) -> bool:
        if name != self.verdict.call.name:
            return False
        return self.id == call_id if self.id else args in (self.sent, self.verdict.arguments(self.sent))


class Watcher(GraphCallbackHandler):
    run_inline = True
    raise_error = True

    def __init__(self, held: list[Held], toolbox: Toolbox) -> None:
        # From here and not from the result, whose shape depends on stream_mode, output_keys and version.
        self.interrupts: list[Interrupt] = []
        self._toolbox = toolbox
        self._held = held
        self._waiting = [each for each in held if each.verdict.refusal is None]
        self._barred = [each for each in held if each.verdict.refusal is not None]
        self._refusals = [str(each.verdict.refusal) for each in self._barred]
        self._running: dict[UUID, Verdict] = {}
        self._lock = threading.Lock()  # parallel tools run in threads

    def on_interrupt(self, event: GraphInterruptEvent) -> None:
        self.interrupts += event.interrupts

    def on_chain_start(self, serialized: Any, inputs: Any, **more: Any) -> None:
        """Learns the ids of a batch from the middleware's input, to know a call whose arguments change."""
        messages = inputs.get("messages") if isinstance(inputs, dict) else None
        if not (isinstance(messages, list) and messages and isinstance(messages[-1], AIMessage)):
            return
        with self._lock:
            for call in messages[-1].tool_calls:
                same = [each for each in self._held if each.is_call(call["name"], call["id"], call["args"])]
                same = [each for each in same if each.id or each.sent == call["args"]]
                if same and not any(each.id for each in same):
                    same[0].id = call["id"]

    def on_chat_model_start(self, *event: Any, **more: Any) -> None:
        self._barred = []  # what the model asks for next is a new call

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **more: Any) -> None:
        name, args = serialized["name"], more.get("inputs") or {}
        call = name, more.get("tool_call_id"), args
        with self._lock:
            held = next((each for each in self._waiting if each.is_call(*call)), None)
            if held is not None:
                self._waiting.remove(held)
        if held is not None and held.verdict.admits(partial(self._toolbox.read, name, args)):
            self._running[run_id] = held.verdict
        elif held is not None or any(each.is_call(*call) for each in self._barred):
            raise HandraiseError(
                f"{name} was stopped, since it was about to run without its approval. No middleware may"
                " change a call after its review, and `when` must answer on resume as it did at the pause."
            )

    def on_tool_end(self, output: Any, *, run_id: UUID, **more: Any) -> None:
        if (verdict := self._running.pop(run_id, None)) is None:
            return
        if not isinstance(output, ToolMessage):
            verdict.finish()
            return
        verdict.finish(str(output.content) if output.status == "error" else None)
        if (note := verdict.note) and isinstance(output.content, str):
            output.content += f"\n\n{note}"
        elif note and isinstance(output.content, list):
            output.content.append({"type": "text", "text": note})

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **more: Any) -> None:
        verdict = self._running.pop(run_id, None)
        if verdict and isinstance(error, Exception) and not isinstance(error, GraphBubbleUp):
            verdict.finish(describe(error))

    def on_chain_end(self, outputs: Any, **more: Any) -> None:
        # The middleware opens each refusal with "User rejected", which is untrue of silence or a rule.
        # Its one other way to skip a tool, "respond", would pass for a success.
        for message in _tool_messages(outputs):
            for refusal in self._refusals:
                if message.status == "error" and str(message.content).endswith(f"with reason: {refusal}"):
                    message.content = refusal


def _tool_messages(output: Any) -> Iterator[ToolMessage]:
    if isinstance(output, ToolMessage):
        yield output
    elif isinstance(output, dict):
        yield from _tool_messages(output.get("messages"))
    elif isinstance(output, list):
        for each in output:
            yield from _tool_messages(each)
