"""The tool with which a model proposes a whole plan."""

import os
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel, Field

from handraise.agent_runtime.client.blocking import Client
from handraise.agent_runtime.client.plans import Plan
from handraise.agent_runtime.mcp.replies import WAIT, Reply, Wait, add_tool, decided, pending
from handraise.model.request import Request, Risk


class PlanItem(BaseModel):
    action: Annotated[str, Field(description="Like refund. For a tool behind the gateway: mcp.SERVER.TOOL.")]
    title: Annotated[str, Field(description="This step, in one line.")]
    args: Annotated[dict[str, Any], Field(description="Exactly what you would do.")] = {}
    editable: Annotated[list[str], Field(description="Keys of args that may be changed.")] = []
    risk: Risk = "high"


def add_plan_tool(server: MCPServer, client: Client) -> None:
    def propose_plan(
        title: Annotated[str, Field(description="What the plan is for, in one line.")],
        items: list[PlanItem],
        reasoning: str = "",
        exclusive: Annotated[bool, Field(description="Promise to do nothing else in this task.")] = False,
        revises: Annotated[str | None, Field(description="The id of the plan that this changes.")] = None,
        key: Annotated[str | None, Field(description="A retry with the same key does not ask twice.")] = None,
        wait_seconds: Wait = WAIT,
    ) -> Reply:
        """Ask once about several actions that you know in advance, in place of asking about each.

        Each item gets its own answer. Do only those whose status is "approved", with their returned args.
        """
        plan = client.plan(
            title,
            [Request(**each.model_dump()) for each in items],
            task=os.environ.get("HANDRAISE_TASK"),
            key=key,
            reasoning=reasoning,
            exclusive=exclusive,
            revises=revises,
        )
        return plan_reply(plan, wait_seconds)

    add_tool(server, propose_plan, only_asks=True)


def plan_reply(plan: Plan, seconds: float) -> Reply:
    try:
        decisions = plan.wait(seconds) if seconds else plan.poll()
    except TimeoutError:
        decisions = None
    if decisions is None:
        people = (person for item in plan._handle.view.items for person in item.waiting_for)
        return pending(plan.id, list(dict.fromkeys(people)))
    return {
        "request_id": plan.id,
        "status": "decided",
        "message": f"{sum(map(bool, decisions))} of {len(decisions)} items are approved. Do only those.",
        "items": [decided(each) for each in decisions],
    }
