"""A plan that is under way."""

from collections.abc import AsyncIterator, Iterator

from handraise.agent_runtime.protocol.decision import Decision
from handraise.agent_runtime.protocol.plans import PlanHandle
from handraise.agent_runtime.protocol.session import run, run_async


class BasePlan:
    """An accepted plan. Later requests in `task` join its items."""

    def __init__(self, handle: PlanHandle) -> None:
        self._handle = handle
        self.id = handle.view.id
        self.url = handle.view.url
        self.task = handle.view.task
        self.request_ids = [each.id for each in handle.view.items]

    def __bool__(self) -> bool:
        # `if plan:` would otherwise read as a yes.
        raise TypeError("A plan is neither a yes nor a no. Look at each of its decisions.")

    def __len__(self) -> int:
        return len(self.request_ids)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id} of {len(self)}>"


class Plan(BasePlan):
    def __iter__(self) -> Iterator[Decision]:
        return iter(self.wait())

    def wait(self, timeout: float | None = None) -> list[Decision]:
        """Block until all items have closed, through pauses. After `timeout` seconds, raise TimeoutError."""
        return run(self._handle.wait(timeout))

    def poll(self) -> list[Decision] | None:
        """The decisions in the items' order, or None while any is open."""
        return run(self._handle.poll())

    def cancel(self, reason: str | None = None) -> None:
        """Withdraw the items that are still open."""
        run(self._handle.cancel(reason))


class AsyncPlan(BasePlan):
    async def __aiter__(self) -> AsyncIterator[Decision]:
        for decision in await self.wait():
            yield decision

    async def wait(self, timeout: float | None = None) -> list[Decision]:
        """As `Plan.wait`."""
        return await run_async(self._handle.wait(timeout))

    async def poll(self) -> list[Decision] | None:
        """As `Plan.poll`."""
        return await run_async(self._handle.poll())

    async def cancel(self, reason: str | None = None) -> None:
        """As `Plan.cancel`."""
        await run_async(self._handle.cancel(reason))
