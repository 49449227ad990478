"""An OpenAI Agents SDK agent whose refunds need a yes. Its model is scripted, so it needs no API key.

python examples/adapters/openai_agent.py run|start|resume
"""

import sys
from contextlib import suppress

from agents import Agent, function_tool, set_tracing_disabled
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from handraise import AlreadyClaimed, Client
from handraise.adapters import OpenAIAgentsAdapter

set_tracing_disabled(True)


def reply(call):
    """Asks for one refund, then repeats the tool's result."""
    if results := [item["output"] for item in call.input if "output" in item]:
        return [assistant_message(results[-1])]
    return [function_call("refund", {"order": "8812", "amount": 1200}, call_id="call_1")]


@function_tool(needs_approval=True)
def refund(order: str, amount: float) -> str:
    """Refund an order."""
    return f"Refunded {amount:g} on order {order}."


agent = Agent("openai-example", tools=[refund], model=ScriptedModel([ModelStep.respond(reply)] * 100))
adapter = OpenAIAgentsAdapter(
    Client(), agent, tools={"refund": {"title": lambda args: f"Refund order {args['order']}?"}}
)
QUESTION = "Order 8812 was lost. Refund it."


def show(result) -> None:
    print(result.final_output)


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
