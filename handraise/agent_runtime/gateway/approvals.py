"""One agent's tool calls as Handraise holds them: asked, waited for, claimed, or given up."""

import asyncio
import logging
import secrets
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from handraise.agent_runtime.adapters.calls import ToolCall, Verdict
from handraise.agent_runtime.errors import HandraiseError
from handraise.agent_runtime.gateway.previews.preview import Preview
from handraise.agent_runtime.gateway.tools import Tool
from handraise.agent_runtime.gateway.upstream import Upstream
from handraise.agent_runtime.protocol import exchange, flows
from handraise.agent_runtime.protocol.session import Session, run_async
from handraise.agent_runtime.transports.base import Call
from handraise.model.commands import TakeClaim
from handraise.model.request import Request
from handraise.model.wire import ActionList, Denied, ListedAction, Refusal
from handraise.util import exact_json, limits
from handraise.util.text import shorten

log = logging.getLogger("handraise")

PARKED_SECONDS = 86400
_CLOSING_SECONDS = 5


class Approval:
    """The request for one call. Each step may be cut off and taken again."""

    def __init__(
        self,
        session: Session,
        request: Request,
        tool: Tool,
        identity: str,
        origin: Upstream,
        sent: dict[str, Any],
        preview: Preview | None,
    ) -> None:
        self.request = replace(request, key=secrets.token_hex(16))
        self.tool = tool
        self.identity = identity  # equal for a call and its repeat
        self.origin = origin
        self.sent = sent  # what the server is to get, but for edits
        self.preview = preview
        self.handle: flows.Handle | None = None
        self._session = session
        self._asking: asyncio.Task[flows.Handle] | None = None
        self._claim_id = secrets.token_hex(16)

    @property
    def has_joined_a_plan(self) -> bool:
        """Then people were shown the plan's item, and not this request with its preview."""
        return self.handle is not None and self.handle.view.request.plan is not None

    async def ask(self) -> flows.Handle:
        if self.handle is None:
            if self._asking is None or (self._asking.done() and self._asking.exception()):
                self._asking = asyncio.create_task(run_async(flows.submit(self._session, self.request)))
            # Shielded: a request whose id was never learnt could not be withdrawn.
            self.handle = await asyncio.shield(self._asking)
        return self.handle

    async def verdict(self) -> Verdict:
        handle = await self.ask()
        decision = await run_async(handle.wait(None))
        call = ToolCall(self.request.action, self.request.args, defaults=self.request.defaults)
        return Verdict(call, decision)

    async def claim(self) -> None:
        body = exact_json.encode(TakeClaim(self._claim_id, "act"))
        await run_async(exchange.send(self._session, Call("claim", (await self.ask()).view.id, body)))

    async def give_up(self, reason: str) -> None:
        try:
            await run_async((await self.ask()).give_up(f"The agent {reason}.", self._claim_id))
        except HandraiseError as error:
            log.warning("A request for %s could not be withdrawn: %s", self.request.action, error)


class Approvals:
    """A call that was answered "pending" is parked here, until the agent repeats it."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._parked: dict[Approval, asyncio.TimerHandle] = {}
        self._withdrawals: set[asyncio.Task[None]] = set()

    async def always_denied(self, tools: Mapping[str, Tool]) -> set[str]:
        """Of these actions. None of them if Handraise does not say, since each call is judged anyway."""
        listed = [ListedAction(action, tool.signals) for action, tool in tools.items()]
        denied: set[str] = set()
        with suppress(HandraiseError):
            for start in range(0, len(listed), limits.ACTIONS_PER_CALL):
                body = exact_json.encode(ActionList(listed[start : start + limits.ACTIONS_PER_CALL]))
                reply = await run_async(exchange.fetch(self.session, Call("list_denied", body=body), Denied))
                denied.update(reply.actions)
        return denied

    def record_refusal(self, action: str, task: str, detail: str) -> None:
        body = exact_json.encode(Refusal(shorten(action, limits.NAME_LENGTH), shorten(detail, 500), task))
        self.session.background.post(Call("record_refusal", body=body))

    def park(self, approval: Approval) -> None:
        later = asyncio.get_running_loop().call_later
        self._parked[approval] = later(PARKED_SECONDS, self.give_up, approval, "never came back for it")

    def rejoin(self, identity: str, origin: Upstream) -> Approval | None:
        """Only a parked call is joined: two equal calls at once are two actions, with a request each."""
        for approval in self._parked:
            # Some clients open a session for each call, but a live session's approval is its own.
            if approval.identity == identity and (
                approval.origin is origin or approval.origin.ended.is_set()
            ):
                self._parked.pop(approval).cancel()
                approval.origin = origin
                return approval
        return None

    def give_up(self, approval: Approval, reason: str) -> None:
        if timer := self._parked.pop(approval, None):
            timer.cancel()
        self._start(approval.give_up(reason))

    async def settle(self) -> None:
        """Give up all that is parked, and wait until Handraise knows."""
        for approval in list(self._parked):
            self.give_up(approval, "has gone")
        if self._withdrawals:
            await asyncio.wait(self._withdrawals, timeout=_CLOSING_SECONDS)

    def _start(self, job: Coroutine[Any, Any, None]) -> None:
        self._withdrawals.add(task := asyncio.create_task(job))
        task.add_done_callback(self._withdrawals.discard)
