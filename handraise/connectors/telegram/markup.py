"""Text with entities. Nothing is parsed, so nothing needs escaping; but Telegram finds links by itself."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

from handraise.connectors.card import Moment
from handraise.connectors.rest import Json

_LENGTH = 4096
_ENTITIES = 100  # Telegram drops any more without a word, and what they covered goes live
# A word that could become a link, a mention, a command or a tag. Inside `code` it does not.
_LIVE = re.compile(r"[@/#]\w|\$[A-Z]|:/|\w\.[^\W\d_]{2}|\d\.\d+\.\d+\.\d")


class _Entity(NamedTuple):
    start: int
    end: int
    fields: Json


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def opens_in_telegram(url: str) -> bool:
    """It refuses a whole message for a link to a host without a dot, such as localhost."""
    return "." in (urlsplit(url).hostname or "")


class Text:
    def __init__(self, *, dense: bool = False) -> None:
        """`dense` spends at most one entity on each piece."""
        self.text, self._dense = "", dense
        self._entities: list[_Entity] = []

    def add(self, text: str, type: str | None = None, **fields: Any) -> Self:
        """Only for our own words, or with a type that keeps them literal."""
        if type and text.strip():
            self._entities.append(
                _Entity(len(self.text), len(self.text) + len(text), {"type": type, **fields})
            )
        self.text += text
        return self

    def literal(self, text: str, style: str | None = None) -> Self:
        if self._dense:
            return self.add(text, "code" if _LIVE.search(text) else None)
        done = 0
        for word in re.finditer(r"\S+", text):
            if _LIVE.search(word[0]):
                self.add(text[done : word.start()], style).add(word[0], "code")
                done = word.end()
        return self.add(text[done:], style)

    def link(self, label: str, url: str) -> Self:
        if opens_in_telegram(url):
            return self.add(label, "text_link", url=url)
        return self.literal(f"{label}: " if label != url else "").add(url, "code")

    def time(self, moment: Moment) -> Self:
        layout = "dT" if moment.with_seconds else "dt"
        return self.add(moment.text, "date_time", unix_time=moment.at, date_time_format=layout)

    def line(self, *, gap: bool = False) -> Self:
        """Starts one, with `gap` after an empty one."""
        while self.text and not self.text.endswith("\n\n" if gap else "\n"):
            self.text += "\n"
        return self

    @contextmanager
    def quoted(self) -> Iterator[None]:
        """Set off, so that a line of an agent's text cannot pass for a part of the card."""
        start, position = len(self.text), len(self._entities)
        yield
        if self.text[start:].strip():
            self._entities.insert(position, _Entity(start, len(self.text), {"type": "blockquote"}))

    @property
    def fits(self) -> bool:
        return _units(self.text) <= _LENGTH and len(self._entities) <= _ENTITIES

    def fields(self) -> Json:
        entities = [
            {"offset": _units(self.text[:start]), "length": _units(self.text[start:end]), **fields}
            for start, end, fields in self._entities
        ]
        return {"text": self.text, "entities": entities, "link_preview_options": {"is_disabled": True}}

    def parts(self) -> Iterator["Text"]:
        """All of it, in texts that fit, broken at a line's end where there is one."""
        start = 0
        while start < len(self.text):
            end = min(start + _LENGTH, len(self.text))
            while not self._slice(start, end).fits:
                end = start + (end - start) * 9 // 10
            if end < len(self.text):
                end = self.text.rfind("\n", (start + end) // 2, end) + 1 or end
            if self.text[start:end].strip():
                yield self._slice(start, end)
            start = end

    def _slice(self, start: int, end: int) -> "Text":
        part = Text().add(self.text[start:end])
        part._entities = [
            _Entity(max(each.start, start) - start, min(each.end, end) - start, each.fields)
            for each in self._entities
            if each.start < end and each.end > start
        ]
        return part


def keyboard(rows: list[list[Json]]) -> Json:
    return {"inline_keyboard": rows}


def in_rows(buttons: list[Json]) -> list[list[Json]]:
    """Two abreast, unless a phone would cut a label short."""
    abreast = 2 if all(len(each["text"].encode()) <= 24 for each in buttons) else 1
    return [buttons[at : at + abreast] for at in range(0, len(buttons), abreast)]
