"""Codex's PreToolUse hook, which follows Claude Code's."""

import os
from functools import partial
from pathlib import Path

from handraise.agent_runtime.hooks.actions import Workplace
from handraise.agent_runtime.hooks.client import CodingAgent, Relay, ToolCall, folder_from
from handraise.agent_runtime.hooks.clients import common
from handraise.agent_runtime.hooks.clients.patches import patch_requests
from handraise.model.request import Request


def _describe(call: ToolCall, place: Workplace) -> list[Request]:
    if call.tool_name == "Bash":
        more = call.others("command", "description")
        return [place.shell(call.tool_input["command"], None, more, bash=os.name != "nt")]
    if call.tool_name == "apply_patch":
        return patch_requests(call.tool_input["command"], place)
    if call.tool_name == "view_image":
        return [place.read(call.tool_input["path"], call.others("path"))]
    return [common.other_tool(call, place, lost_hyphens=True)]


CODEX = CodingAgent(
    name="codex",
    label="Codex",
    event="PreToolUse",
    folder=".codex",
    home=lambda: folder_from("CODEX_HOME", Path.home() / ".codex"),
    settings_file="hooks.json",
    managed=lambda: [Path("/etc/codex/hooks.json")],
    project=os.getcwd,  # the call's own `cwd` is whatever folder the model named
    describe=_describe,
    answer=partial(common.answer, says_allow=False),  # "allow" is an error here
    handler=common.handler,
    next_step="Codex skips the hook until you trust it: start Codex, and open /hooks.",
    relay=Relay(
        results=("PostToolUse",),
        resumes=("UserPromptSubmit", "Interrupt"),
        prompt="PermissionRequest",
        question_tools=("request_user_input", "request_user_input_async"),
    ),
)
