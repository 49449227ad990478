"""The blocking client. It may be shared between threads, and survives a fork."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, Unpack

from handraise.agent_runtime.client.base import BaseClient
from handraise.agent_runtime.client.plans import Plan
from handraise.agent_runtime.client.tasks import BaseTask
from handraise.agent_runtime.client.tickets import Ticket
from handraise.agent_runtime.protocol import flows, plans, receipts
from handraise.agent_runtime.protocol.decision import Decision
from handraise.agent_runtime.protocol.drafting import Fields, request_of
from handraise.agent_runtime.protocol.session import run
from handraise.model.receipt import Redeemed
from handraise.model.request import Option, Request


class Task(BaseTask):
    """One run of an agent."""

    def __enter__(self) -> Self:
        run(self._start())
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        run(self._end(error))

    def step(self, text: str) -> None:
        """Record something that was done. Later cards of this task show the recent steps."""
        run(self._step(text))

    def instructions(self) -> str:
        """What people have said for the rest of this task, as text for a prompt. Empty if nothing."""
        return run(self._instructions())

    def stopped_by(self) -> str | None:
        """The person who stopped this task, if one has."""
        return run(self._stopped_by())


class Client(BaseClient):
    """Asks people, and blocks for the answer."""

    def approve(self, action: str, title: str, **fields: Unpack[Fields]) -> Decision:
        """Ask for a yes, and block until the request closes.

        Args:
            action: The name that rules match, such as "refund".
            title: The question, in a line.
            **fields: More of a `Request`, such as `args`, `editable`, `reasoning`, `key` and `timeout`.

        Returns:
            The decision, which is true only for a yes.

        Raises:
            Paused: Nobody answered in time, and the request is still open.
            Invalid: The request is malformed, or cannot be routed.
            Unavailable: The service did not answer within `patience`.
        """
        return self._decide(request_of(action, title, fields))

    def choose(
        self,
        action: str,
        title: str,
        options: Sequence[str | Option | dict[str, Any]],
        **fields: Unpack[Fields],
    ) -> Decision:
        """Ask for one of `options`. Its id comes back as `choice`. The rest is as in `approve`."""
        return self._decide(request_of(action, title, fields, kind="choose", options=options))

    def ask(self, action: str, title: str, form: Any, **fields: Unpack[Fields]) -> Decision:
        """Ask for `values`: an instance if `form` is a Pydantic model, a dict if it is a JSON Schema."""
        return self._decide(request_of(action, title, fields, kind="input", form=form))

    def notify(self, action: str, title: str, **fields: Unpack[Fields]) -> None:
        """Tell people. It is sent from the background, so a refusal is logged, not raised."""
        run(flows.notify(self._session, request_of(action, title, fields, kind="notify")))

    def submit(self, request: Request) -> Ticket:
        """Send `request` without waiting for the answer."""
        return Ticket(run(flows.submit(self._session, request)))

    def ticket(self, id: str, form: Any = None) -> Ticket:
        """Find the request `id` again. With its Pydantic `form`, `values` is an instance."""
        return Ticket(run(flows.find(self._session, id, form)))

    def plan(
        self,
        title: str,
        items: Iterable[Request],
        *,
        task: str | None = None,
        key: str | None = None,
        reasoning: str = "",
        exclusive: bool = False,
        revises: str | Plan | None = None,
    ) -> Plan:
        """Propose several actions, which people see as one. Iterate over the result for their decisions.

        Args:
            title: What the plan is for, in a line.
            items: Up to 1,000 approvals. Each has its own rule, decision and claim.
            task: The task whose later requests join the items. Default: the current one, else a new one.
            key: The same key rejoins the plan.
            reasoning: Why, for the approvers.
            exclusive: Reject any other request in that task.
            revises: An earlier plan. Its unchanged items keep their answers.

        Raises:
            Invalid: An item is malformed or cannot be routed. None of them has been asked.
        """
        fields = {
            "task": task,
            "key": key,
            "reasoning": reasoning,
            "exclusive": exclusive,
            "revises": revises,
        }
        return Plan(run(plans.propose(self._session, title, items, **fields)))

    def find_plan(self, id: str) -> Plan:
        """Find the plan `id` again."""
        return Plan(run(plans.find(self._session, id)))

    def unclaimed(self, action: str | None = None, *, task: str | None = None) -> list[Decision]:
        """The yeses, and the closed requests with a checkpoint, that nobody has claimed.

        Oldest first. `action` and `task` narrow the list.
        """
        return run(flows.unclaimed(self._session, action, task))

    def task(self, id: str, *, goal: str | None = None, requester: str | None = None) -> Task:
        """Group the requests of a `with` block as the run `id`. They inherit `goal` and `requester`."""
        return Task(self._session, id, goal, requester)

    def redeem(
        self, receipt: str | None, action: str, args: Mapping[str, Any], *, key: str | None = None
    ) -> Redeemed:
        """Use a yes up, as the system that does the work. The client must have a service's token.

        Args:
            receipt: What the agent sent, by convention in the header Handraise-Receipt.
            action: What this system is about to do.
            args: The arguments that it is about to do it with.
            key: Your own name for this piece of work, so that a later process can repeat the call.

        Returns:
            The `request`, who approved it (`by`), and the time (`at`).

        Raises:
            Refused: Do not act. `code` says why.
        """
        return run(receipts.redeem(self._session, receipt, action, args, key))

    def close(self) -> None:
        """Send what is still in the background, and drop the connections."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _decide(self, request: Request) -> Decision:
        return run(flows.decide(self._session, request, Ticket))
