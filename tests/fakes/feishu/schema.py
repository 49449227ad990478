"""Card JSON 2.0, checked as Feishu checks it: an unknown property is an error."""

import re

from tests.fakes.card_chat import rendered


class Refusal(Exception):
    def __init__(self, code, message, status=400, headers=None):
        self.code, self.message, self.status, self.headers = code, message, status, headers


def bad_card(sub_code, reason):
    return Refusal(230099, f"Failed to create card content, ext=ErrCode: {sub_code}; ErrMsg: {reason}; ")


# Each tag's required properties, then its optional ones.
_TAGS = {
    "plain_text": ("content", "text_size text_color text_align lines i18n_content"),
    "standard_icon": ("token", "color size"),
    "div": ("text", "icon width"),
    "hr": ("", ""),
    "markdown": ("content", "text_size text_align"),
    "img": ("img_key alt", "title preview scale_type"),
    "column_set": ("columns", "flex_mode horizontal_spacing horizontal_align background_style"),
    "column": ("", "elements width weight vertical_align padding"),
    "collapsible_panel": ("header", "elements expanded border padding background_color"),
    "form": ("name elements", "direction padding"),
    "button": ("text", "type size width disabled confirm behaviors name form_action_type"),
    "input": ("", "name required label placeholder default_value input_type rows max_length width"),
    "select_static": ("options", "name required placeholder initial_index width"),
    "multi_select_static": ("options", "name required placeholder selected_values width"),
    "date_picker": ("", "name required placeholder initial_date width"),
    "checker": ("", "name checked text behaviors"),
}
_ONE_OF = {
    ("button", "type"): "default primary danger text primary_filled danger_filled",
    ("button", "form_action_type"): "submit reset",
    ("input", "input_type"): "text multiline_text password",
    ("img", "scale_type"): "crop_center crop_top fit_horizontal",
    ("column_set", "flex_mode"): "none stretch flow bisect trisect",
    ("plain_text", "text_size"): "normal notation heading-0 heading-1 heading-2 heading-3 heading-4",
}
_COLOURS = "blue wathet turquoise green yellow orange red carmine violet purple indigo grey default"
_CONTAINERS = ("column_set", "collapsible_panel", "form")
CONTROLS = ("input", "select_static", "multi_select_static", "date_picker", "checker")


def elements(node, above=()):
    """Each tagged node, with the tags around it."""
    if isinstance(node, dict) and "tag" in node:
        yield node, above
        above = (*above, node["tag"])
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from elements(child, above)


def mentioned(node):
    return re.findall(r"<at id=([^>]*)>", "".join(rendered(node["content"]).tags))


def check_card(card, images, users):
    _keys("card", card, "schema body", "config header")
    _need(card["schema"] == "2.0", "schema must be 2.0")
    _keys("config", card.get("config", {}), "", "update_multi enable_forward width_mode summary locales")
    _need(card.get("config", {}).get("update_multi", True), "update_multi cannot be false")
    _keys("body", card["body"], "elements", "padding vertical_spacing")
    if "header" in card:
        _keys("header", card["header"], "title", "subtitle text_tag_list template")
        _need(card["header"].get("template", "default") in _COLOURS.split(), "unknown header template")
    found = list(elements(card))
    if len(found) > 200:
        raise bad_card(11310, "element exceeds the limit")
    for node, above in found:
        _check_element(node, above)
        if node["tag"] == "img" and node["img_key"] not in images:
            raise bad_card(200570, "card contains invalid image keys")
        if node["tag"] == "markdown" and not set(mentioned(node)) <= set(users):
            raise bad_card(100290, "there is an invalid user resource (at/person) in your card")
    names = [node["name"] for node, _ in found if "name" in node]
    _need(len(names) == len(set(names)), "duplicate name")


def _check_element(node, above):
    tag = node["tag"]
    if tag not in _TAGS:
        raise bad_card(200861, f"cards of schema V2 no longer support this capability: {tag}")
    required, optional = _TAGS[tag]
    _keys(tag, node, f"tag {required}", f"{optional} margin element_id")
    for key, value in node.items():
        _need((tag, key) not in _ONE_OF or value in _ONE_OF[tag, key].split(), f"{tag}.{key} is {value!r}")
    _need(sum(each in _CONTAINERS for each in above) <= 5, "nested too deep")
    _need((tag == "column") == (above[-1:] == ("column_set",)), "a column_set holds columns, and only it")
    _need(len(node.get("placeholder", {}).get("content", "")) <= 100, "placeholder over 100 characters")
    _need(len(node.get("default_value", "")) <= node.get("max_length", 1000), "default_value too long")
    if "form" in above and tag in (*CONTROLS, "button"):
        _need(node.get("name"), "a control in a form needs a name")
    if tag == "form":
        _need(not above, "a form stands at the top level")
        _need(any(each.get("form_action_type") == "submit" for each, _ in elements(node)), "no submit button")
    if tag == "button":
        _need(len(node["text"]["content"]) <= 100, "button text over 100 characters")
        _need(("form" in above) == ("form_action_type" in node), "form_action_type belongs in a form")
        for behavior in node.get("behaviors", []):
            _need(behavior["type"] == "open_url" or isinstance(behavior["value"], dict), "value is no object")
    if tag == "collapsible_panel":
        _keys("panel header", node["header"], "", "title icon icon_position icon_expanded_angle width")
    if tag == "date_picker":
        _need("placeholder" in node or "initial_date" in node, "a date_picker needs a placeholder")
    values = [option["value"] for option in node.get("options", [])]
    _need(0 <= node.get("initial_index", 0) <= len(values), "initial_index is counted from 1")
    _need(len(values) == len(set(values)), "duplicate option value")


def _keys(name, node, required, optional):
    _need(isinstance(node, dict), f"{name} is no object")
    missing, unknown = set(required.split()) - set(node), set(node) - set(f"{required} {optional}".split())
    _need(not missing and not unknown, f"{name}: missing {sorted(missing)}, unknown {sorted(unknown)}")


def _need(condition, reason):
    if not condition:
        raise bad_card(200621, f"parse card json err: {reason}")
