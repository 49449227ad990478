"""A hand-built LangGraph graph with a node that needs a yes.

python examples/adapters/langgraph_graph.py run|start|resume
"""

import os
import sqlite3
import sys
import uuid
from contextlib import suppress
from decimal import Decimal
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

from handraise import AlreadyClaimed, Client, Declined
from handraise.adapters import LangGraphAdapter

os.environ["LANGSMITH_TRACING"] = "false"


class Claim(TypedDict, total=False):
    order: str
    amount: Decimal
    outcome: str


def refund(claim: Claim) -> Claim:
    try:
        with LangGraphAdapter.approval("refund", order=claim["order"], amount=claim["amount"]) as args:
            return {"outcome": f"Refunded {args['amount']} on order {args['order']}."}
    except Declined as declined:
        return {"outcome": str(declined)}


saver = SqliteSaver(sqlite3.connect("langgraph-example.db", check_same_thread=False))
graph = StateGraph(Claim).add_node(refund).add_edge(START, "refund").compile(saver, name="langgraph-example")
adapter = LangGraphAdapter(Client(), graph, tools={"refund": {"editable": ["amount"]}})
CLAIM = {"order": "8812", "amount": Decimal("1200.00")}
THREAD = {"configurable": {"thread_id": uuid.uuid4().hex}}


def show(result) -> None:
    print(result["outcome"])


def main(command: str) -> None:
    if command == "run":  # blocks until a person has decided
        show(adapter.run(CLAIM, THREAD))
    elif command == "start":  # asks, and exits
        run = adapter.start(CLAIM, THREAD)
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
