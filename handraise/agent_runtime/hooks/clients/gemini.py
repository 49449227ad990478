"""Gemini CLI's BeforeTool hook."""

import os
import re
from pathlib import Path

from handraise.agent_runtime.hooks.actions import Denied, Workplace
from handraise.agent_runtime.hooks.client import (
    CodingAgent,
    Relay,
    ToolCall,
    Verdict,
    folder_from,
    search_root,
)
from handraise.agent_runtime.hooks.clients.common import other_tool
from handraise.model.request import Request


def _describe(call: ToolCall, place: Workplace) -> list[Request]:
    if call.tool_name == "web_fetch" and not call.mcp_context:
        # It fetches every URL that its prompt holds.
        text = " ".join(each for each in call.tool_input.values() if isinstance(each, str))
        if urls := dict.fromkeys(word for word in re.split(r"[\s\ufeff]", text) if "://" in word):
            return [place.fetch(url, call.others()) for url in urls]
    return [_describe_one(call, place)]


def _describe_one(call: ToolCall, place: Workplace) -> Request:
    given = call.tool_input
    if call.mcp_context:
        return place.mcp(call.mcp_context["server_name"], call.mcp_context["tool_name"], given)

    def path(name: str) -> str:
        text: str = given.get(name) or "."
        is_rewritten = text.startswith("@") and not (place.cwd / text.partition("/")[0]).exists()
        if is_rewritten or text.startswith("file:") or re.search(r"%[0-9A-Fa-f]{2}|\0", text):
            raise Denied(
                f"Gemini CLI would take {text!r} for another path. Write it with no leading @ and no %."
            )
        return text

    match call.tool_name:
        case "run_shell_command":
            more = call.others("command", "description", "dir_path")
            return place.shell(given["command"], path("dir_path"), more, bash=os.name != "nt")
        case "read_file":
            return place.read(path("file_path"), call.others("file_path"))
        case "list_directory":
            return place.look(path("dir_path"), call.others("dir_path"))
        case "grep_search" | "search_file_content":
            return place.search(path("dir_path"), call.others("dir_path"))
        case "glob" if root := search_root(given["pattern"], path("dir_path")):
            return place.look(root, call.others("dir_path"))
        case "write_file":
            return place.write(path("file_path"), given["content"])
        case "replace":
            every = bool(given.get("allow_multiple")) or given.get("expected_replacements", 1) > 1
            return place.edit(
                path("file_path"), [(given["old_string"], given["new_string"], every)], _replaced
            )
    return other_tool(call, place)


def _replaced(text: str, old: str, new: str) -> str:
    """A file keeps its last line break, or its lack of one."""
    changed = text.replace(old, new).removesuffix("\n")
    return f"{changed}\n" if text.endswith("\n") else changed


def _answer(verdict: Verdict) -> dict[str, str] | None:
    if verdict.allowed is None:
        return None
    return {"decision": "allow" if verdict.allowed else "deny", "reason": verdict.reason}


GEMINI = CodingAgent(
    name="gemini",
    label="Gemini CLI",
    event="BeforeTool",
    folder=".gemini",
    home=lambda: folder_from("GEMINI_CLI_HOME", Path.home()) / ".gemini",
    settings_file="settings.json",
    managed=lambda: [
        folder_from("GEMINI_CLI_SYSTEM_SETTINGS_PATH", Path("/etc/gemini-cli/settings.json")),
        Path("/Library/Application Support/GeminiCli/settings.json"),
    ],
    project=lambda: os.environ.get("GEMINI_PROJECT_DIR"),
    describe=_describe,
    answer=_answer,
    handler=lambda seconds: {"name": "handraise", "timeout": seconds * 1000},
    next_step="Gemini CLI runs hooks only in folders that you have trusted.",
    relay=Relay(
        results=("AfterTool",),
        finish="AfterAgent",
        resumes=("BeforeAgent",),
        question_tools=("ask_user",),
        carry_on=lambda text: {"decision": "deny", "reason": text},
    ),
    default_seconds=30,
    note_event="AfterTool",
    interrupt_mark=b'"type":"info","content":"Request cancelled."',
)
