"""GitHub Copilot CLI's hooks. Its tools have Claude Code's names there, and their own fields."""

import os
from pathlib import Path

from handraise.agent_runtime.hooks.actions import Workplace
from handraise.agent_runtime.hooks.client import CodingAgent, Relay, ToolCall, folder_from, search_root
from handraise.agent_runtime.hooks.clients import common
from handraise.agent_runtime.hooks.clients.patches import patch_requests
from handraise.model.request import Request


def _describe(call: ToolCall, place: Workplace) -> list[Request]:
    given = call.tool_input
    if call.tool_name in ("Edit", "apply_patch") and (isinstance(given, str) or "path" not in given):
        return patch_requests(
            given if isinstance(given, str) else given.get("input") or given["patch"], place
        )
    match call.tool_name:
        case "Bash":
            return [
                place.shell(
                    given["command"], None, call.others("command", "description"), bash=os.name != "nt"
                )
            ]
        case "Read":
            return [place.read(given["path"], call.others("path"))]
        case "Grep" | "Glob" if call.tool_name == "Grep" or search_root(given["pattern"], None):
            named, more = given.get("paths") or given.get("path") or ".", call.others("paths", "path")
            paths = [named] if isinstance(named, str) else named
            if call.tool_name == "Glob":
                return [place.look(search_root(given["pattern"], each) or each, more) for each in paths]
            return [
                place.search(each, more, prints_lines=given.get("output_mode") == "content") for each in paths
            ]
        case "Write":
            return [place.write(given["path"], given["file_text"])]
        case "Edit":
            return [
                place.edit(
                    given["path"],
                    [(given["old_str"], given.get("new_str") or "", False)],
                    _replaced,
                )
            ]
        case "WebFetch" | "web_fetch":
            return [place.fetch(given["url"], call.others())]
        case "sql":  # on the session's own list of things to do
            return [place.tool("sql", given, "read")]
    return [common.other_tool(call, place)]


def _replaced(text: str, old: str, new: str) -> str:
    """Whole lines that are deleted take their line break along."""
    is_whole = not new and not old.endswith("\n") and f"\n{old}\n" in f"\n{text}"
    return text.replace(f"{old}\n" if is_whole else old, new)


COPILOT = CodingAgent(
    name="copilot",
    label="Copilot CLI",
    event="PreToolUse",
    folder=".copilot",
    home=lambda: folder_from("COPILOT_HOME", Path.home() / ".copilot"),
    settings_file="hooks/handraise.json",
    managed=list,
    project=os.getcwd,
    describe=_describe,
    answer=common.answer,
    handler=lambda seconds: {"timeoutSec": seconds},
    next_step="It holds for sessions that start from now on.",
    # Its PermissionRequest fires for calls that are allowed already, too.
    relay=Relay(results=("PostToolUse", "PostToolUseFailure")),
    default_seconds=25,
    preamble='{\n  "version": 1\n}\n',
)
