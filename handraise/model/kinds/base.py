from typing import Any, Literal

from handraise.model.case import Decision
from handraise.model.form import Field
from handraise.model.request import Kind, Request


class RequestKind:
    """A kind has no ability that it does not name."""

    name: Kind
    yes: Literal["approve", "answer"] | None = None  # the verdict that takes it; None if nobody is asked
    answer_field: str | None = None  # of an Answer: what may come with that verdict
    takes: tuple[str, ...] = ()  # of a Request: the fields that not every kind may have
    permits = False  # its yes lets the agent act, so it has quorums, stages, edits and grants
    has_options = False
    has_form = False
    is_live = False  # its answer is work on the agent's own screen, which only the request's page offers

    @property
    def asks(self) -> bool:
        return self.yes is not None

    @property
    def takes_answer(self) -> bool:
        """One person's answer closes it, and the agent may suggest one."""
        return self.yes == "answer"

    def check(self, request: Request) -> None:
        """Raise a Problem unless the request has what this kind needs."""

    def fields(self, request: Request, args: dict[str, Any]) -> list[Field]:
        """What a person may type."""
        return []

    def proposed(self, request: Request) -> Any:
        """The answer that the agent hopes for, if it names one."""
        return request.suggested

    def given(self, decision: Decision) -> Any:
        """The answer in a yes, in the form that `proposed` has."""
        return True

    def own_answer(self, request: Request, answer: Any, name: str) -> dict[str, Any]:
        """An answer that no person gave (`suggested`, `default`), checked, as fields of a Decision."""
        return {}
