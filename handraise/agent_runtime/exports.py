"""All that `handraise` exports. It is loaded on first use, so that a hook can start without it."""

from handraise.agent_runtime.client.awaited import AsyncClient, AsyncTask
from handraise.agent_runtime.client.blocking import Client, Task
from handraise.agent_runtime.client.listener import Listener
from handraise.agent_runtime.client.plans import AsyncPlan, Plan
from handraise.agent_runtime.client.tickets import AsyncTicket, Ticket
from handraise.agent_runtime.errors import (
    AlreadyClaimed,
    HandraiseError,
    Invalid,
    Paused,
    Refused,
    Revoked,
    Unavailable,
)
from handraise.agent_runtime.protocol.decision import Claim, Decision, Declined
from handraise.agent_runtime.protocol.questions import Question
from handraise.agent_runtime.protocol.receipts import current_receipt
from handraise.model.request import Bounds, Option, Request

__all__ = [
    "AlreadyClaimed",
    "AsyncClient",
    "AsyncPlan",
    "AsyncTask",
    "AsyncTicket",
    "Bounds",
    "Claim",
    "Client",
    "Decision",
    "Declined",
    "HandraiseError",
    "Invalid",
    "Listener",
    "Option",
    "Paused",
    "Plan",
    "Question",
    "Refused",
    "Request",
    "Revoked",
    "Task",
    "Ticket",
    "Unavailable",
    "current_receipt",
]
