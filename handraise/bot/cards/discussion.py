"""The newest comments, as a passage of a card."""

from collections.abc import Sequence

from handraise.bot.cards.audience import Audience
from handraise.bot.directory.setup import Setup
from handraise.connectors.card import Passage
from handraise.model.case import Case, Comment
from handraise.privacy.invisible import one_line
from handraise.privacy.masking import without_personal
from handraise.util.text import shorten

_NEWEST = 3


def discussion(cases: Sequence[Case], setup: Setup, audience: Audience, room: int) -> list[Passage]:
    """Of masked cases, in about `room` bytes. Each comment is one line, so none can pass for another's."""
    said = sorted(((each, case) for case in cases for each in case.comments), key=lambda pair: pair[0].at)
    if not said:
        return []
    newest = said[-max(1, min(_NEWEST, room // 150)) :]
    lines = [
        (f"{case.code} · " if len(cases) > 1 else "") + _line(each, case, setup, audience)
        for each, case in newest
    ]
    # A short question leaves its share to a long answer.
    for done, index in enumerate(sorted(range(len(lines)), key=lambda n: len(lines[n].encode()))):
        lines[index] = shorten(lines[index], max(room // (len(lines) - done), 60))
        room -= len(lines[index].encode())
    if earlier := len(said) - len(newest):
        lines.insert(0, audience.say("{count} earlier on the request's page", count=earlier))
    is_heard = any(case.request.on_question for _, case in said)
    label = audience.say("Discussion") if is_heard else audience.say("Discussion among colleagues")
    return [Passage(label, "\n".join(lines))]


def _line(comment: Comment, case: Case, setup: Setup, audience: Audience) -> str:
    who = (
        setup.router.display_name(comment.by)
        if comment.by
        else audience.say("{name} (agent)", name=case.agent)
    )
    text = one_line(comment.text)
    return f"{who}: {text if audience.person else without_personal(text)}"
