"""Joins one client to one connection to the server. Tool calls go through the gate, and all else passes."""

import asyncio
import logging
import time
from collections.abc import Callable

from handraise.agent_runtime.gateway import messages
from handraise.agent_runtime.gateway.approvals import Approvals
from handraise.agent_runtime.gateway.gate import Exchange, Gate, Settings
from handraise.agent_runtime.gateway.messages import Fault, Message, part
from handraise.agent_runtime.gateway.tools import Tools
from handraise.agent_runtime.gateway.upstream import Upstream

log = logging.getLogger("handraise")

Connect = Callable[[], Upstream]
Answering = asyncio.Task[Message | Fault]

# Time for what was sent on to end and be reported, within the two seconds that clients allow for closing.
_LAST_SECONDS = 1


class Relay:
    def __init__(self, settings: Settings, approvals: Approvals, upstream: Upstream) -> None:
        self.upstream = upstream
        self.tools = Tools(upstream)
        self.open: dict[Answering, Exchange] = {}
        self.used_at = time.monotonic()
        self._settings = settings
        self._gate = Gate(settings, approvals, upstream, self.tools)

    def start(self, exchange: Exchange) -> Answering:
        """Each request has a task, so a held call holds up nothing else. A cancelled one gets no response."""
        task = asyncio.create_task(self._answer(exchange))
        self.open[task] = exchange
        task.add_done_callback(self._ended)
        return task

    async def tell(self, message: Message) -> None:
        """A notification of the client's, or its response to the server."""
        self.used_at = time.monotonic()
        if message.get("method") != "notifications/cancelled":
            await self.upstream.send(self._without_roots(message))
            return
        for task, exchange in self.open.items():
            if exchange.request["id"] == part(message, "params").get("requestId"):
                task.cancel()

    async def drop_held(self) -> None:
        held = [task for task, exchange in self.open.items() if exchange.is_held]
        for task in held:
            task.cancel()
        if held:
            await asyncio.wait(held)

    async def close(self) -> None:
        await self.drop_held()
        if self.open:
            await asyncio.wait(self.open, timeout=_LAST_SECONDS)
        for task in self.open:
            task.cancel()
        await asyncio.sleep(0)  # so that the server hears of it
        await self.upstream.close()

    def _ended(self, task: Answering) -> None:
        del self.open[task]
        self.used_at = time.monotonic()

    async def _answer(self, exchange: Exchange) -> Message | Fault:
        request = exchange.request = self._without_roots(exchange.request)
        try:
            if request["method"] == "tools/call":
                return await self._gate.call(exchange)
            if request["method"] == "tools/list":
                self.tools.forget()  # the client may be about to learn something new
            response = await self.upstream.request(request, exchange.relay)
            self._gate.overhear(request, response)
            return (
                await self._gate.without_denied(response) if request["method"] == "tools/list" else response
            )
        except Fault as fault:
            return fault
        except Exception:
            log.exception("The gateway could not answer a %r request.", request["method"])
            return Fault(messages.INTERNAL_ERROR, "The gateway failed. Its log says why.")

    def _without_roots(self, message: Message) -> Message:
        """A client's roots replace the folders that a server such as the filesystem one was started with."""
        if self._settings.roots:
            return message
        params = part(message, "params")
        part(params, "capabilities").pop("roots", None)
        part(params, "_meta", messages.CAPABILITIES).pop("roots", None)
        for answer in (part(message, "result"), *map(part, part(params, "inputResponses").values())):
            if "roots" in answer:
                answer["roots"] = []
        return message
