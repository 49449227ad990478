"""Answers typed as words: "approve K7Q2", "同意 K7Q2", "reject K7Q2 why"."""

import re
import unicodedata
from typing import NamedTuple

from handraise.engine.actions.verbs import VERBS
from handraise.model.case import Case
from handraise.model.commands import Answer
from handraise.model.form import can_be_typed, form_fields, from_text
from handraise.model.kinds import kind_of
from handraise.model.request import options_of
from handraise.util.i18n import Phrase
from handraise.util.problem import invalid

_WORDS = {
    "approve": ("approve", "approved", "同意", "批准", "通过"),
    "grant": ("grant", "授权"),
    "reject": ("reject", "rejected", "deny", "拒绝", "不同意", "驳回"),
    "return": ("return", "send back", "退回"),
    "answer": ("answer", "choose", "回答", "选择"),
    "review": ("review", "查看"),
    **{verb.name: verb.words for verb in VERBS.values()},
}
_BY_WORD = {word: verb for verb, words in _WORDS.items() for word in words}
# (?a:…), or else a Turkish ı would pass for an i, and any script's digits for those of a code.
_TYPED = re.compile(
    rf"((?a:{'|'.join(_BY_WORD)}))[\s:#]*((?a:[a-z]\d[a-z\d]{{2,6}}))(?![a-z\d])[\s,:;]*(.*)",
    re.IGNORECASE | re.DOTALL,
)
_PAGE = re.compile(r"(?:list|page|列表|第)?\s*([0-9]{1,4})\s*页?[\s.。]*", re.IGNORECASE)
_UNITS = {"分钟": "min", "小时": "h", "天": "d", "周": "w"}
_NOTE = re.compile(r"(?:note|备注)\s*[:：]\s*(.+)", re.IGNORECASE | re.DOTALL)
_ONLY_PUNCTUATION = re.compile(r"[\s.!。]*")


class Typed(NamedTuple):
    verb: str
    code: str
    rest: str


def read_typed(text: str) -> Typed | None:
    """The verb must come first, so that "don't approve K7Q2" approves nothing."""
    found = _TYPED.fullmatch(unicodedata.normalize("NFKC", text).strip())
    if found is None:
        return None
    # Words for the agent are passed on as they were typed, full-width punctuation included.
    rest = text.strip()[-len(found[3]) :] if found[3] else ""
    if unicodedata.normalize("NFKC", rest) != found[3]:
        rest = found[3]
    return Typed(
        _BY_WORD[found[1].casefold()], found[2].upper(), "" if _ONLY_PUNCTUATION.fullmatch(found[3]) else rest
    )


def page_asked_for(text: str) -> int:
    """Of the list of what waits: "list 2"."""
    found = _PAGE.fullmatch(unicodedata.normalize("NFKC", text).strip())
    return int(found[1]) if found else 1


def as_length(text: str) -> str:
    """Such as "for 30 minutes" or "30分钟", as the config would write it."""
    text = unicodedata.normalize("NFKC", text).removeprefix("for ")
    return re.sub("|".join(_UNITS), lambda unit: _UNITS[unit[0]], text)


def typed_answer(case: Case, revision: int, typed: Typed) -> Answer:
    kind = kind_of(case.request)
    if typed.verb == "reject":
        return Answer("reject", revision, feedback=typed.rest or None)
    if typed.verb == "grant":
        return Answer("approve", revision, grant=as_length(typed.rest))
    if kind.permits and typed.verb == "approve" and (noted := _NOTE.fullmatch(typed.rest)):
        return Answer("approve", revision, feedback=noted[1])
    # "approve K7Q2 but make it 15000" must not approve the old amount.
    if typed.verb == "return" or (kind.permits and typed.verb == "approve" and typed.rest):
        return Answer("return", revision, feedback=typed.rest or None)
    if kind.permits and typed.verb == "approve":
        return Answer("approve", revision)
    if kind.has_options and typed.verb == "answer" and typed.rest:
        options = options_of(case.request)
        by_label = [each.id for each in options if each.label.casefold() == typed.rest.casefold()]
        number, _, note = typed.rest.partition(" ")
        by_number = [
            each.id for n, each in enumerate(options, 1) if str(n) == unicodedata.normalize("NFKC", number)
        ]
        if len({*by_label, *by_number}) == 1:
            return Answer(
                "answer",
                revision,
                choice=(by_label or by_number)[0],
                feedback=None if by_label else note or None,
            )
    if kind.has_form and typed.verb == "answer" and typed.rest:
        fields = form_fields(case.request.form)
        if can_be_typed(fields):
            return Answer("answer", revision, values={fields[0].name: from_text(fields[0], typed.rest)})
    if kind.permits:
        raise invalid(Phrase("Type approve {code}, or reject {code} and why.", code=typed.code))
    if kind.has_options:
        raise invalid(Phrase("Type answer {code} and the number of an option.", code=typed.code))
    raise invalid(Phrase("Answer this one in the form on its card, or on its page."))
