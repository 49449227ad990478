from typing import Any

from handraise.model.kinds.base import RequestKind
from handraise.model.request import Request
from handraise.util.problem import invalid


class TakeOver(RequestKind):
    """Please work my screen, and hand it back."""

    name, yes = "take_over", "answer"
    is_live = True

    def own_answer(self, request: Request, answer: Any, name: str) -> dict[str, Any]:
        raise invalid(f"A take-over has no {name}: only a person who has had the screen can end it.")
