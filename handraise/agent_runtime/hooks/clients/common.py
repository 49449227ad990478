"""What the clients share, most of it from Claude Code's hooks, which the others follow."""

import json
from typing import Any

from handraise.agent_runtime.hooks.actions import Denied, Workplace
from handraise.agent_runtime.hooks.client import ToolCall, Verdict
from handraise.model.request import Request
from handraise.util.diffs import unified_diff

# They ask the developer, so a hook's yes must not skip them.
DIALOGS = {"AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "ask_user", "ask_user_question", "question"}
DIALOGS |= {"enter_plan_mode", "exit_plan_mode", "plan_enter", "plan_exit"}
DIALOGS |= {"request_user_input", "request_user_input_async"}
# The clients' own bookkeeping. What a subagent or a skill goes on to do comes to the hook call by call.
_BOOKKEEPING = """
    Agent Task Skill SlashCommand TodoWrite TodoRead TaskCreate TaskGet TaskList TaskUpdate TaskOutput
    TaskStop BashOutput KillShell KillBash ToolSearch LSP ListMcpResourcesTool StructuredOutput
    update_plan spawn_agent wait_agent close_agent resume_agent list_agents get_goal create_goal update_goal
    write_todos update_topic activate_skill invoke_agent codebase_investigator cli_help get_internal_docs
    complete_task list_background_processes read_background_output agent task task_stop skill tool_search
    todo_write todowrite todoread lsp update_todo report_intent task_complete read_agent write_agent read_bash
    list_bash stop_bash fetch_copilot_cli_documentation list_agent_models followup_task interrupt_agent
"""
_EFFECTS = dict.fromkeys([*DIALOGS, *_BOOKKEEPING.split()], "read") | dict.fromkeys(
    ["WebSearch", "web_search", "websearch", "google_web_search", "codesearch"], "network"
)


def notebook_edit(call: ToolCall, place: Workplace, notebook: str) -> Request:
    given, mode = call.tool_input, call.tool_input.get("edit_mode") or "replace"
    old = "" if mode == "insert" else _cell_source(place, notebook, given.get("cell_id"))
    diff = unified_diff(old, "" if mode == "delete" else given["new_source"])
    return place.patch(notebook, diff, "Edit", cell=call.others("notebook_path", "new_source"))


def replaced_with_its_break(text: str, old: str, new: str) -> str:
    """What is deleted takes the line break after it along."""
    takes_break = not new and not old.endswith("\n") and f"{old}\n" in text
    return text.replace(f"{old}\n" if takes_break else old, new)


def _cell_source(place: Workplace, notebook: str, cell_id: str | None) -> str:
    cells = json.loads(place.text_of(place.resolve(notebook)) or "{}").get("cells", [])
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
    return place.tool(call.tool_name, args, _EFFECTS.get(call.tool_name))


def answer(verdict: Verdict, *, says_allow: bool = True) -> dict[str, Any] | None:
    """The reason for a yes is shown to the user alone."""
    said = {"additionalContext": verdict.note} if verdict.note else {}
    if verdict.allowed is False or (verdict.allowed and says_allow):
        decision = "allow" if verdict.allowed else "deny"
        said |= {"permissionDecision": decision, "permissionDecisionReason": verdict.reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **said}} if said else None


def handler(seconds: int) -> dict[str, Any]:
    return {"timeout": seconds, "onFailure": "block"}
