"""What the overlay says of a request, and which answers it may offer."""

from dataclasses import dataclass
from typing import Any

from PIL.Image import Image

from handraise.core import exact_json
from handraise.core.commands import Answer
from handraise.core.form import as_text
from handraise.core.language import Locale, translate
from handraise.core.privacy.masking import one_line, shorten
from handraise.core.request import options_of
from handraise.core.view import RequestView

_MOST_FACTS, _LONGEST_FACT = 8, 100
_MOST_OPTIONS, _LONGEST_OPTION = 5, 50


@dataclass(frozen=True)
class Content:
    title: str
    facts: list[str]
    notes: list[str]
    is_whole: bool
    yes: list[tuple[str, Answer]]  # empty unless all that a yes would cover is shown


def content_of(view: RequestView, locale: Locale) -> Content:
    request = view.request
    facts = [_fact(name, value, request.before) for name, value in view.args.items()]
    options = options_of(request)
    is_whole = (
        len(facts) <= _MOST_FACTS
        and all(len(fact) <= _LONGEST_FACT for fact in facts)
        and len(options) <= _MOST_OPTIONS
        and all(len(one_line(each.label)) <= _LONGEST_OPTION for each in options)
    )
    yes = [
        (f"{number}. {one_line(each.label)}", Answer("answer", view.revision, choice=each.id))
        for number, each in enumerate(options, 1)
        if not each.needs_text
    ]
    if request.kind == "approve":
        yes = [(translate(locale, "Approve"), Answer("approve", view.revision))]
    notes = [request.reasoning, *(_fact(name, value, {}) for name, value in request.context.items())]
    return Content(
        shorten(one_line(request.title), 200),
        facts if is_whole else [shorten(fact, _LONGEST_FACT) for fact in facts[:_MOST_FACTS]],
        [shorten(one_line(note), 150) for note in notes if note][:3],
        is_whole,
        yes if is_whole else [],
    )


def _fact(name: str, value: Any, before: dict[str, Any]) -> str:
    changed = name in before and not exact_json.same(before[name], value)
    old = f"{as_text(before[name])} → " if changed else ""
    return one_line(f"{name}: {old}{as_text(value)}")


def crop_of(picture: Image, view: RequestView, width: int, height: int) -> Image:
    """The highlighted part with its surroundings, or else all of the picture, within the given size."""
    boxes = [*view.request.highlight, *(each.box for each in options_of(view.request) if each.box)]
    if boxes:
        sides = []
        for axis, least, most in ((0, width, picture.width), (1, height, picture.height)):
            low, high = min(box[axis] for box in boxes), max(box[axis] + box[axis + 2] for box in boxes)
            size = min(most, max(high - low + 60, round(least * 1.4)))
            start = max(0, min(most - size, (low + high - size) // 2))
            sides.append((start, start + size))
        picture = picture.crop((sides[0][0], sides[1][0], sides[0][1], sides[1][1]))
    picture.thumbnail((width, height))
    return picture
