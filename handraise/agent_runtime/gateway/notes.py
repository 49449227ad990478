"""Brings the model what people said of a call. Some clients show it only a result's structured content."""

from typing import Any

from handraise.agent_runtime.gateway import messages
from handraise.agent_runtime.gateway.messages import Message, part
from handraise.agent_runtime.gateway.tools import Tool

_FIELD = "approval_note"
_HIDE_TEXT = ("claude-code",)


class Notes:
    """For one client."""

    def __init__(self) -> None:
        self._hides_text = False

    def overhear(self, request: Message, response: Message) -> None:
        params = part(request, "params")
        if client := part(params, "clientInfo") or part(params, "_meta", f"{messages.PREFIX}clientInfo"):
            self._hides_text = client.get("name") in _HIDE_TEXT
        if self._hides_text and request["method"] == "tools/list":
            for tool in part(response, "result").get("tools") or ():
                # The client holds each result against this, so it must have room for a note.
                if schema := part(tool, "outputSchema"):
                    schema["properties"] = part(schema, "properties") | {_FIELD: {"type": "string"}}

    def add(self, note: str, result: dict[str, Any], tool: Tool) -> None:
        if isinstance(result.get("content"), list):
            result["content"].append({"type": "text", "text": note})
        if isinstance(result.get("structuredContent"), dict):
            noted = result["structuredContent"] | {_FIELD: note}
            if self._hides_text or tool.fits_output(noted):
                result["structuredContent"] = noted
