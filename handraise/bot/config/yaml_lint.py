"""What YAML would silently drop from a value, so that a rule would say something else than was written."""

import re
from collections.abc import Iterator

from ruamel.yaml import YAML
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent
from ruamel.yaml.reader import Reader

from handraise.util.limits import NESTING

_CONDITIONS = ("when", "from")
_TEXT_OR_COMMENT = re.compile(r"""  "(?:\\.|[^"\\])*"  |  '(?:\\.|[^'\\])*'  |  (//.*)  """, re.VERBOSE)
_QUOTE = "put the whole value in single quotes"


def lint_yaml(data: bytes) -> Iterator[tuple[int, str]]:
    """The line and the message of each. No message repeats the value, which may be a password."""
    key, depth = None, 0
    for event in YAML().parse(data):
        line = event.start_mark.line + 1
        # The parser takes time by the square of the depth, so this must be found before it is done.
        depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
        if depth > NESTING:
            yield line, f"lists and maps may nest {NESTING} deep; look for a bracket that is not closed"
        elif getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            yield line, f"YAML takes a leading `!` for a tag, and drops it; {_QUOTE}"
        elif isinstance(event, AliasEvent):
            pass
        elif not re.match(r"\w", getattr(event, "anchor", None) or "a"):
            yield line, f"YAML takes a leading `&` for an anchor, and drops it; {_QUOTE}"
        elif isinstance(event, ScalarEvent) and key in _CONDITIONS and _swallows_a_line(event, data):
            fix = f"write `{key}: |` to keep them apart, or remove the comment"
            yield line, f"YAML joins these lines, so the `//` comment swallows what follows; {fix}"
        key = event.value if isinstance(event, ScalarEvent) else None


def _swallows_a_line(event: ScalarEvent, data: bytes) -> bool:
    if event.start_mark.line == event.end_mark.line:
        return False
    text = data.decode(Reader(data).encoding or "utf-8")
    written = "\n".join(text.splitlines()[event.start_mark.line : event.end_mark.line + 1])
    # The round-trip parser marks each fold with a bell.
    comments = _TEXT_OR_COMMENT.findall(event.value.replace("\a", ""))
    return any(comment.strip() not in written for comment in comments)
