from typing import Any

from handraise.model.case import Decision
from handraise.model.kinds.base import RequestKind
from handraise.model.request import Request, options_of
from handraise.util.problem import invalid


class Choose(RequestKind):
    """Which of these options?"""

    name, yes, answer_field, takes = "choose", "answer", "choice", ("options",)
    has_options = True

    def check(self, request: Request) -> None:
        if not (options := options_of(request)):
            raise invalid("A request of kind 'choose' needs options.")
        if len({each.id for each in options}) < len(options):
            raise invalid("Two options have the same id. Give each its own: {id, label}.")
        if not all(each.id and each.label.strip() for each in options):
            raise invalid("Each option needs an id and a label.")

    def given(self, decision: Decision) -> Any:
        return decision.choice

    def own_answer(self, request: Request, answer: Any, name: str) -> dict[str, Any]:
        ids = [each.id for each in options_of(request)]
        if answer not in ids:
            raise invalid(f"{name} is {answer!r}, which is none of the options ({', '.join(ids)}).")
        return {"choice": answer}
