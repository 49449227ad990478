"""Redaction as a client is set to, for pictures and for text whose place on the screen is known."""

import re
from collections.abc import Sequence

from PIL.Image import Image

from handraise.agent_runtime.errors import invalid, refusal
from handraise.agent_runtime.guarding.model import overlap
from handraise.agent_runtime.protocol.session import Session
from handraise.model.request import Box
from handraise.privacy.masking import HIDDEN
from handraise.redaction import PreparedScreenshot, prepare_screenshot
from handraise.redaction.finding import find_boxes
from handraise.redaction.lines import TextLine
from handraise.util.problem import Problem


class Redactor:
    def __init__(self, session: Session) -> None:
        self._session, self._keep = session, session.redact_keep
        self.is_on = session.redact is not False

    def prepare(self, image: Image, mask: Sequence[Box] = (), *, ocr: bool = True) -> PreparedScreenshot:
        redact, patterns = self._session.redact if ocr else False, self._session.redact_patterns
        try:
            return prepare_screenshot(image, mask=mask, redact=redact, patterns=patterns, keep=self._keep)
        except Problem as problem:
            raise refusal(problem.document()) from None

    def find(self, lines: Sequence[TextLine]) -> list[Box]:
        try:
            patterns = [re.compile(each) for each in self._session.redact_patterns]
        except re.error as error:
            raise invalid(f"The pattern {error.pattern!r} is not a regular expression: {error}.") from None
        return find_boxes(lines, patterns, self._keep) if self.is_on else []


def legible(line: TextLine, covered: Sequence[Box]) -> str:
    """What can still be read of a line. Without the places of its characters, that is all or nothing."""
    middle = line.box[1] + line.box[3] / 2
    over = [box for box in covered if overlap(box, line.box)]
    if not line.centres:
        return HIDDEN if over else line.text
    over = [box for box in over if box[1] <= middle <= box[1] + box[3]]
    hidden = (any(box[0] <= x <= box[0] + box[2] for box in over) for x in line.centres)
    marked = "".join("\0" if gone and c != " " else c for c, gone in zip(line.text, hidden, strict=False))
    return re.sub("\0(?: *\0)*", HIDDEN, marked)
