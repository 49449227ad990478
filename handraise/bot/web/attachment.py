"""The part of a request's attachment that its page shows."""

from typing import NamedTuple

from handraise.bot.web.visit import Visit
from handraise.model.case import Case
from handraise.privacy.invisible import visible
from handraise.privacy.masking import without_secrets
from handraise.store.requests.attachments import read_part
from handraise.util.diffs import is_diff


class Part(NamedTuple):
    name: str  # of the argument that it stands for
    text: str
    is_diff: bool
    number: int
    total: int


def part_of(visit: Visit, case: Case) -> Part | None:
    if case.request.attachment is None:
        return None
    name = next((name for name, value in case.request.args.items() if value == case.request.attachment), "")
    asked = visit.query.get("part", "")[:9]
    text, number, total = read_part(visit.commands.store, case, int(asked) if asked.isdecimal() else 1)
    shown = visible(without_secrets(text.removesuffix("\n"), name))
    return Part(visible(without_secrets(name)), shown, is_diff(f"@@\n{text}"), number, total)
