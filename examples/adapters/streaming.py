"""A Pydantic AI agent as a stream, which says when it waits. Its model is scripted, so it needs no API key.

python examples/adapters/streaming.py run|start|resume
"""

import asyncio
import sys
from contextlib import aclosing

from pydantic_ai import Agent, DeferredToolRequests, FunctionToolResultEvent
from pydantic_ai.models.test import TestModel

from handraise import Client
from handraise.adapters import PydanticAIAdapter, Run, Waiting

agent = Agent(TestModel(), name="streaming-example", output_type=[str, DeferredToolRequests])


@agent.tool_plain(requires_approval=True)
def refund(order: str = "8812", amount: float = 1200) -> str:
    return f"Refunded {amount:g} on order {order}."


adapter = PydanticAIAdapter(Client(), agent, tools={"refund": {"editable": ["amount"]}})


async def show(stream, *, wait: bool) -> None:
    async with aclosing(stream):
        async for event in stream:
            if isinstance(event, Waiting):
                print(f"Asked: {event.tickets[0].url}", flush=True)
                if not wait:
                    return  # the pause is stored, so a later process can go on
            elif isinstance(event, FunctionToolResultEvent):
                print(event.part.content)
            elif isinstance(event, Run):
                print("Finished.")


async def main(command: str) -> None:
    if command == "resume":
        for run_id in await adapter.aready():
            await show(adapter.astream_resume(run_id), wait=True)
    else:
        await show(adapter.astream("Order 8812 was lost. Refund it."), wait=command == "run")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
