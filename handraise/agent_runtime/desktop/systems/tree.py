"""One walk for every system's accessibility tree."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from msgspec.structs import replace

from handraise.agent_runtime.guarding.model import CONTROLS, Element, overlap
from handraise.model.request import Box

Node = TypeVar("Node")

# A page can hold any number of nodes, and each costs a round trip to its application.
MOST_NODES = 5000


def walk(
    root: Node, within: Box, read: Callable[[Node], tuple[Element, Iterable[Node]] | None]
) -> list[Element]:
    """The visible elements that say something, parents first. `read` gives None for a hidden node."""
    found: list[Element] = []
    todo: list[tuple[Node, Element | None]] = [(root, None)]
    for _ in range(MOST_NODES):
        if not todo:
            break
        node, parent = todo.pop()
        if (entry := read(node)) is None:
            continue
        element, children = entry
        box = overlap(element.box, within)
        # A button's caption, or a field's content, comes again as a child.
        echo = parent is not None and element.role == "text" and element.label in (parent.label, parent.value)
        says_something = element.label or element.role in CONTROLS or element.role == "dialog"
        if box and says_something and not echo and node is not root:
            parent = replace(element, box=box, parent=parent and parent.id, source="accessibility")
            found.append(parent)
        todo += [(child, parent) for child in reversed(list(children))]
    return found
