"""The asyncio client. Each method does what its namesake in blocking.py does."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, Unpack

from handraise.agent_runtime.client.base import BaseClient
from handraise.agent_runtime.client.plans import AsyncPlan
from handraise.agent_runtime.client.tasks import BaseTask
from handraise.agent_runtime.client.tickets import AsyncTicket
from handraise.agent_runtime.protocol import flows, plans, receipts
from handraise.agent_runtime.protocol.decision import Decision
from handraise.agent_runtime.protocol.drafting import Fields, request_of
from handraise.agent_runtime.protocol.session import run_async
from handraise.model.receipt import Redeemed
from handraise.model.request import Option, Request


class AsyncTask(BaseTask):
    async def __aenter__(self) -> Self:
        await run_async(self._start())
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await run_async(self._end(error))

    async def step(self, text: str) -> None:
        """As `Task.step`."""
        await run_async(self._step(text))

    async def instructions(self) -> str:
        """As `Task.instructions`."""
        return await run_async(self._instructions())

    async def stopped_by(self) -> str | None:
        """As `Task.stopped_by`."""
        return await run_async(self._stopped_by())


class AsyncClient(BaseClient):
    async def approve(self, action: str, title: str, **fields: Unpack[Fields]) -> Decision:
        """As `Client.approve`."""
        return await self._decide(request_of(action, title, fields))

    async def choose(
        self,
        action: str,
        title: str,
        options: Sequence[str | Option | dict[str, Any]],
        **fields: Unpack[Fields],
    ) -> Decision:
        """As `Client.choose`."""
        return await self._decide(request_of(action, title, fields, kind="choose", options=options))

    async def ask(self, action: str, title: str, form: Any, **fields: Unpack[Fields]) -> Decision:
        """As `Client.ask`."""
        return await self._decide(request_of(action, title, fields, kind="input", form=form))

    async def notify(self, action: str, title: str, **fields: Unpack[Fields]) -> None:
        """As `Client.notify`."""
        await run_async(flows.notify(self._session, request_of(action, title, fields, kind="notify")))

    async def submit(self, request: Request) -> AsyncTicket:
        """As `Client.submit`."""
        return AsyncTicket(await run_async(flows.submit(self._session, request)))

    async def ticket(self, id: str, form: Any = None) -> AsyncTicket:
        """As `Client.ticket`."""
        return AsyncTicket(await run_async(flows.find(self._session, id, form)))

    async def plan(
        self,
        title: str,
        items: Iterable[Request],
        *,
        task: str | None = None,
        key: str | None = None,
        reasoning: str = "",
        exclusive: bool = False,
        revises: str | AsyncPlan | None = None,
    ) -> AsyncPlan:
        """As `Client.plan`."""
        fields = {
            "task": task,
            "key": key,
            "reasoning": reasoning,
            "exclusive": exclusive,
            "revises": revises,
        }
        return AsyncPlan(await run_async(plans.propose(self._session, title, items, **fields)))

    async def find_plan(self, id: str) -> AsyncPlan:
        """As `Client.find_plan`."""
        return AsyncPlan(await run_async(plans.find(self._session, id)))

    async def unclaimed(self, action: str | None = None, *, task: str | None = None) -> list[Decision]:
        """As `Client.unclaimed`."""
        return await run_async(flows.unclaimed(self._session, action, task))

    def task(self, id: str, *, goal: str | None = None, requester: str | None = None) -> AsyncTask:
        """As `Client.task`."""
        return AsyncTask(self._session, id, goal, requester)

    async def redeem(
        self, receipt: str | None, action: str, args: Mapping[str, Any], *, key: str | None = None
    ) -> Redeemed:
        """As `Client.redeem`."""
        return await run_async(receipts.redeem(self._session, receipt, action, args, key))

    async def close(self) -> None:
        """As `Client.close`."""
        await self._session.close_async()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def _decide(self, request: Request) -> Decision:
        return await run_async(flows.decide(self._session, request, AsyncTicket))
