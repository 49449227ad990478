"""DingTalk's markdown has no escape, so a character that would be markup becomes its full-width twin."""

import json
import re
from urllib.parse import quote

VALUE_BYTES = 1024
_BREAK = "\n\n"
_QUOTE = "> "

# An underscore inside a word, and an ampersand that starts no entity, are safe as they are.
_INLINE = re.compile(r"[<>\[\]*`~\\]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)")
_LINE_START = re.compile(r"^[#=|]|^[-+](?=[-\s]|$)|(?<=^\d)[.)](?=\s)|(?<=^\d\d)[.)](?=\s)")


def _wide(found: re.Match[str]) -> str:
    return chr(ord(found[0]) + 0xFEE0)


def literal(text: str) -> str:
    """One line that reads as it is written."""
    return _as_line(_INLINE.sub(_wide, " ".join(text.splitlines())))


def _as_line(text: str) -> str:
    indent = len(text) - len(text.lstrip(" \t"))
    return _LINE_START.sub(_wide, "\u00a0" * indent + text[indent:])


def lines(text: str) -> list[str]:
    return [literal(line) for line in text.splitlines() if line.strip()]


def quoted(text: str) -> list[str]:
    """Set off, so that a line of an agent's text cannot pass for a part of the card."""
    return [_QUOTE + line for line in lines(text)]


def bold(text: str) -> str:
    line = literal(text)
    return f"**{line}**" if line and line == line.strip() and size(line) <= 200 else line


def link(text: str, url: str) -> str:
    return f"[{literal(text)}]({quote(url, safe=':/?#&=%+@,;')})"


def size(text: str) -> int:
    return len(text.encode())


def clip(text: str, room: int) -> str:
    return text if size(text) <= room else _start(text, room - size("…")) + "…"


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def pack(paragraphs: list[str], room: int) -> list[str]:
    """The paragraphs in as few texts of `room` bytes as hold them. Only one that fits in none is split."""
    texts = [""]
    for paragraph in paragraphs:
        prefix = _QUOTE if paragraph.startswith(_QUOTE) else ""
        while True:
            lead = texts[-1] + _BREAK if texts[-1] else ""
            left = room - size(lead)
            if size(paragraph) <= left:
                texts[-1] = lead + paragraph
                break
            if size(paragraph) > room and left > 100:
                start = _start(paragraph, left)
                texts[-1] = lead + start
                paragraph = prefix + _as_line(paragraph[len(start) :])
            texts.append("")
    return texts


def _start(text: str, room: int) -> str:
    return text.encode()[:room].decode(errors="ignore")
