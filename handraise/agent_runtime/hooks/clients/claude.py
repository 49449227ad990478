"""Claude Code's hooks."""

import os
from pathlib import Path

from handraise.agent_runtime.hooks.actions import Workplace
from handraise.agent_runtime.hooks.client import CodingAgent, Relay, ToolCall, Wake, folder_from, search_root
from handraise.agent_runtime.hooks.clients.common import (
    answer,
    handler,
    notebook_edit,
    other_tool,
    replaced_with_its_break,
)
from handraise.agent_runtime.hooks.clients.copilot import COPILOT
from handraise.model.request import Request


def _describe(call: ToolCall, place: Workplace) -> Request:
    given = call.tool_input

    def path(name: str) -> str:
        text: str = given.get(name) or "."
        return os.path.expanduser(text) if text.partition("/")[0] == "~" else text

    match call.tool_name:
        case "Bash" | "PowerShell" | "Monitor" if call.tool_name != "Monitor" or "ws" not in given:
            more = call.others("command", "description")
            return place.shell(given["command"], None, more, bash=call.tool_name != "PowerShell")
        case "Monitor" if "command" not in given:
            return place.fetch(given["ws"]["url"], call.others("description"))
        case "Read":
            return place.read(path("file_path"), call.others("file_path"))
        case "Grep":
            prints_lines = given.get("output_mode") == "content"
            return place.search(path("path"), call.others("path"), prints_lines=prints_lines)
        case "LS":
            return place.look(path("path"), call.others("path"))
        case "Glob" if root := search_root(given["pattern"], path("path")):
            return place.look(root, call.others("path"))
        case "Write":
            return place.write(path("file_path"), given["content"])
        case "Edit" | "MultiEdit":
            edits = given["edits"] if call.tool_name == "MultiEdit" else [given]
            replacements = [(e["old_string"], e["new_string"], bool(e.get("replace_all"))) for e in edits]
            return place.edit(path("file_path"), replacements, replaced_with_its_break)
        case "NotebookEdit":
            return notebook_edit(call, place, path("notebook_path"))
        case "WebFetch":
            return place.fetch(given["url"], call.others())
    return other_tool(call, place)


def _describe_any(call: ToolCall, place: Workplace) -> list[Request]:
    """Copilot CLI runs a project's hooks for Claude Code too, with the same tool names and other fields."""
    given = call.tool_input if isinstance(call.tool_input, dict) else {}
    is_foreign = "file_path" not in given if call.tool_name in ("Read", "Write", "Edit") else False
    if is_foreign or (call.tool_name in ("Grep", "Glob") and "paths" in given):
        return COPILOT.describe(call, place)
    return [_describe(call, place)]


CLAUDE = CodingAgent(
    name="claude",
    label="Claude Code",
    event="PreToolUse",
    folder=".claude",
    home=lambda: folder_from("CLAUDE_CONFIG_DIR", Path.home() / ".claude"),
    settings_file="settings.json",
    managed=lambda: [
        Path(each, "managed-settings.json")
        for each in ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
    ],
    project=lambda: os.environ.get("CLAUDE_PROJECT_DIR"),
    describe=_describe_any,
    answer=answer,
    handler=handler,
    next_step="It holds for sessions that start from now on.",
    relay=Relay(
        results=("PostToolUse", "PostToolUseFailure"),
        prompt="PermissionRequest",
        waits_aside=True,
        carry_on=Wake,
        finish_handler={"asyncRewake": True},
    ),
)
