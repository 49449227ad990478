"""Tools that reach a person. A model chooses to call them, so they advise and do not enforce."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

from handraise.agent_runtime.client.blocking import Client
from handraise.agent_runtime.client.tickets import Ticket
from handraise.agent_runtime.mcp.jobs import Jobs
from handraise.agent_runtime.mcp.plans import add_plan_tool, plan_reply
from handraise.agent_runtime.mcp.replies import WAIT, Reply, Wait, add_tool, decided, pending
from handraise.agent_runtime.protocol.drafting import request_of
from handraise.model.plan import PREFIX
from handraise.model.request import Risk

FILL = "desktop.fill"

ActionName = Annotated[str, Field(description="A short, stable name for this kind of request, like refund.")]
Key = Annotated[
    str | None, Field(description="Names this one request. A retry with the same key does not ask twice.")
]


class FormField(BaseModel):
    name: str
    label: str = ""
    type: Literal["string", "number", "integer", "boolean"] = "string"
    secret: Annotated[bool, Field(description="Keep it off cards and logs. You still get it.")] = False


def add_human_tools(
    server: MCPServer, client: Client, jobs: Jobs, screenshot: Callable[[], object] = lambda: None
) -> None:
    def ask(action: str, title: str, seconds: float, **fields: Any) -> Reply:
        return _wait(client.submit(request_of(action, title, fields, screenshot=screenshot())), seconds)

    def request_human_approval(
        action: ActionName,
        title: Annotated[str, Field(description="The question, in one line.")],
        args: Annotated[dict[str, Any] | None, Field(description="Exactly what you would do.")] = None,
        editable: Annotated[list[str] | None, Field(description="Keys of args that may be changed.")] = None,
        reasoning: str = "",
        risk: Risk = "high",
        key: Key = None,
        wait_seconds: Wait = WAIT,
    ) -> Reply:
        """Ask a person before doing something costly or hard to undo.

        Go ahead only if status is "approved", and then with the returned args, which may have been edited.
        """
        fields = {"args": args, "editable": editable, "reasoning": reasoning, "risk": risk, "key": key}
        return ask(action, title, wait_seconds, **fields)

    def request_human_input(
        action: ActionName,
        question: str,
        options: Annotated[list[str] | None, Field(description="For a choice of one.")] = None,
        fields: Annotated[list[FormField] | None, Field(description="For a form.")] = None,
        reasoning: str = "",
        key: Key = None,
        wait_seconds: Wait = WAIT,
    ) -> Reply:
        """Ask a person to choose, or for facts you lack. With neither options nor fields, they write text."""
        if options and fields:
            raise ToolError("Give options or fields, not both. Ask two questions if you need both.")
        if options:
            return ask(
                action, question, wait_seconds, kind="choose", options=options, reasoning=reasoning, key=key
            )
        properties = {
            each.name: {"type": each.type, "title": each.label or each.name, "writeOnly": each.secret}
            for each in fields or [FormField(name="answer")]
        }
        form = {"type": "object", "properties": properties, "required": list(properties)}
        return ask(action, question, wait_seconds, kind="input", form=form, reasoning=reasoning, key=key)

    def get_human_feedback(request_id: str, wait_seconds: Wait = WAIT) -> Reply:
        """Wait a little longer for a pending request or action. Repeat it for as long as it is pending."""
        if request_id in jobs:
            return jobs.wait(request_id, wait_seconds)
        if request_id.startswith(PREFIX):
            return plan_reply(client.find_plan(request_id), wait_seconds)
        return _wait(client.ticket(request_id), wait_seconds)

    def withdraw_request(request_id: str) -> Reply:
        """Take back a pending request or action that is no longer needed."""
        if request_id in jobs:
            return jobs.withdraw(request_id)
        if request_id.startswith(PREFIX):
            (plan := client.find_plan(request_id)).cancel("The agent withdrew it.")
            return plan_reply(plan, 0)
        ticket = client.ticket(request_id)
        ticket.cancel("The agent withdrew it.")
        return _wait(ticket, 0)

    for tool in (request_human_approval, request_human_input, withdraw_request):
        add_tool(server, tool, only_asks=True)
    add_tool(server, get_human_feedback, read_only=True)
    add_plan_tool(server, client)


def _wait(ticket: Ticket, seconds: float) -> Reply:
    try:
        decision = ticket.wait(seconds) if seconds else ticket.poll()
    except TimeoutError:
        decision = None
    # Its id may be on the screen, in a card or the inbox.
    if decision is not None and decision.action == FILL:
        raise ToolError(
            "That answer is typed for you, and not shown. Use the request_id that the action gave."
        )
    return pending(ticket.id, ticket.waiting_for) if decision is None else decided(decision)
