"""A LangChain agent whose refunds need a yes. Its model is scripted, so it needs no API key.

python examples/adapters/langchain_agent.py run|start|resume
"""

import os
import sqlite3
import sys
import uuid
from contextlib import suppress

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver

from handraise import AlreadyClaimed, Client
from handraise.adapters import LangGraphAdapter

os.environ["LANGSMITH_TRACING"] = "false"


class Scripted(BaseChatModel):
    """Asks for one refund, then repeats the tool's result."""

    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        call = {"name": "refund", "args": {"order": "8812", "amount": 1200}, "id": "call_1"}
        answered = isinstance(messages[-1], ToolMessage)
        reply = AIMessage(messages[-1].content) if answered else AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def refund(order: str, amount: float) -> str:
    """Refund an order."""
    return f"Refunded {amount:g} on order {order}."


agent = create_agent(
    Scripted(),
    [refund],
    middleware=[HumanInTheLoopMiddleware({"refund": True})],
    checkpointer=SqliteSaver(sqlite3.connect("langchain-example.db", check_same_thread=False)),
)
adapter = LangGraphAdapter(
    Client(),
    agent,
    name="langchain-example",
    tools={"refund": {"title": lambda args: f"Refund order {args['order']}?", "editable": ["amount"]}},
)
QUESTION = {"messages": [("user", "Order 8812 was lost. Refund it.")]}
THREAD = {"configurable": {"thread_id": uuid.uuid4().hex}}


def show(result) -> None:
    print(result["messages"][-1].content)


def main(command: str) -> None:
    if command == "run":  # blocks until a person has decided
        show(adapter.run(QUESTION, THREAD))
    elif command == "start":  # asks, and exits
        run = adapter.start(QUESTION, THREAD)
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
