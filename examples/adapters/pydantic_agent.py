"""A Pydantic AI agent whose refunds need a yes. Its model is scripted, so it needs no API key.

python examples/adapters/pydantic_agent.py run|start|resume
"""

import sys
from contextlib import suppress
from decimal import Decimal

from pydantic_ai import Agent, DeferredToolRequests, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from handraise import AlreadyClaimed, Client
from handraise.adapters import PydanticAIAdapter

Agent.instrument_all(False)


def reply(messages, info):
    """Asks for one refund, then repeats the tool's result."""
    if results := [part for each in messages for part in each.parts if isinstance(part, ToolReturnPart)]:
        return ModelResponse([TextPart(str(results[-1].content))])
    return ModelResponse([ToolCallPart("refund", {"order": "8812", "amount": 1200})])


agent = Agent(FunctionModel(reply), name="pydantic-example", output_type=[str, DeferredToolRequests])


@agent.tool_plain(requires_approval=True)
def refund(order: str, amount: Decimal) -> str:
    """Refund an order."""
    return f"Refunded {amount} on order {order}."


adapter = PydanticAIAdapter(
    Client(),
    agent,
    tools={"refund": {"title": lambda args: f"Refund order {args['order']}?", "editable": ["amount"]}},
)
QUESTION = "Order 8812 was lost. Refund it."


def show(result) -> None:
    print(result.output)


def main(command: str) -> None:
    if command == "run":  # blocks until a person has decided
        show(adapter.run(QUESTION))
    elif command == "start":  # asks, and exits
        run = adapter.start(QUESTION)
        if run.paused:
            print(f"Asked: {run.tickets[0].url}")
        else:
            show(run.result)
    else:  # "resume": any later process
        for run_id in adapter.ready():
            with suppress(AlreadyClaimed):  # another process was first
                run = adapter.resume(run_id)
                if not run.paused:
                    show(run.result)


if __name__ == "__main__":
    main(sys.argv[1])
