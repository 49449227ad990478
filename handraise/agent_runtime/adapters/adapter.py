"""What all adapters do: run until the framework stops to ask, put its calls to people, and go on once."""

import inspect
import logging
import math
import secrets
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

from handraise.agent_runtime.adapters import pauses, streaming
from handraise.agent_runtime.adapters.calls import Verdict, check_fields
from handraise.agent_runtime.adapters.pauses import Pause, Settings, Stop, Store
from handraise.agent_runtime.adapters.streaming import Waiting
from handraise.agent_runtime.client.base import BaseClient
from handraise.agent_runtime.client.gate import TicketType
from handraise.agent_runtime.client.tickets import AsyncTicket, Ticket
from handraise.agent_runtime.errors import AlreadyClaimed, Paused, Refused, Revoked, Unavailable, invalid
from handraise.agent_runtime.protocol import flows
from handraise.agent_runtime.protocol.session import Flow, Wait, run, run_async
from handraise.model.wire import ListQuery
from handraise.util import exact_json

log = logging.getLogger("handraise")

Options = dict[str, Any]
# The framework's result, and where it stopped to ask, if it did.
Leg = tuple[Any, Stop | None]

# The code with which `_restore` says that a pause can never be resumed.
MOVED_ON = "moved_on"


@dataclass(frozen=True)
class Run:
    """A run that has finished with `result`, or is paused under `id` until `tickets` are answered."""

    result: Any = None
    id: str | None = None
    tickets: list[Any] = field(default_factory=list)

    @property
    def paused(self) -> bool:
        return self.id is not None


def step(
    blocking: Callable[..., Any], awaitable: Callable[..., Awaitable[Any]], /, *args: Any, **options: Any
) -> Wait:
    return Wait(partial(blocking, **options), partial(awaitable, **options), args)


def check_options(options: Options, method: Callable[..., Any], *first_leg_only: str) -> None:
    """Before a claim is taken, since a mistake after it would lose the run."""
    if unknown := options.keys() - (inspect.signature(method).parameters.keys() - {*first_leg_only}):
        raise TypeError(f"{min(unknown)}= is no option here, and would have no effect. Leave it out.")


