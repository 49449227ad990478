"""What Telegram refuses in a message, and what it makes live by itself."""

import re
from itertools import pairwise
from urllib.parse import urlsplit

_ENTITIES = {
    "bold": "", "italic": "", "code": "", "blockquote": "", "pre": "language", "text_link": "url",
    "date_time": "unix_time date_time_format",
}  # fmt: skip
_FOUND = re.compile(
    r"\w+://\S+|(?:[\w-]+\.)+[a-z]{2,}\b\S*|(?<!\w)@\w+|(?<![\w/<>])/[a-z_]+|(?<!\w)#[a-z]\w*"
)


class Refusal(Exception):
    def __init__(self, status, description, **parameters):
        self.status, self.description, self.parameters = status, description, parameters


class Malformed(Refusal):
    def __init__(self, why):
        super().__init__(400, f"Bad Request: {why}")


def need(condition, why):
    if not condition:
        raise Malformed(why)


def units(text):
    return len(text.encode("utf-16-le")) // 2


def covered(text, entity):
    start = 2 * entity["offset"]
    return text.encode("utf-16-le")[start : start + 2 * entity["length"]].decode("utf-16-le")


def check_text(text, entities):
    need(text.strip(), "message text is empty")
    need(units(text) <= 4096, "message is too long")
    need(len(entities) <= 100, "ENTITIES_TOO_LONG")
    for entity in entities:
        need(set(entity) <= {"type", "offset", "length", *_ENTITIES[entity["type"]].split()}, "bad entity")
        need(
            entity["length"] > 0 and entity["offset"] + entity["length"] <= units(text), "entity out of range"
        )
        covered(text, entity)  # not in the middle of a character
        need(re.fullmatch(r"r|w?[dD]?[tT]?", entity.get("date_time_format", "")), "invalid date format")
        url = entity.get("url", "tg://")
        need(
            url.startswith("tg://") or "." in urlsplit(url).hostname, "entity URL is invalid: Wrong HTTP URL"
        )
    inner = sorted((each["offset"], each["length"]) for each in entities if each["type"] != "blockquote")
    need(all(sum(a) <= b[0] for a, b in pairwise(inner)), "entities overlap")


def check_keyboard(markup):
    rows = markup.get("inline_keyboard", [])
    need(all(isinstance(row, list) and 1 <= len(row) <= 8 for row in rows), "can't parse inline keyboard")
    need(sum(map(len, rows)) <= 100, "reply markup is too long")
    for button in (each for row in rows for each in row):
        need(
            button["text"].strip() and button.get("style", "primary") in ("primary", "danger", "success"),
            "bad button",
        )
        need(1 <= len(button["callback_data"].encode()) <= 64, "BUTTON_DATA_INVALID")


def found_in(text, entities):
    """The links, mentions, commands and tags that Telegram would add."""
    data = bytearray(text.encode("utf-16-le"))
    for each in entities:
        if each["type"] in ("code", "pre", "text_link"):
            data[2 * each["offset"] : 2 * (each["offset"] + each["length"])] = b" \0" * each["length"]
    return _FOUND.findall(data.decode("utf-16-le"))
