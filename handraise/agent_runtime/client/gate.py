"""@gate: a function that runs only with a person's yes, with their edits, and once."""

import functools
import inspect
import sys
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack
from decimal import Decimal
from typing import Any

import msgspec

from handraise.agent_runtime.errors import Revoked, invalid
from handraise.agent_runtime.protocol import flows, numbers, receipts
from handraise.agent_runtime.protocol.decision import Decision, Declined
from handraise.agent_runtime.protocol.drafting import Fields, request_of
from handraise.agent_runtime.protocol.session import Flow, Session, run, run_async
from handraise.util import exact_json

TicketType = Callable[[flows.Handle], flows.BaseTicket]


def gated(
    session: Session,
    function: Callable[..., Any],
    fields: dict[str, Any],
    ticket: TicketType,
    async_ticket: TicketType,
) -> Callable[..., Any]:
    gate = _Gate(session, function, fields)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        decision, approved = run(gate.ask(args, kwargs, ticket))
        with ExitStack() as claimed:
            try:
                claimed.enter_context(decision.claim())
            except Revoked:
                raise Declined(run(decision._as_revoked())) from None
            bound = approved()
            with receipts.holding(decision.receipt):
                result = function(*bound.args, **bound.kwargs)
            # An async function behind a plain decorator has not run yet, so it is too early to report.
            return _finish(result, claimed.pop_all(), decision) if inspect.iscoroutine(result) else result

    @functools.wraps(function)
    async def call_async(*args: Any, **kwargs: Any) -> Any:
        decision, approved = await run_async(gate.ask(args, kwargs, async_ticket))
        async with AsyncExitStack() as claimed:
            try:
                await claimed.enter_async_context(decision.claim())
            except Revoked:
                raise Declined(await run_async(decision._as_revoked())) from None
            bound = approved()
            with receipts.holding(decision.receipt):
                return await function(*bound.args, **bound.kwargs)

    return call_async if inspect.iscoroutinefunction(function) else call


async def _finish(work: Awaitable[Any], claimed: ExitStack, decision: Decision) -> Any:
    with claimed, receipts.holding(decision.receipt):
        return await work


class _Gate:
    def __init__(self, session: Session, function: Callable[..., Any], fields: dict[str, Any]) -> None:
        named = function.func if isinstance(function, functools.partial) else function
        name = getattr(named, "__name__", type(named).__name__)
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{name} is a generator, which would run after its claim ended. Return a list.")
        if unknown := fields.keys() - Fields.__annotations__.keys() - {"action", "title"}:
            raise TypeError(f"gate() has no field {min(unknown)!r}. docs/reference/sdk.md lists them.")
        self._session = session
        self._signature = inspect.signature(function)
        summary = (inspect.getdoc(named) or "").partition("\n")[0]
        self._fields = {"action": name, "title": summary or f"Run {name}?"} | fields

    def ask(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], ticket: TicketType
    ) -> Flow[tuple[Decision, Callable[[], inspect.BoundArguments]]]:
        """The yes, and a function that gives the approved arguments at the moment of running."""
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        homes = _homes(bound)

        def read(name: str) -> Any:
            value = self._fields[name]
            return value(*bound.args, **bound.kwargs) if callable(value) and name != "on_question" else value

        def read_args() -> Any:
            return read("args") if self._fields.get("args") is not None else _shown(homes)

        fields: dict[str, Any] = {name: read(name) for name in self._fields if name != "args"}
        # A copy, so that a later change to a list inside it shows as one.
        shown = fields["args"] = _snapshot(read_args())
        for name in fields.get("editable") or ():
            if name in shown and not (name in homes and _survives_json(homes[name][name], shown[name])):
                raise invalid(f"editable names {name!r}, which must be a parameter that holds plain JSON.")
        action, title = fields.pop("action"), fields.pop("title")
        if fields.get("key") is None:
            fields["key"] = _job_key(action, shown)
        decision = yield from flows.decide(self._session, request_of(action, title, fields), ticket)
        if not decision:
            raise Declined(decision)
        # Every edit counts, also one that an earlier call under the same key allowed.
        edits = {name: decision.args[name] for name in numbers.changed(shown, decision.args)}
        if strangers := edits.keys() - homes.keys():
            raise invalid(f"A person changed {min(strangers)!r}, which is no parameter of {action}.")

        def check() -> None:
            if numbers.changed(shown, read_args()):
                raise invalid(
                    f"The arguments of {action} changed while it waited, so the approval is not for them."
                )

        def approved() -> inspect.BoundArguments:
            check()  # again, since other threads and tasks ran while the claim was taken
            for name, value in edits.items():
                homes[name][name] = value
            return bound

        check()
        return decision, approved


def _homes(bound: inspect.BoundArguments) -> dict[str, dict[str, Any]]:
    """For each argument that a person should see, the mapping that holds it."""
    homes: dict[str, dict[str, Any]] = {}
    for index, (name, parameter) in enumerate(bound.signature.parameters.items()):
        if parameter.kind is parameter.VAR_KEYWORD:
            if clash := homes.keys() & bound.arguments[name].keys():
                raise invalid(f"Two arguments are named {min(clash)!r}, and only one could be shown.")
            homes |= dict.fromkeys(bound.arguments[name], bound.arguments[name])
        elif index > 0 or name not in ("self", "cls"):
            homes[name] = bound.arguments
    return homes


def _shown(homes: dict[str, dict[str, Any]]) -> dict[str, Any]:
    shown = {}
    for name, home in homes.items():
        try:
            shown[name] = msgspec.to_builtins(
                home[name], builtin_types=(Decimal,), str_keys=True, order="deterministic", enc_hook=_as_plain
            )
        except TypeError as error:
            raise invalid(
                f"The argument {name!r} holds {error}, which cannot be shown."
                " Give gate() an args= function that returns what the approver should see."
            ) from None
    return shown


def _snapshot(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _snapshot(item) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_snapshot, value))
    return value


def _as_plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if hasattr(value, "__fspath__") or hasattr(value, "get_secret_value"):
        return str(value)
    raise TypeError(f"a {type(value).__name__}")


def _survives_json(value: Any, shown: Any) -> bool:
    return type(value) is type(shown) and bool(value == shown)


def _job_key(action: str, args: dict[str, Any]) -> str | None:
    """Inside an RQ job: the same for the same call on each retry, and different for every other call."""
    job = sys.modules["rq"].get_current_job() if "rq" in sys.modules else None
    if job is None:
        return None
    # A job's id may be used again, and a repeating job keeps its id for every run.
    call = exact_json.digest([job.id, job.created_at.timestamp(), job.repeats_left, action, args])
    # The worker loads the job anew for each attempt, so the count starts again.
    seen: Counter[str] = vars(job).setdefault("_handraise_calls", Counter())
    seen[call] += 1
    return f"rq-{call[:40]}-{seen[call]}"
