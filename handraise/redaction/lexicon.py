"""Tells names from ordinary words, by lists that others publish.

zxcvbn has the US census's given names and surnames beside the words of Wikipedia and of film subtitles, each
word in the one list where it ranks highest. rjieba has jieba's Chinese dictionary, with parts of speech.
"""

import functools
import re
from typing import Literal

# rare: in no list, or far down in Wikipedia's, as most of the world's names are.
# either: a popular password, which is as often a name (Jordan) as a word (dragon).
Word = Literal["given", "surname", "rare", "either", "ordinary"]

_RARE_FROM = 3000
# Rare in an encyclopaedia and in films, but what buttons and menus are made of.
_OF_SOFTWARE = """
abort activate adjust annotate append assign attach audit auth authenticate authorize auto autofill autosave
backlog backup batch bookmark boot browser bulk cache calculate calibrate changelog checkbox checklist
clipboard clone cluster collapse compare compile compose compress config configure connect connector console
convert credential crop cursor customize database dataset deactivate debug decline decode decrypt dedupe
deploy deselect detach diff disable disburse discard disconnect dismiss dispatch dispute domain downgrade
dropdown duplicate embed emoji enable encode encrypt endpoint enroll erase escalate evaluate execute expand
expense extract favorite fetch finalize firewall flush font footer forecast format fulfil fulfill fullscreen
gateway generate header hostname hotkey icon impersonate indent initialize insert inspect install instance
integrate invert kanban keyboard keyword ledger locale lookup maximize merge metadata migrate minimize
modify mute namespace navigate node notify optimize outbox override overwrite passkey paste payout payroll
payslip pipeline playlist plugin popup preference preset provision proxy publish purge query queue quota
rebase reboot recalculate reconcile redeem redirect redo refresh regenerate reimburse reload remind reminder
rename render renew reopen reorder repo repository resend resize resolve restart restock restore resume
retry revert revoke roadmap rollback rollout rotate router runtime scan schema screenshot scroll server
setup shortcut shuffle shutdown sidebar signup simulate snapshot snippet snooze spam spreadsheet subscribe
suspend swap sync synchronize tab terminate thumbnail timeline timeout timesheet timezone toggle token
toolbar tooltip transcribe translate trash trigger truncate undo unlink unpin unread upgrade validate verify
void voucher wallet watchlist webhook whitelist wishlist withdraw workflow workload worksheet workspace zoom
"""
_PREFIX = re.compile(r"^(?:un|re|auto)(?=.{4})")
_INFLECTION = re.compile(r"(?<=...)(?:e?s|e?d|ing|ly|ers?)$")
_ENGLISH_ENDING = re.compile(
    r".{3,}(?:ing|ed|ic|al|ive|ous|able|less|ful|ity|ism|ist|ogy|ure|ary|ory|sion|ries)s?"
)


def kind_of(word: str) -> Word:
    kinds, word = _kinds(), re.split("['’-]", word.lower().removeprefix("o'"))[0]
    kind = kinds.get(word, "rare")
    stems = _INFLECTION.sub("", word), re.sub("(?<=.{5})s$", "", word), _PREFIX.sub("", word)
    if kind == "rare" and (_ENGLISH_ENDING.fullmatch(word) or "ordinary" in map(kinds.get, stems)):
        return "ordinary"
    return kind


def is_only_a_name(word: str) -> bool:
    """One of the most frequent given names, and no word or place as well."""
    return word.lower() in _frequent_names()


def tagged(text: str) -> list[tuple[str, str]]:
    """Chinese words with their parts of speech. Those of names start with "nr"."""
    import rjieba

    return list(rjieba.tag(text))


@functools.cache
def _frequent_names() -> frozenset[str]:
    from zxcvbn.frequency_lists import FREQUENCY_LISTS as LISTS

    words_too = (
        "mark frank rose grace dawn robin crystal ruby virginia florence earl jack billy carol victor amber"
    )
    return frozenset(LISTS["female_names"][:100] + LISTS["male_names"][:100]) - set(words_too.split())


@functools.cache
def _kinds() -> dict[str, Word]:
    from zxcvbn.frequency_lists import FREQUENCY_LISTS as LISTS

    groups: list[tuple[Word, list[str]]] = [
        ("ordinary", LISTS["english_wikipedia"][:_RARE_FROM] + LISTS["us_tv_and_film"][: 2 * _RARE_FROM]),
        ("either", LISTS["passwords"][:_RARE_FROM]),
        ("surname", LISTS["surnames"]),
        ("given", LISTS["female_names"] + LISTS["male_names"]),
        ("ordinary", _OF_SOFTWARE.split()),
    ]
    return {word: kind for kind, words in groups for word in words}
