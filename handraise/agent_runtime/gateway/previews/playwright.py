"""The page, and what it calls the element that a call acts on. The agent's `element` is only its own word."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from handraise.agent_runtime.gateway.previews.preview import Failed, Preview, Reader
from handraise.model.request import Box
from handraise.privacy.invisible import one_line
from handraise.util.text import shorten

TOOLS = tuple(
    f"browser_{each}" for each in ("click", "type", "select_option", "press_key", "fill_form", "drag", "drop")
)

_CONTROLS = {
    "button", "link", "checkbox", "radio", "switch", "tab", "menuitem", "menuitemcheckbox", "menuitemradio",
    "option", "combobox", "listbox", "textbox", "searchbox", "slider", "spinbutton", "treeitem",
}  # fmt: skip
_STRING = r'"(?:[^"\\]|\\.)*"'
_LINE = re.compile(r"( *)- (?:'((?:[^']|'')*)'|(.*?))(?::(?: (.*))?)?")
_KEY = re.compile(rf"([\w/]+)(?: ({_STRING}|/.*/))?((?: \[[^\]]*\])*)")
_SECONDS_CLOCK = re.compile(r"\b\d\d?:\d\d:\d\d\b")
_PASSING = ("ref", "box", "active", "cursor")


@dataclass
class Node:
    role: str
    name: str
    text: str
    marks: dict[str, str]
    depth: int
    parent: "Node | None" = None
    children: list["Node"] = field(default_factory=list)

    @property
    def box(self) -> Box | None:
        found = re.fullmatch(r"(-?\d+),(-?\d+),([1-9]\d*),([1-9]\d*)", self.marks.get("box", ""))
        return (int(found[1]), int(found[2]), int(found[3]), int(found[4])) if found else None

    @property
    def label(self) -> str:
        inner = (each.label for each in self.children if not each.role.startswith("/"))
        return self.name or " ".join(filter(None, [self.text, *inner]))

    def inside(self) -> Iterator["Node"]:
        for child in self.children:
            yield from child.inside()
            yield child


def nodes_of(snapshot: str) -> list[Node]:
    """The lines of an accessibility snapshot, in order."""
    nodes: list[Node] = []
    for line in snapshot.partition("```yaml\n")[2].split("\n"):
        if not (row := _LINE.fullmatch(line)):
            continue
        if not (key := _KEY.fullmatch(row[3] if row[2] is None else row[2].replace("''", "'"))):
            continue
        marks = dict(re.findall(r"\[(\w+)=?([^\]]*)\]", key[3]))
        node = Node(key[1], _unquoted(key[2] or ""), _unquoted(row[4] or ""), marks, len(row[1]))
        node.parent = nodes[-1] if nodes else None
        while node.parent and node.parent.depth >= node.depth:
            node.parent = node.parent.parent
        if node.parent:
            node.parent.children.append(node)
        nodes.append(node)
    return nodes


def _unquoted(text: str) -> str:
    try:
        return str(json.loads(text)) if text.startswith('"') else text
    except ValueError:
        return text


def acted_on(node: Node) -> Node:
    """A click on a button's icon is a click on the button, as is one on a box with it in the middle."""
    if box := node.box:
        x, y = box[0] + box[2] / 2, box[1] + box[3] / 2
        for each in node.inside():
            inner = each.box
            is_hit = inner and 0 <= x - inner[0] <= inner[2] and 0 <= y - inner[1] <= inner[3]
            if is_hit and each.role in _CONTROLS:
                return each
    around: Node | None = node
    while around and around.role not in _CONTROLS and "cursor" not in around.marks:
        around = around.parent
    return around or node


def names_truly(args: dict[str, Any], first: Node | None, nodes: list[Node]) -> bool:
    """Whether a call names each element that it acts on as the page does, as "Pay" or "Pay button"."""
    by_ref = {each.marks.get("ref"): each for each in nodes if "ref" in each.marks}

    def at(target: Any) -> Node | None:
        return acted_on(by_ref[target]) if target in by_ref else None

    if "fields" in args:
        named = [(each.get("name"), at(each.get("target") or each.get("ref"))) for each in args["fields"]]
    elif "endTarget" in args:
        named = [(args.get("startElement"), first), (args.get("endElement"), at(args["endTarget"]))]
    else:
        named = [(args.get("element"), first)]
    return all(
        node
        and node.label
        and _words(said or "") in (_words(node.label), _words(f"{node.label} {node.role}"))
        for said, node in named
    )


def _words(text: str) -> list[str]:
    return text.casefold().split()


async def look(reader: Reader, preview: Preview) -> None:
    args = reader.args
    preview.fixed = args.keys() & {"target", "ref", "startTarget", "endTarget"}
    target = args.get("target") or args.get("ref") or args.get("startTarget")
    try:
        element, page, nodes = await _find(reader, target)
        picture = None if reader.is_recheck else await _screenshot(reader)
        if picture and target and element and element.box and not _shows(picture, element.box):
            await _screenshot(reader, target=target)  # which scrolls to it, as the click would
            element, page, nodes = await _find(reader, target)
            picture = await _screenshot(reader)
    except Failed as failure:  # people would be left with the agent's word
        raise ValueError(f"the page could not be looked at ({one_line(str(failure))})") from None
    name, role = (shorten(one_line(element.label), 300), element.role) if element else ("", "")
    preview.signals = {"element": name, "role": role, "url": page}
    preview.shown = ({"element": f"{name} ({role})".strip()} if element else {}) | {"page": page}
    preview.subject, preview.picture = name, picture
    preview.must_be_seen = not names_truly(args, element, nodes)
    if picture and element and element.box and _shows(picture, element.box):
        preview.highlight = [element.box]
    # The page's words and not its pixels, in which a caret blinks.
    preview.rests_on(
        [
            (
                each.role,
                _SECONDS_CLOCK.sub("", f"{each.name}\n{each.text}"),
                {mark: value for mark, value in each.marks.items() if mark not in _PASSING},
            )
            for each in nodes
        ]
    )


async def _find(reader: Reader, target: str | None) -> tuple[Node | None, str, list[Node]]:
    found = None
    if target and not re.fullmatch(r"(f\d+)?e\d+", target):  # a selector
        try:
            found = next(
                iter(nodes_of((await reader.read("browser_snapshot", {"target": target})).text)), None
            )
        except Failed:
            await reader.read("browser_snapshot", {})
            raise
        target = (found and found.marks.get("ref")) or target
    # The whole page comes last, since only the references of the latest snapshot work.
    snapshot = (await reader.read("browser_snapshot", {"boxes": True})).text
    nodes, page = nodes_of(snapshot), re.search(r"^- Page URL: (.*)", snapshot, re.MULTILINE)
    if page is None or "```yaml" not in snapshot:
        raise Failed("the server gave no snapshot")
    if target:
        found = next((each for each in nodes if each.marks.get("ref") == target), found)
        if found is None or not (found.label or "ref" in found.marks):
            raise ValueError(f"the page shows no {target}. Take a new snapshot, and give a ref from it")
    elif reader.name == "browser_press_key":
        found = next((each for each in reversed(nodes) if "active" in each.marks and each.parent), None)
    return found and acted_on(found), shorten(page[1], 2000), nodes


async def _screenshot(reader: Reader, **more: str) -> bytes | None:
    return (await reader.read("browser_take_screenshot", {"scale": "css", **more})).picture


def _shows(picture: bytes, box: Box) -> bool:
    from PIL import Image

    width, height = Image.open(io.BytesIO(picture)).size
    return 0 <= box[0] + box[2] // 2 < width and 0 <= box[1] + box[3] // 2 < height
