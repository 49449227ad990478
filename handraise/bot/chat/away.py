"""Absence, typed to the bot: "away 3d", "away until 2026-03-06", "back", "请假 3天", "销假"."""

import re
import unicodedata

from handraise.bot.cards.absence import absence_phrase
from handraise.bot.chat.typed import as_length
from handraise.bot.commands.absence import set_away
from handraise.bot.commands.handler import Commands
from handraise.bot.directory.setup import Caller
from handraise.util.i18n import Phrase

_TYPED = re.compile(
    r"(?:i(?:'m|’m| am) )?(?:(?P<back>back|销假|我?回来了)"
    r"|(?:away\b|请假|休假)\s*(?:until|till|for|到|至)?\s*(?P<until>.*?))[\s.!。]*",
    re.IGNORECASE,
)


def is_about_absence(text: str) -> bool:
    return _read(text) is not None


def _read(text: str) -> re.Match[str] | None:
    return _TYPED.fullmatch(unicodedata.normalize("NFKC", text).strip())


def answer(commands: Commands, connector: str, person: str, text: str) -> Phrase:
    found = _read(text)
    until = found and found["until"]
    until = until and as_length(until)
    return absence_phrase(
        set_away(commands, Caller("person", person), connector, person, until), commands.setup
    )
