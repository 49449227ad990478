"""What the scripted approver can do."""

from collections.abc import Callable
from typing import Any, Literal

from handraise.model.commands import Answer
from handraise.model.request import Request

Move = Answer | Literal["silence", "later"]
# A function answers every question from its place in the script onwards.
Line = Move | Callable[[Request], Move]


def approve(feedback: str | None = None, /, **edits: Any) -> Answer:
    return Answer("approve", 1, args=edits or None, feedback=feedback)


def reject(feedback: str | None = None, *, for_task: bool = False, stop_task: bool = False) -> Answer:
    return Answer("reject", 1, feedback=feedback, for_task=for_task, stop_task=stop_task)


def send_back(feedback: str, *, for_task: bool = False) -> Answer:
    return Answer("return", 1, feedback=feedback, for_task=for_task)


def choose(option: str, feedback: str | None = None) -> Answer:
    return Answer("answer", 1, choice=option, feedback=feedback)


def answer(**values: Any) -> Answer:
    return Answer("answer", 1, values=values)


def silence() -> Move:
    """Nobody answers: the request's time-out strategy applies at once."""
    return "silence"


def later() -> Move:
    """The request stays open until the test calls `script.decide`."""
    return "later"
