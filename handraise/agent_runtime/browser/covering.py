"""Redaction from the DOM. Only what the DOM cannot read goes to OCR."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

from PIL import Image

from handraise.agent_runtime.browser.dom import Line, Picture, Reading, Visibility
from handraise.agent_runtime.errors import Refused
from handraise.agent_runtime.guarding.model import Screen, overlap, union
from handraise.agent_runtime.guarding.redactor import Redactor
from handraise.model.request import Box
from handraise.privacy.secret_values import is_secret_field
from handraise.redaction import PreparedScreenshot
from handraise.redaction.lines import TextLine


@dataclass(frozen=True)
class PageScreen(Screen):
    readings: tuple[Reading, ...] = ()  # from before the screenshot and, if that differs, from after it
    found: dict[int, list[Box]] = dataclasses.field(default_factory=dict)  # by the id of each line


def text_line(line: Line) -> TextLine:
    return TextLine(line.text, line.box, 1, line.centres[: len(line.text)])


def redact(
    screen: PageScreen, mask: Sequence[Box], secrets: Sequence[str], redactor: Redactor
) -> PreparedScreenshot:
    covered: list[Box] = []
    for reading in screen.readings:
        screen.found.update(_search(reading.lines, redactor))
        for line in reading.lines:
            if is_secret_field(*line.naming) or any(secret in line.text for secret in secrets):
                screen.found[id(line)] = [line.whole or line.box]
            covered += _in_sight(screen.found.get(id(line), []), line.sight)
    pictures = [each for reading in screen.readings for each in reading.pictures]
    covered += [part for each in pictures if each.foreign for part in _in_sight([each.box], each.sight)]
    if redactor.is_on:
        covered += _in_pictures(screen, [each for each in pictures if not each.foreign], redactor)
    whole = (0, 0, *screen.resolution)
    covered = [part for box in dict.fromkeys(covered) if (part := overlap(box, whole))]
    shot = redactor.prepare(screen.image, [*mask, *covered], ocr=False)
    return dataclasses.replace(shot, scanned=redactor.is_on, covered=tuple(covered))


def _search(lines: list[Line], redactor: Redactor) -> dict[int, list[Box]]:
    """A dialog's labels say nothing of the page behind it, so each is searched without the other."""
    covers = {box for line in lines for box in line.sight.behind}
    on_top = {id(e) for e in lines if not e.sight.behind and any(overlap(e.box, box) for box in covers)}
    groups = [[each for each in lines if _in_sight([each.box], each.sight) or each.block is not None]]
    if any(each.sight.behind and not _in_sight([each.box], each.sight) for each in lines):
        groups.append([each for each in lines if id(each) not in on_top])
    found: dict[int, list[Box]] = {}
    for group in groups:
        rows: dict[tuple[int, int], list[Line]] = {}
        for line in group:
            rows.setdefault((line.box[1], line.box[3]), []).append(line)
        for box in redactor.find([text_line(each) for each in group if each.text and each.box[3]]):
            # A box has the top and the height of its line.
            touched = [line for line in rows.get((box[1], box[3]), group) if overlap(box, line.box)]
            for line in [each for each in touched if overlap(box, each.box) == box] or touched:
                found.setdefault(id(line), []).append(line.whole or box)
    return found


def _in_pictures(screen: PageScreen, pictures: list[Picture], redactor: Redactor) -> list[Box]:
    lines = [part for line in screen.readings[-1].lines for part in _in_sight([line.box], line.sight)]
    parts = []
    for each in pictures:
        parts += _without(_in_sight([each.box], each.sight), lines if each.backdrop else [])
    parts = [part for box in parts if (part := overlap(box, (0, 0, *screen.resolution)))]
    if not parts:
        return []
    # On a blank sheet, which costs OCR next to nothing.
    left, top, width, height = reduce(union, parts)
    sheet = Image.new("RGB", (width, height), "white")
    for box in parts:
        sheet.paste(screen.crop(box), (box[0] - left, box[1] - top))
    try:
        shot = redactor.prepare(sheet)
    except Refused:  # OCR is wanted and cannot run
        return parts
    return [(x + left, y + top, w, h) for x, y, w, h in shot.covered] if shot.scanned else parts


def _in_sight(boxes: Iterable[Box], sight: Visibility) -> list[Box]:
    return _without([part for box in boxes if (part := overlap(box, sight.clip))], sight.behind)


def _without(boxes: list[Box], holes: Iterable[Box]) -> list[Box]:
    for hole in holes:
        boxes = [part for box in boxes for part in _cut(box, hole)]
    return boxes


def _cut(box: Box, hole: Box) -> list[Box]:
    if (inner := overlap(box, hole)) is None:
        return [box]
    (x, y, width, height), (left, top, across, down) = box, inner
    sides = [
        (x, y, width, top - y),
        (x, top + down, width, y + height - top - down),
        (x, top, left - x, down),
        (left + across, top, x + width - left - across, down),
    ]
    return [each for each in sides if min(each[2:]) > 0]
