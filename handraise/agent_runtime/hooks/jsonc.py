"""JSON that may hold comments, edited in place so that a person's layout and comments stay."""

import json
import re
from typing import Any

_TEXT_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\r\n]*|/\*.*?\*/', re.DOTALL)
_TEXT_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*")|,(?=\s*[\]}])')
_KEY = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')


def _blanked(text: str, trailing_commas: bool = True) -> str:
    """With spaces for comments, so that each position stays where it is."""
    bare = _TEXT_OR_COMMENT.sub(lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), text)
    return _TEXT_OR_TRAILING_COMMA.sub(lambda found: found[1] or " ", bare) if trailing_commas else bare


def loads(text: str, *, trailing_commas: bool = False) -> Any:
    """VS Code allows trailing commas. Most other programs refuse the file."""
    return json.loads(_blanked(text, trailing_commas))


def with_member(text: str, name: str, value: Any, *, is_last: bool = False) -> str:
    """The object in `text`, with one member set, or removed if `value` is None."""
    bare, members = _blanked(text), []
    end = 0
    while key := _KEY.match(bare, end):
        end = json.JSONDecoder().raw_decode(bare, key.end())[1]
        members.append((key, end))
    newline = "\r\n" if "\r\n" in text else "\n"
    indent = next(iter(re.findall(r'\n([ \t]+)"', bare)), "  ")
    written = json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", newline + indent)
    for index, (key, stop) in reversed(list(enumerate(members))):  # of two with one name, the last counts
        if json.loads(key[1]) != name:
            continue
        if value is not None:
            return text[: key.end()] + written + text[stop:]
        head = text[: key.start(1)]
        head = head.rstrip() if not bare[stop:].partition("\n")[0].strip(" \t\r,") else head
        if index + 1 < len(members):
            comma = bare.index(",", stop)
            rest = head + text[stop:comma] + text[comma + 1 :]
        else:
            comma = bare.find(",", key.start(), key.start(1))
            rest = (head if comma < 0 else head[:comma] + head[comma + 1 :]) + text[stop:]
        return with_member(rest, name, None)  # or an earlier one of that name would come into force
    if value is None:
        return text
    member = f"{newline}{indent}{json.dumps(name)}: {written}"
    if is_last and members:
        return f"{text[:end]},{member}{text[end:]}"
    start = bare.index("{") + 1
    return text[:start] + member + ("," if members else newline) + text[start:]


def span_of(text: str, name: str) -> tuple[int, int] | None:
    """Where the value of a member of the object in `text` is."""
    bare, end, span = _blanked(text), 0, None
    while key := _KEY.match(bare, end):
        end = json.JSONDecoder().raw_decode(bare, key.end())[1]
        span = (key.end(), end) if json.loads(key[1]) == name else span
    return span
