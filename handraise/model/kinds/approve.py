from typing import Any

from handraise.model.form import Field, edit_fields
from handraise.model.kinds.base import RequestKind
from handraise.model.request import Request, bounds_of
from handraise.util import limits
from handraise.util.problem import invalid


class Approve(RequestKind):
    """May the agent do this?"""

    name, yes, answer_field, takes = "approve", "approve", "args", ("editable", "undo_for")
    permits = True

    def check(self, request: Request) -> None:
        if len(request.editable) > limits.FORM_FIELDS:
            raise invalid(f"At most {limits.FORM_FIELDS} arguments may be editable.")
        for name in bounds_of(request):
            if name not in request.args:
                raise invalid(f"editable names {name!r}, which is not in args ({', '.join(request.args)}).")

    def fields(self, request: Request, args: dict[str, Any]) -> list[Field]:
        return edit_fields(request, args)

    def proposed(self, request: Request) -> Any:
        return True
