"""Activities and Adaptive Cards as Teams takes them. Here an unknown property is an error too."""

import base64
import io
import json
import re

from PIL import Image

_INPUT = "label value placeholder"
# Each type's required properties, then its optional ones.
_TYPES = {
    "AdaptiveCard": ("version body", "actions msteams"),
    "Container": ("items", "style bleed spacing"),
    "RichTextBlock": ("inlines", "spacing"),
    "TextRun": ("text", "size weight color isSubtle fontType selectAction"),
    "TextBlock": ("text", "wrap"),
    "Image": ("url altText", "msTeams"),
    "ActionSet": ("actions", ""),
    "Action.Execute": ("title verb data", "style associatedInputs"),
    "Action.ShowCard": ("title card", ""),
    "Action.OpenUrl": ("url", ""),
    "Input.Text": ("id", f"{_INPUT} isMultiline style"),
    "Input.Date": ("id", _INPUT),
    "Input.ChoiceSet": ("id choices", f"{_INPUT} style isMultiSelect"),
    "mention": ("text mentioned", ""),
}


class Refusal(Exception):
    def __init__(self, status, code, message):
        self.status, self.code, self.message = status, code, message


def need(condition, why):
    if not condition:
        raise Refusal(400, "BadArgument", why)


def nodes(node, above=()):
    """Each typed node, with the types around it."""
    if isinstance(node, dict) and "type" in node:
        yield node, above
        above = (*above, node["type"])
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from nodes(child, above)


def picture_in(image):
    return base64.b64decode(image["url"].removeprefix("data:image/png;base64,"))


def check_activity(activity):
    """Returns its card."""
    need(
        set(activity) <= {"type", "id", "summary", "attachments", "channelData"},
        "unknown field",
    )
    need(
        activity["type"] == "message" and len(activity["attachments"]) == 1,
        "it would be split, and get no id",
    )
    need(activity["attachments"][0]["contentType"] == "application/vnd.microsoft.card.adaptive", "no card")
    text = re.sub(
        r"data:image/png;base64,[^\"]+", "", json.dumps(activity, ensure_ascii=False, separators=(",", ":"))
    )
    if len(text.encode("utf-16-le")) > 100_000:
        raise Refusal(413, "MessageSizeTooBig", "Message size too large.")
    card = activity["attachments"][0]["content"]
    found = [node for node, _ in nodes(card)]
    for node in found:
        need(node["type"] in _TYPES, f"unknown type {node['type']}")
        required, optional = (set(each.split()) for each in _TYPES[node["type"]])
        need(required <= set(node) - {"type"} <= required | optional, f"wrong properties: {node}")
        need(
            node.get("version", "1.5") == "1.5" and len(node.get("actions", [])) <= 6,
            f"too new or too many: {node}",
        )
        if node["type"] == "Image":
            png = picture_in(node)
            need(
                len(png) <= 2**20 and max(Image.open(io.BytesIO(png)).size) <= 1024,
                "the picture is too large",
            )
    ids = [node["id"] for node in found if "id" in node]
    need(len(ids) == len(set(ids)), "duplicate id")
    shown = "".join(node["text"] for node in found if node["type"] == "TextBlock")
    need(
        all(node["text"] in shown for node in found if node["type"] == "mention"),
        "a mention is not in the text",
    )
    return card
