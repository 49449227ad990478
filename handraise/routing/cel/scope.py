"""The actions to which an included file's rules are confined."""

import json
from collections.abc import Sequence

from msgspec import Struct

from handraise.routing.cel.implication import Both, Shape, Test


class Scope(Struct, frozen=True):
    actions: Sequence[str]  # a closing * stands for any ending
    is_unreadable: bool = False  # it has never had a good copy, so its actions are refused

    def covers(self, action: str) -> bool:
        return any(
            action.startswith(each[:-1]) if each[-1] == "*" else action == each for each in self.actions
        )

    @property
    def shape(self) -> Shape:
        tests = (
            Test("action", "startsWith", (each[:-1],)) if each[-1] == "*" else Test("action", "in", (each,))
            for each in self.actions
        )
        return Both("||", tuple(tests))

    @property
    def condition(self) -> str:
        return " || ".join(
            ("action.startsWith({})" if each[-1] == "*" else "action == {}").format(
                json.dumps(each.removesuffix("*"), ensure_ascii=False)
            )
            for each in self.actions
        )
