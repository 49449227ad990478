"""Claude Code's PreToolUse hook."""

import json
import os
from pathlib import Path
from typing import Any

from handraise.agent_runtime.hooks.actions import Denied, Workplace, text_of
from handraise.agent_runtime.hooks.client import CodingAgent, ToolCall, Verdict, folder_from, search_root
from handraise.model.request import Request
from handraise.util.diffs import unified_diff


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
        case "Grep" | "LS":
            return place.read(path("path"), call.others("path"))
        case "Glob" if root := search_root(given["pattern"], path("path")):
            return place.read(root, call.others("path"))
        case "Write":
            return place.write(path("file_path"), given["content"])
        case "Edit" | "MultiEdit":
            edits = given["edits"] if call.tool_name == "MultiEdit" else [given]
            replacements = [(e["old_string"], e["new_string"], bool(e.get("replace_all"))) for e in edits]
            return place.edit(path("file_path"), replacements, _replaced)
        case "NotebookEdit":
            mode, notebook = given.get("edit_mode") or "replace", path("notebook_path")
            old = "" if mode == "insert" else _cell_source(place.resolve(notebook), given.get("cell_id"))
            diff = unified_diff(old, "" if mode == "delete" else given["new_source"])
            return place.patch(notebook, diff, "Edit", cell=call.others("notebook_path", "new_source"))
        case "WebFetch":
            return place.fetch(given["url"], call.others())
    return other_tool(call, place)


def _replaced(text: str, old: str, new: str) -> str:
    """What is deleted takes the line break after it along."""
    takes_break = not new and not old.endswith("\n") and f"{old}\n" in text
    return text.replace(f"{old}\n" if takes_break else old, new)


def _cell_source(notebook: Path, cell_id: str | None) -> str:
    cells = json.loads(text_of(notebook) or "{}").get("cells", [])
    by_id = {f"cell-{n}": each for n, each in enumerate(cells)} | {
        e["id"]: e for e in reversed(cells) if "id" in e
    }
    if cell_id not in by_id:
        raise Denied(f"{notebook} has no cell {cell_id!r}. Read the notebook, and give a cell's id.")
    return "".join(by_id[cell_id]["source"])


def other_tool(call: ToolCall, place: Workplace, *, lost_hyphens: bool = False) -> Request:
    args = call.tool_input if isinstance(call.tool_input, dict) else {"input": call.tool_input}
    match call.tool_name.split("__", 2):
        case ["mcp", server, tool]:
            return place.mcp(server, tool, args, lost_hyphens=lost_hyphens)
    return place.tool(call.tool_name, args)


def answer(verdict: Verdict, *, says_allow: bool = True) -> dict[str, Any] | None:
    """The reason for a yes is shown to the user alone."""
    said = {"additionalContext": verdict.note} if verdict.note else {}
    if says_allow or not verdict.allowed:
        decision = "allow" if verdict.allowed else "deny"
        said |= {"permissionDecision": decision, "permissionDecisionReason": verdict.reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **said}} if said else None


def handler(seconds: int) -> dict[str, Any]:
    return {"timeout": seconds, "onFailure": "block"}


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
    describe=lambda call, place: [_describe(call, place)],
    answer=answer,
    handler=handler,
    next_step="It holds for sessions that start from now on.",
)
