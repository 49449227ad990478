"""Follows a resumed graph through LangChain's callbacks, to learn how each approved tool ended."""

import threading
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langgraph.errors import GraphBubbleUp

from handraise.agent_runtime.adapters.calls import ToolCall, Verdict, as_a_model_sends
from handraise.agent_runtime.errors import HandraiseError
from handraise.agent_runtime.protocol.decision import describe


class Watcher(BaseCallbackHandler):
    run_inline = True
    raise_error = True

    def __init__(self, verdicts: list[Verdict]) -> None:
        self._waiting = [each for each in verdicts if each.refusal is None]
        self._refusals = [each.refusal for each in verdicts if each.refusal is not None]
        # Calls that must not run as the model made them.
        self._barred = [each.call for each in verdicts if each.refusal is not None or each.edits]
        self._running: dict[UUID, Verdict] = {}
        self._lock = threading.Lock()  # parallel tools run in threads

    def on_chat_model_start(self, *event: Any, **more: Any) -> None:
        self._barred = []  # what the model asks for next is a new call

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **more: Any) -> None:
        name, args, call_id = serialized.get("name"), more.get("inputs"), more.get("tool_call_id")

        def is_this(call: ToolCall, its_args: dict[str, Any]) -> bool:
            # A batched interrupt has no call ids.
            return call.id in (None, call_id) and (call.name, its_args) == (name, args)

        with self._lock:
            for verdict in self._waiting:
                if is_this(verdict.call, verdict.args):
                    self._waiting.remove(verdict)
                    self._running[run_id] = verdict
                    return
        if any(is_this(call, as_a_model_sends(call.args)) for call in self._barred):
            raise HandraiseError(
                f"{name} was stopped, since it was about to run without its approval."
                " The middleware's `when` must give the same answer on resume as it did at the pause."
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
