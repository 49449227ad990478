"""The way in for a person's answer, from the API, the web or a chat."""

from typing import Any

from msgspec.structs import replace

from handraise.bot.bot import Bot
from handraise.bot.desk import desk
from handraise.core import exact_json
from handraise.core.case import Case
from handraise.core.commands import Decide
from handraise.core.eligibility import eligible
from handraise.core.language import Phrase
from handraise.core.privacy.masking import HIDDEN
from handraise.core.problem import invalid_fields
from handraise.core.viewing import shown_values


def decide(bot: Bot, case: Case, command: Decide, *, event_id: str | None = None) -> Case:
    answer = command.answer
    if answer.args and case.is_open and command.person in eligible(case, bot.setup.router, bot.clock()):
        exact_json.check_plain(answer.args, "args")
        command = replace(command, answer=replace(answer, args=_real_edits(case, answer.args)))
    return desk.apply(bot, case.id, command, event_id=event_id)


def _real_edits(case: Case, args: dict[str, Any]) -> dict[str, Any]:
    """People see secrets masked. Sending the mask back is no edit, and must never replace the secret."""
    shown = shown_values(case, case.args)
    edits = {}
    for name, value in args.items():
        if name in shown and shown[name] != case.args.get(name):
            if exact_json.same(value, shown[name]):
                continue
            if HIDDEN in exact_json.dumps(value):
                error = Phrase("This holds a hidden secret. Type the whole value, or send the request back.")
                raise invalid_fields({name: error})
        edits[name] = value
    return edits
