"""Block Kit as Slack checks it and as a reader sees it. Text is measured as Slack stores it: escaped."""

import html
import json
import re
from datetime import date


class Invalid(Exception):
    pass


def need(condition, why):
    if not condition:
        raise Invalid(why)


def shape(value, required, optional=""):
    need(isinstance(value, dict), f"must be an object: {value!r}")
    need(not (missing := set(required.split()) - set(value)), f"missing required field: {missing}")
    need(
        not (extra := set(value) - {*required.split(), *optional.split()}),
        f"invalid additional property: {extra}",
    )


def stored(text):
    return re.sub(r"&(?!amp;|lt;|gt;)", "&amp;", text)


def string(value, most, least=1):
    need(isinstance(value, str), f"must be a string: {value!r}")
    need(
        least <= len(value.encode("utf-16-le")) // 2 <= most,
        f"must be {least} to {most} characters: {value[:40]!r}",
    )


def items(value, most):
    need(isinstance(value, list) and 1 <= len(value) <= most, f"must have 1 to {most} items")
    return value


def text_object(value, most, only_plain=False):
    if value.get("type") == "plain_text":
        shape(value, "type text", "emoji")
        string(stored(value["text"]).replace("<", "&lt;").replace(">", "&gt;"), most)
    else:
        need(value.get("type") == "mrkdwn" and not only_plain, "must be a plain_text object")
        shape(value, "type text", "verbatim")
        string(stored(value["text"]), most)


def options_of(element):
    return element.get("options") or [
        o for group in element.get("option_groups", []) for o in group["options"]
    ]


def check_element(element):
    kind = element.get("type")
    string(element.get("action_id"), 255)
    if kind == "button":
        shape(element, "type text action_id", "value style url")
        text_object(element["text"], 75, only_plain=True)
        string(element.get("value", "-"), 2000)
        need(element.get("style", "primary") in ("primary", "danger"), "invalid style")
    elif kind == "plain_text_input":
        shape(element, "type action_id", "multiline initial_value max_length placeholder")
        string(element.get("initial_value", "-"), 3000)
    elif kind == "datepicker":
        shape(element, "type action_id", "initial_date placeholder")
        try:
            date.fromisoformat(element.get("initial_date", "2000-01-01"))
        except ValueError:
            raise Invalid("initial_date must be YYYY-MM-DD") from None
    else:
        need(
            kind in ("radio_buttons", "checkboxes", "static_select", "multi_static_select"),
            f"unsupported: {kind}",
        )
        initial = "initial_options" if kind in ("checkboxes", "multi_static_select") else "initial_option"
        shape(element, "type action_id", f"options {initial}" + " option_groups" * kind.endswith("select"))
        for group in element.get("option_groups") or [element]:
            items(group.get("options"), 100 if kind.endswith("select") else 10)
        options = options_of(element)
        for option in options:
            shape(option, "text value", "description")
            text_object(option["text"], 75, only_plain=True)
            string(option["value"], 150)
        need(len({option["value"] for option in options}) == len(options), "duplicate option value")
        need(all(option in options for option in initially_chosen(element)), "initial option is no option")


def initially_chosen(element):
    return element.get("initial_options") or (
        [element["initial_option"]] if "initial_option" in element else []
    )


def check_block(block, surface):
    kind = block.get("type")
    string(block.get("block_id", "-"), 255)
    if kind == "header":
        shape(block, "type text", "block_id")
        text_object(block["text"], 150, only_plain=True)
    elif kind == "section":
        shape(block, "type", "block_id text fields expand")
        need("text" in block or "fields" in block, "a section needs text or fields")
        if "text" in block:
            text_object(block["text"], 3000)
        for field in items(block["fields"], 10) if "fields" in block else []:
            text_object(field, 2000)
    elif kind == "context":
        shape(block, "type elements", "block_id")
        for element in items(block["elements"], 10):
            text_object(element, 3000)
    elif kind == "rich_text":
        shape(block, "type elements", "block_id")
        for part in items(block["elements"], 100):
            shape(part, "type elements")
            need(part["type"] in ("rich_text_section", "rich_text_preformatted"), "unsupported rich text")
            for element in items(part["elements"], 100):
                shape(element, "type text", "style")
                need(element["type"] == "text" and element["text"], "must be more than 0 characters")
    elif kind == "image":
        shape(block, "type alt_text slack_file", "block_id title")
        string(block["alt_text"], 2000)
        shape(block["slack_file"], "id")
        need(re.fullmatch(r"F[A-Z0-9]{8,}", block["slack_file"]["id"]), "invalid file id")
    elif kind == "actions":
        shape(block, "type elements", "block_id")
        for element in items(block["elements"], 25):
            check_element(element)
        need(
            len({e["action_id"] for e in block["elements"]}) == len(block["elements"]), "duplicate action_id"
        )
    elif kind == "input":
        need(surface == "modal", "this stand-in takes inputs only in a modal")
        shape(block, "type label element", "block_id hint optional")
        for part in ("label", "hint"):
            if part in block:
                text_object(block[part], 2000, only_plain=True)
        check_element(block["element"])
    else:
        need(kind == "divider", f"unsupported type: {kind}")
        shape(block, "type", "block_id")


def check_blocks(blocks, surface="message"):
    for n, block in enumerate(items(blocks, 50 if surface == "message" else 100)):
        try:
            check_block(block, surface)
        except Invalid as error:
            raise Invalid(f"{error} [json-pointer:/blocks/{n}]") from None
    ids = [block["block_id"] for block in blocks if "block_id" in block]
    need(len(set(ids)) == len(ids), "duplicate block_id")


def check_view(view):
    if view.get("type") == "home":
        shape(view, "type blocks", "private_metadata callback_id")
    else:
        shape(view, "type title blocks", "submit close private_metadata callback_id notify_on_close")
        need(view["type"] == "modal", "invalid view type")
        for part in ("title", "submit", "close"):
            if part in view:
                text_object(view[part], 24, only_plain=True)
        need("submit" in view or all(b["type"] != "input" for b in view["blocks"]), "inputs need `submit`")
    string(view.get("private_metadata", ""), 3000, least=0)
    string(view.get("callback_id", ""), 255, least=0)
    need(len(json.dumps(view, ensure_ascii=False).encode()) <= 250_000, "view_too_large")
    check_blocks(view["blocks"], view["type"])


def text_objects(value):
    if isinstance(value, dict) and value.get("type") in ("plain_text", "mrkdwn", "text"):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from text_objects(item)


def read(text):
    """A text object as it appears on screen."""
    source = text["text"]
    if text["type"] == "text":
        return source
    if text["type"] == "mrkdwn":
        source = re.sub(r"<[^|>]*\|([^>]*)>", r"\1", source)
        source = re.sub(r"<([^>]*)>", r"\1", source)
        source = re.sub(r"(?<!\w)([*_~`])(\S(?:.*?\S)?)\1(?!\w)", r"\2", source)
    return re.sub(r"&(?:amp|lt|gt);", lambda entity: html.unescape(entity[0]), source)


def live(text):
    """The targets of the pings and links that Slack would make of a text object."""
    if text["type"] != "mrkdwn":
        return []
    targets = [html.unescape(target) for target in re.findall(r"<([^|>]*)[^>]*>", text["text"])]
    targets = [target for target in targets if not re.fullmatch(r"!date\^\d+\^[^^]+", target)]
    if not text.get("verbatim"):
        rest = re.sub(r"<[^>]*>", "", text["text"])
        targets += re.findall(r"@(?:here|channel|everyone)|https?://\S+", rest)
    return targets