class Adapter(ABC):
    _framework: ClassVar[str]
    # Options that hold live objects. A later process must pass them again.
    _unstorable: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self,
        client: BaseClient,
        name: str | None,
        tools: Mapping[str, Mapping[str, Any]] | None,
        store: Store | None,
        fields: Mapping[str, Any],
    ) -> None:
        self._settings = Settings(fields, tools or {})
        for each in (fields, *self._settings.by_tool.values()):
            check_fields(each)
        self._session = client._session
        self._prefix = f"{self._framework}-{exact_json.digest(name)[:8]}-"
        self._store = store

    def run(self, *args: Any, **options: Any) -> Any:
        """Run to the end, blocking while people decide, and give the framework's own result."""
        return run(self._start(args, options, Ticket, wait=True)).result

    def start(self, *args: Any, **options: Any) -> Run:
        """Run until it ends or has to wait for a person. The process may then exit."""
        return run(self._start(args, options, Ticket, wait=False))

    def ready(self) -> list[str]:
        """The ids of the paused runs whose requests have all closed, oldest first."""
        return run(self._ready())

    def resume(self, id: str, **options: Any) -> Run:
        """Go on until the end or the next pause. Raises AlreadyClaimed if this pause was resumed before."""
        return run(self._resume(id, options, Ticket))

    async def arun(self, *args: Any, **options: Any) -> Any:
        return (await run_async(self._start(args, options, AsyncTicket, wait=True))).result

    async def astart(self, *args: Any, **options: Any) -> Run:
        return await run_async(self._start(args, options, AsyncTicket, wait=False))

    async def aready(self) -> list[str]:
        return await run_async(self._ready())

    async def aresume(self, id: str, **options: Any) -> Run:
        return await run_async(self._resume(id, options, AsyncTicket))

    def _moves_on(self, args: tuple[Any, ...], options: Options) -> str | None:
        """The conversation to which a run with these arguments adds a message, if it is not a new one."""
        return None

    @abstractmethod
    def _begin(self, args: tuple[Any, ...], options: Options) -> Flow[Leg]:
        """Start a run. `options` serves its later legs too, so remove what is only for the first."""

    @abstractmethod
    def _restore(self, state: str, options: Options) -> Flow[Any]:
        """Load a paused run. It comes before any claim, so a fault here loses nothing."""

    @abstractmethod
    def _go_on(self, restored: Any, verdicts: list[Verdict], options: Options) -> Flow[Leg]:
        """Give the framework the verdicts, and call `finish` on each as its tool ends."""

    def _start(self, args: tuple[Any, ...], options: Options, ticket: TicketType, wait: bool) -> Flow[Run]:
        if conversation := self._moves_on(args, options):
            yield from pauses.withdraw(self._session, self._prefix, conversation)
        result, stop = yield from self._begin(args, options)
        if stop is None:
            return Run(result)
        pause = yield from pauses.ask(self._session, self._draft(stop, options))
        return (yield from self._drive(pause, result, options, ticket, wait))

    def _resume(self, run_id: str, options: Options, ticket: TicketType, wait: bool = False) -> Flow[Run]:
        pause = yield from pauses.find(self._session, self._prefix, run_id)
        if missing := [name for name in pause.needs if name not in options]:
            raise invalid(f"This run was started with {missing[0]}=, which is not stored. Pass it again.")
        with pauses.within(pauses.scope_of(pause)):
            return (yield from self._drive(pause, None, options, ticket, wait))

    def _ready(self) -> Flow[list[str]]:
        ids = []
        for view in (yield from flows.list_views(self._session, ListQuery(unclaimed=True))):
            if view.has_checkpoint and flows.is_unclaimed(view) and str(view.key).startswith(self._prefix):
                try:
                    if not (yield from pauses.find(self._session, self._prefix, view.id)).open:
                        ids.append(view.id)
                except Refused as refused:  # one run's fault must not hide the others
                    log.warning("Run %s cannot be resumed: %s", view.id, refused)
        return ids

    def _draft(self, stop: Stop, options: Options, earlier: Pause | None = None) -> pauses.Draft:
        needs = [name for name in self._unstorable if options.get(name) is not None]
        return pauses.draft(self._prefix, stop, self._settings, needs, self._store, earlier)

    def _drive(
        self, pause: Pause, result: Any, options: Options, ticket: TicketType, wait: bool
    ) -> Flow[Run]:
        while True:
            if wait and pause.open:
                yield streaming.announce(Waiting(pause.id, [ticket(each) for each in pause.handles]))
                yield from _wait(pause, ticket)
            if pause.open:
                return Run(result, pause.id, [ticket(each) for each in pause.handles])
            result, stop = yield from self._continue(pause, options)
            if stop is None:
                return Run(result)
            pause = yield from self._ask_until_heard(self._draft(stop, options, pause))

    def _ask_until_heard(self, drafted: pauses.Draft) -> Flow[Pause]:
        """Tools have run and only this process has the state, so giving up would lose the run."""
        while True:
            try:
                return (yield from pauses.ask(self._session, drafted))
            except Unavailable:
                log.warning("The run waits for Handraise, to store its next pause.")

    def _continue(self, pause: Pause, options: Options) -> Flow[Leg]:
        verdicts = []
        for call, handle in zip(pause.calls, pause.handles, strict=True):
            verdicts.append(Verdict(call, (yield from handle.decision())))
        claim = verdicts[0].decision.claim("resume")
        try:
            if any(
                each.decision.feedback == pauses.NEW_MESSAGE and not each.decision.by for each in verdicts
            ):
                raise Refused({"status": 409, "code": MOVED_ON, "detail": pauses.NEW_MESSAGE})
            restored = yield from self._restore(pause.state(self._store), options)
        except Refused as refused:
            yield from pause.first.refresh()
            held = pause.first.view.claims.get("resume")
            is_overtaken = held and held.detail == pauses.NEW_MESSAGE
            if held and not is_overtaken and refused.detail != pauses.NEW_MESSAGE:
                yield from claim._take()  # Another process got here first, and this says so.
            elif refused.code == MOVED_ON:
                for handle in pause.handles:
                    yield from handle.give_up(refused.detail, secrets.token_hex(16))
                yield from pause.first.spend("resume", refused.detail, secrets.token_hex(16))
            raise
        try:
            yield from claim._take()
        except Revoked:  # since it was read, so the run goes on with the no
            yield from pause.first.refresh()
            return (yield from self._continue(pause, options))
        try:
            for verdict in verdicts:
                yield from _authorise(verdict)
            leg = yield from self._go_on(restored, verdicts, options)
        except Exception as error:
            yield from _confirm(verdicts)
            yield from claim._report(error)
            raise
        yield from _confirm(verdicts)
        yield from claim._report(None)
        pause.forget(self._store)
        return leg


class StreamingAdapter(Adapter):
    def astream(self, *args: Any, **options: Any) -> AsyncGenerator[Any, None]:
        """As `arun`, giving the framework's own events, a `Waiting` at each pause, and last the `Run`."""
        return streaming.stream_async(self._start(args, options, AsyncTicket, wait=True))

    def astream_resume(self, id: str, **options: Any) -> AsyncGenerator[Any, None]:
        """Go on with a paused run as `astream` would have, waiting first if it must."""
        return streaming.stream_async(self._resume(id, options, AsyncTicket, wait=True))


def _wait(pause: Pause, ticket: TicketType) -> Flow[None]:
    for handle in pause.open:
        yield from handle.block()
    for handle in pause.open:  # one that paused may have been answered while the others were awaited
        yield from handle.refresh()
    if pause.open:
        raise Paused(ticket(pause.open[0]))


def _authorise(verdict: Verdict) -> Flow[None]:
    if not verdict.decision:
        return
    try:
        # The pause is claimed by now, so giving up in an outage would strand the run.
        yield from verdict.decision.claim()._take(math.inf)
    except AlreadyClaimed:
        verdict.refuse("Another process has used this approval, and may have done it. Do not repeat it.")
    except Refused as refused:
        verdict.refuse(refused.detail.removesuffix(" Ask with a new key."))
    else:
        verdict.refusal = None


def _confirm(verdicts: list[Verdict]) -> Flow[None]:
    for verdict in verdicts:
        yield from verdict.confirm()
