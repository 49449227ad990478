from typing import Any

from handraise.model.case import Decision
from handraise.model.form import Field, checked_values, form_fields
from handraise.model.kinds.base import RequestKind
from handraise.model.request import Request
from handraise.util.problem import Problem, invalid


class Input(RequestKind):
    """Please fill in this form."""

    name, yes, answer_field, takes = "input", "answer", "values", ("form",)
    has_form = True

    def check(self, request: Request) -> None:
        if not request.form:
            raise invalid("A request of kind 'input' needs form.")
        form_fields(request.form)

    def fields(self, request: Request, args: dict[str, Any]) -> list[Field]:
        return form_fields(request.form)

    def given(self, decision: Decision) -> Any:
        return decision.values

    def own_answer(self, request: Request, answer: Any, name: str) -> dict[str, Any]:
        if not isinstance(answer, dict):
            raise invalid(f"{name} must map the form's fields to values.")
        fields = form_fields(request.form)
        if any(field.secret and field.name in answer for field in fields):
            raise invalid(f"{name} holds a secret field, which would be stored. Leave that field out.")
        try:
            return {"values": checked_values([field for field in fields if not field.secret], answer)}
        except Problem as problem:
            raise invalid(f"{name} does not fit the form. {problem}") from None
