"""A request that is under way."""

from handraise.agent_runtime.protocol.decision import Decision
from handraise.agent_runtime.protocol.flows import BaseTicket
from handraise.agent_runtime.protocol.session import run, run_async


class Ticket(BaseTicket):
    def wait(self, timeout: float | None = None) -> Decision:
        """Block until the request closes. After `timeout` seconds, raise TimeoutError and leave it open."""
        return run(self._handle.wait(timeout))

    def poll(self) -> Decision | None:
        """The decision, or None while the request is open."""
        return run(self._handle.poll())

    def cancel(self, reason: str | None = None) -> None:
        """Withdraw the request. Its cards show `reason`."""
        run(self._handle.cancel(reason))


class AsyncTicket(BaseTicket):
    async def wait(self, timeout: float | None = None) -> Decision:
        """As `Ticket.wait`."""
        return await run_async(self._handle.wait(timeout))

    async def poll(self) -> Decision | None:
        """As `Ticket.poll`."""
        return await run_async(self._handle.poll())

    async def cancel(self, reason: str | None = None) -> None:
        """As `Ticket.cancel`."""
        await run_async(self._handle.cancel(reason))
