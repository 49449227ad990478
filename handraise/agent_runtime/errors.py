"""What the SDK raises."""

from collections.abc import Mapping
from typing import Any


class HandraiseError(Exception):
    """The base of every error below. None of them is a yes."""


class Refused(HandraiseError):
    """The call was turned down, and repeating it unchanged will not help."""

    def __init__(self, problem: Mapping[str, Any]) -> None:
        super().__init__(problem)
        self.problem = dict(problem)
        self.status: int = problem["status"]
        self.code: str = problem["code"]
        self.detail: str = problem["detail"]

    def __str__(self) -> str:
        return self.detail


class Invalid(Refused, ValueError):
    """The request is malformed, past a limit, or cannot be routed."""


class AlreadyClaimed(Refused):
    """An earlier call took the one right to act on this decision."""

    @property
    def ok(self) -> bool | None:
        """Whether that call succeeded. None means that it never said: the outcome is unknown."""
        result = self.problem.get("result")
        return None if result is None else bool(result["ok"])


class Revoked(Refused):
    """A person took the yes back before it was claimed. Nothing has run."""


class Unavailable(HandraiseError):
    """No reply came in time. The request may exist: ask again with `key` to rejoin it."""

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


class Paused(HandraiseError):
    """Nobody answered in time. The request is still open, and `ticket.wait()` goes on waiting."""

    def __init__(self, ticket: Any) -> None:
        super().__init__(ticket)
        self.ticket = ticket  # a Ticket, or an AsyncTicket where the call was awaited

    def __str__(self) -> str:
        return f"Nobody has answered yet, and the request is still open: {self.ticket.url}"


def refusal(problem: Mapping[str, Any]) -> Refused:
    if problem["code"] == "claimed":
        return AlreadyClaimed(problem)
    if problem["code"] == "revoked":
        return Revoked(problem)
    return Invalid(problem) if problem["status"] in (400, 413, 422) else Refused(problem)


def invalid(detail: str) -> Invalid:
    return Invalid({"status": 422, "code": "invalid", "detail": detail})
