"""The patch format of OpenAI's models, which several clients take."""

import re

from handraise.agent_runtime.hooks.actions import Denied, Workplace
from handraise.model.request import Request
from handraise.util.diffs import unified_diff

_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)")
_MOST_FILES = 200  # each is a request
_MOVE = "*** Move to: "
_MALFORMED = "The patch is malformed. Start each *** line at the margin, between Begin Patch and End Patch."


def patch_requests(patch: str, place: Workplace) -> list[Request]:
    if len(parts := _parts(patch)) > _MOST_FILES:
        raise Denied(
            f"A patch may change {_MOST_FILES} files, and this has {len(parts):,}. Send it in parts."
        )
    requests = [each for part in parts for each in _writes(place, *part)]
    paths = [each.args["path"] for each in requests]
    for each in requests:
        # Its card shows the files as they are now, and not as another part of the patch leaves them.
        source, target = each.args.get("moved_from"), each.args["path"]
        if source and source != target and paths.count(source) + paths.count(target) > 2:
            raise Denied(f"The patch both moves and changes {source} or {target}. Send two patches.")
    return requests


def _parts(patch: str) -> list[tuple[str, str, list[str]]]:
    """What is done to each file, its path, and the lines that follow."""
    lines = [line.removesuffix("\r") for line in patch.strip().split("\n")]
    if (lines[0].strip(), lines[-1].strip()) != ("*** Begin Patch", "*** End Patch") or len(lines) < 3:
        raise Denied(_MALFORMED)
    parts: list[tuple[str, str, list[str]]] = []
    for line in lines[1:-1]:
        if header := _HEADER.fullmatch(line.rstrip()):
            parts.append((header[1], header[2], []))
            continue
        # Codex takes an indented header as a header in some places and as text in others.
        if not parts or _HEADER.match(line.strip()):
            raise Denied(_MALFORMED)
        if line.strip().startswith(_MOVE) and (parts[-1][2] or not line.startswith(_MOVE)):
            raise Denied(_MALFORMED)
        parts[-1][2].append(line)
    return parts


def _writes(place: Workplace, verb: str, path: str, lines: list[str]) -> list[Request]:
    if verb == "Add":
        return [place.write(path, "".join(f"{line[1:]}\n" for line in lines))]
    if verb == "Delete":
        return [
            place.patch(path, unified_diff(place.text_of(place.resolve(path)), ""), "Delete", deleted=True)
        ]
    target = lines.pop(0).removeprefix(_MOVE).rstrip() if lines and lines[0].startswith(_MOVE) else None
    # Its hunks are a line diff already, without line numbers.
    diff = "\n".join(lines if lines and lines[0].startswith("@@") else ["@@", *lines])
    if target is None:
        return [place.patch(path, diff, "Edit")]
    source, destination = place.resolve(path), place.resolve(target)
    moved = place.patch(path, diff, "Move", moved_to=str(destination))
    if not destination.exists():
        return [moved, place.patch(target, diff, "Write", moved_from=str(source))]
    lost = unified_diff(place.text_of(destination), _patched(place.text_of(source), diff, path))
    return [moved, place.patch(target, lost, "Overwrite", moved_from=str(source))]


def _patched(text: str, diff: str, path: str) -> str:
    """As Codex applies hunks that match exactly. It would guess at any other."""
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
    changes, at = [], 0

    def find(wanted: list[str], start: int) -> int:
        for index in range(max(start, 0), len(lines) - len(wanted) + 1):
            if lines[index : index + len(wanted)] == wanted:
                return index
        raise Denied(f"The patch does not match {path} exactly. Read the file, and copy from it.")

    for hunk in re.split(r"^@@", diff, flags=re.MULTILINE)[1:]:
        heading, *rows = hunk.rstrip("\n").split("\n")
        at = find([heading[1:]], at) + 1 if heading.strip() else at
        old, new = ([row[1:] for row in rows if row[:1] in ("", " ", sign)] for sign in "-+")
        if old:
            at = find(old, len(lines) - len(old) if "*** End of File" in rows else at) + len(old)
        changes.append((at - len(old) if old else len(lines), len(old), new))
    for start, count, new in sorted(changes, key=lambda each: each[0])[::-1]:
        lines[start : start + count] = new
    return "".join(f"{line}\n" for line in lines)
