"""OpenCode has plugins and no hooks. opencode.js runs this one with Claude Code's events."""

import os
from pathlib import Path

from handraise.agent_runtime.hooks.actions import Workplace
from handraise.agent_runtime.hooks.client import CodingAgent, Relay, ToolCall, folder_from, search_root
from handraise.agent_runtime.hooks.clients import common
from handraise.agent_runtime.hooks.clients.patches import patch_requests
from handraise.model.request import Request


def _describe(call: ToolCall, place: Workplace) -> list[Request]:
    given = call.tool_input
    match call.tool_name:
        case "bash":
            more = call.others("command", "description", "workdir")
            return [place.shell(given["command"], given.get("workdir"), more, bash=os.name != "nt")]
        case "read":
            return [place.read(given["filePath"], call.others("filePath"))]
        case "grep":
            return [place.search(given.get("path") or ".", call.others("path"))]
        case "glob" | "list" if root := search_root(given.get("pattern", ""), given.get("path")):
            return [place.look(root, call.others("path"))]
        case "write":
            return [place.write(given["filePath"], given["content"])]
        case "edit":
            edit = given["oldString"], given["newString"], bool(given.get("replaceAll"))
            return [place.edit(given["filePath"], [edit], str.replace)]
        case "apply_patch" | "patch":
            return patch_requests(given["patchText"], place)
        case "webfetch":
            return [place.fetch(given["url"], call.others())]
    return [common.other_tool(call, place)]


OPENCODE = CodingAgent(
    name="opencode",
    label="OpenCode",
    event="PreToolUse",
    folder=".opencode",
    home=lambda: folder_from("XDG_CONFIG_HOME", Path.home() / ".config") / "opencode",
    settings_file="plugins/handraise.js",
    managed=list,
    project=os.getcwd,
    describe=_describe,
    answer=common.answer,
    handler=lambda seconds: {},
    next_step="It holds for sessions that start from now on.",
    relay=Relay(results=("PostToolUse",), prompt="PermissionRequest", waits_aside=True),
    plugin="opencode.js",
)
