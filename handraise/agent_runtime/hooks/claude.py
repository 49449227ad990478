"""Claude Code's PreToolUse hook."""

import os
from pathlib import Path
from typing import Any

from handraise.agent_runtime.hooks.actions import Workplace
from handraise.agent_runtime.hooks.client import CodingAgent, ToolCall, folder_from, search_root
from handraise.core.diffs import unified_diff
from handraise.core.request import Request


def _describe(call: ToolCall, place: Workplace) -> Request:
    given = call.tool_input
    match call.tool_name:
        case "Bash" | "PowerShell":
            more = call.others("command", "description")
            return place.shell(given["command"], None, more, bash=call.tool_name == "Bash")
        case "Read":
            return place.read(given["file_path"], call.others("file_path"))
        case "Grep" | "LS":
            return place.read(given.get("path") or ".", call.others("path"))
        case "Glob" if root := search_root(given["pattern"], given.get("path")):
            return place.read(root, call.others("path"))
        case "Write":
            return place.write(given["file_path"], given["content"])
        case "Edit" | "MultiEdit":
            edits = given["edits"] if call.tool_name == "MultiEdit" else [given]
            replacements = [(e["old_string"], e["new_string"], bool(e.get("replace_all"))) for e in edits]
            return place.edit(given["file_path"], replacements)
        case "NotebookEdit":
            diff, cell = (
                unified_diff("", given.get("new_source", "")),
                call.others("notebook_path", "new_source"),
            )
            return place.patch(given["notebook_path"], diff, "Edit", cell=cell)
        case "WebFetch":
            return place.fetch(given["url"], call.others())
    return other_tool(call, place)


def other_tool(call: ToolCall, place: Workplace) -> Request:
    args = call.tool_input if isinstance(call.tool_input, dict) else {"input": call.tool_input}
    match call.tool_name.split("__", 2):
        case ["mcp", server, tool]:
            return place.mcp(server, tool, args)
    return place.tool(call.tool_name, args)


def answer(allowed: bool, reason: str) -> dict[str, Any]:
    verdict = {"permissionDecision": "allow" if allowed else "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **verdict}}


def handler(seconds: int) -> dict[str, Any]:
    return {"timeout": seconds, "onFailure": "block"}


CLAUDE = CodingAgent(
    name="claude",
    label="Claude Code",
    event="PreToolUse",
    home=lambda: folder_from("CLAUDE_CONFIG_DIR", Path.home() / ".claude"),
    settings_file="settings.json",
    project=lambda: os.environ.get("CLAUDE_PROJECT_DIR"),
    describe=lambda call, place: [_describe(call, place)],
    answer=answer,
    handler=handler,
    next_step="It holds for sessions that start from now on.",
)
