"""Human approval for AI and GUI agents. docs/sdk.md describes all that is exported here."""

from handraise.agent_runtime.async_client import AsyncClient, AsyncTask
from handraise.agent_runtime.client import Client, Task
from handraise.agent_runtime.decision import Claim, Decision
from handraise.agent_runtime.errors import (
    AlreadyClaimed,
    Declined,
    HandraiseError,
    Invalid,
    Paused,
    Refused,
    Unavailable,
)
from handraise.agent_runtime.listener import Listener
from handraise.agent_runtime.tickets import AsyncTicket, Ticket
from handraise.core.request import Bounds, Option, Request

__all__ = [
    "AlreadyClaimed",
    "AsyncClient",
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
    "Refused",
    "Request",
    "Task",
    "Ticket",
    "Unavailable",
]
