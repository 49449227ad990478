"""Previews for well-known servers, and those that an entry spells out."""

import asyncio
import re
import secrets
from functools import partial
from typing import Any

import msgspec

from handraise.agent_runtime.gateway.messages import part
from handraise.agent_runtime.gateway.previews import playwright
from handraise.agent_runtime.gateway.previews.preview import Failed, Preview, Previewers, Reader
from handraise.util.spelling import nearest

_MOST_STEPS = 5
_PLACEHOLDER = re.compile(r"\{([\w.-]+)\}")
# Only tools that do nothing but run their SQL, since the count is sent to the same one.
_RUNS_SQL = re.compile(r"execute_sql(_\w+)?|(execute_|run_|write_|mysql_)?query|(run_)?sql")


async def _write_file(reader: Reader, preview: Preview) -> None:
    preview.fixed = {"path"}
    try:
        old = (await reader.read("read_text_file", {"path": reader.args.get("path")})).text
    except Failed as failure:
        if "ENOENT" not in str(failure):
            raise
        preview.shown["replaces"] = False
    else:
        preview.shown["replaces"] = True
        preview.show_as_before("content", old, reader.args)
        preview.rests_on(old)
    preview.signals["replaces"] = preview.shown["replaces"]


async def _edit_file(reader: Reader, preview: Preview) -> None:
    if "dryRun" not in part((await reader.tool(reader.name)).schema, "properties"):
        raise Failed("this server's edit_file has no dryRun")
    preview.fixed = {"path", "edits"}
    diff = (await reader.read(reader.name, reader.args | {"dryRun": True})).text
    preview.show("diff", diff)
    preview.rests_on(diff)


async def _count_rows(dialect: str | None, reader: Reader, preview: Preview) -> None:
    from handraise.util.sql.effects import counting_query

    name = "sql" if "sql" in reader.args else "query"
    if not isinstance(text := reader.args.get(name), str):
        return
    # A server may echo the query, so the agent must not be able to write this name into its condition.
    column = f"matched_{secrets.token_hex(8)}"
    try:
        query = await asyncio.to_thread(counting_query, text, dialect, column)
    except ValueError as error:
        raise Failed(f"the rows cannot be counted, since {error}") from None
    if query is None:
        return
    preview.fixed = set(reader.args)
    tool = "read_query" if reader.name == "write_query" else reader.name
    answer = (await reader.read(tool, reader.args | {name: query})).text
    # JSON, a Python literal or a table: the first number after the column's name, past any echo of the query.
    if not (found := re.search(rf"(?<!AS )\b{column}\b\D*(\d+)", answer)):
        raise Failed("the server's answer holds no count")
    preview.shown["rows"] = preview.signals["rows"] = int(found[1])
    preview.rests_on(found[1])


def _for_sql(dialect: str | None) -> Previewers:
    return lambda tool: partial(_count_rows, dialect) if _RUNS_SQL.fullmatch(tool) else None


PRESETS: dict[str, Previewers] = {
    "filesystem": {"write_file": _write_file, "edit_file": _edit_file}.get,
    "playwright": dict.fromkeys(playwright.TOOLS, playwright.look).get,
    "sql": _for_sql(None),
    **{each: _for_sql(each) for each in ("postgres", "mysql", "sqlite")},
}
# By a word of the server's command.
USUAL = {
    "server-filesystem": "filesystem",
    "playwright/mcp": "playwright",
    "playwright-mcp": "playwright",
    "dbhub": "sql",
}


class Step(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One call of an entry's own preview."""

    tool: str
    arguments: dict[str, Any] = {}
    label: str | None = None
    before: str | None = None  # the argument whose old value the result is
    signal: str | None = None
    compare: bool = True
    read_only: bool = False  # the operator's word, for a tool that the server does not mark so


def previewers_of(setting: Any) -> Previewers:
    """From an entry's `preview`. Raises ValueError."""
    if isinstance(setting, str):
        if (name := setting.strip().lower()) not in PRESETS:
            raise ValueError(f"there is no preview {setting!r}; {nearest(name, list(PRESETS))}")
        return PRESETS[name]
    if setting and not isinstance(setting, dict):
        raise ValueError("preview takes the name of a preset, or an object with a key for each tool")
    previewers = {}
    for tool, given in (setting or {}).items():
        try:
            steps = msgspec.convert(given if isinstance(given, list) else [given], list[Step])
            for step in steps:
                _filled(step.arguments, None, set())
        except ValueError as error:
            raise ValueError(f"the preview of {tool} is wrong: {error}") from None
        if len(steps) > _MOST_STEPS:
            raise ValueError(f"the preview of {tool} may have {_MOST_STEPS} calls")
        previewers[tool] = partial(_take_steps, steps)
    return previewers.get


async def _take_steps(steps: list[Step], reader: Reader, preview: Preview) -> None:
    for step in steps:
        if not (step.read_only or (await reader.tool(step.tool)).signals["readOnlyHint"]):
            raise Failed(
                f'the server does not list {step.tool} as read-only; if it is, set "read_only": true'
            )
        if reader.is_recheck and not (step.compare or step.signal):
            continue
        result = await reader.read(step.tool, _filled(step.arguments, reader.args, preview.fixed))
        label = step.label or step.tool
        if result.picture:
            preview.picture, preview.shown["picture"] = result.picture, label
        elif step.before in reader.args:
            preview.shown["replaces"] = True
            preview.show_as_before(str(step.before), result.text, reader.args)
        else:
            preview.show(
                label if label not in preview.shown else f"{label} {len(preview.shown) + 1}", result.text
            )
        if step.signal:
            preview.signals[step.signal] = result.text[:1000]
        if step.compare:
            preview.rests_on(result.picture or result.text)


def _filled(template: Any, args: dict[str, Any] | None, used: set[str]) -> Any:
    """With each "{name}" replaced by that argument. Without `args`, it is only checked."""
    if isinstance(template, dict):
        filled = {name: _filled(each, args, used) for name, each in template.items()}
        return {name: each for name, each in filled.items() if each is not None or template[name] is None}
    if isinstance(template, list):
        return [_filled(each, args, used) for each in template]
    if not isinstance(template, str) or not (found := _PLACEHOLDER.search(template)):
        return template
    if found[0] != template:  # the agent's text would become part of a query or a path
        raise ValueError(f"{found[0]} must be a whole value, and not part of {template!r}")
    *path, name = found[1].split(".")
    used.add([*path, name][0])
    return part(args, *path).get(name)
