"""A paused run as Handraise holds it: one request per call, with the run's state on the first.

The first request also lists the others. So if a process dies between two of them, whoever resumes asks
the rest, and its `resume` claim is the one right to go on.
"""

import logging
import secrets
from collections.abc import Collection, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from handraise.agent_runtime.adapters.calls import ToolCall, request_for
from handraise.agent_runtime.errors import Unavailable, invalid
from handraise.agent_runtime.protocol import drafting, flows, numbers, task_scope
from handraise.agent_runtime.protocol.flows import Handle
from handraise.agent_runtime.protocol.session import Flow, Session
from handraise.agent_runtime.protocol.task_scope import TaskScope
from handraise.model.request import Request
from handraise.model.wire import ListQuery
from handraise.util import exact_json, limits

FORMAT = 1
NEW_MESSAGE = "A new message moved the conversation on."
_WITHDRAW_SECONDS = 1

log = logging.getLogger("handraise")

Store = MutableMapping[str, Any]


class Stop(NamedTuple):
    """Where a framework stopped to ask."""

    identity: str  # the same only for the same stop of the same run
    calls: list[ToolCall]
    state: str
    tools: Collection[str] = ()  # the names of the agent's tools, as far as they are known
    conversation: str | None = None  # the framework's name for its thread or session


class _Manifest(Struct, frozen=True):
    calls: list[ToolCall]
    others: list[Request]
    needs: list[str]  # options that the run was given and that cannot be stored, such as deps


class Pause:
    def __init__(self, handles: list[Handle], checkpoint: Mapping[str, Any]) -> None:
        self.handles = handles
        self.first = handles[0]
        self.id = self.first.view.id
        self._state: str | None = checkpoint["state"]
        self._key = str(self.first.view.key)
        manifest = exact_json.decode(checkpoint["manifest"], _Manifest)
        self.calls, self.others, self.needs = manifest.calls, manifest.others, manifest.needs

    @property
    def open(self) -> list[Handle]:
        return [each for each in self.handles if each.view.decision is None]

    def state(self, store: Store | None) -> str:
        if self._state is not None:
            return self._state
        if store is None or self._key not in store:
            raise invalid(f"Run {self.id} keeps its state in a store. Pass the store= that it started with.")
        state = store[self._key]
        return state.decode() if isinstance(state, bytes) else str(state)

    def forget(self, store: Store | None) -> None:
        if self._state is None and store is not None and self._key in store:
            del store[self._key]


class Draft(NamedTuple):
    requests: list[Request]
    checkpoint: dict[str, Any]


class Settings(NamedTuple):
    """Request fields that the user gave the adapter."""

    for_all: Mapping[str, Any]
    by_tool: Mapping[str, Mapping[str, Any]]

    def for_tool(self, name: str, known: Collection[str]) -> Mapping[str, Any]:
        """A misspelt name would drop its fields, such as a higher risk, without a word."""
        strays = [each for each in self.by_tool if each not in known]
        meant = get_close_matches(name, strays, cutoff=0.8) or [s for s in strays if name.endswith(f".{s}")]
        if name not in self.by_tool and meant:
            raise invalid(f"tools= names {meant[0]!r}, but the call is to {name!r}. Rename it, or add that.")
        return self.by_tool.get(name, {})


def draft(
    prefix: str, stop: Stop, settings: Settings, needs: list[str], store: Store | None, earlier: Pause | None
) -> Draft:
    """Checks every request before any is sent."""
    stem = f"{prefix}{exact_json.digest(stop.identity)[:32]}"
    conversation = _conversation(prefix, stop.conversation) or (
        earlier and earlier.first.view.request.conversation
    )
    requests = [
        replace(
            request_for(call, f"{stem}-{index}", settings.for_all, settings.for_tool(call.name, stop.tools)),
            conversation=conversation or None,
        )
        for index, call in enumerate(stop.calls)
    ]
    wires = [drafting.wire_form(each) for each in requests]
    calls = [
        ToolCall(call.name, wire.args, call.id, defaults=call.defaults)
        for call, wire in zip(stop.calls, wires, strict=True)
    ]
    manifest = exact_json.dumps(_Manifest(calls, wires[1:], needs))
    checkpoint = {"format": FORMAT, "manifest": manifest, "state": stop.state if store is None else None}
    if store is not None:
        store[f"{stem}-0"] = stop.state
    elif len(exact_json.encode(checkpoint)) > limits.CHECKPOINT_BYTES:
        raise invalid("This run's state is over a checkpoint's 1 MB. Give the adapter a store= for it.")
    return Draft([replace(requests[0], checkpoint=checkpoint), *requests[1:]], checkpoint)


def _conversation(prefix: str, name: str | None) -> str | None:
    return name and f"{prefix}{exact_json.digest(name)[:32]}"


def withdraw(session: Session, prefix: str, conversation: str) -> Flow[None]:
    """What an earlier pause of this conversation asked, and nobody can act on any more."""
    listing = ListQuery(conversation=_conversation(prefix, conversation))
    try:
        for view in (yield from flows.list_views(session, listing, _WITHDRAW_SECONDS)):
            handle = Handle(session, view)
            yield from handle.give_up(NEW_MESSAGE, secrets.token_hex(16))
            if view.has_checkpoint:
                yield from handle.spend("resume", NEW_MESSAGE, secrets.token_hex(16))
    except Unavailable as error:  # A run that asks nothing does not need Handraise.
        log.warning("This conversation's earlier requests could not be withdrawn: %s", error)


def ask(session: Session, drafted: Draft) -> Flow[Pause]:
    handles = []
    for request in drafted.requests:
        handles.append((yield from flows.submit(session, request)))
    return Pause(handles, drafted.checkpoint)


def find(session: Session, prefix: str, run_id: str) -> Flow[Pause]:
    first = yield from flows.find(session, run_id)
    view = first.view
    if not (view.has_checkpoint and str(view.key).startswith(prefix)):
        raise invalid(
            f"{run_id} is no paused run of this adapter. Use an id from ready(), and the same name=."
        )
    checkpoint = numbers.unpack(view.request.args, view.checkpoint)[1]
    if checkpoint["format"] != FORMAT:
        raise invalid(f"Run {run_id} was paused by a newer Handraise SDK. Upgrade this one.")
    pause = Pause([first], checkpoint)
    with within(None):  # they already hold what they inherited
        for request in pause.others:
            pause.handles.append((yield from flows.submit(session, request)))
    return pause


def scope_of(pause: Pause) -> TaskScope | None:
    """A run keeps its task and requester in a later process, or the requester could approve its next call."""
    asked, current = pause.first.view.request, task_scope.current.get()
    if current is not None or asked.task is None:
        return current
    scope = TaskScope(asked.task, asked.goal, asked.requester)
    scope.steps.extend(asked.steps)
    return scope


@contextmanager
def within(scope: TaskScope | None) -> Iterator[None]:
    # No token: a web server may read each event of a stream in another context.
    earlier = task_scope.current.get()
    task_scope.current.set(scope)
    try:
        yield
    finally:
        task_scope.current.set(earlier)
