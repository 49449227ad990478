"""Finds the tool that a held call names, at any depth of agent, and reads arguments as that tool will."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.prebuilt import ToolNode
from pydantic import create_model

from handraise.agent_runtime.adapters.arguments import Schema, plain, with_defaults
from handraise.agent_runtime.errors import invalid
from handraise.agent_runtime.protocol import numbers

# An agent's own objects are few and near. Past this many, the search has wandered into its data.
_MOST_OBJECTS = 50_000


class Toolbox:
    """Made anew for each leg of a run, since an agent may gain tools."""

    def __init__(self, *roots: Any) -> None:
        self._roots = roots

    @cached_property
    def by_name(self) -> dict[str, list[BaseTool]]:
        found: dict[str, list[BaseTool]] = {}
        for each in _reachable(self._roots):
            if issubclass(type(each), BaseTool):
                found.setdefault(each.name, []).append(each)
        return found

    def schema(self, name: str) -> Schema:
        return {"properties": {key: spec for tool in self._named(name) for key, spec in tool.args.items()}}

    def read(self, name: str, sent: dict[str, Any]) -> dict[str, Any]:
        """A held call does not say whose it is, so the tools of its name that take it must agree."""
        readings, faults = [], []
        for tool in self._named(name):
            try:
                readings.append(_read(tool, sent))
            except ValueError as error:
                faults.append(error)
        if not readings:
            raise faults[0]
        if any(numbers.changed(readings[0], each) for each in readings[1:]):
            raise TypeError(f"Two tools named {name!r} read the same call differently. Rename one.")
        return readings[0]

    def _named(self, name: str) -> list[BaseTool]:
        if name not in self.by_name:
            raise invalid(
                f"The tool {name!r} cannot be reached from the graph, so a card could not show what it will"
                " get. Give the adapter more_tools=[it, or the agent that has it]."
            )
        return self.by_name[name]


def _read(tool: BaseTool, sent: dict[str, Any]) -> dict[str, Any]:
    model: Any = tool.args_schema
    if model is None or isinstance(model, dict):  # the tool gets them as they are
        return with_defaults(model or {"properties": tool.args}, sent)
    # Not `tool_call_schema`, which drops validators and aliases along with what LangGraph injects.
    fields = getattr(model, "model_fields", None)
    injected = fields.keys() - tool.tool_call_schema.model_fields.keys() if fields else set()  # type: ignore[union-attr]
    if injected:
        unchecked: dict[str, Any] = dict.fromkeys(injected, (Any, None))
        model = create_model(model.__name__, __base__=model, **unchecked)
    validated = model(**{name: value for name, value in sent.items() if name not in injected})
    return {name: plain(value) for name, value in validated if name not in injected}


def _reachable(roots: tuple[Any, ...]) -> Iterator[Any]:
    """Nearest first. An agent that runs inside a tool or a node is known only to that function's code."""
    queue, seen = deque(roots), dict[int, Any]()
    while queue and len(seen) < _MOST_OBJECTS:
        item = queue.popleft()
        if type(item) not in (str, int, float, bool, bytes, type(None)) and id(item) not in seen:
            seen[id(item)] = item
            yield item
            queue.extend(_parts(item))


def _parts(item: Any) -> list[Any]:
    kind = type(item)  # isinstance would wake a lazy proxy
    if issubclass(kind, ToolNode):
        return list(item.tools_by_name.values())
    if issubclass(kind, dict):
        return list(dict.values(item))
    if kind in (list, tuple):
        return list(item)
    if kind is partial:
        return [item.func, item.args, item.keywords]
    if kind is FunctionType:
        held = [item.__defaults__, item.__kwdefaults__]
        for cell in item.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                held.append(cell.cell_contents)
        if not str(item.__module__).startswith(("langchain.", "langchain_core.", "langgraph.", "pydantic")):
            held += [item.__globals__.get(name) for name in item.__code__.co_names]
        return held
    if kind is MethodType:
        return [item.__self__, item.__func__]
    if issubclass(kind, type | ModuleType | BaseCheckpointSaver):
        return []
    try:
        return list(object.__getattribute__(item, "__dict__").values())
    except AttributeError:
        return []
