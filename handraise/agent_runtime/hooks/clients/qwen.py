"""Qwen Code's hooks: Claude Code's events, with tools that come from Gemini CLI."""

import os
import re
from pathlib import Path

from handraise.agent_runtime.hooks.actions import Denied, Workplace
from handraise.agent_runtime.hooks.client import CodingAgent, Relay, ToolCall, folder_from, search_root
from handraise.agent_runtime.hooks.clients import common
from handraise.model.request import Request


def _describe(call: ToolCall, place: Workplace) -> Request:
    given = call.tool_input

    def path(name: str) -> str:
        text: str = given.get(name) or "."
        if re.search(r"\\\W", text):
            raise Denied(f"Qwen Code would take {text!r} for another path. Write it with no backslash.")
        return text

    match call.tool_name:
        case "run_shell_command" | "monitor":
            more = call.others("command", "description", "directory")
            return place.shell(given["command"], path("directory"), more, bash=os.name != "nt")
        case "read_file":
            return place.read(path("file_path"), call.others("file_path"))
        case "grep_search":
            return place.search(path("path"), call.others("path"))
        case "list_directory" | "glob" if root := search_root(given.get("pattern", ""), path("path")):
            return place.look(root, call.others("path"))
        case "write_file":
            return place.write(path("file_path"), given["content"])
        case "edit":
            edit = given["old_string"], given["new_string"], bool(given.get("replace_all"))
            return place.edit(path("file_path"), [edit], common.replaced_with_its_break, keeps_bytes=True)
        case "notebook_edit":
            return common.notebook_edit(call, place, path("notebook_path"))
        case "web_fetch":
            return place.fetch(given["url"], call.others())
    return common.other_tool(call, place)


QWEN = CodingAgent(
    name="qwen",
    label="Qwen Code",
    event="PreToolUse",
    folder=".qwen",
    home=lambda: folder_from("QWEN_HOME", Path.home() / ".qwen"),
    settings_file="settings.json",
    managed=lambda: [
        folder_from("QWEN_CODE_SYSTEM_SETTINGS_PATH", Path("/etc/qwen-code/settings.json")),
        Path("/Library/Application Support/QwenCode/settings.json"),
    ],
    project=lambda: os.environ.get("QWEN_PROJECT_DIR"),
    describe=lambda call, place: [_describe(call, place)],
    answer=common.answer,
    # From 1000 up, it reads the number as milliseconds.
    handler=lambda seconds: {"name": "handraise", "timeout": seconds if seconds < 1000 else seconds * 1000},
    next_step="It holds for sessions that start from now on.",
    relay=Relay(
        results=("PostToolUse", "PostToolUseFailure"), prompt="PermissionRequest", answers_dialogs=False
    ),
    default_seconds=30,
    note_event="PostToolUse",
)
