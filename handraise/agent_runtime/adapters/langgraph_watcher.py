"""Follows a resumed graph through LangChain's callbacks, to learn how each approved tool ended."""

import threading
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langgraph.errors import GraphBubbleUp

from handraise.agent_runtime.adapters.calls import Verdict
from handraise.agent_runtime.decision import describe


class Watcher(BaseCallbackHandler):
    run_inline = True

    def __init__(self, verdicts: list[Verdict]) -> None:
        self._waiting = [each for each in verdicts if each.refusal is None]
        self._refusals = [each.refusal for each in verdicts if each.refusal is not None]
        self._running: dict[UUID, Verdict] = {}
        self._lock = threading.Lock()  # parallel tools run in threads

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **more: Any) -> None:
        with self._lock:
            for verdict in self._waiting:
                call = verdict.call
                # A batched interrupt has no call ids.
                same = (call.name, verdict.args) == (serialized.get("name"), more.get("inputs"))
                if call.id == more.get("tool_call_id") if call.id else same:
                    self._waiting.remove(verdict)
                    self._running[run_id] = verdict
                    return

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
